"""Who belongs to the study: invites, enrolment and revocation."""

import re
from datetime import timedelta
from typing import NamedTuple

from inpp.parties.computation import releases
from inpp.parties.computation.home import OPERATOR, ComputeHome
from inpp.protocol import certificates
from inpp.protocol.channel import Denied
from inpp.protocol.identity import Invite, Role
from inpp.protocol.messages import OwnerState, reason_text
from inpp.tables import InputError
from inpp.tables.errors import quoted
from inpp.tables.storage import timestamp

INVITE_LIFETIME = timedelta(hours=48)

_NAME = re.compile(r"\w[\w .'&-]{0,59}")


class Caller(NamedTuple):
    """`role` is None for an invite, which may only enrol."""

    party: int
    name: str
    role: Role | None


def invite(
    home: ComputeHome, name: str, role: Role, lifetime: timedelta = INVITE_LIFETIME
) -> Invite:
    """A new invite. It voids one of the same name that is still open."""
    if not _NAME.fullmatch(name) or name != name.strip():
        raise InputError(
            f"{name!r} cannot name a party. Use up to 60 letters, digits, spaces and . - _ ' &"
        )
    key, authority = certificates.new_key(), home.authority
    certificate = authority.issue_client(certificates.signing_request(key), "invite", lifetime)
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
            "INSERT INTO parties (name, role, invite_fingerprint, state) "
            "VALUES (?, ?, ?, 'invited')",
            (name, role, certificates.fingerprint(certificate)),
        )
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
    """The party's certificate and role. Only the first key to ask gets one."""
    certificate = home.authority.issue_client(request, f"party {invited.party}")
    with home.database.transaction() as connection:
        earlier, role = connection.execute(
            "SELECT certificate, role FROM parties WHERE id = ?", (invited.party,)
        ).fetchone()
        if earlier is None:
            connection.execute(
                "UPDATE parties SET certificate = ?, fingerprint = ?, state = 'joined' "
                "WHERE id = ?",
                (certificate, certificates.fingerprint(certificate), invited.party),
            )
        elif not certificates.same_key(earlier, certificate):
            raise Denied(
                "This invite was already used. Ask the operator for a new one. If it was not you "
                f"who used it, have {invited.name!r} revoked."
            )
    return earlier or certificate, Role(role)


def revoke(home: ComputeHome, name: str) -> None:
    """Shut a party out from its next call. Its release is deleted; trained models stay."""
    if name == OPERATOR:
        raise InputError("This home's own operator cannot be revoked.")
    with home.database.transaction() as connection:
        if not connection.execute(
            "UPDATE parties SET revoked = ? WHERE name = ? AND revoked IS NULL", (timestamp(), name)
        ).rowcount:
            others = connection.execute("SELECT name FROM parties WHERE revoked IS NULL").fetchall()
            raise InputError(
                f"There is no party {name!r} to revoke. There are {quoted(r[0] for r in others)}."
            )
        releases.drop(connection, name, "was revoked")
    releases.sweep(home)


def identify(home: ComputeHome, certificate: bytes) -> Caller:
    """Who holds a certificate that TLS has verified. It is looked up anew on every call."""
    fingerprint = certificates.fingerprint(certificate)
    found = home.database.query(
        "SELECT * FROM parties WHERE fingerprint = ? OR invite_fingerprint = ?",
        fingerprint,
        fingerprint,
    )
    if not found:
        raise Denied("This study does not know the certificate. Ask the operator for an invite.")
    party = found[0]
    if party["revoked"]:
        raise Denied(
            f"The certificate of {party['name']!r} was revoked. Ask the operator for a new invite."
        )
    role = Role(party["role"]) if party["fingerprint"] == fingerprint else None
    return Caller(party["id"], party["name"], role)


def report_state(home: ComputeHome, owner: Caller, state: str, reason: str) -> None:
    if state not in list(OwnerState):
        raise InputError(f"The state must be one of {', '.join(OwnerState)}.")
    with home.database.transaction() as connection:
        connection.execute(
            "UPDATE parties SET state = ?, reason = ? WHERE id = ?",
            (state, reason_text(reason), owner.party),
        )
