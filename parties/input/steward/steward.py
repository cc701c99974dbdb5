"""The steward's one interface to a home, which the commands and the console call."""

import getpass
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, Self

from inpp.disclosures.kind import Asked, Cost, Kind, Request, Review
from inpp.disclosures.releases.advice import advise
from inpp.disclosures.releases.kinds import release_kind
from inpp.disclosures.releases.proposals import ReleaseProposal
from inpp.disclosures.tallies.owner.advice import RECOUNT
from inpp.disclosures.tallies.owner.kind import TALLIES
from inpp.home import declines
from inpp.home.owner import OwnerHome
from inpp.home.population import Adding
from inpp.parties.input.gate import admission, inbox, withdrawal
from inpp.parties.input.steward import requests
from inpp.parties.input.steward.changes import CHANGES, NEWCOMERS, RETURN, SCHEMA, Return
from inpp.parties.lifetime import is_connected
from inpp.privacy.ledger.entries import DeclineEntry, Entry, PeopleEntry, Released
from inpp.privacy.policy import Refusal
from inpp.protocol.v1.releases_pb2 import WithdrawResponse
from inpp.rendering.blocks import Document
from inpp.storage.errors import InputError, quoted
from inpp.storage.notes import Note
from inpp.tables.records import DoesNotFit

_SHORTEST_DIGEST = 12


@dataclass(frozen=True)
class Case:
    """A request as it is put to the steward, who may have said `no` to it before.

    Unless it `is_open`, there is nothing to decide, and the review's outcome says why.
    """

    request: Request
    review: Review
    is_open: bool = True
    no: DeclineEntry | None = None
    stop: DoesNotFit | None = None
    cost: Cost | None = None

    @property
    def sends(self) -> bool:
        """Say whether a yes sends anything, or only changes what may be sent later."""
        return self.request.topic not in CHANGES

    def is_named_by(self, digest: str | None) -> bool:
        return digest is not None and _names(digest, self.request.digest)


