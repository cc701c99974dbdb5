"""A trained Mv-IIIE model: a base classifier for each view, and their fusion."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple, Self

import numpy as np

from inpp.models import links
from inpp.models.predictors import PREDICTORS, Predictor
from inpp.models.predictors.numerics import softmax
from inpp.models.predictors.trees import Trees
from inpp.models.space import Space
from inpp.models.views import View
from inpp.storage.arrays import Arrays
from inpp.tables import Boxes, Schema
from inpp.tables.sets import slices_of

Setting = dict[str, Any]

SMALLEST_SCORE = 1e-6

_ROWS_AT_ONCE = 10_000


@dataclass(frozen=True, eq=False, repr=False)
class Member:
    """One view's classifier. `mean` and `scale` standardise the view's inputs."""

    view: View
    setting: Setting
    mean: np.ndarray
    scale: np.ndarray
    predictor: Predictor
    inverse_temperature: float = 1.0

    def inputs(self, lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
        return (self.view.apply(lo, hi) - self.mean) / self.scale

    def probabilities(self, lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
        return temper(self.predictor.probabilities(self.inputs(lo, hi)), self.inverse_temperature)


class Recalibration(NamedTuple):
    """A last step, which makes class k's chance proportional to exp(intercept + slope · ln pₖ)."""

    intercepts: np.ndarray
    slope: float

    def apply(self, probabilities: np.ndarray) -> np.ndarray:
        return softmax(self.intercepts + self.slope * np.log(probabilities))


