"""Choosing a setting, and when to stop, by held-out label sets alone; then the final fit."""

import copy
import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import count, pairwise

import numpy as np
from torch import nn

from inpp.models.bundle.card import Curve
from inpp.models.ensemble import Setting
from inpp.models.mcul.batches import logits_of
from inpp.models.mcul.evidence import HeldOutScore
from inpp.models.mcul.methods import Method
from inpp.models.mcul.problem import LearningProblem
from inpp.models.mcul.propagation import Propagation
from inpp.models.nn.optimisers import Adam, Step
from inpp.models.nn.training import Trainer
from inpp.models.progress import Progress
from inpp.storage.errors import InputError

_CHECKS = 24
_PATIENCE = 4
_WARM_UP = 50
_MEMORY = 0.15  # of the steps so far
_SETTLING = 0.3  # the final fit's steps, as a share of those chosen
_RELEARNING = 0.6
_SETTLING_RATE = 0.6
_TOO_FEW = 60  # held-out records, with which to overrule propagation
_SLIGHTLY, _CLEARLY = 0.5, 2.0  # standard errors


@dataclass(eq=False)
class SettingTrial:
    """A setting at its best: `module` after `steps`. Without held-out sets it has no score."""

    setting: Setting
    module: nn.Module
    steps: int = 0
    score: HeldOutScore | None = None
    curves: list[Curve] = field(default_factory=list)


