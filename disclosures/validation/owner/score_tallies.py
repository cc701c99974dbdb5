"""Counting the classes in ranges of a model's score, which is what a site adds noise to."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inpp.disclosures.validation.owner.extras import Extras, Scoring
from inpp.disclosures.validation.owner.outcomes import FollowUp, follow_up, moments_by_row
from inpp.models.bundle.archive import Bundle
from inpp.models.ensemble import Ensemble
from inpp.models.evaluation.calibration import log_odds
from inpp.tables import Records
from inpp.tables.answers import (
    SCORE_RANGES,
    Answer,
    ClassTally,
    ComparedTally,
    ScoreTally,
    SubgroupFigures,
)
from inpp.tables.existing_scores import MOST_RANGES
from inpp.tables.tallies import STEPS

_TYPICAL_ROWS = 2_000
_LINES = "positives", "negatives", "timings"
# Standard deviations of made-up rows' scores, on each side of their mean.
_NEAR, _FAR = 2.8, 7.0
_SURE = 3.5  # log odds, beyond which a risk is all but 0 or 1
_NARROWEST = 0.01

TIMED = 1.25  # the squared length of an event with its timing


def score_spans(model: Ensemble, classes: Sequence[int], *, narrow: bool = False) -> np.ndarray:
    """(classes, 2): the log odds between which most rows should lie. No real row decides them.

    Release 0.2 drew its tallies on `narrow` spans.
    """
    rows = model.space.typical_rows(_TYPICAL_ROWS)
    if model.space.schema.time:
        odds = log_odds(model.risk(rows)[:, None])
    else:
        odds = log_odds(model.predict_any(rows)[:, classes])
    return spans_around(odds.mean(axis=0), odds.std(axis=0), _NEAR if narrow else _FAR)


def spans_around(means: np.ndarray, spreads: np.ndarray, far: float = _FAR) -> np.ndarray:
    """Give spans that reach `far`, or to where a risk is all but certain.

    A made-up row's columns are independent. Real people's go together, so the sickest score far
    higher, and they are most of a rare outcome's events. Two ends that would both reach further
    share the distance, or the ranges would be too wide.
    """
    spreads = np.maximum(spreads, _NARROWEST)
    beyond = np.clip(np.array([means + _SURE, _SURE - means]) / spreads - _NEAR, 0, far - _NEAR)
    beyond *= (_FAR - _NEAR) / np.maximum(beyond.sum(axis=0), _FAR - _NEAR)
    below, above = (_NEAR + beyond) * spreads
    return np.column_stack([means - below, means + above]).round(4)


def count_scores(
    is_positive: np.ndarray, chances: np.ndarray, weights: np.ndarray, span: np.ndarray
) -> np.ndarray:
    """(2, ranges): the whole-number weights of the positive rows, and of the others."""
    edges = np.linspace(span[0], span[1], SCORE_RANGES + 1)
    return _count(is_positive, log_odds(chances), weights, edges, SCORE_RANGES)


def _count(
    is_positive: np.ndarray, values: np.ndarray, weights: np.ndarray, edges: np.ndarray, ranges: int
) -> np.ndarray:
    counts = np.zeros((2, ranges), np.int64)
    np.add.at(counts, (1 - is_positive, np.searchsorted(edges[1:-1], values)), weights)
    return counts


def count_follow_up(found: FollowUp, weights: np.ndarray, span: np.ndarray) -> np.ndarray:
    """(3, ranges): the weights of the events by the horizon and of the others, and the timings.

    Rounding is toward zero, so that no row's part is longer than `TIMED` allows.
    """
    shares = np.array([found.is_case, ~found.is_case * found.counts, found.timings])
    edges = np.linspace(span[0], span[1], SCORE_RANGES + 1)[1:-1]
    is_in = np.searchsorted(edges, log_odds(found.risks))[:, None] == np.arange(SCORE_RANGES)
    return (shares * weights).astype(np.int64) @ is_in


def sum_moments(model: Ensemble, records: Records, scales: np.ndarray) -> np.ndarray:
    """Give the sums that validate a measurement, in steps. Rounding is toward zero."""
    parts = moments_by_row(model, records, scales) * row_weights(records)[:, None]
    return np.asarray(parts.astype(np.int64).sum(axis=0))


def row_weights(records: Records) -> np.ndarray:
    """Weigh rows in steps, so that a person's weigh at most 1 together."""
    return STEPS // records.rows_of_their_people().astype(np.int64)


@dataclass(frozen=True, eq=False)
class Tallies:
    """The tables of one noisy answer. In each, a person's rows weigh at most 1.

    Each of the `classes` has a table of everyone, and one of each subgroup. An existing score adds
    two of the people who have it: by the model, and by the score. A time has one class, which is
    the event by the horizon.
    """

    bundle: Bundle
    classes: list[int]
    spans: np.ndarray
    extras: Extras

    @property
    def tables(self) -> float:
        each = TIMED if self.bundle.schema.time else len(self.classes)
        by_model = each * (1 + len(self.extras.subgroups))
        return by_model + 2 if self.extras.score else by_model

    def count(self, scoring: Scoring) -> np.ndarray:
        """Count (parts, 2, ranges), in steps. A score's own table takes several parts."""
        records, score = scoring.records, self.extras.score
        chances = self.bundle.model.predict_any(records.boxes)

        def by_model(rows: np.ndarray) -> list[np.ndarray]:
            if self.bundle.schema.time:
                found = follow_up(self.bundle.model, records[rows])
                return [count_follow_up(found, row_weights(records[rows]), self.spans[0])]
            codes, weights = records.labels.codes[rows], row_weights(records[rows])
            pairs = zip(self.classes, self.spans, strict=True)
            return [count_scores(codes == c, chances[rows, c], weights, span) for c, span in pairs]

        parts = by_model(np.ones(len(records), bool))
        for rows in scoring.subgroups.values():
            parts += by_model(rows)
        if score and scoring.scores is not None:
            rows = ~np.isnan(scoring.scores)
            values, is_event = scoring.scores[rows], records.labels.codes[rows] == self.classes[0]
            values = log_odds(values) if score.kind == "probability" else values
            by_score = _count(
                is_event, values, row_weights(records[rows]), score.edges, MOST_RANGES
            )
            parts += [*by_model(rows), *np.hsplit(by_score, MOST_RANGES // SCORE_RANGES)]
        return np.array(parts)

    def answer(self, counts: np.ndarray, noise: float) -> Answer:
        """Lay out as an answer what `count` gave, once it has noise."""
        parts = iter(counts.tolist())

        def next_tally() -> ScoreTally:
            classes = (
                ClassTally(low=low, high=high, **dict(zip(_LINES, lines, strict=False)))
                for (low, high), lines in zip(self.spans, parts, strict=False)
            )
            return ScoreTally(noise=noise, classes=(*classes,))

        tally = next_tally()
        subgroups = [
            SubgroupFigures(name=name, tally=next_tally()) for name in self.extras.subgroups
        ]
        compared = None
        if score := self.extras.score:
            (model,), edges = next_tally().classes, score.edges
            positives, negatives = np.hstack([*parts])[:, : len(edges) - 1].tolist()
            compared = ComparedTally(
                noise=noise,
                model=model,
                kind=score.kind,
                edges=edges.tolist(),
                positives=positives,
                negatives=negatives,
            )
        return Answer(tally=tally, subgroups=(*subgroups,), compared_tally=compared)
