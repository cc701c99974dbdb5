"""Recording what is to be sent, handing it to the outbox, and noting the study's receipt."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NoReturn

import grpc
import numpy as np

from inpp.disclosures.kind import Asked, Proposal
from inpp.disclosures.registry import KINDS
from inpp.home import declines
from inpp.home.owner import OwnerHome
from inpp.home.partial_files import StillWritten
from inpp.parties.input.gate import inbox
from inpp.parties.input.gate.admission import admit, record_once
from inpp.parties.input.outbox import Outbox
from inpp.privacy.ledger.chain import BrokenLedger
from inpp.privacy.ledger.entries import (
    Entry,
    ErasureEntry,
    NoticeEntry,
    ReceiptEntry,
    Released,
    RunEntry,
    WithdrawalEntry,
)
from inpp.privacy.policy import Refusal
from inpp.protocol.messages import OwnerState, reason_text
from inpp.protocol.v1.releases_pb2 import EraseResponse, WithdrawResponse
from inpp.storage.errors import describe, is_disk_full

LOCAL_PROBLEM = "Its daemon has a local problem. The owner's log gives the cause and the fix."


@dataclass(frozen=True)
class Reply:
    """What the study was told. Only a request that was met has its `proposal`.

    `waits` says that the steward can still meet it, and `problems` stay at home.
    """

    entry: Entry
    proposal: Proposal | None = None
    waits: bool = False
    problems: tuple[str, ...] = ()


def decide(home: OwnerHome, name: str, asked: Asked[Any]) -> Reply:
    """Record the reply to a request of the kind `name`: what meets it, or why nothing does."""
    kind = KINDS[name]
    assert kind.excuse, "a release is not answered, but uploaded"
    try:
        verdict = admit(home, kind, asked)
    except Refusal as refusal:
        return Reply(record_once(home, kind.excuse(asked, str(refusal), False)))
    except (BrokenLedger, StillWritten):
        raise
    except Exception as error:
        if is_disk_full(error):  # which passes, so it is no ground to decline
            raise
        entry = record_once(home, kind.excuse(asked, LOCAL_PROBLEM, False))
        return Reply(entry, problems=(describe(error),))
    if verdict.entry:
        return Reply(verdict.entry, verdict.proposal)
    no = declines.sentence(verdict.no) if verdict.no else ""
    entry = record_once(home, kind.excuse(asked, no, True))
    return Reply(entry, waits=True, problems=verdict.reasons)


class Gate:
    """The way out of a home, to one of its studies."""

    def __init__(self, home: OwnerHome, channel: grpc.Channel) -> None:
        self._home, self._outbox = home, Outbox(home, channel)

    def answer(self, name: str, asked: Asked[Any], to: str) -> Reply:
        """Meet a request of the kind `name`, or tell the study why not. `to` is its address."""
        with self._home.lock:  # until it is sent, so that no erasure comes in between
            reply = decide(self._home, name, asked)
            if reply.waits:
                inbox.keep(self._home, name, asked)
            self._outbox.reply(reply.entry, to)
        return reply

    def tell(self, entry: Entry, to: str) -> None:
        """Send a reply that holds no figure, such as a no, and record it unless it is a repeat."""
        with self._home.lock:
            self._outbox.reply(entry if entry.number else record_once(self._home, entry), to)

    def upload(self, recorded: Released) -> None:
        self._outbox.upload(recorded)
        self.confirm(recorded)

    def withdraw(self) -> WithdrawResponse:
        """Send the last withdrawal. Even with a broken ledger, an owner can take data back."""
        try:
            recorded = self._home.sent(WithdrawalEntry)[-1]
        except BrokenLedger:
            return self._outbox.withdraw(None)
        reply = self._outbox.withdraw(recorded)
        self.confirm(recorded)
        return reply

    def erase(self, recorded: ErasureEntry, pseudonyms: np.ndarray) -> EraseResponse:
        reply = self._outbox.erase(recorded, pseudonyms)
        self.confirm(recorded)
        return reply

    def confirm(self, recorded: Entry) -> None:
        """Note, once, that the computation party has what an entry sent."""
        if all(receipt.of != recorded.number for receipt in self._home.sent(ReceiptEntry)):
            self._home.record(ReceiptEntry(of=recorded.number))

    def notify(self, state: OwnerState, reason: str = "", held: str = "") -> None:
        """Tell the operator the state. `reason` speaks of settings only, and `held` is a digest."""
        notice = record_once(self._home, NoticeEntry(state=str(state), reason=reason_text(reason)))
        assert isinstance(notice, NoticeEntry)
        self._outbox.notify(notice, superseded=held if self._is_superseded(held) else "")

    def report_spending(self) -> None:
        """Repeat the last notice, which then has the budget as it stands."""
        for notice in self._home.sent(NoticeEntry)[-1:]:
            self._outbox.notify(notice)

    def notify_full_disk(self) -> None:
        self._outbox.notify_full_disk()

    def join_run(
        self, run: str, session: str, give_up: Callable[[str], NoReturn]
    ) -> tuple[Any, Callable[[bytes], None]]:
        """Give a node its tunnel, and the call with which it announces its key."""
        joined = [each for each in self._home.sent(RunEntry) if each.run == run and each.plan][-1]
        tunnel = self._outbox.open_tunnel(joined, session, give_up)
        return tunnel, lambda key: self._outbox.announce_node(joined, session, key)

    def _is_superseded(self, digest: str) -> bool:
        """Say whether a later release was acknowledged, so that a restore has revived this."""
        acknowledged = {receipt.of for receipt in self._home.sent(ReceiptEntry)}
        sent = [entry for entry in self._home.sent(Entry) if isinstance(entry, Released)]
        last = max((entry.number for entry in sent if entry.digest == digest), default=0)
        return bool(last) and any(e.number > last and e.number in acknowledged for e in sent)
