"""What a steward is told of. The words are fixed, but for a study's name and a date."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from inpp.disclosures.kind import digest_of
from inpp.home import declines
from inpp.home.owner import OwnerHome
from inpp.parties.input.steward import requests
from inpp.parties.input.steward.overview import Overview
from inpp.protocol import certificates
from inpp.protocol.identity import Membership
from inpp.protocol.messages import OwnerState

SUBJECTS = {
    "request": "A request waits for you",
    "table": "The table needs attention",
    "certificate": "A certificate is about to expire",
    "test": "This is a test",
}
_WARNING_DAYS = (60, 7)


class Event(NamedTuple):
    """Something of a `kind` in `SUBJECTS`. It is told once for each `key`, while `matter` lasts."""

    kind: str
    text: str
    matter: str = ""
    key: str = ""


TEST = Event("test", "This is a test. You will be told in this way when something needs you.")


def waiting_requests(home: OwnerHome, overview: Overview) -> Iterator[Event]:
    # Under automatic approval, a release seems to wait until the daemon gets to it.
    is_release_asked = overview.state == OwnerState.AWAITING_APPROVAL
    for request in overview.waiting:
        if request.topic != declines.RELEASE or is_release_asked:
            yield Event(
                "request",
                f"The study {overview.study!r} asks for {requests.topics()[request.topic]}. Review "
                f"it in the console, or with `{home.command('input approve')}`.",
                matter=f"{home.recipient} {request.topic}",
                key=digest_of(request.key, request.what),
            )


def unusable_table(home: OwnerHome, overview: Overview) -> Iterator[Event]:
    """Leave the cause out, since it may speak of rows."""
    if overview.has_withdrawn or not (overview.misfits or overview.problem):
        return
    state = "does not fit its schema" if overview.misfits else "cannot be used as things stand"
    yield Event(
        "table",
        f"Nothing new is sent to the study {overview.study!r}, because the table {state}. "
        f"The console and `{home.command('input status')}` give the cause and the fix.",
        matter=f"{home.recipient} table",
    )


def expiring_certificate(home: OwnerHome) -> Iterator[Event]:
    membership = Membership.of(home.study_folder)
    both = membership.certificate, certificates.latest(membership.authority)
    end = min(map(certificates.expiry, both))
    if passed := [days for days in _WARNING_DAYS if end - datetime.now(UTC) < timedelta(days)]:
        yield Event(
            "certificate",
            f"The certificate for the study {membership.study!r} is valid only until "
            f"{end:%Y-%m-%d}, and has not been renewed. After that, you need a new invite. "
            f"`{home.command('doctor')}` says whether the study can be reached, which renews it.",
            matter=f"{home.recipient} certificate",
            key=str(min(passed)),
        )
