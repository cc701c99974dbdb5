"""Who belongs to the study: invites, enrolment, confirmation and revocation."""

import re
import sqlite3
from collections.abc import Sequence
from contextlib import suppress
from datetime import timedelta
from typing import NamedTuple

from inpp.parties.computation.store import audit, files, releases
from inpp.parties.computation.store.home import OPERATOR, ComputeHome
from inpp.protocol import certificates
from inpp.protocol.channel import Denied
from inpp.protocol.identity import Invite, Role
from inpp.protocol.messages import OwnerState, reason_text
from inpp.protocol.v1.releases_pb2 import ReportStateRequest
from inpp.storage.errors import InppError, InputError, quoted
from inpp.storage.values import timestamp

INVITE_LIFETIME = timedelta(hours=48)

_NAME = re.compile(r"\w[\w .'&-]{0,59}")


class Caller(NamedTuple):
    """The party behind a call. `role` is None for an invite, which may only enrol."""

    party: int
    name: str
    role: Role | None
    protocol: int = 1


def invite(
    home: ComputeHome, name: str, role: Role, lifetime: timedelta = INVITE_LIFETIME
) -> Invite:
    """Make an invite, and void one of the same name that is still open."""
    if not _NAME.fullmatch(name) or name != name.strip():
        raise InputError(
            f"{name!r} cannot name a party. Use up to 60 letters, digits, spaces and . - _ ' &"
        )
    key, authority = certificates.new_key(), home.authority
    certificate = authority.issue_invite(certificates.signing_request(key), lifetime)
    with home.database.transaction() as connection:
        connection.execute(
            "UPDATE parties SET revoked = ? WHERE name = ? AND state = 'invited'",
            (timestamp(), name),
        )
        if connection.execute(
            "SELECT 1 FROM parties WHERE name = ? AND revoked IS NULL", (name,)
        ).fetchone():
            raise InputError(f"{name!r} has already joined. Use another name, or revoke it first.")
        connection.execute(
            "INSERT INTO parties (name, role, invite_holder, state) VALUES (?, ?, ?, 'invited')",
            (name, role, certificates.holder(certificate)),
        )
        audit.record(connection, audit.local_user(), "invited", f"{name}, as {role}")
    return Invite(
        study=home.study.name,
        name=name,
        role=role,
        address=home.settings.address,
        authority=authority.certificate,
        certificate=certificate,
        key=key,
    )


def enrol(home: ComputeHome, invited: Caller, request: str) -> tuple[str, Role]:
    """Issue the party's certificate, and give its role. Only the first key to ask gets one."""
    certificate = home.authority.issue_client(
        request, f"party {invited.party}", home.party_lifetime
    )
    with home.database.transaction() as connection:
        earlier, role = connection.execute(
            "SELECT certificate, role FROM parties WHERE id = ?", (invited.party,)
        ).fetchone()
        if earlier is None:
            connection.execute(
                "UPDATE parties SET certificate = ?, holder = ?, state = 'joined' WHERE id = ?",
                (certificate, certificates.holder(certificate), invited.party),
            )
            audit.record(connection, invited.name, "joined", f"as {role}")
        elif not certificates.same_key(earlier, certificate):
            raise Denied(
                "This invite was already used. Ask the operator for a new one. If it was not you "
                f"who used it, have {invited.name!r} revoked."
            )
    return earlier or certificate, Role(role)


def renew(home: ComputeHome, party: Caller, certificate: bytes) -> str:
    audit.note(home.database, party.name, "renewed", "its certificate")
    return home.authority.renew(certificate, home.party_lifetime)


def revoke(home: ComputeHome, name: str) -> None:
    """Shut a party out from its next call. What it handed in is deleted; trained models stay."""
    if name == OPERATOR:
        raise InputError("This home's own operator cannot be revoked.")
    with home.database.transaction() as connection:
        found = connection.execute(
            "SELECT id, awaited FROM parties WHERE name = ? AND revoked IS NULL", (name,)
        ).fetchone()
        if not found:
            others = connection.execute("SELECT name FROM parties WHERE revoked IS NULL").fetchall()
            raise InputError(
                f"There is no party {name!r} to revoke. There are {quoted(r[0] for r in others)}."
            )
        connection.execute(
            "UPDATE parties SET revoked = ? WHERE id = ?", (timestamp(), found["id"])
        )
        # An owner not heard from since a restore may have withdrawn, and now cannot say so.
        stop_using = releases.take_back if found["awaited"] else releases.drop
        stop_using(home, connection, name, "was revoked")
        audit.record(connection, audit.local_user(), "revoked", name)
    files.sweep(home)


