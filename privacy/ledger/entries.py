"""The kinds of entry in a ledger. To add one, subclass `Entry` here."""

from collections.abc import Collection
from typing import Any, ClassVar, Literal, Self

from pydantic import Field

from inpp.privacy.holdout import HoldoutScore
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.ledger.expected import (
    answer_mark,
    batch_mark,
    charge_mark,
    erasure_mark,
    name_marks,
    release_mark,
    run_mark,
    withdrawal_mark,
)
from inpp.storage.errors import plural
from inpp.storage.values import Value
from inpp.tables import Encoding, Release, Schema
from inpp.tables.answers import Answer
from inpp.tables.guarantee import Guarantee

KnownBy = Literal["person", "id", "content"]
Approval = Literal["manual", "auto"]

_WAITS = "it waits for the steward"
_STAMP = ("number", "time", "hash", "signature")


class Entry(Value):
    """One line of a ledger, which sets the first four fields.

    `recipient` is the id of the `study`, and `by` whoever decided it, if a person did. If they did
    so ahead, by approving a plan, `under` is the grant that it used.
    `hash` covers the entry and the hash before it. A field that is added later needs a default,
    since what is stored is never written again.
    """

    KIND: ClassVar[str]

    number: int = 0
    time: str = ""
    hash: str = ""
    signature: str = ""
    study: str = ""
    recipient: str = ""
    by: str = ""
    under: str = ""

    @property
    def about(self) -> object:
        """Name the request that it answers, so that the same answer is not recorded twice."""
        return None

    def body(self) -> dict[str, Any]:
        """Give what is stored and signed."""
        return self.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude={*_STAMP})

    def as_stored(self) -> dict[str, Any]:
        stamp = {name: getattr(self, name) for name in _STAMP}
        return stamp | {"kind": self.KIND, "body": self.body()}

    def accounts_for(self) -> tuple[str, ...]:
        """Give the marks of `privacy.ledger.expected` that it shows the ledger to know."""
        return ()

    def unprotected(self) -> str:
        """Name what it sent that was computed from rows without noise."""
        return ""

    def describe(self) -> str:
        """Put it in a steward's words."""
        raise NotImplementedError


class BatchEntry(Entry):
    """Fixes the groups and label sets of new records for good. Its file is their `Cohort`."""

    KIND = "batch"

    file: str
    records: int
    held_out: int
    vouched: bool
    labels: LabelTerms

    def accounts_for(self) -> tuple[str, ...]:
        return (batch_mark(self.file),)

    def describe(self) -> str:
        said = f"grouped {self.records:,} records, with {self.labels}; held {self.held_out:,} out"
        return f"{said}; the steward vouched that they are new" if self.vouched else said


class ReleaseEntry(Entry):
    """An approved release. Its file is the very bytes that are sent.

    It has every family of boxes that the ledger had by then, except those `left_out`.
    """

    KIND = "release"

    file: str
    digest: str
    report: str = ""  # the file of its risk report, if one was made
    schema_toml: str = Field(alias="schema")
    encoding: Encoding
    en_boxes: int
    in_boxes: int
    label_sets: int
    pseudonyms: bool
    approval: Approval
    left_out: tuple[int, ...] = ()

    @classmethod
    def of(cls, release: Release, file: str, schema: Schema, approval: Approval) -> Self:
        return cls(
            file=file,
            digest=file,
            schema=schema.to_toml(),
            encoding=release.encoding,
            en_boxes=len(release.coarse),
            in_boxes=len(release.fine),
            label_sets=len(release.sets),
            pseudonyms=bool(release.sets.pseudonyms.any()),
            approval=approval,
        )

    @property
    def study_schema(self) -> Schema:
        return Schema.from_toml(self.schema_toml, "in the ledger")

    def without(self, families: Collection[int]) -> Self:
        return self.model_copy(update={"left_out": (*sorted(families),)}) if families else self

    def accounts_for(self) -> tuple[str, ...]:
        return (release_mark(self.digest),)

    def unprotected(self) -> str:
        return "boxes and label sets" if self.label_sets else "boxes"

    def describe(self) -> str:
        said = (
            f"{self.digest[:12]}: {self.en_boxes:,} + {self.in_boxes:,} boxes "
            f"({self.encoding}), approval {self.approval}"
        )
        if self.label_sets:
            said += f"; {self.label_sets:,} label sets"
        if self.pseudonyms:
            said += " with pseudonyms"
        return f"{said}; its risk report is kept" if self.report else said


class PeopleEntry(Entry):
    """A batch: people who are charged together from now on. Its file is their `PeopleKeys`.

    They start at the cost `inherited`. If it `replaces` the earlier batches, those are read no
    more. `salt` keeps the hashes of later entries, which a server sees, from telling of rows.
    """

    KIND = "people"

    file: str
    rows: int
    people: int
    known_by: KnownBy
    schema_hash: str
    inherited: float
    replaces: bool
    salt: str

    def can_find(self, known_by: KnownBy, schema_hash: str) -> bool:
        """Say whether a table that is read so has the same keys for the same people."""
        is_alike = known_by != "content" or schema_hash == self.schema_hash
        return known_by == self.known_by and is_alike

    def describe(self) -> str:
        nouns = ("person", "people") if self.known_by == "person" else ("row", "rows")
        said = f"a batch of {plural(self.people, *nouns)}"
        if self.inherited:
            said += "; they may have been counted before, and start from what was spent"
        return said


