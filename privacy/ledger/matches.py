"""Matching an owner's table against the records that its ledger already knows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.ledger.boxes import Families
from inpp.privacy.ledger.history import Cohort
from inpp.privacy.ledger.keys import RecordKeys
from inpp.storage.errors import InputError
from inpp.tables import Records, Schema


@dataclass(frozen=True, eq=False)
class MatchedTable:
    """An owner's table, matched against its history.

    `schema` has the columns of the first cohort, whatever the study has, so keys stay comparable.
    For the same reason `keyed` leaves out the columns that were empty then.
    `unlabelled` are the keys of the table's other rows, which were left out for lack of a label.
    """

    schema: Schema
    records: Records
    keys: RecordKeys
    keyed: np.ndarray
    cohorts: Sequence[Cohort]
    unlabelled: RecordKeys | None = None

    @staticmethod
    def schema_for(study: Schema, cohorts: Sequence[Cohort]) -> Schema:
        return study.model_copy(update={"columns": cohorts[0].schema.columns}) if cohorts else study

    @classmethod
    def of(
        cls,
        records: Records,
        schema: Schema,
        cohorts: Sequence[Cohort],
        secret: bytes,
        terms: LabelTerms | None = None,
    ) -> "MatchedTable":
        """Which rows count as the same record shows in a release, so hidden labels play no part."""
        terms = cohorts[0].terms if cohorts else terms or LabelTerms()
        known = RecordKeys.concatenate(cohort.recorded for cohort in cohorts)
        if known.has_people and records.people is None:
            raise InputError(
                "The ledger knows this table's rows by person, and no person column is named now. "
                "Name it with `inpp input serve --person-column`."
            )
        boxes, domain = records.boxes, schema.domain()
        is_filled = ((boxes.lo != domain.lo) | (boxes.hi != domain.hi)).any(axis=0)
        keyed = cohorts[0].keyed if cohorts else is_filled | ~is_filled.any()
        keys = RecordKeys.of(records, schema, keyed, secret, known, hides_labels=terms.hidden)
        return cls(schema, records, keys, keyed, cohorts)

    def beside(self, unlabelled: Records, secret: bytes) -> "MatchedTable":
        if not len(unlabelled):
            return self
        keys = RecordKeys.of(unlabelled, self.schema, self.keyed, secret, self.recorded)
        return replace(self, unlabelled=keys)

    @cached_property
    def recorded(self) -> RecordKeys:
        """Cohort by cohort, the released rows and then those held out."""
        return RecordKeys.concatenate(cohort.recorded for cohort in self.cohorts)

    @cached_property
    def found(self) -> np.ndarray:
        """Each recorded row's place in the table, or -1."""
        return self.recorded.rows_in(self.keys)

    @cached_property
    def families(self) -> Families:
        return Families.of(self.cohorts)

    @cached_property
    def is_held_out(self) -> np.ndarray:
        return self.rows_of(self.families.of_rows < 0)

    def rows_of(self, recorded: np.ndarray) -> np.ndarray:
        """Which of the table's rows are these recorded ones, or else of the same people."""
        wanted = self.recorded[recorded]
        if (wanted.people != b"").all() and self.keys.keeps_people(self.recorded):
            return np.isin(self.keys.people, wanted.people)
        return self.keys.among(wanted)

    def in_terms_of(self, study: Schema) -> Records:
        """The records with only the study's columns, in its order."""
        boxes = self.schema.select(self.records.boxes, study)
        return Records(boxes, self.records.labels, people=self.records.people)
