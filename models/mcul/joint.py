"""The INPP recipe when labels are sets: Model 1 from D_EN, and Model 2 by fine-tuning it."""

from collections.abc import Iterator

import numpy as np

from inpp.models.bundle.card import FitReport
from inpp.models.ensemble import Ensemble
from inpp.models.mcul.losses import GAMMA, cross_entropy
from inpp.models.mcul.methods import Risk
from inpp.models.mcul.options import FitOptions
from inpp.models.mcul.rows import SetRows
from inpp.models.mcul.tabular import TabularTrainer
from inpp.models.nn.devices import resolve_device
from inpp.models.progress import Progress, part_of
from inpp.storage.errors import InputError
from inpp.tables import Schema


def train_on_sets(
    coarse: SetRows,
    finest: SetRows | None,
    schema: Schema,
    *,
    measured: bool,
    loss: str = "log",
    balance_classes: bool = False,
    search: bool = True,
    device: str = "auto",
    seed: int | None = None,
    progress: Progress | None = None,
    start: tuple[Ensemble, FitReport] | None = None,
) -> Iterator[tuple[Ensemble, FitReport]]:
    """Yield Model 1, and then Model 2, which is Model 1 if there is no `finest`.

    `start` is a Model 1 that was already trained, from which a job resumes.

    A report's accuracy is estimated from the sets of held-out boxes, each taken at its centre. A
    box that mixes classes gets one answer for them all, so exact queries usually do better.
    """
    if loss not in ("log", "unbiased"):
        raise InputError(f"There is no loss {loss!r}. Use log or unbiased.")
    risk = Risk(cross_entropy, GAMMA, None, absolute=True) if loss == "unbiased" else None
    options, place = FitOptions("mlp", risk, balance_classes, search), resolve_device(device)
    # A stream for each model, so that a job that resumes ends as it would have.
    first, second = np.random.default_rng(seed).spawn(2)
    share = 1 if finest is None else 0.4
    trainer = TabularTrainer(options, place, first, part_of(progress, "Model 1", 0, share))
    model, report = start or trainer.fit(coarse, schema, measured=measured)
    yield model, report

    if finest is not None:
        trainer = TabularTrainer(options, place, second, part_of(progress, "Model 2", share, 1))
        model, tuning = trainer.fine_tune(model, finest)
        report = tuning.after(report)
    yield model, report
