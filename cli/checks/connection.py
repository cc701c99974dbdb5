"""Checks of the way to the computation party: its port, certificates and clock."""

import socket
import ssl
import time
from collections.abc import Generator, Iterator
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from inpp.cli.checks.check import Check
from inpp.protocol import certificates
from inpp.protocol.address import Address
from inpp.protocol.channel import connect, proxy_of
from inpp.protocol.client import ask_study
from inpp.protocol.failures import unresolved, why_unbindable
from inpp.protocol.identity import Membership, Role
from inpp.protocol.messages import Study
from inpp.protocol.v1.study_pb2 import GetStudyRequest
from inpp.protocol.v1.study_pb2_grpc import StudyServiceStub
from inpp.storage.errors import InppError

_SECONDS = 10
_SOON = timedelta(days=60)
_TOLERABLE_SKEW_SECONDS = 5  # Flower refuses a node that is further ahead
_SET_CLOCK = "Set the clock that is wrong, as with `timedatectl set-ntp true`."


def validity(
    subject: str,
    certificate: str,
    renewal: str = "Connect to the study before then, which renews it.",
) -> Check:
    now, end = datetime.now(UTC), certificates.expiry(certificate)
    if now < (start := certificates.start(certificate)):
        found = f"By this machine's clock it is not valid until {start:%Y-%m-%d}."
        fix = f"{_SET_CLOCK} If both are right now, ask the operator for a new invite."
        return Check("problem", subject, found, fix)
    if now > end:
        found = f"It expired on {end:%Y-%m-%d}, and this machine's clock says {now:%Y-%m-%d}."
        fix = f"{_SET_CLOCK} If both are right, ask the operator for a new invite."
        return Check("problem", subject, found, fix)
    if now > end - _SOON:
        return Check("warning", subject, f"It expires on {end:%Y-%m-%d}.", renewal)
    return Check("ok", subject, f"It is valid until {end:%Y-%m-%d}.")


def authority(text: str) -> Check:
    renewal = "Connect to the study before then, which renews it."
    return validity("authority", certificates.latest(text), renewal)


def public_name(address: str) -> Iterator[Check]:
    """Check the address that invites give, which the operator's own calls do not use."""
    host = Address.parse(address).host
    try:
        socket.getaddrinfo(host, None)
    except socket.gaierror:
        found = f"Parties dial {host}, which does not resolve on this machine."
        fix = "Nothing, if it does on theirs. Or correct `address` and `names` in compute.toml."
        yield Check("warning", "server's address", found, fix)


def port(listen: str) -> Iterator[Check]:
    """Check whether a server that does not answer could start."""
    if why := why_unbindable(Address.parse(listen)):
        yield Check("problem", "port", *why)


def names(certificate: str, address: str) -> Check:
    host, named = Address.parse(address).host, certificates.host_names(certificate)
    if host.lower() in map(str.lower, named):
        return Check("ok", "server's names", f"Its certificate names {host}.")
    return Check(
        "problem",
        "server's names",
        f"Parties dial {host}, and the certificate names only {', '.join(named)}.",
        f"Dial one of those, or add {host} to `names` in compute.toml and restart the server.",
    )


def reach(membership: Membership) -> Generator[Check, None, Study | None]:
    """Step by step from the port to a call. Returns the study, if that call was answered."""
    try:
        proxy = proxy_of(membership)
    except InppError as error:
        yield _problem("proxy", str(error))
        return None
    if proxy:
        yield Check("ok", "proxy", f"Calls go through {proxy}.")
    elif not (yield from _directly(membership)):
        return None

    study, skew, failure = _call(membership)
    if study is None:
        yield _problem("study", failure)
        return None
    yield Check("ok", "study", f"{study.name!r} knows this party as {membership.name!r}.")
    if abs(skew) > _TOLERABLE_SKEW_SECONDS:
        side = "ahead of" if skew > 0 else "behind"
        yield Check(
            "problem", "clock", f"It is {abs(skew):,.0f} s {side} the server's.", _SET_CLOCK
        )
    else:
        yield Check("ok", "clock", f"It is within {abs(skew) + 0.5:.0f} s of the server's.")
    if membership.role == Role.INPUT:
        yield from _server_disk(membership)
    return study


def _server_disk(membership: Membership) -> Iterator[Check]:
    with suppress(InppError), connect(membership) as channel:
        if ask_study(channel, _SECONDS).disk_is_full:
            found = "The computation party's disk is full, so what is sent to it waits."
            fix = "Ask the operator to free some space. The daemon then goes on by itself."
            yield Check("problem", "server's disk", found, fix)


def _directly(membership: Membership) -> Generator[Check, None, bool]:
    """Check the way to the server, and return whether a call is worth trying."""
    address = Address.parse(membership.address)
    try:
        shown = _certificate_at(address)
    except socket.gaierror:
        yield Check("problem", "reachability", *unresolved(address.host))
        return False
    except OSError as error:
        yield Check(
            "problem",
            "reachability",
            f"There is no connection to {address}: {error.strerror or error}.",
            "Check that `inpp compute serve` is running, and that a firewall lets this machine "
            "dial that port. If only a proxy leads there, set https_proxy.",
        )
        return False
    yield Check("ok", "reachability", f"{address} answers.")
    if not certificates.was_issued_by(shown, membership.authority):
        found = f"The server at {address} belongs to another study, or a proxy opens its TLS."
        fix = "Check the address with the operator. A proxy must pass TLS through."
        yield Check("problem", "server certificate", found, fix)
        return False
    yield validity("server certificate", shown)
    if not membership.server_name:
        yield names(shown, membership.address)
    return True


def _problem(subject: str, message: str) -> Check:
    cause, _, fix = message.partition(". ")
    return Check("problem", subject, f"{cause}.", fix or "Tell the operator.")


def _call(membership: Membership) -> tuple[Study | None, float, str]:
    """Give the study and how far our clock is ahead, or else why there is no answer."""
    try:
        with connect(membership) as channel:
            reply = StudyServiceStub(channel).GetStudy(GetStudyRequest(), timeout=_SECONDS)
        return Study.from_message(reply), time.time() - reply.now, ""
    except InppError as error:
        return None, 0, str(error)


def _certificate_at(address: Address) -> str:
    """Unverified, so that what is wrong with it can be told. Nothing is sent on this connection."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.check_hostname, context.verify_mode = False, ssl.CERT_NONE
    context.set_alpn_protocols(["h2"])
    with (
        socket.create_connection(address, _SECONDS) as plain,
        context.wrap_socket(plain, server_hostname=address.host) as tls,
    ):
        return ssl.DER_cert_to_PEM_cert(tls.getpeercert(binary_form=True) or b"")
