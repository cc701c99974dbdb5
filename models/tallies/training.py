"""Mv-IIIE on boxes that are drawn from the tallies' populations.

Drawing reads only what was released with noise, so it costs no budget.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import softmax

from inpp.models.bundle.card import FitReport, Training
from inpp.models.ensemble import Ensemble
from inpp.models.examples import Examples
from inpp.models.learners import MIXES, Context, by_log_loss
from inpp.models.mviiie.training import EnsembleTrainer, SearchSpace
from inpp.models.nn.devices import resolve_device
from inpp.models.progress import Progress
from inpp.models.space import Space
from inpp.models.tallies.joint import TallyFit
from inpp.models.tallies.ordered import Scored, with_link
from inpp.models.tallies.population import Population
from inpp.models.views import BETAS, PAPER_VIEWS, View
from inpp.tables import Schema
from inpp.tables.tallies import Tallies

Stage = tuple[Ensemble, FitReport]

_MOST_VALUES = 8_000_000  # boxes, times features and classes
_FEWEST_BOXES = 1_000
# A population whose columns only add up is quickly learned. One with interactions needs more.
_BOXES, _STEPS = 12_000, 800
_BOXES_A_CLASS, _MOST_BOXES = 6_000, 120_000
_STEPS_A_CLASS, _MOST_STEPS = 250, 4_000
_FIRST_STEPS = 200
_UNITS_A_CLASS, _MOST_UNITS = 24, 192
_RATE = 0.025
_LINKED_BOXES = 4_000


class PopulationTrainer:
    """Trains as `training` says, on the columns of `schema`, which the populations all have."""

    def __init__(self, schema: Schema, training: Training) -> None:
        self._schema, self._training = schema, training
        self._rng = np.random.default_rng(training.seed or 0)
        self._device = resolve_device(training.device)

    def fit(self, population: Population, progress: Progress | None = None) -> Stage:
        """Train Model 1."""
        examples = self._draw(population)
        trainer = self._trainer(population, _FIRST_STEPS, progress)
        return self._finish(*trainer.fit(examples), population, len(examples))

    def fine_tune(
        self, first: Stage, population: Population, progress: Progress | None = None
    ) -> Stage:
        """Turn Model 1 into Model 2. Linear and boosted members are searched again."""
        examples = self._draw(population, first[0].space)
        steps = _STEPS
        if population.has_interactions:  # more classes have more borders to learn
            steps = min(_STEPS_A_CLASS * len(population.prior), _MOST_STEPS)
        trainer = self._trainer(population, steps, progress)
        if by_log_loss(member.predictor.kind for member in first[0].members):
            return self._finish(*trainer.fit(examples), population, len(examples))
        members = first[0].members
        if self._is_default:
            members = [replace(m, setting=m.setting | {"steps": steps}) for m in members]
        start = replace(first[0], members=members, recalibration=None, link=None)
        model, report = trainer.fine_tune(start, examples)
        return self._finish(model, report.after(first[1]), population, len(examples))

    def _finish(
        self, model: Ensemble, report: FitReport, population: Population, boxes: int
    ) -> Stage:
        """Link the score of a time's or a measurement's two classes to that outcome."""
        if cells := (layout := population.layout).outcome:
            lines = population.draw(_LINKED_BOXES, self._rng).lines
            drawn = layout.schema.select(layout.fine.boxes_of(lines), self._schema)
            chances = softmax(population.logits(lines), axis=1)[:, 1]
            scored = Scored(model.scores(drawn), chances, np.ones(len(lines)))
            model = with_link(model, cells, population.outcomes, scored)
        return _without_scores(model, report, boxes)

    @property
    def _is_default(self) -> bool:
        """Whether to train one network, unsearched: soft labels leave nothing to overfit."""
        training = self._training
        return training.learner == "auto" and training.search != "paper" and not training.oversample

    def _trainer(
        self, population: Population, steps: int, progress: Progress | None
    ) -> EnsembleTrainer:
        training, menus = self._training, [[View.of("midpoint")]]
        if training.search == "paper":
            menus = [[View.of(name, beta) for name in PAPER_VIEWS] for beta in BETAS["paper"]]
        if self._is_default:
            units = min(_UNITS_A_CLASS * len(population.prior), _MOST_UNITS)
            fixed = {"hidden": units, "steps": steps, "rate": _RATE}
            space = SearchSpace(["network"], menus, "none", False, fixed=fixed, validates=False)
        else:
            learners = MIXES.get(training.learner, (training.learner,))
            space = SearchSpace(learners, menus, training.search, False, training.oversample)
        return EnsembleTrainer(space, Context(self._rng, self._device), progress)

    def _draw(self, population: Population, space: Space | None = None) -> Examples:
        """Draw boxes, and label each with the population's chances for all its columns.

        A learner that sees fewer columns then learns those chances' mean over the others.
        """
        layout, prior = population.layout, population.prior
        count = _BOXES
        if population.has_interactions and self._is_default:
            count = min(_BOXES_A_CLASS * len(prior), _MOST_BOXES)
        width = layout.schema.features + len(prior)
        count = max(min(count, _MOST_VALUES // width), _FEWEST_BOXES)
        odds = np.ones(len(prior)) if self._training.balance_classes else prior
        drawn = np.sqrt(odds) / np.sqrt(odds).sum()  # a rare class's region needs boxes too
        lines, codes = population.draw(count, self._rng, drawn)
        weights = (odds / odds.sum() / drawn)[codes]
        chances = softmax(population.logits(lines) + np.log(odds / prior), axis=1)
        codes = (chances.cumsum(axis=1)[:, :-1] < self._rng.random((count, 1))).sum(axis=1)
        boxes = layout.schema.select(layout.fine.boxes_of(lines), self._schema)
        if space is None:
            space = Space.fit(self._schema, boxes[:2_000], weights[:2_000], measured=False)
            space = replace(space, gaps=np.zeros(self._schema.features))
        ends = space.place(boxes)
        return Examples(
            space, len(prior), *ends, codes, weights, chances=chances.astype(np.float32)
        )


def train_on_tallies(
    releases: Sequence[Tallies], schema: Schema, training: Training
) -> tuple[Stage, Stage]:
    """Train both models from what is stored, without asking an owner anything."""
    fit = TallyFit.of(releases, schema)
    trainer = PopulationTrainer(schema.without(training.leave_out), training)
    first = trainer.fit(fit.first)
    return first, trainer.fine_tune(first, fit.second(releases))


def _without_scores(model: Ensemble, report: FitReport, boxes: int) -> Stage:
    """Keep of a report what was trained. A score on drawn boxes says nothing of real people."""
    views = [view.model_copy(update={"accuracy": None, "log_loss": None}) for view in report.views]
    curves = [curve for curve in report.curves if curve.y_label == "training loss"]
    return model, FitReport(
        device=report.device, views=(*views,), curves=(*curves,), drawn_boxes=boxes
    )
