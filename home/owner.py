"""An owner's home folder: its membership, policy, table and ledger."""

import shlex
from collections.abc import Callable, Iterable, Iterator, Sequence
from copy import copy
from dataclasses import replace
from functools import cache, lru_cache, partial
from pathlib import Path
from typing import Any, TypeVar

from filelock import FileLock

from inpp.home import partial_files
from inpp.home.absent_rows import read_unlabelled, with_each_class, without_erased
from inpp.home.source import READING_FILE, TABLE_FILE, Source, StudyReading, remember_table
from inpp.privacy.drafting import Draft
from inpp.privacy.encoders import Safeguards
from inpp.privacy.ledger.chain import BrokenLedger, E, Ledger
from inpp.privacy.ledger.changes import Changes
from inpp.privacy.ledger.entries import (
    DECISIONS,
    AnswerEntry,
    BatchEntry,
    ChargeEntry,
    Entry,
    ErasureEntry,
    WithdrawalEntry,
)
from inpp.privacy.ledger.expected import Expected, name_marks
from inpp.privacy.ledger.history import Cohort
from inpp.privacy.ledger.matches import MatchedTable
from inpp.privacy.ledger.standing import Standing
from inpp.privacy.noise.budget import Costs
from inpp.privacy.policy import TEMPLATE, Policy, Refusal
from inpp.privacy.pseudonyms import LabellingKey
from inpp.protocol.identity import Membership, Role, study_folders
from inpp.protocol.messages import Study
from inpp.storage.errors import InputError
from inpp.storage.files import Stamp, read_bytes, stamp, write_atomically
from inpp.storage.toml_files import TomlFile
from inpp.tables import Encoding, Records, Schema
from inpp.tables.answers import Answer
from inpp.tables.reading import ReadOptions, bind, read_table
from inpp.tables.reading.table import RawTable

POLICY_FILE, RUN_FOLDER = "policy.toml", "federation"

_REQUESTS = f"request-{'[0-9a-f]' * 32}.toml"

_D = TypeVar("_D", bound=TomlFile)


class _LastRequest(TomlFile):
    WHAT = "saved request"

    study: str
    encoding: Encoding
    schema_toml: str


