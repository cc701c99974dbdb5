"""What a private run trains: a linear model, or a small network, as each weight is noised."""

from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Self

import numpy as np

from inpp.federated.network import public_space
from inpp.federated.plan import Learner, Refused
from inpp.models.ensemble import Ensemble, Member
from inpp.models.predictors import Linear, Network, Predictor
from inpp.models.views import View
from inpp.storage.arrays import Arrays
from inpp.tables import Boxes, Schema

_HIDDEN = 48
_GAIN = 0.6
_USUAL_SPREAD = 2.5  # of a numeric column, in the public space
_WIDTH_SCALE = 5.0  # half of a gap's width
_LARGEST = UNREAD = 1e6  # so that no row can overflow, which would tell of that row


def public_inputs(schema: Schema, boxes: Boxes) -> np.ndarray:
    """The middle of each feature's range, placed by the schema alone, and then each number's width.

    A gap is as wide as its column, so a width tells that a number is missing.
    """
    lo, hi = (space := public_space(schema)).place(boxes)
    return np.hstack([(lo + hi) / 2, (hi - lo)[:, space.is_numeric]])


@dataclass(frozen=True, eq=False)
class PrivateModel:
    """`centre` and `scale` standardise `public_inputs`. Each layer has its biases as a last row.

    Only a linear model reads the widths, and not if their scale is `UNREAD`.
    A hidden unit gives |x| − 1. It is centred, which a clipped gradient needs, and is never dead.
    """

    centre: np.ndarray
    scale: np.ndarray
    layers: tuple[np.ndarray, ...]

    @classmethod
    def new(cls, schema: Schema, learner: Learner, rng: np.random.Generator) -> Self:
        centre, scale = np.zeros(schema.features), np.full(schema.features, _USUAL_SPREAD)
        for column, at in schema.categorical():
            centre[at], scale[at] = 1 / column.cells, 1
        if learner == "linear":
            widths = np.ones(len(schema.numeric()))
            centre, scale = np.append(centre, 0 * widths), np.append(scale, _WIDTH_SCALE * widths)
        sizes = len(centre), *[_HIDDEN] * (learner == "network"), len(schema.classes)
        *hidden, last = ((inputs + 1, outputs) for inputs, outputs in pairwise(sizes))
        spread = _GAIN / np.sqrt(len(schema.columns))
        return cls(centre, scale, (*(rng.normal(0, spread, s) for s in hidden), np.zeros(last)))

    @property
    def parameters(self) -> np.ndarray:
        return np.concatenate([layer.ravel() for layer in self.layers])

    def with_parameters(self, vector: np.ndarray) -> Self:
        parts = np.split(vector, np.cumsum([layer.size for layer in self.layers[:-1]]))
        layers = (part.reshape(old.shape) for part, old in zip(parts, self.layers, strict=True))
        return replace(self, layers=tuple(layers))

    def to_arrays(self) -> Arrays:
        return {"centre": self.centre, "scale": self.scale, "parameters": self.parameters}

    def with_arrays(self, arrays: Arrays) -> Self:
        """A model of this one's shape, from arrays that a peer sent."""
        given = {name: np.asarray(arrays.get(name, ()), float) for name in self.to_arrays()}
        fits = all(
            given[name].shape == own.shape and (np.abs(given[name]) <= _LARGEST).all()
            for name, own in self.to_arrays().items()
        )
        if not fits or given["scale"].min() < 1 / _LARGEST:
            raise Refused("The model is not the one that the owner accepted.")
        return replace(
            self.with_parameters(given["parameters"]), centre=given["centre"], scale=given["scale"]
        )

    def standardise(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs[:, : len(self.centre)] - self.centre) / self.scale

    def forward(self, inputs: np.ndarray) -> tuple[list[np.ndarray], list[np.ndarray]]:
        """Each layer's input and its output. The last output is the logits."""
        given, outputs = [self.standardise(inputs)], list[np.ndarray]()
        for layer in self.layers:
            if outputs:
                given.append(np.abs(outputs[-1]))
                given[-1] -= 1
            outputs.append(given[-1] @ layer[:-1])
            outputs[-1] += layer[-1]
        return given, outputs

    def calibrated(self, slope: float, intercept: float) -> Self:
        """With its logits times `slope`, and `intercept` added to that of the last class."""
        last = slope * self.layers[-1]
        last[-1, -1] += intercept
        return replace(self, layers=(*self.layers[:-1], last))

    def as_ensemble(self, schema: Schema) -> Ensemble:
        """A hidden unit becomes two ordinary ones, since |x| = relu(x) + relu(−x)."""
        *hidden, last = (layer.astype(np.float32) for layer in self.layers)
        features = schema.features
        predictor: Predictor = Linear(last[:-1][:features], last[-1])
        if hidden:
            both = np.hstack([hidden[0], -hidden[0]])
            output = np.vstack([last[:-1]] * 2), last[-1] - last[:-1].sum(axis=0)
            predictor = Network([(both[:-1], both[-1]), output], relu=True)
        centre, scale = (each[:features].astype(np.float32) for each in (self.centre, self.scale))
        # With the centre as its origin, the space says what a typical row is.
        space = public_space(schema)
        positions = [(places - centre[at]) / scale[at] for at, _, places in space.axes()]
        space = replace(space, positions=np.concatenate([np.empty(0), *positions]))
        centre, scale = np.where(space.is_numeric, 0, centre), np.where(space.is_numeric, 1, scale)
        setting = {"hidden": _HIDDEN} if hidden else {}
        member = Member(View.of("midpoint"), setting, centre, scale, predictor)
        if reads_widths := bool((self.scale[features:] < UNREAD).any()):
            member = self._with_widths(member, space.is_numeric)
        return Ensemble(space, [member], np.eye(len(schema.classes)), measured=reads_widths)

    def _with_widths(self, member: Member, is_numeric: np.ndarray) -> Member:
        """A linear one on the view of both ends and the width, in the standardised space."""
        (layer,), features = self.layers, len(is_numeric)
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