class ChargeEntry(Entry):
    """Each of `batches`, which count from 0, pays `rho` for the noise that answers `question`.

    Its file is the noisy values. There is none for a federated run, which is paid for ahead.
    A recount that could not pay for the whole request has its cost, of both steps, `reduced_to`.
    """

    KIND = "charge"

    question: str
    purpose: str
    rho: float
    batches: tuple[int, ...]
    seeded: bool
    file: str = ""
    reduced_to: Guarantee | None = None

    def accounts_for(self) -> tuple[str, ...]:
        return (charge_mark(self.hash, self.rho),)

    def describe(self) -> str:
        batches = ", ".join(str(batch + 1) for batch in self.batches)
        seeded = "; seeded, so no guarantee holds" if self.seeded else ""
        return f"{self.purpose}: ρ = {self.rho:.4g} from batch {batches}{seeded}"


class TalliesEntry(Entry):
    """Approved tallies. Its file is the very bytes that are sent, and `report` the page shown.

    `draws` are the places of their D_EN among the charges, from 0. The approval also covers one
    answer about Model 1 for each, with which the entry is made again.
    """

    KIND = "tallies"

    file: str
    report: str = ""
    schema_toml: str = Field(alias="schema")
    encoding: Encoding
    draws: tuple[int, ...]
    answers: int
    approval: Approval

    @property
    def digest(self) -> str:
        return self.file

    @property
    def study_schema(self) -> Schema:
        return Schema.from_toml(self.schema_toml, "in the ledger")

    def accounts_for(self) -> tuple[str, ...]:
        return (release_mark(self.digest),)

    def describe(self) -> str:
        steps = "both uploads" if self.answers else "the first upload"
        return f"{self.digest[:12]}: {steps} ({self.encoding}), approval {self.approval}"


class ReceiptEntry(Entry):
    KIND = "receipt"

    of: int

    def describe(self) -> str:
        return f"the computation party confirmed entry {self.of}"


class ScoreEntry(Entry):
    """The answer for the bundle with the SHA-256 `bundle`: counts, or why there are none."""

    KIND = "score"

    model: str
    bundle: str
    counts: HoldoutScore | None = None
    declined: str = ""
    awaits_approval: bool = False

    @property
    def about(self) -> object:
        return self.model

    def unprotected(self) -> str:
        return "scores on held-out rows" if self.counts else ""

    def describe(self) -> str:
        if self.counts:
            return f"{self.model}: {self.counts.correct} of {self.counts.rows} right"
        return f"{self.model}: {self.declined or _WAITS}"


class NoticeEntry(Entry):
    KIND = "notice"

    state: str
    reason: str

    def describe(self) -> str:
        return f"told the operator: {self.state}. {self.reason}".strip()


class WithdrawalEntry(Entry):
    """A withdrawal. `reported` is the study's mark, if this ledger learned of it there."""

    KIND = "withdrawal"

    reported: str = ""

    @property
    def mark(self) -> str:
        """What the study knows it by."""
        return self.reported or self.hash

    def accounts_for(self) -> tuple[str, ...]:
        return (withdrawal_mark(self.mark),)

    def describe(self) -> str:
        return "the study had it, and this ledger did not" if self.reported else ""


class ErasureEntry(Entry):
    """Takes `families` of boxes out of every release for good, and the recorded `rows` out of use.

    `privacy.ledger.boxes` numbers both. `boxes` counts those of D_EN and D_IN. It is sent only if
    it `concerns_study`: the study has had those boxes, or a federated run has. `other_studies` are
    the ids of the home's other studies that it concerns.

    `counted_rows` are of the batches of people, numbered through them all. Every tally that read
    one of their `batches` goes. Without `batches`, the steward let the noisy counts stand.
    """

    KIND = "erasure"

    rows: tuple[int, ...]
    families: tuple[int, ...]
    people: int
    boxes: int
    concerns_study: bool
    counted_rows: tuple[int, ...] = ()
    batches: tuple[int, ...] = ()
    other_studies: tuple[str, ...] = ()

    def concerns(self, study_id: str) -> bool:
        if study_id == self.recipient:
            return self.concerns_study
        return study_id in self.other_studies

    def accounts_for(self) -> tuple[str, ...]:
        return (erasure_mark(self.hash),)

    def describe(self) -> str:
        rows = max(len(self.rows), len(self.counted_rows))
        parts = [f"erased {plural(self.people, 'person', 'people')} ({plural(rows, 'row')})"]
        if self.boxes or not self.counted_rows:
            parts.append(plural(self.boxes, "box", "boxes"))
        parts += [f"the tallies of batch {batch + 1}" for batch in self.batches]
        return ", and ".join(parts) + ("; the noisy counts stand" if self.keeps_counts else "")

    @property
    def keeps_counts(self) -> bool:
        return bool(self.counted_rows) and not self.batches