@dataclass(frozen=True, eq=False, repr=False)
class Ensemble:
    """A trained model. `fusion` has shape (members × classes, classes). See `fuse`.

    A model of `measured` ranges reads a query's width. One of privacy boxes never learned from
    widths, so it takes a query at its centre.

    With a `link`, the members tell two classes apart, and their log odds are the score from which
    the link gives a time's or a measurement's chances.
    """

    space: Space
    members: list[Member]
    fusion: np.ndarray
    measured: bool
    recalibration: Recalibration | None = None
    link: links.Link | None = None

    def predict_proba(self, boxes: Boxes) -> np.ndarray:
        if self.link and (axis := self.space.schema.axis):
            return self.link.chances(self.scores(boxes), axis)
        return self._fused(boxes)

    def scores(self, boxes: Boxes) -> np.ndarray:
        """Give the log odds that the `link` takes. No row can raise, or change another's."""
        chances = self._for_any(boxes, Ensemble._fused, 2)
        return np.asarray(np.log(chances[:, 1] / chances[:, 0]))

    def risk(self, boxes: Boxes, times: np.ndarray | float | None = None) -> np.ndarray:
        """Give the chance of the event by the horizon, by one time, or by each row's own.

        It never falls with time, and stays at the horizon's after that. It is safe for any row.
        """
        axis = self.space.schema.time
        assert axis, "only a model of a time to an event has risks"
        if isinstance(self.link, links.ProportionalHazards):
            hazards = self.link.hazards(self.scores(boxes))
        else:
            hazards = links.hazards_of(self.predict_any(boxes))
        return links.risk_at(hazards, axis, axis.horizon if times is None else times)

    def values(self, boxes: Boxes) -> links.Values:
        """Give the expected measurement, and its 90% range. It is safe for any row."""
        axis = self.space.schema.measured
        assert axis, "only a model of a measurement has values"
        if isinstance(self.link, links.NormalErrors):
            return self.link.values(self.scores(boxes))
        return links.values_of(self.predict_any(boxes), axis)

    def _fused(self, boxes: Boxes) -> np.ndarray:
        parts = []
        for rows in slices_of(len(boxes), _ROWS_AT_ONCE):
            lo, hi = self.space.place(boxes[rows])
            if not self.measured:
                lo = hi = (lo + hi) / 2
            parts.append(self.predict_placed(lo, hi))
        return np.concatenate(parts)

    def predict_any(self, boxes: Boxes) -> np.ndarray:
        """Predict an owner's rows, none of which can raise or change another's answer.

        A peer may have made the model so that it overflows for one person. Such a row gets equal
        chances. Double precision keeps rounding from depending on a row's place in a batch.
        """
        return self._for_any(boxes, Ensemble.predict_proba, len(self.space.schema.classes))

    def _for_any(
        self, boxes: Boxes, predict: Callable[["Ensemble", Boxes], np.ndarray], classes: int
    ) -> np.ndarray:
        if not len(boxes):
            return np.zeros((0, classes))
        with np.errstate(all="ignore"):
            shares = predict(self.in_double_precision(), boxes)
        return np.where(np.isfinite(shares).all(axis=1, keepdims=True), shares, 1 / classes)

    def predict_placed(self, lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
        """Predict from ends that are already in the model's `space`."""
        fused = fuse([member.probabilities(lo, hi) for member in self.members], self.fusion)
        return self.recalibration.apply(fused) if self.recalibration else fused

    def outcome_placed(self, lo: np.ndarray, hi: np.ndarray) -> np.ndarray:
        """Give the same as the chances of the schema's classes, which with a `link` differ."""
        chances = self.predict_placed(lo, hi)
        if self.link and (axis := self.space.schema.axis):
            return self.link.chances(np.log(chances[:, 1] / chances[:, 0]), axis)
        return chances

    @property
    def shares(self) -> np.ndarray:
        """How much each member weighs in the fusion. They sum to 1."""
        traces = np.array([np.trace(block) for block in np.split(self.fusion, len(self.members))])
        return traces / traces.sum()

    def in_double_precision(self) -> "Ensemble":
        """Widen its numbers, so that no rounding depends on a row's place in a batch."""
        members = [
            replace(m, scale=m.scale.astype(np.float64)) if m.predictor.kind == "network" else m
            for m in self.members
        ]
        return replace(self, members=members)

    def to_parts(self) -> tuple[Arrays, dict[str, Any]]:
        """Return its arrays, and a JSON description that says how they fit together."""
        arrays = {"fusion": self.fusion} | _prefixed("space", self.space.to_arrays())
        if line := self.recalibration:  # a reader that would skip it must find no fusion either
            arrays["recalibration"] = np.r_[line.slope, line.intercepts]
            arrays["first_fusion"] = arrays.pop("fusion")
        if self.link:
            arrays["link"] = self.link.to_array()
        for i, member in enumerate(self.members):
            arrays |= {f"mean{i}": member.mean, f"scale{i}": member.scale}
            arrays |= _prefixed(f"member{i}", member.predictor.to_arrays())
        members = [
            {
                "kind": m.predictor.kind,
                "view": m.view.model_dump(),
                "setting": m.setting,
                "sharpness": m.inverse_temperature,
            }
            for m in self.members
        ]
        return arrays, {"measured": self.measured, "members": members}

    @classmethod
    def from_parts(cls, schema: Schema, arrays: Arrays, description: dict[str, Any]) -> Self:
        members = [
            Member(
                View.model_validate(member["view"]),
                dict(member["setting"]),
                arrays[f"mean{i}"],
                arrays[f"scale{i}"],
                PREDICTORS[member["kind"]].from_arrays(_under(f"member{i}", arrays)),
                float(member["sharpness"]),
            )
            for i, member in enumerate(description["members"])
        ]
        space = Space.from_arrays(schema, _under("space", arrays))
        _check_bounds(arrays, members, schema)
        measured, line = bool(description["measured"]), arrays.get("recalibration")
        fusion, link = arrays["fusion" if line is None else "first_fusion"], None
        if "link" in arrays:
            link = links.link_from(arrays["link"], schema.axis, is_time=bool(schema.time))
        classes = 2 if link else len(schema.classes)
        fusion = fusion.reshape(len(members) * classes, classes)
        if line is None:
            return cls(space, members, fusion, measured, link=link)
        last_step = Recalibration(line[1:].reshape(classes), float(line[0]))
        return cls(space, members, fusion, measured, last_step, link)


def _check_bounds(arrays: Arrays, members: list[Member], schema: Schema) -> None:
    """Refuse arrays that could fail for some rows only, or let rows act on one another."""
    for name, array in arrays.items():
        is_number = ~np.isnan(array) if name.endswith("thresholds") else np.isfinite(array)
        if array.ndim > 2 or not is_number.all():
            raise ValueError(f"{name} is not a table of numbers")
    ends = np.zeros((2, 1, schema.features), np.float32)
    for member in members:
        inputs = member.view.apply(*ends).shape[1]
        if not {member.mean.shape, member.scale.shape} <= {(), (1,), (inputs,)}:
            raise ValueError("a member's scaling does not fit its inputs")
        if isinstance(member.predictor, Trees):
            member.predictor.check_inputs(inputs)


def temper(probabilities: np.ndarray, inverse_temperature: float) -> np.ndarray:
    """Apply a temperature: raise to a power, and scale to sum to 1."""
    raised = probabilities.astype(np.float64) ** inverse_temperature
    return raised / raised.sum(axis=1, keepdims=True)


def fuse(probabilities: list[np.ndarray], fusion: np.ndarray) -> np.ndarray:
    """Fuse the views' probabilities hᵥ. Class q scores Σᵥ wᵥ^q · hᵥ, scaled to sum to 1."""
    scores = np.maximum(np.hstack(probabilities).astype(np.float64) @ fusion, SMALLEST_SCORE)
    return scores / scores.sum(axis=1, keepdims=True)


def _prefixed(prefix: str, arrays: Arrays) -> Arrays:
    return {f"{prefix}.{name}": array for name, array in arrays.items()}


def _under(prefix: str, arrays: Arrays) -> Arrays:
    start = f"{prefix}."
    return {n.removeprefix(start): array for n, array in arrays.items() if n.startswith(start)}