class Fitter:
    """Trains on `problem`, holding out a part of its sets until the choices are made."""

    def __init__(
        self, problem: LearningProblem, rng: np.random.Generator, progress: Progress
    ) -> None:
        self._problem, self._progress = problem, progress
        self._part, self._held_out = problem.split(rng)
        self._propagation = Propagation(
            problem.inputs.points,
            problem.box_weights,
            np.unique(self._part.evidence.box_of),
            int(rng.integers(2**62)),
        )

    def search(
        self, start: nn.Module, settings: Sequence[Setting], share: float
    ) -> list[SettingTrial]:
        """Try each setting, and put the chosen one first. It takes `share` of the progress.

        The first setting's use of unlabelled rows is the better bet beforehand, and a few held-out
        sets can mislead, so it gives way only if it is clearly worse.
        """
        use = settings[0]["unlabelled"]
        if self._held_out is None or (use == "propagation" and len(self._held_out) < _TOO_FEW):
            return [SettingTrial(settings[0], copy.deepcopy(start))]
        trials = [
            self._try(copy.deepcopy(start), setting, span)
            for setting, span in zip(
                settings, pairwise(np.linspace(0, share, len(settings) + 1).tolist()), strict=True
            )
        ]
        scored = [(trial.score, trial) for trial in trials if trial.score]
        if not scored:
            raise _diverged()
        scored.sort(key=lambda pair: pair[0].loss)
        best = scored[0][0]
        close = [trial for score, trial in scored if not score.is_worse_than(best, _CLEARLY)]
        chosen = next((trial for trial in close if trial.setting["unlabelled"] == use), close[0])
        return [chosen, *(trial for trial in trials if trial is not chosen)]

    def finish(self, trial: SettingTrial, share: float, start: nn.Module | None = None) -> None:
        """Go on with every set: briefly from the trial's weights, or for the trial's whole length
        from `start`. The paper's plain recipe stays as it was chosen."""
        setting = trial.setting
        if start is not None or trial.score is None:
            trial.module = trial.module if start is None else start
            self._settle(trial, trial.steps or setting["steps"], 0, share)
        elif not setting["plain"]:
            steps = _SETTLING * trial.steps
            if setting["unlabelled"] == "propagation":  # the held-out sets change the guesses
                steps = _RELEARNING * setting["steps"]
            chosen = copy.deepcopy(trial.module)
            self._settle(trial, math.ceil(steps), trial.steps, share)
            # Having now seen the held-out sets, it can only do worse on them if it went astray.
            score = self._score(trial.module)
            if score is None or score.is_worse_than(trial.score, _SLIGHTLY):
                trial.module = chosen
        self._progress("training", 1)

    def _settle(self, trial: SettingTrial, steps: int, done: int, share: float) -> None:
        """Train on every set, at a rate that falls to nothing. `done` steps came before."""
        setting = trial.setting
        rates = np.full(steps, float(setting["rate"]))
        if not setting["plain"]:
            rates *= _SETTLING_RATE * np.linspace(1, 0, steps + 1)[:-1] * _warm_up(steps)
        method = self._problem.method(setting["unlabelled"], self._propagation)
        run, points = _Run(trial.module, method, setting, memory=0), []
        for part in np.array_split(np.arange(steps), min(steps, _CHECKS // 2)):
            loss = run.advance(rates[part])
            if not math.isfinite(loss):
                raise _diverged()
            points.append((done + int(part[-1]) + 1, loss))
            self._progress("training", share + (1 - share) * int(part[0]) / steps)
        trial.curves.append(_curve("all sets", "training loss", points))

    def _score(self, module: nn.Module) -> HeldOutScore | None:
        """Score it on the held-out sets, or return None if its logits are not finite."""
        assert self._held_out is not None
        boxes, box_of = np.unique(self._held_out.box_of, return_inverse=True)
        logits = logits_of(module, self._problem.inputs, boxes)
        return self._held_out.score(logits[box_of]) if np.isfinite(logits).all() else None

    def _try(self, module: nn.Module, setting: Setting, span: tuple[float, float]) -> SettingTrial:
        """Keep the latest weights that are about as good as the best so far."""
        trial, steps, is_plain = SettingTrial(setting, module), setting["steps"], setting["plain"]
        rates = setting["rate"] * (np.ones(steps) if is_plain else _warm_up(steps))
        method = self._part.method(setting["unlabelled"], self._propagation)
        run = _Run(module, method, setting, _MEMORY)
        # Checks come thickest early on, where a noisy table is already being memorised.
        ends = np.unique(np.ceil(steps * np.linspace(0, 1, _CHECKS + 1) ** 1.5).astype(int))
        # Propagated guesses are smooth, so there is little in them to overfit.
        margin = _CLEARLY if setting["unlabelled"] == "propagation" else _SLIGHTLY
        best, misses, training, validation = None, 0, [], []
        for first, last in pairwise(ends.tolist()):
            loss = run.advance(rates[first:last])
            score = self._score(run.trainer.average)
            self._progress("choosing", span[0] + (span[1] - span[0]) * last / steps)
            if score is None or not math.isfinite(loss):
                break
            training.append((last, loss))
            validation.append((last, score.loss))
            if best is None or score.loss < best.loss:
                best = score
            if not score.is_worse_than(best, margin):
                trial.module, trial.steps = copy.deepcopy(run.trainer.average), last
                trial.score, misses = score, 0
            elif score.is_worse_than(best, 2 * margin):
                misses += 1
            if misses >= _PATIENCE and not is_plain:
                break
        trial.curves += [
            _curve("training sets", "training loss", training),
            _curve("held-out sets", "validation loss", validation),
        ]
        return trial


class _Run:
    """`module`, trained by `method` as `setting` says. Its `plain` is the paper's Adam: a fixed
    rate, weight decay as a penalty, and no averaging."""

    def __init__(self, module: nn.Module, method: Method, setting: Setting, memory: float) -> None:
        optimiser = Adam(module, setting["decay"], decoupled=not setting["plain"])
        self.trainer = Trainer(module, optimiser, 0 if setting["plain"] else memory)
        self._batches = (method.draw(module, setting["batch"]) for _ in count())
        self._objective = method.loss

    def advance(self, rates: np.ndarray) -> float:
        """Take one step at each rate, and return their mean loss."""
        schedule = map(Step, rates.tolist())
        return float(self.trainer.train(self._batches, self._objective, schedule).mean())


def _warm_up(steps: int) -> np.ndarray:
    return np.minimum(np.arange(1, steps + 1) / min(_WARM_UP, steps / 10), 1)


def _curve(name: str, y_label: str, points: list[tuple[int, float]]) -> Curve:
    x, y = tuple(x for x, _ in points), tuple(y for _, y in points)
    return Curve(name=name, x_label="step", y_label=y_label, x=x, y=y)


def _diverged() -> InputError:
    return InputError(
        "Training gave a loss or logits that are not finite. Scale the inputs, check the loss "
        "function, or set a lower rate."
    )
