"""The built-in models: from boxes and evidence to an ordinary `Ensemble` of one network."""

from dataclasses import replace

import numpy as np
import torch

from inpp.models.card import FitReport
from inpp.models.devices import threads_for
from inpp.models.ensemble import Ensemble, Member
from inpp.models.examples import Examples
from inpp.models.fusion import plain_average
from inpp.models.mcul.dense import Dense
from inpp.models.mcul.descent import seeded
from inpp.models.mcul.feeds import FixedInputs, SampledInputs
from inpp.models.mcul.fitting import Fitter
from inpp.models.mcul.outcome import calibration, report_of
from inpp.models.mcul.plan import Plan
from inpp.models.mcul.rows import SetRows
from inpp.models.mcul.task import Task
from inpp.models.predictors import Network
from inpp.models.progress import Progress
from inpp.models.space import Space
from inpp.models.views import View
from inpp.tables import Schema

_DRAWS = 4


class TabularTrainer:
    """Fits a model, and can then fine-tune it on other rows."""

    def __init__(
        self,
        plan: Plan,
        schema: Schema,
        *,
        measured: bool,
        device: torch.device,
        rng: np.random.Generator,
    ) -> None:
        self._plan, self._schema, self._measured = plan, schema, measured
        self._device, self._rng = device, rng

    def fit(self, rows: SetRows, progress: Progress) -> tuple[Ensemble, FitReport]:
        """Measured ranges are learned from their ends, and all else from points inside boxes."""
        weights = _box_weights(rows)
        self._space = Space.fit(self._schema, rows.boxes, weights, measured=self._measured)
        examples = self._examples(rows)
        self._view = View.of("ends" if self._measured and examples.has_ranges else "sampled")
        self._mean, self._scale = examples.standardiser(self._view)
        self._trained: torch.nn.Module | None = None
        return self._train(rows, examples, progress, 0.8)

    def fine_tune(self, rows: SetRows, progress: Progress) -> tuple[Ensemble, FitReport]:
        """Go on from the fitted weights. They have seen every set, so a fresh network is what
        finds the setting and the length, and gives the held-out figure."""
        return self._train(rows, self._examples(rows), progress, 0.5)

    def _train(
        self, rows: SetRows, examples: Examples, progress: Progress, searching: float
    ) -> tuple[Ensemble, FitReport]:
        task = self._task(rows, examples)
        sizes = [len(self._mean), *self._plan.hidden(task), examples.classes]
        settings = self._plan.settings(task)
        work = settings[0]["batch"] * max(np.multiply(sizes[1:], sizes[:-1]).tolist())
        with seeded(int(self._rng.integers(2**62)), self._device), threads_for(work):
            fitter = Fitter(task, self._rng, progress)
            trials = fitter.search(Dense(sizes).to(self._device), settings, searching)
            fitter.finish(trials[0], searching, self._trained)
        self._trained = trials[0].module
        assert isinstance(self._trained, Dense)

        sharpness, offsets = calibration(trials[0], task, self._plan.balance_classes)
        *hidden, (weight, bias) = self._trained.to_network().layers
        network = Network([*hidden, (sharpness * weight, sharpness * bias + offsets)], relu=False)
        report = report_of(trials, self._view.name, self._device)
        member = Member(self._view, report.views[0].setting, self._mean, self._scale, network)
        fusion = plain_average(1, examples.classes)
        return Ensemble(self._space, [member], fusion, self._measured), report

    def _examples(self, rows: SetRows) -> Examples:
        """With classes unknown, all boxes count as one class, and so as one another's neighbours."""
        classes, codes = rows.log_likelihood.shape[1], np.zeros(len(rows.boxes), np.int64)
        lo, hi = self._space.place(rows.boxes)
        return Examples(self._space, classes, lo, hi, codes, _box_weights(rows))

    def _task(self, rows: SetRows, examples: Examples) -> Task:
        inputs: FixedInputs
        if self._view.is_sampled and (examples.has_width or self._plan.model == "mlp"):
            jitter = self._plan.model == "mlp"
            inputs = SampledInputs(examples, self._mean, self._device, jitter=jitter)
        else:
            values = self._view.apply(examples.lo, examples.hi)
            inputs = FixedInputs((values - self._mean) / self._scale, self._device)
        task = Task.of(inputs, rows.box_of, rows.log_likelihood, rows.weights, self._plan.risk)
        is_mixed = self._view.is_sampled and examples.has_ranges
        return replace(task, draws=_DRAWS) if is_mixed else task


def _box_weights(rows: SetRows) -> np.ndarray:
    return np.bincount(rows.box_of, rows.weights, len(rows.boxes))
