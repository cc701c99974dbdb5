"""Trading an invite for a membership, and keeping its certificate valid."""

from datetime import datetime
from pathlib import Path

from inpp.protocol import certificates
from inpp.protocol.channel import CALL_SECONDS, connect
from inpp.protocol.identity import (
    MEMBERSHIP_FILE,
    STUDIES_FOLDER,
    Invite,
    Membership,
    Role,
    study_folders,
)
from inpp.protocol.v1.enrolment_pb2 import EnrolRequest, RenewRequest
from inpp.protocol.v1.enrolment_pb2_grpc import EnrolmentServiceStub
from inpp.storage.errors import InppError, InputError, unless_disk_is_full
from inpp.storage.files import write_atomically


def join(invite: Invite, home: Path, *, replace: bool = False) -> Membership:
    """Enrol with a key that is made here and never leaves. The rest of `home` is kept.

    An owner's home may be in several studies, and any other in one.
    """
    spent = certificates.fingerprint(invite.certificate)
    home = _folder_for(invite, home, replace)
    if (home / MEMBERSHIP_FILE).exists():
        _check_rejoin(Membership.of(home), invite, spent, home, replace)

    # The key is on disk before the call, so that a lost reply can be asked for again.
    pending = home / "joining.key"
    if not pending.exists():
        write_atomically(pending, certificates.new_key(), private=True)
    key = pending.read_text()
    try:
        with connect(invite) as channel:
            request = EnrolRequest(signing_request=certificates.signing_request(key))
            reply = EnrolmentServiceStub(channel).Enrol(request, timeout=CALL_SECONDS)
    except InputError:
        pending.unlink()
        raise

    granted = {"name": reply.name, "role": reply.role, "certificate": reply.certificate}
    membership = Membership.parse(
        invite.model_dump() | granted | {"key": key, "signer": reply.signer, "invite": spent},
        "The computation party's reply",
    )
    home.chmod(0o700)
    membership.save(home / MEMBERSHIP_FILE, private=True)
    pending.unlink()
    return membership


def _folder_for(invite: Invite, home: Path, replace: bool) -> Path:
    if not (home / MEMBERSHIP_FILE).exists():
        return home
    joined = {folder: Membership.of(folder) for folder in study_folders(home)}
    for folder, membership in joined.items():
        if membership.study_id == invite.study_id:
            return folder
    if replace and len(joined) > 1:
        raise InputError(
            f"{home} is in several studies, so --replace cannot tell which to leave. Join without "
            "it, and leave a study with `inpp input withdraw --study NAME`."
        )
    if replace or {joined[home].role, invite.role} != {Role.INPUT}:
        return home
    return home / STUDIES_FOLDER / invite.study_id


def is_renewal_due(membership: Membership) -> bool:
    authority = certificates.latest(membership.authority)
    return certificates.is_due(membership.certificate) or certificates.is_due(
        authority, certificates.AUTHORITY_LIFETIME
    )


def renew_if_due(membership: Membership, home: Path) -> Membership:
    """Renew a certificate that is due. The key stays, so the old one works until it ends."""
    if not is_renewal_due(membership):
        return membership
    with connect(membership) as channel:
        reply = EnrolmentServiceStub(channel).Renew(RenewRequest(), timeout=CALL_SECONDS)
    granted = {"certificate": reply.certificate, "authority": reply.authority}
    renewed = Membership.parse(membership.model_dump() | granted, "The renewed certificate")
    if renewed.study_id != membership.study_id:
        raise InppError("The renewal is under another study's authority. Tell the operator.")
    # A server whose clock is behind may offer less than the home has.
    lasting = {
        "certificate": max(renewed.certificate, membership.certificate, key=certificates.expiry),
        "authority": max(renewed.authority, membership.authority, key=_end_of_authority),
    }
    renewed = renewed.model_copy(update=lasting)
    if Membership.of(home).key == membership.key:  # the home may have joined anew meanwhile
        with unless_disk_is_full():  # it is then renewed again next time
            renewed.save(home / MEMBERSHIP_FILE, private=True)
    return renewed


def _end_of_authority(authority: str) -> datetime:
    return certificates.expiry(certificates.latest(authority))


def _check_rejoin(old: Membership, invite: Invite, spent: str, home: Path, replace: bool) -> None:
    if old.invite == spent:
        raise InputError(f"This invite was already used: {home} joined with it. Nothing to do.")
    if old.role != invite.role:
        raise InputError(
            f"{home} has the role {old.role}, and this invite is for {invite.role}. "
            "Give each role its own --home."
        )
    if (old.study_id, old.name) != (invite.study_id, invite.name) and not replace:
        raise InputError(
            f"{home} is {old.name!r} in the study {old.study!r}. To leave that behind, pass "
            "--replace; an owner should withdraw first, since it cannot afterwards."
        )