class Steward:
    """Sees and decides the requests of one study. A request's id is its topic."""

    def __init__(self, home: OwnerHome) -> None:
        self.home = home

    @classmethod
    def of_each(cls, folder: Path, study: str | None = None) -> list[Self]:
        """Give one for each of a home's studies, or for the one that `study` names."""
        homes = OwnerHome(folder).studies()
        if study is None:
            return [cls(home) for home in homes]
        if named := [home for home in homes if study in (home.study_name, home.recipient[:8])]:
            return [cls(named[0])]
        raise InputError(
            f"{folder} is in no study that goes by {study!r}. Its studies are "
            f"{quoted([home.study_name for home in homes])}.",
            code="unknown-study",
        )

    @classmethod
    def of(cls, folder: Path, study: str | None = None, *, where_waiting: bool = False) -> Self:
        """Give the one that is meant. `where_waiting` takes the only study that has a request."""
        found = cls.of_each(folder, study)
        if len(found) == 1:
            return found[0]
        if where_waiting and len(waiting := [each for each in found if each.pending()]) == 1:
            return waiting[0]
        raise InputError(
            f"{folder} is in several studies: {quoted([each.home.study_name for each in found])}. "
            "Name one with --study.",
            code="several-studies",
        )

    @property
    def has_released(self) -> bool:
        return isinstance(self.home.decision, Released)

    @property
    def is_connected(self) -> bool:
        """Say whether a daemon hears the study just now."""
        return is_connected(self.home.study_folder)

    def entries(self) -> list[Entry]:
        """Give the whole ledger, of all the home's studies."""
        return self.home.ledger.entries(Entry)

    def pending(self) -> list[Request]:
        """Give the requests that wait for a yes or a no."""
        home, found = self.home, list[Request]()
        with suppress(InputError):  # a release that cannot be made does not wait
            found += requests.release_request(home, requests.propose_release(home))
        found += requests.in_inbox(home)
        return [each for each in found if not requests.is_declined(home, each)]

    def agenda(
        self,
        topic: str = "",
        adding: Adding | None = None,
        *,
        new_schema: bool = False,
        digest: str | None = None,
    ) -> Iterator[str]:
        """Yield the ids to review, each once the last is decided. `topic` or `digest` picks one."""
        home = self.home
        self._check_topic(topic)
        if new_schema:
            yield SCHEMA
        home.check_schema()
        has_tallies = home.policy.releases_rows and release_kind(home.study) is TALLIES
        if adding and not has_tallies and home.ledger.entries(PeopleEntry):
            yield NEWCOMERS
        if digest and not topic:
            ids = (each.topic for each in requests.in_inbox(home))
            topic = next(
                (id for id in ids if self.review(id).is_named_by(digest)), declines.RELEASE
            )
        if topic not in ("", declines.RELEASE):
            yield topic
            return
        if not topic:
            is_planned = requests.plan_speaks_for_release(home)
            waiting = [each.topic for each in requests.in_inbox(home)]
            yield from waiting
            if is_planned and waiting:
                return
        yield declines.RELEASE if home.policy.releases_rows else RETURN

    def review(self, id: str, adding: Adding | None = None, digest: str | None = None) -> Case:
        """Work out what meeting a request would send, which must have `digest` if that is given."""
        if id in CHANGES:
            return self._review_change(id, adding)
        kind, asked = self._asked(id, adding)
        with self.home.lock:
            try:
                verdict = admission.judge(self.home, kind, asked)
            except Refusal as refusal:
                if id == declines.RELEASE:
                    raise
                request = kind.request(asked.terms)
                return _closed(request, f"{self._asks(request)}, which is declined. {refusal}")
            proposal = verdict.proposal
            if isinstance(proposal, ReleaseProposal) and proposal.recorded():
                return _already_released(kind.request(asked.terms), proposal)
            request = kind.request(asked.terms, proposal.digest)
            if verdict.entry or verdict.grant or (proposal.is_approved and not verdict.no):
                return _closed(request, f"{self._asks(request)}, which is already approved.")
            if digest and not _names(digest, request.digest):
                raise InputError(
                    "The pending request has another digest. Review it again.", code="changed"
                )
            review, cost = proposal.review(), proposal.cost
        advice = proposal.advice() if isinstance(proposal, ReleaseProposal) else []
        review = replace(review, notes=[*advice, *review.notes, f"{self._asks(request)}."])
        stop = DoesNotFit({str(self.home.table_path): review.misfits}) if review.misfits else None
        return Case(request, review, no=verdict.no, stop=stop, cost=cost)

    def approve(
        self, id: str, digest: str, by: str | None = None, adding: Adding | None = None
    ) -> Entry | None:
        """Record a yes to what `digest` names. It lapses if anything has changed since."""
        home, by = self.home, by or this_user()
        with home.lock:
            if id in CHANGES:
                return admission.confirm(home, CHANGES[id](home, adding), digest, by)
            entry = admission.approve(home, *self._asked(id, adding), digest, by)
            inbox.discard(home, id)
        return entry

    def decline(
        self, id: str, reason: str, by: str | None = None, key: str | None = None
    ) -> tuple[Request, DeclineEntry]:
        """Record a no, to the request with `key` if given. Without an id, only one may wait."""
        self._check_topic(id)
        request = requests.to_decline(self.home, id)
        if key not in (None, request.key):
            raise InputError(
                "The request changed while you were reading, so nothing was declined.",
                code="changed",
            )
        by = by or this_user()
        return request, declines.decline(self.home, request.topic, request.key, reason, by)

    def take_back(self, id: str, by: str | None = None) -> str:
        """Undo a no, and give its topic."""
        self._check_topic(id)
        topic = requests.to_take_back(self.home, id)
        declines.take_back(self.home, topic, by or this_user())
        return topic

    def withdraw(self, by: str | None = None) -> WithdrawResponse:
        """Have the study delete this owner's release. The home's other studies go on."""
        return withdrawal.withdraw(self.home, by or this_user())

    def advice(self) -> list[str]:
        """Say what still stands of earlier releases, as far as the table can be read."""
        with suppress(InputError):
            return advise(self.home, self.home.study)
        return []

    def can_recount(self) -> bool:
        """Say whether the table has people who are new or changed since they were counted."""
        if self.home.has_withdrawn:
            return False
        return any(isinstance(each, Note) and each.action == RECOUNT for each in self.advice())

    def _asked(self, id: str, adding: Adding | None) -> tuple[Kind[Any, Any], Asked[Any]]:
        if id == declines.RELEASE:
            study = self.home.study
            return release_kind(study), Asked(study, by_steward=True, adding=adding)
        if (waiting := inbox.waiting(self.home).get(id)) is None:
            raise InputError(
                f"No request to {id} waits. `inpp input status` lists what does.", code="none-waits"
            )
        return waiting

    def _review_change(self, id: str, adding: Adding | None) -> Case:
        proposal = CHANGES[id](self.home, adding)
        request = Request(topic=id, key="", what=id, digest=proposal.digest)
        if isinstance(proposal, Return) and not self.home.has_withdrawn:
            said = f"The policy releases no rows. This owner takes part in {proposal.work}."
            return _closed(request, said, fields={"approved": True})
        return Case(request, proposal.review())

    def _asks(self, request: Request) -> str:
        membership = self.home.membership
        return f"The study {membership.study!r} at {membership.address} asks for {request.what}"

    @staticmethod
    def _check_topic(topic: str) -> None:
        if topic and topic not in requests.topics():
            raise InputError(
                f"There is no request {topic!r}. Name one of {quoted([*requests.topics()], 20)}.",
                code="unknown-request",
            )


