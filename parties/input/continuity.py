"""Holding a home to what its study remembers, and going on when the ledger cannot be restored."""

import secrets
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import grpc

from inpp.parties.input.home import OwnerHome
from inpp.privacy.ledger.chain import BrokenLedger, Ledger
from inpp.privacy.ledger.entries import (
    FreshStartEntry,
    ReceiptEntry,
    ReturnEntry,
    WithdrawalEntry,
)
from inpp.privacy.ledger.expected import (
    answer_mark,
    erasure_mark,
    release_mark,
    run_mark,
)
from inpp.protocol.channel import CALL_SECONDS, connect
from inpp.protocol.v1.releases_pb2 import Assignment, AttendRequest
from inpp.protocol.v1.releases_pb2_grpc import ReleaseServiceStub
from inpp.storage.errors import InppError
from inpp.storage.files import sync_folder


def ask_study(channel: grpc.Channel) -> Assignment:
    stream = ReleaseServiceStub(channel).Attend(AttendRequest(), timeout=CALL_SECONDS)
    try:
        return next(stream)
    finally:
        stream.cancel()


def marks_in(home: OwnerHome, remembered: Assignment) -> list[str]:
    """What the study remembers, and so the ledger must know."""
    digests = filter(None, (*remembered.once_held, remembered.held_digest))
    runs = (run_mark(job, home.recipient) for job in remembered.runs_joined)
    others = *map(erasure_mark, remembered.erasures), *map(answer_mark, remembered.answers)
    return [*map(release_mark, digests), *runs, *others]


def reconcile(home: OwnerHome, remembered: Assignment) -> None:
    """Take in what the study remembers. It can only ever stop things from leaving.

    A withdrawal that the ledger lacks was made after this copy of the home, and stands, unless the
    study holds a release again, which a steward must have approved since.
    """
    with home.lock:
        home.expect(marks_in(home, remembered))
        mark, own = remembered.last_withdrawal, home.sent(WithdrawalEntry)
        if not mark or any(each.mark == mark for each in own):
            return
        delivered = {receipt.of for receipt in home.sent(ReceiptEntry)}
        is_on_its_way = own and own[-1].number not in delivered
        if not (home.has_withdrawn or is_on_its_way):
            ended = [ReturnEntry()] if remembered.held_digest else []
            home.record(WithdrawalEntry(reported=mark), *ended)


class Loss(NamedTuple):
    """`forgone` marks what has left, and would stay unknown. A ledger that verifies `is_kept`."""

    forgone: tuple[str, ...]
    is_kept: bool


def find_loss(home: OwnerHome) -> Loss | None:
    """What starting afresh would give up, or None if the ledger is sound."""
    # A study that cannot be asked now tells the daemon later, which then stops again.
    with suppress(InppError), connect(home.membership) as channel:
        remembered = ask_study(channel)
        home.expect(marks_in(home, remembered))
        reconcile(home, remembered)
    try:
        home.ledger.verify()
    except BrokenLedger:
        return Loss(tuple(sorted(home.expected)), is_kept=False)
    return Loss(tuple(forgone), is_kept=True) if (forgone := home.unaccounted()) else None


def start_afresh(folder: Path, loss: Loss) -> Path | None:
    """Go on in spite of `loss`. Returns where a broken ledger was put. No daemon may be running."""
    home, aside = OwnerHome(folder), None
    with home.lock:
        if not loss.is_kept:
            if home.ledger_folder.exists():
                aside = home.ledger_folder.rename(folder / f"ledger-broken-{secrets.token_hex(4)}")
                sync_folder(folder)
            Ledger.create(home.ledger_folder)
        home.record(FreshStartEntry(forgone=loss.forgone))
    return aside
