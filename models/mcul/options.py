"""What to train, and the settings that are worth trying."""

import math
from dataclasses import dataclass, field
from numbers import Integral, Real

import numpy as np

from inpp.models.ensemble import Setting
from inpp.models.mcul.methods import Risk
from inpp.models.mcul.problem import LearningProblem
from inpp.models.nn.initial import usual_batch, usual_width
from inpp.storage.errors import InputError

USES_OF_UNLABELLED = ("propagation", "self-training", "none")

_EPOCHS = 80
_STEPS = (300, 8_000)
_DISTILLATION_STEPS = (300, 800)
_FEW_UNLABELLED = 0.05
_FEW_RECORDS = 40  # for each class
_RATES = {"mlp": (0.008,), "linear": (0.03,), "module": (0.001,)}
_DECAYS = {"mlp": 0.03, "linear": 0.001, "module": 0.001}
_DECAY_ON_BOXES = 0.3  # a network is free between the few boxes, where records lie too
_UNBIASED_RATES = {"mlp": (0.001,), "linear": (0.01, 0.1, 0.001), "module": (0.001, 0.0001)}


@dataclass(frozen=True)
class FitOptions:
    """What to train.

    `model` is "mlp", "linear" or "module". `fixed` overrides entries of every setting.
    """

    model: str = "mlp"
    risk: Risk | None = None
    balance_classes: bool = False
    search: bool = True
    fixed: Setting = field(default_factory=dict)

    def __post_init__(self) -> None:
        for key, value in self.fixed.items():
            if key in ("steps", "epochs", "batch", "hidden"):
                is_valid, wanted = isinstance(value, Integral) and int(value) > 0, "a count from 1"
            elif key in ("rate", "decay"):
                is_valid = isinstance(value, Real) and 0 <= float(value) < math.inf
                wanted = "a number, not negative"
            elif key == "plain":
                is_valid, wanted = isinstance(value, bool), "True or False"
            elif key == "unlabelled":
                is_valid, wanted = value in USES_OF_UNLABELLED, f"one of {USES_OF_UNLABELLED}"
            else:
                raise InputError(
                    f"settings has {key!r}. Use steps, epochs, batch, hidden, rate, decay, plain "
                    "or unlabelled."
                )
            if not is_valid:
                raise InputError(f"settings[{key!r}] is {value!r}. Give {wanted}.")
        if self.risk and "unlabelled" in self.fixed:
            raise InputError("settings['unlabelled'] is for the loss 'log'. Set gamma instead.")

    def hidden(self, problem: LearningProblem) -> list[int]:
        """Return the sizes of a built-in model's hidden layers."""
        usual = usual_width(problem.box_weights.sum())
        return [] if self.model == "linear" else [self.fixed.get("hidden", usual)] * 2

    def settings(self, problem: LearningProblem) -> list[Setting]:
        """List the settings to try, in order of preference."""
        settings: list[Setting] = []
        for use in self._uses(problem):
            for rate in (_UNBIASED_RATES if self.risk else _RATES)[self.model]:
                if (setting := self._setting(problem, use, rate)) not in settings:
                    settings.append(setting)
        return settings if self.search else settings[:1]

    def _uses(self, problem: LearningProblem) -> list[str]:
        """List the uses of unlabelled rows to try.

        Propagation is the better bet while sets are few and rare, and else self-training.
        """
        if "unlabelled" in self.fixed:
            return [self.fixed["unlabelled"]]
        if self.risk:
            return ["gamma"]
        if problem.unlabelled_share < _FEW_UNLABELLED:
            return ["none"]
        if (
            problem.unlabelled_share > 0.5
            and problem.records < _FEW_RECORDS * problem.evidence.classes
        ):
            return ["propagation", "self-training"]
        return ["self-training", "propagation"]

    def _setting(self, problem: LearningProblem, use: str, rate: float) -> Setting:
        records = round(problem.box_weights.sum()) if use == "propagation" else problem.records
        batch = self.fixed.get("batch", usual_batch(records))
        limits = _DISTILLATION_STEPS if use == "propagation" else _STEPS
        steps = int(np.clip(_EPOCHS * records / batch, *limits))
        if "epochs" in self.fixed:
            steps = self.fixed["epochs"] * math.ceil(records / batch)
        on_boxes = problem.draws > 1 and self.model == "mlp" and not self.risk
        decay = _DECAY_ON_BOXES if on_boxes else _DECAYS[self.model]
        usual_setting = {"steps": steps, "batch": batch, "rate": rate, "decay": decay}
        return usual_setting | {"plain": False, "unlabelled": use} | self.fixed
