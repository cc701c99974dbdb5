"""Matching an owner's table against the records that its ledger already knows."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.ledger.history import Cohort
from inpp.privacy.ledger.keys import RecordKeys
from inpp.tables import Records, Schema


@dataclass(frozen=True, eq=False)
class MatchedTable:
    """An owner's table, matched against its history.

    `schema` has the columns of the first cohort, whatever the study has, so keys stay comparable.
    For the same reason `keyed` leaves out the columns that were empty then.
    """

    schema: Schema
    records: Records
    keys: RecordKeys
    keyed: np.ndarray
    cohorts: Sequence[Cohort]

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
        seen = records.without_labels() if terms.hidden else records
        known = RecordKeys.concatenate(cohort.recorded for cohort in cohorts).given_ids
        boxes, domain = records.boxes, schema.domain()
        is_filled = ((boxes.lo != domain.lo) | (boxes.hi != domain.hi)).any(axis=0)
        keyed = cohorts[0].keyed if cohorts else is_filled | ~is_filled.any()
        return cls(
            schema, records, RecordKeys.of(seen, schema, keyed, secret, known), keyed, cohorts
        )

    @property
    def held_out_keys(self) -> RecordKeys:
        return RecordKeys.concatenate(cohort.held_out for cohort in self.cohorts)

    @property
    def is_held_out(self) -> np.ndarray:
        return self.keys.among(self.held_out_keys)

    def in_terms_of(self, study: Schema) -> Records:
        """The records with only the study's columns, in its order."""
        boxes = self.schema.select(self.records.boxes, study)
        return Records(boxes, self.records.labels, people=self.records.people)
