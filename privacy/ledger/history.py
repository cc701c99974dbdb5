"""Release once: what was encoded before, and what a new request may do with it.

Two different boxes around one record narrow it down. So a record is grouped only once, in a
`Cohort`, and every later release is drawn from the stored cohorts.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from inpp.privacy.encoders import Batch, Safeguards
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.ledger.keys import RecordKeys
from inpp.privacy.policy import Refusal
from inpp.storage.arrays import pack_arrays, unpack_arrays
from inpp.storage.errors import quoted
from inpp.storage.formats import Format
from inpp.tables import Encoding, Groups, LabelSets, Schema

FORMAT = Format()


@dataclass(frozen=True, eq=False)
class Cohort:
    """Records that were encoded together, and the terms on which they were.

    `keys` are those of the records in `batch`, released or withheld. `held_out` were kept from it.
    `keyed` marks the features that went into the keys.
    """

    schema: Schema
    encoding: Encoding
    safeguards: Safeguards
    terms: LabelTerms
    batch: Batch
    keys: RecordKeys
    held_out: RecordKeys
    keyed: np.ndarray

    @property
    def recorded(self) -> RecordKeys:
        """The records whose fate is fixed. A withheld one may still join a later cohort."""
        return RecordKeys.concatenate([self.keys[self.batch.released], self.held_out])

    def to_bytes(self) -> bytes:
        arrays = self.batch.coarse.to_arrays("coarse") | self.batch.fine.to_arrays("fine")
        arrays |= {"parents": self.batch.parents, "home": self.batch.home, "keyed": self.keyed}
        arrays |= {"ruled_out": self.batch.labels.ruled_out, "epsilon": self.batch.labels.epsilons}
        arrays |= self.keys.to_arrays("keys") | self.held_out.to_arrays("held_out")
        header = {
            "format": FORMAT.version,
            "schema": self.schema.to_toml(),
            "encoding": self.encoding.model_dump(mode="json"),
            "safeguards": self.safeguards.model_dump(mode="json"),
            "terms": self.terms.model_dump(mode="json"),
        }
        return pack_arrays(arrays, header)

    @classmethod
    def from_bytes(cls, content: bytes) -> Self:
        arrays, header = unpack_arrays(content, "A batch of the ledger")
        header = FORMAT.upgrade(header | {"arrays": arrays}, "A batch of the ledger")
        arrays = header["arrays"]
        coarse, fine = Groups.from_arrays(arrays, "coarse"), Groups.from_arrays(arrays, "fine")
        labels = LabelSets(arrays["ruled_out"], arrays["epsilon"])
        return cls(
            Schema.from_toml(header["schema"], "in the ledger"),
            Encoding(**header["encoding"]),
            Safeguards(**header["safeguards"]),
            LabelTerms(**header["terms"]),
            Batch(coarse, fine, arrays["parents"], arrays["home"], labels),
            RecordKeys.from_arrays(arrays, "keys"),
            RecordKeys.from_arrays(arrays, "held_out"),
            arrays["keyed"],
        )

    def check_request(self, schema: Schema, encoding: Encoding | None = None) -> None:
        """Refuse a study that these records could only serve by being grouped again."""
        encoding = encoding or self.encoding
        was, known = self.encoding, {column.name: column for column in self.schema.columns}
        added = [column.name for column in schema.columns if column.name not in known]
        changed = [c.name for c in schema.columns if not known.get(c.name, c).has_cells_of(c)]
        codes = np.concatenate([self.batch.coarse.labels.codes, self.batch.fine.labels.codes])
        if (codes < 0).any():  # among fewer classes a set tells more, and among more it is skewed
            lacks_class = {*self.schema.classes} != {*schema.classes}
        else:
            lacks_class = any(
                self.schema.classes[c] not in schema.classes for c in np.unique(codes)
            )
        same_encoder = encoding.mechanism is was.mechanism
        cases = (
            (added, f"it has new columns ({quoted(added)})"),
            (changed, f"it has a new grid or new categories for {quoted(changed)}"),
            (schema.label != self.schema.label or lacks_class, "it has another label or classes"),
            (not same_encoder, f"it asks for the preset {encoding.preset}, not {was.preset}"),
            (encoding.k != was.k, f"it asks for k = {encoding.k}, not {was.k}"),
            (
                same_encoder and not was.mechanism.nests and encoding.q != was.q,
                f"under the preset {was.preset}, q must stay {was.q:g}",
            ),
        )
        _refuse([reason for applies, reason in cases if applies])

    def check_terms(self, wanted: LabelTerms) -> None:
        """Refuse to let a label leave in a second way."""
        if wanted != self.terms:
            raise Refusal(
                f"The owner's labels were already sent as {self.terms}, and its policy now says "
                f"{wanted}. What was sent cannot be hidden again, and two draws of one label "
                "narrow it down, so keep the earlier settings."
            )

    def check_safeguards(self, wanted: Safeguards) -> None:
        """Refuse if the policy now asks more of a column than the stored boxes give."""
        _refuse(self.shortfalls(wanted))

    def shortfalls(self, wanted: Safeguards) -> list[str]:
        had = self.safeguards
        blank = {*had.never_release, *wanted.never_release}
        narrow = [
            column.name
            for column, _ in self.schema.numeric()
            if column.name not in blank and had.width(column) < wanted.width(column)
        ]
        uniform = [
            name
            for name, least in wanted.sensitive.items()
            if name not in blank and had.sensitive.get(name, 0) < least
        ]
        wants = (("wider ranges", narrow), ("more varied groups", uniform))
        return [f"the owner's policy now wants {what} in {quoted(at)}" for what, at in wants if at]

    def in_terms_of(self, schema: Schema, safeguards: Safeguards) -> Batch:
        """The same boxes under a study's own order of columns and classes, less what is hidden."""
        position = {name: code for code, name in enumerate(self.schema.classes)}
        columns = np.array([position.get(name, -1) for name in schema.classes])

        def relabel(labels: LabelSets) -> LabelSets:
            # A class that the cohort never knew is ruled out by a label of one that it did.
            ruled_out = np.where(
                columns < 0, labels.codes[:, None] >= 0, labels.ruled_out[:, columns]
            )
            return LabelSets(ruled_out & ~ruled_out.all(axis=1, keepdims=True), labels.epsilon)

        def translate(groups: Groups) -> Groups:
            boxes = safeguards.hide(self.schema.select(groups.boxes, schema), schema)
            return Groups(boxes, relabel(groups.labels), groups.counts)

        batch = self.batch
        return replace(
            batch,
            coarse=translate(batch.coarse),
            fine=translate(batch.fine),
            labels=relabel(batch.labels),
        )


def _refuse(reasons: list[str]) -> None:
    if reasons:
        raise Refusal(
            f"This request would regroup records that were already released: {'; '.join(reasons)}. "
            "Two different boxes around one record narrow it down, so keep the earlier settings."
        )