def this_user() -> str:
    """Name whoever runs this process, as the ledger records them unless told otherwise."""
    with suppress(KeyError, OSError):
        return os.environ.get("SUDO_USER") or getpass.getuser()
    return f"user {os.getuid()}"


def describe_withdrawal(reply: WithdrawResponse) -> list[str]:
    """Say what a study did about a withdrawal, and what remains."""
    lines = ["The release is deleted." if reply.release_deleted else "The study held no release."]
    if reply.deleted_models:
        lines.append(f"Models deleted, since they held it: {', '.join(reply.deleted_models)}.")
    if reply.marked_models:
        lines.append(f"Models marked as having learned from it: {', '.join(reply.marked_models)}.")
    if reply.submissions_deleted:
        lines.append("Labellers' sets for your records are deleted too.")
    remains = "Copies of models that were already fetched remain. The ledger keeps what was sent."
    return [*lines, remains]


def adding_of(*, new_rows: bool, recount: bool) -> Adding | None:
    if new_rows and recount:
        raise InputError("--recount counts the new people too. Leave out one of the two.")
    if recount:
        return Adding.EVERYONE
    return Adding.NEW_PEOPLE if new_rows else None


def _names(given: str, digest: str) -> bool:
    return len(given) >= _SHORTEST_DIGEST and digest.startswith(given)


def _closed(
    request: Request, outcome: str, notes: Sequence[str] = (), fields: dict[str, Any] | None = None
) -> Case:
    review = Review(Document("", []), outcome=outcome, notes=notes, fields=fields or {})
    return Case(request, review, is_open=False)


def _already_released(request: Request, proposal: ReleaseProposal) -> Case:
    digest, advice = getattr(proposal.recorded(), "digest", ""), proposal.advice()
    said = "The table has changed since. " if advice else "Nothing is pending. "
    notes = [*map(str, proposal.reading().misfits), *advice, *proposal.warnings()]
    fields = {"approved": True, "digest": digest, "notes": advice}
    return _closed(request, f"{said}Release {digest[:12]} is already approved.", notes, fields)