def unconfirmed(home: ComputeHome) -> dict[str, Role]:
    rows = home.database.query(
        "SELECT * FROM parties WHERE revoked IS NULL AND NOT confirmed ORDER BY id"
    )
    return {row["name"]: Role(row["role"]) for row in rows}


def confirm(home: ComputeHome, names: Sequence[str]) -> None:
    """Take the operator's word that parties of a restored home were not revoked since."""
    waiting = unconfirmed(home)
    if unknown := [name for name in names if name not in waiting]:
        raise InputError(
            f"{quoted(unknown)} needs no confirmation. Those that do: {quoted(waiting) or 'none'}."
        )
    with home.database.transaction() as connection:
        for name in names:
            connection.execute("UPDATE parties SET confirmed = 1 WHERE name = ?", (name,))
            audit.record(connection, audit.local_user(), "confirmed", name)


def identify(home: ComputeHome, certificate: bytes, *, even_revoked: bool = False) -> Caller:
    """Who holds a certificate that TLS has verified. It is looked up anew on every call.

    `even_revoked` lets in a revoked party, unless another has joined under its name since.
    """
    holder = certificates.holder(certificate)
    found = home.database.query(
        "SELECT * FROM parties WHERE holder = ?1 OR invite_holder = ?1", holder
    )
    if not found:
        raise Denied("This study does not know the certificate. Ask the operator for an invite.")
    party = found[0]
    successors = "SELECT 1 FROM parties WHERE name = ? AND id > ? AND holder NOTNULL"
    if party["revoked"] and (
        not even_revoked or home.database.query(successors, party["name"], party["id"])
    ):
        raise Denied(
            f"The certificate of {party['name']!r} was revoked. Ask the operator for a new invite."
        )
    if not (party["confirmed"] or party["revoked"]):
        raise InppError(
            "The computation party was restored from a backup, and has yet to confirm "
            f"{party['name']!r}. Ask the operator to run `inpp compute confirm`."
        )
    role = Role(party["role"]) if party["holder"] == holder else None
    return Caller(party["id"], party["name"], role, party["protocol"])


def note_protocol(home: ComputeHome, caller: Caller, protocol: int) -> None:
    """Keep the protocol of a party's last call, so that `status` can say who must upgrade."""
    if protocol != caller.protocol:
        # A full disk should not stop models from being fetched.
        with suppress(sqlite3.Error), home.database.transaction() as connection:
            update = "UPDATE parties SET protocol = ? WHERE id = ?"
            connection.execute(update, (protocol, caller.party))


def note_svm(home: ComputeHome, owner: Caller, refuses: bool) -> None:
    with home.database.transaction() as connection:
        update = "UPDATE parties SET refuses_svm = ?1 WHERE id = ?2 AND refuses_svm != ?1"
        connection.execute(update, (refuses, owner.party))


def report_state(home: ComputeHome, owner: Caller, said: ReportStateRequest) -> None:
    """Store an owner's state, and drop a release that it says is superseded.

    A daemon reports only after it has sent any withdrawal or erasure that is missing here.
    """
    state, reason, superseded = said.state, reason_text(said.reason), said.superseded_digest
    if state not in list(OwnerState):
        raise InputError(f"The state must be one of {', '.join(OwnerState)}.")
    with home.database.transaction() as connection:
        query = "SELECT state, reason FROM parties WHERE id = ?"
        before = tuple(connection.execute(query, (owner.party,)).fetchone())
        if state == OwnerState.DECLINED and before != (state, reason):  # a daemon repeats it
            audit.record(connection, owner.name, "declined", reason)
        connection.execute(
            "UPDATE parties SET state = ?, reason = ?, awaited = 0 WHERE id = ?",
            (state, reason, owner.party),
        )
        stale = (
            "DELETE FROM releases WHERE owner = ? AND json_extract(contribution, '$.digest') = ?"
        )
        was_stale = connection.execute(stale, (owner.name, superseded)).rowcount
        if was_stale:
            audit.record(connection, owner.name, "disowned", f"the superseded {superseded}")
    if was_stale:
        files.sweep(home)
