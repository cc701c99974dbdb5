"""Who knows what of the labels in a simulation: the owners, and any labellers."""

from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.randomness import Randomness
from inpp.storage.errors import InputError
from inpp.storage.files import write_atomically
from inpp.study.trial.inputs import ID_COLUMN
from inpp.tables import LabelSets, Records, Schema
from inpp.tables.spelling import SET_COLUMN
from inpp.tables.writing import name_sets, to_csv


@dataclass(frozen=True)
class Labelling:
    """Who knows which labels. Owners lack a share `unlabelled`, and send the rest on `terms`.

    Each of the `labellers` gives every record a uniform set of its own.
    """

    terms: LabelTerms = field(default_factory=LabelTerms)
    unlabelled: float = 0.0
    labellers: int = 0

    def check(self, schema: Schema) -> None:
        if self.labellers and not self.terms.hidden:
            raise InputError("--labellers add label sets. Add --labels sets.")
        if self.unlabelled == 1 and not self.labellers:
            raise InputError("With --unlabelled 1 nobody knows a label. Add --labellers.")
        classes = len(schema.classes)
        if classes <= 2 and self.terms.hidden and (self.labellers or not self.terms.epsilon):
            raise InputError(
                "With two classes a truthful set is the label, so it cannot be called hidden. "
                "Use --epsilon, without labellers, to randomise it.",
                code="sets-hide-nothing",
            )
        if objection := self.terms.objection_in(schema):
            raise InputError(
                f"Labels cannot be sent as sets: {objection}.", code="sets-hide-nothing"
            )

    def as_owned(self, records: Records, randomness: Randomness) -> Records:
        """Give the rows as their owner's table has them."""
        is_known = randomness.uniform(len(records)) >= self.unlabelled
        return replace(
            records,
            labels=LabelSets(records.labels.ruled_out & is_known[:, None]),
            ids=_ids(records) if self.labellers else None,
        )

    def write_sets(self, path: Path, records: Records, schema: Schema, lots: Randomness) -> None:
        """Write one labeller's file for one owner's records."""
        sets = LabelTerms(hidden=True, set_size=self.terms.set_size).draw(records.labels, lots)
        columns = {
            ID_COLUMN: list(_ids(records)),
            SET_COLUMN: name_sets(sets.ruled_out, schema.classes),
        }
        write_atomically(path, to_csv(columns), private=True)


def _ids(records: Records) -> np.ndarray:
    return np.array([f"r{number}" for number in range(len(records))], object)
