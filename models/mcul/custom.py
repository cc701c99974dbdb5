"""Training a user's own torch module, on inputs of whatever shape it takes."""

import copy
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from scipy.special import softmax
from sklearn.utils import check_array
from torch import nn

from inpp.models.bundle.card import FitReport
from inpp.models.mcul.batches import FixedInputs, logits_of
from inpp.models.mcul.options import FitOptions
from inpp.models.mcul.outcome import fit_module
from inpp.models.mcul.problem import LearningProblem
from inpp.models.nn.devices import seeded
from inpp.models.progress import Progress
from inpp.storage.errors import InputError
from inpp.tables import Boxes


@dataclass(frozen=True, eq=False, repr=False)
class TrainedModule:
    """A user's module after training.

    Its probabilities are softmax(`inverse_temperature` · logits), times each class's factor.
    """

    module: nn.Module
    row_shape: tuple[int, ...]
    inverse_temperature: float
    factors: np.ndarray

    def predict_proba(self, values: np.ndarray) -> np.ndarray:
        if values.shape[1:] != self.row_shape:
            raise InputError(
                f"X has rows of shape {values.shape[1:]}. The module was trained on rows of shape "
                f"{self.row_shape}."
            )
        inputs = FixedInputs(values, next(self.module.parameters()).device)
        logits = logits_of(self.module, inputs, np.arange(len(values))).astype(np.float64)
        return softmax(self.inverse_temperature * logits + np.log(self.factors), axis=1)


def read_values(X: Any, module: nn.Module) -> np.ndarray:
    """Read `X` unscaled, in the module's precision. Integers stay so for a module that embeds."""
    if not any(parameter.requires_grad for parameter in module.parameters()):
        raise InputError("The module has no parameter to train. Unfreeze some, or pass another.")
    if isinstance(X, Boxes):
        X = np.stack([X.lo, X.hi], axis=2)
    if isinstance(X, torch.Tensor):
        X = X.numpy(force=True)
    dtypes = [np.float64 if next(module.parameters()).dtype == torch.float64 else np.float32]
    embeds = any(isinstance(part, nn.Embedding | nn.EmbeddingBag) for part in module.modules())
    dtype = [*dtypes, np.int64, np.int32] if embeds else dtypes
    return check_array(X, dtype=dtype, order="C", allow_nd=True, force_writeable=True)


def train_module(
    module: nn.Module,
    values: np.ndarray,
    log_likelihood: np.ndarray,
    weights: np.ndarray,
    options: FitOptions,
    device: torch.device,
    rng: np.random.Generator,
    progress: Progress,
) -> tuple[TrainedModule, FitReport]:
    """Train a copy, starting from the module's own weights."""
    inputs = FixedInputs(values, device)
    problem = LearningProblem.of(
        inputs, np.arange(len(values)), log_likelihood, weights, options.risk
    )
    with seeded(rng, device):
        start = copy.deepcopy(module).to(device)
        _check_fit(start, inputs, problem.evidence.classes)
        fit = fit_module(start, problem, options, rng, progress, "module")
    shape = values.shape[1:]
    return TrainedModule(fit.module.eval(), shape, fit.inverse_temperature, fit.factors), fit.report


@torch.no_grad()
def _check_fit(module: nn.Module, inputs: FixedInputs, classes: int) -> None:
    """Try one small pass, which also gives a lazy module its shapes."""
    batch = inputs.plain(torch.zeros(2, dtype=torch.int64, device=inputs.device))
    try:
        logits = module.eval()(batch)
    except (RuntimeError, ValueError) as error:
        raise InputError(
            f"The module fails on rows of shape {tuple(batch.shape[1:])}. X reaches it unchanged, "
            "so give X the shape that the module takes."
        ) from error
    if not isinstance(logits, torch.Tensor) or logits.shape != (2, classes):
        raise InputError(f"The module must return logits of shape (rows, {classes}), one a class.")
