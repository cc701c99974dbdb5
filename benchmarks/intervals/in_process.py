"""A study in one process: the parties' own encoding and training, without the wire between them."""

from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from benchmarks.harness import trial_inputs
from inpp.models.bundle.card import FitReport, Training
from inpp.models.ensemble import Ensemble
from inpp.models.evaluation import accuracy
from inpp.models.mviiie.joint import train_jointly
from inpp.privacy.encoders import Batch, assemble, encode
from inpp.privacy.randomness import Randomness
from inpp.study.trial.inputs import TrialInputs
from inpp.tables import Encoding, Records, Release

Stage = tuple[Ensemble, FitReport]


@dataclass(frozen=True)
class Study:
    inputs: TrialInputs
    test: Records
    batches: list[Batch]
    encoding: Encoding
    seed: int

    @classmethod
    def of(
        cls,
        files: tuple[Path, Path],
        seed: int,
        owner_column: str | None = None,
        encoding: Encoding | None = None,
    ) -> Self:
        """Three owners, or one for each value of `owner_column`; by default under `balanced`."""
        encoding = encoding or Encoding.of("balanced")
        inputs = trial_inputs(files[0], seed, fine=True, test=files[1], owner_column=owner_column)
        batches = [
            encode(own, inputs.schema, encoding, randomness=Randomness(1000 * seed + number))
            for number, own in enumerate(inputs.owners.values())
        ]
        assert inputs.test is not None
        return cls(
            inputs, inputs.test, [batch for batch in batches if len(batch.coarse)], encoding, seed
        )

    @property
    def options(self) -> dict[str, object]:
        """The commands' defaults."""
        return Training(seed=self.seed).options()

    def releases(self, q: float | None = None) -> list[Release]:
        asked = Encoding.of("balanced", k=self.encoding.k, q=q)
        return [assemble([batch], self.inputs.schema, asked) for batch in self.batches]

    def train(self, q: float | None = None, start: Stage | None = None) -> list[Stage]:
        """Model 1 and Model 2."""
        return list(
            train_jointly(self.releases(q), self.inputs.schema, start=start, **self.options)
        )

    def answers(self, model: Ensemble | None = None) -> np.ndarray:
        """For the test rows; by default from a new Model 2."""
        return (model or self.train()[1][0]).predict_proba(self.test.boxes)

    def accuracy(self, model: Ensemble | None = None) -> float:
        return accuracy(self.test.labels.codes, self.answers(model))
