"""The server's part in a run: it hands out the worker's offer, and relays the nodes' calls."""

import base64
import threading
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from inpp.federated import link
from inpp.federated.server.offers import OFFER_FILE, Answer, Answers, RunOffer
from inpp.parties.computation.federation.job import FOLDER
from inpp.parties.computation.store import history
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.channel import Denied
from inpp.protocol.messages import reason_text
from inpp.protocol.v1.federation_pb2 import FleetRequest, FleetResponse, Offer, OfferReply
from inpp.storage.errors import InputError

if TYPE_CHECKING:
    import httpx

_LONGEST_KEY = 1_000
_ENVELOPE_BYTES = 2 << 20
_REMINDER_SECONDS = 1.5


class Relay:
    """Hands out offers, and keeps the owners' answers.

    An owner's answer stands only while its daemon follows the offers.
    """

    def __init__(self, home: ComputeHome) -> None:
        self._home = home
        self._lock = threading.RLock()
        self._followers: Counter[str] = Counter()
        self._answers = Answers(session="")
        self._reminders: dict[str, float] = {}
        self._link: httpx.Client | None = None
        for stale in self._offer_files():  # no worker outlives its server
            stale.unlink()

    @contextmanager
    def followed_by(self, owner: str) -> Iterator[None]:
        with self._lock:
            self._followers[owner] += 1
        try:
            yield
        finally:
            with self._lock:
                self._followers[owner] -= 1
                if not self._followers[owner] and (found := self._open_to(owner)):
                    self._note(found[0], owner, None)

    def offer_to(self, owner: str) -> Offer:
        with self._lock:
            if (found := self._open_to(owner)) is None:
                return Offer()
            folder, offer = found
            if owner not in self._answers.owners:
                self._note(folder, owner, Answer())
        return Offer(session=offer.session, plan=offer.plan.to_json())

    def last_reminder(self, owner: str) -> float | None:
        """Give a mark that changes every second or two while the owner waits for its steward."""
        with self._lock:
            if self._open_to(owner) and self._answers.owners.get(owner, Answer()).awaits_approval:
                self._reminders[owner] = time.monotonic() // _REMINDER_SECONDS
            return self._reminders.get(owner)

    def take_reply(self, owner: str, reply: OfferReply) -> None:
        """Note an owner's reply, unless its offer has closed meanwhile."""
        if len(reply.node_key) > _LONGEST_KEY or not reply.node_key.isascii():
            raise InputError("The node's key is not valid. Send a public key in PEM.")
        answer = Answer(
            node_key=reply.node_key.decode() or None,
            declined=reason_text(reply.declined) or None,
            awaits_approval=reply.awaits_approval,
        )
        with self._lock:
            found = self._open_to(owner)
            if found and found[1].session == reply.session and self._followers[owner]:
                if answer.node_key:
                    with self._home.database.transaction() as connection:
                        history.add(connection, owner, "run", str(found[1].plan.job))
                self._note(found[0], owner, answer)

    def relay(self, owner: str, parts: Iterator[FleetRequest]) -> FleetResponse:
        from inpp.federated import tunnel  # loads httpx

        first = tunnel.open_call(parts)
        with self._lock:
            found = self._open_to(owner)
            key = self._answers.owners.get(owner, Answer()).node_key
            if not found or found[1].session != first.session or not key:
                return tunnel.CLOSED
            folder, offer = found
            self._link = http = self._link or link.dial(folder, offer.port)
        if first.headers.get(tunnel.KEY_HEADER) != base64.b64encode(key.encode()).decode():
            raise Denied("An owner may call only as its own node. Send that node's key.")
        return tunnel.forward(first, parts, http, 8 * offer.plan.parameters + _ENVELOPE_BYTES)

    def _open_to(self, owner: str) -> tuple[Path, RunOffer] | None:
        for path in self._offer_files():
            try:
                offer = RunOffer.from_toml(path.read_bytes(), str(path))
            except FileNotFoundError:
                continue
            if offer.session != self._answers.session:
                self._answers, self._link = Answers(session=offer.session), None
            return (path.parent, offer) if offer.is_open_to(owner) else None
        return None

    def _offer_files(self) -> list[Path]:
        return list(self._home.jobs.glob(f"*/{FOLDER}/{OFFER_FILE}"))

    def _note(self, folder: Path, owner: str, answer: Answer | None) -> None:
        owners = {name: each for name, each in self._answers.owners.items() if name != owner}
        owners |= {owner: answer} if answer else {}
        self._answers = Answers(session=self._answers.session, owners=owners)
        self._answers.post(folder)