class ReturnEntry(Entry):
    """Ends a withdrawal without a new release."""

    KIND = "return"

    def describe(self) -> str:
        return "took part again"


class DeclineEntry(Entry):
    """The steward's no to one `request` of a `topic`. Without a `reason`, it takes that back."""

    KIND = "decline"

    topic: str
    request: str = ""
    reason: str = ""

    def describe(self) -> str:
        return f"{self.topic}: {f'“{self.reason}”' if self.reason else 'the no was taken back'}"


class KeyEntry(Entry):
    KIND = "key"

    def describe(self) -> str:
        return "wrote the key for labellers"


class ConsentEntry(Entry):
    """The steward's yes to `terms` that send nothing by themselves: a run's, or a new schema."""

    KIND = "consent"

    terms: str
    summary: str

    def describe(self) -> str:
        return f"approved {self.summary}"


class PlanEntry(Entry):
    """Agreement to a `plan`. `grants` are the keys of the requests that it adds to earlier ones.

    `heading` is a digest of who asks and why.
    """

    KIND = "plan"

    heading: str
    plan: dict[str, Any]
    grants: tuple[str, ...]

    def describe(self) -> str:
        about = "; ".join(filter(None, map(self.plan.get, ("title", "investigator", "ethics"))))
        return f"{about or 'a plan'}: {plural(len(self.grants), 'new request')} to come"


class RunEntry(Entry):
    """The answer to the offer of a federated run: its `plan` if accepted, or else why not."""

    KIND = "run"

    job: int | None
    run: str
    summary: str
    plan: dict[str, Any] | None = None
    declined: str = ""
    awaits_approval: bool = False

    @property
    def about(self) -> object:
        return self.run

    def accounts_for(self) -> tuple[str, ...]:
        return (run_mark(self.job, self.recipient),) if self.plan else ()

    def unprotected(self) -> str:
        if not self.plan or self.plan.get("private") or self.plan.get("regression"):
            return ""
        return "federated updates"

    def describe(self) -> str:
        return self.summary


class AnswerEntry(Entry):
    """What the owner says to a `topic` of question: figures, a yes, or why there are none.

    Equal `subject`s are one disclosure, which is counted and approved once. Without noise, its
    file has the fingerprints of the people covered, and `grids` a hash of each column's cells.
    `mark` is what the study knows it by.
    """

    KIND = "answer"

    topic: str
    model: str = ""
    answer: Answer
    subject: str = ""
    mark: str = ""
    file: str = ""
    grids: dict[str, str] = Field(default_factory=dict)

    @property
    def about(self) -> object:
        return self.topic, self.model

    def accounts_for(self) -> tuple[str, ...]:
        return (answer_mark(self.mark),) if self.mark else ()

    def unprotected(self) -> str:
        what = "summaries of the table" if self.answer.summary else "validation figures"
        return what if self.file else ""

    def describe(self) -> str:
        answer = self.answer
        said = answer.declined or (_WAITS if answer.awaits_approval else "agreed")
        if summary := answer.summary:
            of = "with noise" if summary.noise else f"of {summary.people:,} people"
            said = f"{plural(len(summary.histograms), 'histogram')}, {of}"
        elif answer.performance:
            said = f"figures of {answer.performance.people:,} people"
        elif answer.tally:
            said = "a tally of its scores, with noise"
        elif answer.counts:
            said = f"{plural(len(answer.counts.values), 'count')}, with noise"
        return f"{self.topic} {self.model}".strip() + f": {said}"


class RegressionEntry(Entry):
    """A pooled regression that the owner began to answer.

    Its file has a digest of each person. With a scope it is `by_row`, with each row's `outcome`.
    """

    KIND = "regression"

    job: int
    run: str
    clients: tuple[str, ...]
    people: int
    file: str
    by_row: bool = False
    outcome: str = ""

    def unprotected(self) -> str:
        return "sums for pooled regressions"

    def describe(self) -> str:
        people = plural(self.people, "person", "people")
        return f"Job {self.job}: sums over {people}, added up among {', '.join(self.clients)}"


class FreshStartEntry(Entry):
    """The steward went on without knowing what `forgone` held. It lists those marks.

    Everyone is taken to have `spent` that ρ by now, and no earlier draw of noise leaves again. An
    entry without it adds the cost of the forgone charges instead.
    """

    KIND = "fresh-start"

    forgone: tuple[str, ...]
    spent: float | None = None

    def accounts_for(self) -> tuple[str, ...]:
        return self.forgone

    def unprotected(self) -> str:
        return "whatever a lost ledger held"

    def describe(self) -> str:
        return f"the steward started afresh, without {name_marks(self.forgone) or 'the old ledger'}"


Released = ReleaseEntry | TalliesEntry

KINDS = {kind.KIND: kind for kind in Entry.__subclasses__()}
DECISIONS = (ReleaseEntry, TalliesEntry, WithdrawalEntry, ReturnEntry)
