"""The job that validates a model. Each question that it has put is a checkpoint."""

import hashlib
import sqlite3
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from inpp.models.bundle.archive import Bundle
from inpp.models.progress import Progress, part_of
from inpp.parties.computation.evidence import inquiries
from inpp.parties.computation.evidence.folds import ReleaseFolds, deal
from inpp.parties.computation.evidence.requests import ValidationRequest
from inpp.parties.computation.evidence.runs import FederatedFolds, RefitsAtHome
from inpp.parties.computation.jobs.orders import Order
from inpp.parties.computation.store import catalogue, questions
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.integrity import Damaged
from inpp.storage.errors import InppError, InputError, quoted
from inpp.storage.values import canonical_json
from inpp.tables.answers import Answer

Folds = ReleaseFolds | FederatedFolds | RefitsAtHome

_TOO_FEW = "Fewer than two of its sites are in the study, which leaves none to train on."
_NO_RELEASE = "The study no longer holds a release of it like the one that was trained on."


def validate(
    home: ComputeHome, folder: Path, order: Order, wanted: ValidationRequest, progress: Progress
) -> None:
    """Ask each site to score a model that has not learned from it."""
    record = catalogue.find_model(home, wanted.model)
    content = catalogue.bundle_path(home, record.id).read_bytes()
    bundle, present = Bundle.open(content, home.signer), inquiries.owners(home)
    counted = bundle.card.training.scope.schema_in(home.schema)
    folds: Folds = ReleaseFolds(bundle, counted, folder, order)
    if run := bundle.card.federation:
        folds = FederatedFolds(home, folder, order, run)
        if run.regression and run.regression.refits_at_home:
            folds = RefitsAtHome(home, record.job, bundle, run)
            wanted = wanted.model_copy(update={"groups": 0})  # a site can take out only itself
    sites = [name for name in folds.sites if name in present]
    others = [name for name in present if name not in record.owners]
    obstacle = folds.obstacle or (_TOO_FEW if len(sites) < 2 else "")
    if obstacle and not others:
        raise InppError(
            f"No site can validate {record.id}. {obstacle} "
            "Invite a site that did not train: with `presets = []` it releases nothing."
        )

    groups = [] if obstacle else deal(sites, wanted.groups or folds.usual_groups)
    rests = {group: [name for name in sites if name not in group] for group in groups}
    asked = wanted.model_dump(exclude={"groups"}, exclude_defaults=True)
    bases = dict.fromkeys(present, _digest(canonical_json(asked)))
    for group, rest in rests.items():
        bases |= dict.fromkeys(group, _digest(canonical_json([asked, folds.basis(rest)])))
    job = _Job(home, order.job, wanted, bases)
    due = job.begin(folds.notes if groups else ())
    job.ask([name for name in others if name in due], content, {*record.owners} & {*present})
    stuck = due.difference(others, *groups)
    job.give_up(stuck, f"It trained the model, and cannot be left out. {obstacle or _NO_RELEASE}")

    # The same seed for the same model, so that a site that is asked again is asked the same.
    seed = bundle.card.training.seed
    training = order.training.model_copy(
        update={"seed": int(_digest(content)[:7], 16) if seed is None else seed}
    )
    card = bundle.card.model_copy(update={"training": training, "privacy": {}})
    for number, (group, rest) in enumerate(rests.items()):
        span = number / len(groups), (number + 1) / len(groups)
        step = part_of(progress, f"training without {quoted(group, 3)}", *span)
        if waiting := [name for name in group if name in due]:
            step("", 0)
            try:
                fold = folds.train(rest, card, step)
            except Damaged:
                raise
            except InppError as error:
                job.give_up(waiting, f"No model could be trained without it. {error}")
                continue
            learned = fold.card.federation.clients if fold.card.federation else rest
            left_out = [name for name in sites if name not in learned or name in group]
            job.ask(waiting, fold.seal(home.signing_key), [*learned, *order.labellers], left_out)


class _Job:
    """One validation. `bases` has each site to ask, and a hash of what decides its question."""

    def __init__(
        self, home: ComputeHome, number: int, wanted: ValidationRequest, bases: Mapping[str, str]
    ) -> None:
        self._home, self._number, self._wanted, self._bases = home, number, wanted, bases

    def begin(self, notes: Sequence[str]) -> set[str]:
        """Give the sites that are still due. Figures that answer the same question are kept."""
        wanted = self._wanted
        with self._writing() as connection:
            inquiries.note(
                connection, "validate", wanted.model, wanted.terms, wanted.positive, notes
            )
            waiting = questions.with_stewards(connection, "validate")
            questions.replace_others(connection, "validate", wanted.model, wanted.terms, waiting)
            due = {site for site in self._bases if not self._settle(connection, site)}
            questions.discard_folds(connection)
        return due

    def _settle(self, connection: sqlite3.Connection, site: str) -> bool:
        """Say whether the site has this very question already, or has answered it on any terms."""
        whose = "kind = 'validate' AND model = :model AND owner = :site"
        names = {"model": self._wanted.model, "site": site, "terms": self._wanted.terms}
        for row in connection.execute(f"SELECT * FROM questions WHERE {whose}", names).fetchall():
            if row["basis"] != self._bases[site]:
                continue
            if row["terms"] == names["terms"] and (row["is_open"] or row["job"] == self._number):
                return True
            if row["answer"] and Answer.model_validate_json(row["answer"]).has_figures:
                copy = dict(row) | {"terms": names["terms"]}
                places = ", ".join(f":{name}" for name in copy)
                connection.execute(f"REPLACE INTO questions VALUES ({places})", copy)
                return True
        connection.execute(
            "UPDATE questions SET is_open = 0, basis = '', answer = NULL "
            f"WHERE {whose} AND terms = :terms",
            names,
        )
        return False

    def ask(
        self,
        sites: Sequence[str],
        bundle: bytes,
        sources: Collection[str],
        left_out: Sequence[str] = (),
    ) -> None:
        with self._writing() as connection:
            for site in sites:
                self._put(connection, site, bundle=_digest(bundle), left_out=left_out)
            if sites:
                questions.keep_fold(connection, _digest(bundle), bundle, sources)

    def give_up(self, sites: Collection[str], reason: str) -> None:
        declined = Answer(declined=reason).model_dump_json()
        with self._writing() as connection:
            for site in sites:
                self._put(connection, site)
                connection.execute(
                    "UPDATE questions SET is_open = 0, answer = ? "
                    "WHERE kind = 'validate' AND model = ? AND terms = ? AND owner = ?",
                    (declined, self._wanted.model, self._wanted.terms, site),
                )

    def _put(self, connection: sqlite3.Connection, site: str, **about: object) -> None:
        wanted = self._wanted
        asked = wanted.model_dump(include={"model", "positive", "compare", "subgroups"})
        question = inquiries.new_question("validate", wanted.cost, **asked, **about)
        questions.ask(connection, site, question, wanted.terms, self._bases[site], self._number)

    @contextmanager
    def _writing(self) -> Iterator[sqlite3.Connection]:
        """Open a transaction, unless a withdrawal has cancelled the job and all that it learned."""
        with self._home.database.transaction() as connection:
            state = connection.execute("SELECT state FROM jobs WHERE id = ?", (self._number,))
            if state.fetchone()[0] != "running":
                raise InputError("The job has been cancelled.")
            yield connection


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
