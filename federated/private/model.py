"""What a private run trains: a linear model, or a small network, as each weight is noised."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

import numpy as np

from inpp.federated.network import public_space
from inpp.federated.plan import Learner, Refused
from inpp.models.ensemble import Ensemble, Member
from inpp.models.predictors import Linear, Network
from inpp.models.space import Space
from inpp.models.views import View
from inpp.storage.arrays import Arrays
from inpp.tables import Boxes, Schema

HIDDEN_SCALE = 0.65  # of a hidden unit's output, which sets its share of a clipped gradient

_HIDDEN = 64
_SCORE_SPREAD = 2.0  # in cells of a tally, so that few people lie beyond its ends
_PROBES = 256
_GAIN = 1.0
_MOST_MIXED = 256  # inputs; the sum of their products grows with the square
_USUAL_SPREAD = 2.5  # of a numeric column, in the public space
_WIDTH_SCALE = 5.0  # half of a missing value's width
_LARGEST = UNREAD = 1e6  # so that no row can overflow, which would tell of that row


def public_inputs(schema: Schema, boxes: Boxes) -> np.ndarray:
    """Return each feature's middle, placed by the schema alone, and then each number's width.

    A missing number is as wide as its column, so its width tells that it is missing.
    """
    space = public_space(schema)
    lo, hi = space.place(boxes)
    return np.hstack([(lo + hi) / 2, (hi - lo)[:, space.is_numeric]])


def learner_for(asked: str, schema: Schema) -> Learner:
    """Settle `auto`. A time gets a linear model, since a network makes its risks too extreme."""
    if asked == "auto":
        return "linear" if schema.time else "network"
    return "linear" if asked == "linear" else "network"


class Pass(NamedTuple):
    """What a model makes of some rows. `projections` are its hidden units before |x| − 1."""

    inputs: np.ndarray
    projections: np.ndarray
    hidden: np.ndarray
    logits: np.ndarray


@dataclass(frozen=True, eq=False)
class PrivateModel:
    """A linear model, to whose logits a network adds those of one hidden layer.

    `centre` and `scale` standardise `public_inputs`, and then `mixing`, unless it is empty, makes
    them less correlated. Only a linear model reads the widths, and not if their scale is `UNREAD`.

    `first` (inputs + 1, hidden units + classes) has its biases as a last row, and `second` is
    (hidden units, classes). A hidden unit gives |x| − 1. That is centred, which a clipped gradient
    needs, and is never dead.
    """

    centre: np.ndarray
    scale: np.ndarray
    mixing: np.ndarray
    first: np.ndarray
    second: np.ndarray

    @classmethod
    def new(cls, schema: Schema, learner: Learner, rng: np.random.Generator) -> Self:
        centre, scale = np.zeros(schema.features), np.full(schema.features, _USUAL_SPREAD)
        for column, at in schema.categorical():
            centre[at], scale[at] = 1 / column.cells, 1
        if learner == "linear":
            widths = np.ones(len(schema.numeric()))
            centre, scale = np.append(centre, 0 * widths), np.append(scale, _WIDTH_SCALE * widths)
            units, mixed = np.zeros((len(centre) + 1, 0)), 0
        else:
            units = _GAIN * _random_units(len(centre), rng) / math.sqrt(len(schema.columns))
            mixed = len(centre) if len(centre) <= _MOST_MIXED else 0
        first = np.pad(units, ((0, 0), (0, len(schema.classes))))
        second = np.zeros((units.shape[1], len(schema.classes)))
        return cls(centre, scale, np.eye(mixed), first, second)

    @property
    def learner(self) -> Learner:
        return "network" if len(self.second) else "linear"

    @property
    def parameters(self) -> np.ndarray:
        return np.append(self.first, self.second)

    def with_parameters(self, vector: np.ndarray) -> Self:
        first, second = np.split(vector, [self.first.size])
        return replace(
            self, first=first.reshape(self.first.shape), second=second.reshape(self.second.shape)
        )

    def to_arrays(self) -> Arrays:
        return {name: getattr(self, name) for name in ("centre", "scale", "mixing", "parameters")}

    def with_arrays(self, arrays: Arrays) -> Self:
        """Make a model of this one's shape, from arrays that a peer sent."""
        given = {name: np.asarray(arrays.get(name, ()), float) for name in self.to_arrays()}
        fits = all(
            given[name].shape == own.shape and (np.abs(given[name]) <= _LARGEST).all()
            for name, own in self.to_arrays().items()
        )
        if not fits or given["scale"].min() < 1 / _LARGEST:
            raise Refused("The model is not the one that the owner accepted.")
        model = self.with_parameters(given["parameters"])
        return replace(model, centre=given["centre"], scale=given["scale"], mixing=given["mixing"])

    def standardise(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs[:, : len(self.centre)] - self.centre) / self.scale

    def forward(self, inputs: np.ndarray) -> Pass:
        x = self.standardise(inputs)
        if len(self.mixing):
            x = x @ self.mixing
        projections, direct = np.hsplit(x @ self.first[:-1] + self.first[-1], [len(self.second)])
        hidden = HIDDEN_SCALE * (np.abs(projections) - 1)
        return Pass(x, projections, hidden, direct + hidden @ self.second)

    def calibrated(self, slope: float, intercept: float) -> Self:
        """Multiply its logits by `slope`, and add `intercept` to that of the last class."""
        first = self.first.copy()
        first[:, len(self.second) :] *= slope
        first[-1, -1] += intercept
        return replace(self, first=first, second=slope * self.second)

    def as_score(self, schema: Schema) -> Self:
        """Turn a model of an outcome's ranges into one of two classes.

        Its log odds grow with a measurement, and with the chance of an early event. They are
        standardised on made-up rows, so that the server and every client get the same.
        """
        contrast = np.linspace(-1, 1, len(schema.classes))
        if schema.time:
            early = 2 - contrast[:-1]
            contrast = np.append(early / early.sum(), -1)
        units, direct = np.hsplit(self.first, [len(self.second)])
        pair = np.outer(contrast, [0, 1])
        model = replace(self, first=np.hstack([units, direct @ pair]), second=self.second @ pair)
        scores = model.forward(self._made_up_inputs(schema)).logits[:, 1]
        slope = _SCORE_SPREAD / max(scores.std(), 1 / _LARGEST)
        return model.calibrated(slope, -slope * scores.mean())

    def _made_up_inputs(self, schema: Schema) -> np.ndarray:
        """Draw independent inputs, from a generator whose stream no NumPy release changes."""
        spreads = np.where(np.arange(len(self.scale)) < schema.features, self.scale, 0)
        for _, at in schema.categorical():
            shares = self.centre[at].clip(0, 1)
            spreads[at] = np.sqrt(shares * (1 - shares))
        normal = np.random.RandomState(0).standard_normal((_PROBES, len(spreads)))
        return np.asarray(self.centre + spreads * normal)

    def as_ensemble(self, schema: Schema) -> Ensemble:
        features = schema.features
        centre, scale = (each[:features].astype(np.float32) for each in (self.centre, self.scale))
        # With the centre as its origin, the space says what a typical row is.
        space = public_space(schema)
        positions = [(places - centre[at]) / scale[at] for at, _, places in space.axes()]
        space = Space.of(schema, positions, space.prior)
        centre, scale = np.where(space.is_numeric, 0, centre), np.where(space.is_numeric, 1, scale)
        if self.learner == "network":
            member = Member(
                View.of("midpoint"), {"hidden": _HIDDEN}, centre, scale, self._network()
            )
        else:
            layer = self.first.astype(np.float32)
            member = Member(
                View.of("midpoint"), {}, centre, scale, Linear(layer[:features], layer[-1])
            )
        reads_widths = bool((self.scale[features:] < UNREAD).any())
        if reads_widths:
            member = self._with_widths(member, space.is_numeric)
        return Ensemble(space, [member], np.eye(self.second.shape[1]), measured=reads_widths)

    def _network(self) -> Network:
        """Write it with ordinary units, as |x| = relu(x) + relu(−x) and x = relu(x) − relu(−x)."""
        weight, bias = self.first[:-1], self.first[-1]
        if len(self.mixing):
            weight = self.mixing @ weight
        folded, direct = HIDDEN_SCALE * self.second, np.eye(self.second.shape[1])
        layers = (
            (np.hstack([weight, -weight]), np.append(bias, -bias)),
            (np.vstack([folded, direct, folded, -direct]), -folded.sum(axis=0)),
        )
        return Network([(w.astype(np.float32), b.astype(np.float32)) for w, b in layers], relu=True)

    def _with_widths(self, member: Member, is_numeric: np.ndarray) -> Member:
        """Write a linear one on the view of both ends and the width, in the standardised space."""
        layer, features = self.first, len(is_numeric)
        per_width = layer[features:-1] / self.scale[features:, None]
        of_widths = np.zeros_like(layer[:features])
        of_widths[is_numeric] = per_width * self.scale[:features][is_numeric, None]
        weight = np.vstack([layer[:features] / 2, layer[:features] / 2, of_widths])
        bias = layer[-1] - self.centre[features:] @ per_width
        mean, scale = (
            np.concatenate([each, each, np.full_like(each, plain)])
            for each, plain in ((member.mean, 0), (member.scale, 1))
        )
        return Member(View.of("ends"), {}, mean, scale, Linear(weight, bias))


def _random_units(inputs: int, rng: np.random.Generator) -> np.ndarray:
    """Draw (inputs + 1, hidden units) weights of variance 1.

    Each block of units points in orthogonal directions, so that few units miss none.
    """
    shape = inputs, min(inputs, _HIDDEN)
    blocks = [np.linalg.qr(rng.normal(size=shape)).Q for _ in range(0, _HIDDEN, inputs)]
    return np.vstack([math.sqrt(inputs) * np.hstack(blocks)[:, :_HIDDEN], rng.normal(size=_HIDDEN)])