class OwnerHome:
    """A home as one of its studies sees it. All share the table, the policy and the ledger.

    What belongs to one study is in its `study_folder`, which for the first is the home itself.
    `lock` keeps the daemon and the steward's commands from deciding at the same time.
    """

    def __init__(self, folder: Path, study_folder: Path | None = None) -> None:
        self.folder = folder
        self._enter(study_folder or folder)
        self.policy_file = folder / POLICY_FILE
        self.ledger_folder, self._expected_file = folder / "ledger", folder / "ledger.toml"
        self._open_ledger = cache(partial(Ledger, self.ledger_folder))
        self.lock = FileLock(folder / "decisions.lock", mode=0o600)
        self.quiet_seconds = 0.0  # whoever runs a command knows that the table is saved
        if self._is_new():
            with self.lock:
                policy = Policy.template()
                write_atomically(self.policy_file, policy, private=True, keep_existing=True)
                Ledger.create(self.ledger_folder)
                write_atomically(
                    self._expected_file, Expected().to_toml(), private=True, keep_existing=True
                )

    def _enter(self, study_folder: Path) -> None:
        self.study_folder = study_folder
        self.run_folder = study_folder / RUN_FOLDER
        self.membership = Membership.of(study_folder, Role.INPUT)
        self.recipient = self.membership.study_id
        self._request_file = self.folder / f"request-{self.recipient}.toml"
        self.offer_file = self.folder / f"offered-{self.recipient}.toml"

    def in_study(self, study_folder: Path) -> "OwnerHome":
        if study_folder == self.study_folder:
            return self
        view = copy(self)
        view._enter(study_folder)
        return view

    def studies(self) -> list["OwnerHome"]:
        """Give the home as each of its studies sees it."""
        return [self.in_study(folder) for folder in study_folders(self.folder)]

    def other_studies(self) -> list["OwnerHome"]:
        return [each for each in self.studies() if each is not self]

    def command(self, words: str) -> str:
        """Give an inpp command to paste into a shell. It names the study, if it is about one."""
        command = f"inpp {words} --home {shlex.quote(str(self.folder))}"
        is_about_one = words.startswith(("input approve", "input decline"))
        if is_about_one and len(study_folders(self.folder)) > 1:
            command += f" --study {shlex.quote(self.study_name)}"
        return command

    @property
    def study_name(self) -> str:
        """What --study calls it: its name, or the start of its id if another has that name too."""
        name = self.membership.study
        is_taken = any(each.membership.study == name for each in self.other_studies())
        return self.recipient[:8] if is_taken else name

    def _is_new(self) -> bool:
        """Say whether it was never used. If it was, a lost ledger or policy is not made anew."""
        signs = ("ledger.toml", "ledger/head", _REQUESTS)
        return not any(any(self.folder.glob(sign)) for sign in signs)

    @property
    def ledger(self) -> Ledger:
        return self._open_ledger()

    @property
    def expected(self) -> set[str]:
        """The marks of all that is known, apart from the ledger, to have left."""
        return set(
            _load(Expected, self._expected_file).marks if self._expected_file.exists() else ()
        )

    def expect(self, marks: Iterable[str]) -> None:
        if not (marks := set(marks)) <= self.expected:
            with self.lock:
                Expected(marks=(*sorted(self.expected | marks),)).save(
                    self._expected_file, private=True
                )

    def unaccounted(self, also: Iterable[str] = ()) -> list[str]:
        """Give the marks, of `expected` and `also`, that this ledger does not know."""
        expected = {*self.expected, *also}  # first, since it is written last
        entries = self.ledger.entries(Entry)
        unknown = expected - {mark for entry in entries for mark in entry.accounts_for()}
        costs = Costs.of(entries)
        return sorted(mark for mark in unknown if not costs.account_for(mark))

    def check_ledger(self, also: Iterable[str] = ()) -> None:
        """Raise unless the ledger is whole, and knows all that was sent."""
        if unaccounted := self.unaccounted(also):
            raise BrokenLedger(self.ledger_folder, f"it does not know of {name_marks(unaccounted)}")

    @property
    def policy(self) -> Policy:
        if not self.policy_file.exists():
            raise InputError(
                f"{self.policy_file} is missing, and a new one may let more leave than it did. "
                f"Restore it from a backup, or copy {TEMPLATE} there and read it."
            )
        return _load(Policy, self.policy_file)

    @property
    def source(self) -> Source:
        """The table, with any reading options of this study's own over the home's."""
        if not (self.folder / TABLE_FILE).exists():
            raise InputError(f"{self.folder} has no table yet. Run `inpp input serve FILE`.")
        source, own = _load(Source, self.folder / TABLE_FILE), self.study_folder / READING_FILE
        if not own.exists():
            return source
        reading = _load(StudyReading, own).reading.over(source.reading)
        return source.model_copy(update={"reading": reading})

    @property
    def table_path(self) -> Path | None:
        return Path(self.source.path) if (self.folder / TABLE_FILE).exists() else None

    def stamps(self) -> list[Stamp | None]:
        """Give what changes whenever the table, how to read it, or the policy is written."""
        settings = self.policy_file, self.folder / TABLE_FILE, self.study_folder / READING_FILE
        return [stamp(path) for path in (Path(self.source.path), *settings)]

    def read_table(self, expected: Schema | Sequence[str], *, row_by_row: bool = False) -> RawTable:
        """Read the table, less the counted people who were erased. Raises `StillWritten`."""
        source = self.source
        with partial_files.finished(path := Path(source.path), self.quiet_seconds):
            table = read_table(path, expected, source.reading, row_by_row=row_by_row)
        return without_erased(table, source.reading, self.ledger, self._schemas)

    def _schemas(self) -> Iterator[Schema]:
        """Give those of all the studies that this home has heard."""
        for path in sorted(self.folder.glob(_REQUESTS)):
            yield _study_in(path.read_bytes(), str(path)).schema

    def use_table(
        self,
        path: Path | None,
        reading: ReadOptions,
        unsaid: Sequence[str] = (),
        *,
        one_row_per_person: bool = False,
    ) -> None:
        """Remember a table for every study, and how to read it."""
        _ = self.policy  # a broken one should stop the daemon from starting
        path = path.absolute() if path else Path(self.source.path)
        remember_table(self.folder / TABLE_FILE, path, reading, unsaid, one_row_per_person)

    @property
    def has_heard_of_study(self) -> bool:
        return self._request_file.exists()

    @property
    def study(self) -> Study:
        """As the daemon last heard it."""
        if not (path := self._request_file).exists():
            raise InputError("The study has asked for nothing yet. Run `inpp input serve FILE`.")
        return _parse(_study_in, read_bytes(path, f"the {_LastRequest.WHAT}"), str(path))

    def hear(self, study: Study) -> Study:
        """Take in the study's request, on the schema that this home heard first or accepted since.

        A server that could change the schema could aim its ranges and names at one person.
        """
        with self.lock:
            pinned = self.study.schema if self.has_heard_of_study else study.schema
            if study.schema.hash == pinned.hash:
                self.offer_file.unlink(missing_ok=True)
            else:
                study.schema.save(self.offer_file, private=True)
            self.set_study(study := replace(study, schema=pinned))
        return study

    @property
    def offered_schema(self) -> Schema | None:
        """The one that the study sends now, if that is not the pinned one."""
        return Schema.load(self.offer_file) if self.offer_file.exists() else None

    def check_schema(self) -> None:
        if self.offer_file.exists():
            raise Refusal(
                "The study's schema is not the one that this owner began with. Nothing leaves "
                "until its steward accepts it with `inpp input approve --new-schema`."
            )

    def accept_schema(self, shown: Schema) -> None:
        with self.lock:
            if self.offered_schema != shown:
                raise InputError("The study's schema changed again. Review it once more.")
            self.set_study(replace(self.study, schema=shown))
            self.offer_file.unlink()

    def set_study(self, study: Study) -> None:
        saved = _LastRequest(
            study=study.name, encoding=study.encoding, schema_toml=study.schema.to_toml()
        )
        saved.save(self._request_file, private=True)

    def sent(self, *kinds: type[E]) -> list[E]:
        """Give the entries that concern the present study."""
        return [e for e in self.ledger.entries(*kinds) if e.recipient == self.recipient]

    def record(self, *entries: Entry, by: str = "") -> list[Entry]:
        """Add entries, all or none, and give them as recorded. One of no study is of this one."""
        with self.lock:
            stamped = [self.addressed(entry) for entry in entries]
            if by:
                stamped = [entry.model_copy(update={"by": by}) for entry in stamped]
            self.ledger.append(*stamped)
            lasting = self.ledger.entries(AnswerEntry, BatchEntry, ChargeEntry, ErasureEntry)
            self.expect(mark for entry in lasting for mark in entry.accounts_for())
            return self.ledger.entries(Entry)[-len(entries) :]

    def repeated_by(self, entry: Entry) -> Entry | None:
        """Give the last entry about the same request, if this one would say just the same."""
        earlier = [each for each in self.sent(type(entry)) if each.about == entry.about]
        said = self.addressed(entry).body()
        return (
            earlier[-1]
            if earlier and earlier[-1].body() | {"by": ""} == said | {"by": ""}
            else None
        )

    def addressed(self, entry: Entry) -> Entry:
        about = {"study": self.membership.study, "recipient": self.recipient}
        return entry if entry.recipient else entry.model_copy(update=about)

    @property
    def decision(self) -> Entry | None:
        """The latest release, withdrawal or return from one, in this study."""
        decisions = self.sent(*DECISIONS)
        return decisions[-1] if decisions else None

    @property
    def has_withdrawn(self) -> bool:
        return isinstance(self.decision, WithdrawalEntry)

    @property
    def labelling_key(self) -> LabellingKey:
        key = self.ledger.derive(f"pseudonyms {self.recipient}").hex()
        return LabellingKey(study=self.recipient, owner=self.membership.name, key=key)

    def batch_entry(self, draft: Draft) -> list[BatchEntry]:
        """Give the entry that fixes the groups and label sets of a draft's new records, if any."""
        if (cohort := draft.cohort) is None:
            return []
        entry = BatchEntry(
            file=self.ledger.attach(cohort.to_bytes()),
            records=draft.census.new,
            held_out=len(cohort.held_out),
            vouched=draft.census.vouched,
            labels=cohort.terms,
        )
        return [entry]

    def cohorts(self) -> list[Cohort]:
        """Give the groups of all studies, since a record is released in one way to everyone."""
        self.check_ledger()
        return [
            Cohort.from_bytes(self.ledger.attachment(e)) for e in self.ledger.entries(BatchEntry)
        ]

    def exact_answers(self) -> list[Answer]:
        """Give the answers without noise that any study has had."""
        return [entry.answer for entry in self.ledger.entries(AnswerEntry) if entry.file]

    def standing(self, cohorts: list[Cohort]) -> Standing:
        return Standing(self.ledger.entries(Entry), cohorts, self.recipient)

    def read_matched(
        self, schema: Schema, policy: Policy, cohorts: list[Cohort]
    ) -> tuple[MatchedTable, Safeguards]:
        """Match the table against the ledger, and give what the policy asks of its columns."""
        for cohort in cohorts:  # before the table is read, in terms that may not fit it
            cohort.check_request(schema)
        source, own = self.source, MatchedTable.schema_for(schema, cohorts)
        table = self.read_table(own)
        records = bind(table, own, source.reading, keep_unlabelled=policy.keeps_unlabelled)
        matched = self.match(records, own, cohorts, policy)
        if cohorts:
            unlabelled = with_each_class(read_unlabelled(table, records, own, source.reading), own)
            matched = matched.beside(unlabelled, self.ledger.derive("records"))
        return matched, self.safeguards(policy, own, table.names)

    def safeguards(self, policy: Policy, schema: Schema, own_columns: Iterable[str]) -> Safeguards:
        """Give the policy's safeguards, with ids hidden even if the schema lists them."""
        reading = self.source.reading
        keys = filter(None, (reading.id_column, reading.person_column))
        policy = policy.model_copy(update={"never_release": (*policy.never_release, *keys)})
        return policy.safeguards(schema, reading.column_map, own_columns)

    def read_changes(self, cohorts: list[Cohort]) -> tuple[Changes, Safeguards]:
        """Compare the table with the ledger, even while the study asks what it must refuse."""
        schema = self.study.schema
        try:
            for cohort in cohorts:
                cohort.check_request(schema)
        except Refusal:
            schema = cohorts[-1].schema
        matched, safeguards = self.read_matched(schema, self.policy, cohorts)
        return Changes.of(matched), safeguards

    def match(
        self, records: Records, schema: Schema, cohorts: list[Cohort], policy: Policy | None = None
    ) -> MatchedTable:
        terms = (policy or self.policy).terms
        return MatchedTable.of(records, schema, cohorts, self.ledger.derive("records"), terms)

    def rematch(self, matched: MatchedTable, cohorts: list[Cohort]) -> MatchedTable:
        """Match the same table against a ledger that has grown."""
        again = self.match(matched.records, matched.schema, cohorts)
        return replace(again, unlabelled=matched.unlabelled)


def _study_in(content: bytes, source: str) -> Study:
    saved = _LastRequest.from_toml(content, source)
    return Study(saved.study, Schema.from_toml(saved.schema_toml, source), saved.encoding)


def _load(kind: type[_D], path: Path) -> _D:
    """Read a settings file. A daemon asks on every tick, so the same bytes are parsed once."""
    return _parse(kind.from_toml, read_bytes(path, f"the {kind.WHAT}"), str(path))


@lru_cache(maxsize=256)
def _parse(parse: Callable[[bytes, str], Any], content: bytes, source: str) -> Any:
    return parse(content, source)
