"""A client's answer in a private run: a sum with its share of the noise, within what it paid."""

import math
from collections.abc import Callable
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path

import numpy as np

from inpp.federated.plan import PrivateSum, Refused, RunPlan, SumTask
from inpp.federated.private.model import PrivateModel
from inpp.federated.private.sums import PrivateRows, sensitivity, sum_before_noise
from inpp.federated.vectors import STEP
from inpp.privacy.noise.cost import rho_of
from inpp.privacy.noise.gaussian import DrawnAhead, Gaussian
from inpp.storage.arrays import Arrays
from inpp.storage.toml_files import TomlFile
from inpp.tables import Schema


class _Drawn(TomlFile):
    """The last sum that noise was drawn for, and the parts of the run's cost that are used."""

    WHAT = "record of draws"

    number: int = -1
    used: int = 0


def draws_file(folder: Path, plan: RunPlan) -> Path:
    return folder / f"{plan.run}-draws.toml"


def noise_of(plan: RunPlan, kind: PrivateSum, size: int) -> Gaussian:
    """Give one client's share of the noise for a sum, which costs its part of the run's ρ.

    A client can subtract its own share, so those of the other `least_clients` − 1 must suffice.
    """
    assert plan.private
    rho = rho_of(plan.private.guarantee) * plan.parts_for(kind) / plan.parts
    share = Gaussian.costing(rho, sensitivity(size)).shared(plan.private.least_clients - 1)
    return replace(share, scale=float(math.ceil(share.scale)))  # whole scales are drawn faster


class NoisySums:
    """A client's noisy sums. `pay` charges the whole run, and gives the rows that were charged.

    A `seed` is a simulation's.

    A sum is noted on disk before it gets noise, so neither a kill nor a server gets a second draw.
    """

    def __init__(
        self,
        plan: RunPlan,
        schema: Schema,
        folder: Path,
        pay: Callable[[], PrivateRows],
        seed: int | None = None,
    ) -> None:
        assert plan.private
        self._plan, self._rows, self._seed = plan, cache(pay), seed
        self._file = draws_file(folder, plan)
        self._model = PrivateModel.new(schema, plan.private.learner, np.random.default_rng(0))

    def __call__(self, task: SumTask, arrays: Arrays) -> np.ndarray:
        if task.kind is None or task.kind in ("moments", "newton"):
            raise Refused("The owner accepted a private run, so it sends nothing without noise.")
        model = self._model.with_arrays(arrays)
        drawn = _Drawn.load(self._file) if self._file.exists() else _Drawn()
        if task.number <= drawn.number:
            raise Refused("Noise is drawn once for a sum, and for this one it already was.")
        if (used := drawn.used + self._plan.parts_for(task.kind)) > self._plan.parts:
            raise Refused("The run has used all the budget that it was charged.")
        _Drawn(number=task.number, used=used).save(self._file, private=True)

        exact = sum_before_noise(task.kind, self._rows(), model)
        if task.kind == "gradient" and self._seed is None:
            return STEP * self._noise_of_rounds.add(exact)
        seed = None if self._seed is None else (self._seed, task.number)
        return STEP * noise_of(self._plan, task.kind, len(exact)).add(exact, seed)

    @cached_property
    def _noise_of_rounds(self) -> DrawnAhead:
        size = len(self._model.parameters)
        return DrawnAhead(noise_of(self._plan, "gradient", size), size)
