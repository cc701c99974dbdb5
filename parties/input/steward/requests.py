"""What a study asks of an owner just now, and which of the steward's noes still count."""

from collections.abc import Iterator
from contextlib import suppress

from inpp.disclosures.kind import Asked, Request
from inpp.disclosures.plans import grants
from inpp.disclosures.plans.owner import PLAN
from inpp.disclosures.plans.terms import PlanTerms
from inpp.disclosures.registry import KINDS
from inpp.disclosures.releases.kinds import release_kind
from inpp.disclosures.releases.proposals import ReleaseProposal
from inpp.disclosures.tallies.owner.kind import TALLIES
from inpp.home import declines
from inpp.home.owner import OwnerHome
from inpp.parties.input.gate import inbox
from inpp.parties.input.gate.admission import examine
from inpp.privacy.ledger.entries import AnswerEntry, DeclineEntry
from inpp.protocol.messages import Study
from inpp.storage.errors import InputError


def topics() -> dict[str, str]:
    """Give each word by which a steward names a request, and what it stands for."""
    return {kind.topic: kind.noun for kind in KINDS.values()}


def propose_release(home: OwnerHome) -> ReleaseProposal | None:
    """Read the table for the release that the study asks for, if any is due. Raises `Refusal`."""
    if home.has_withdrawn or not home.policy.releases_rows:
        return None
    return examine(home, release_kind(home.study), Asked(home.study, by_steward=True))


def check_request(home: OwnerHome, study: Study) -> None:
    """Raise `Refusal` if the policy or the budget forbids a release, without reading the table."""
    home.check_schema()
    if not home.policy.is_federated_only:
        home.policy.check(study.encoding, study.schema)
        if release_kind(study) is TALLIES:
            examine(home, TALLIES, Asked(study, by_steward=True))


def release_request(home: OwnerHome, proposal: ReleaseProposal | None) -> Iterator[Request]:
    """Yield the request for a release, if it waits."""
    if proposal and not (proposal.recorded() or plan_speaks_for_release(home)):
        digest = ""
        with suppress(InputError):  # its review says what is wrong
            digest = proposal.digest
        yield release_kind(home.study).request(home.study, digest)


def plan_speaks_for_release(home: OwnerHome) -> bool:
    """Say whether a plan waits, which has any release in it, or the last one needs none."""
    if PLAN.topic in inbox.waiting(home):
        return True
    last = [PlanTerms.model_validate(each.plan) for each in grants.plans_in_force(home)[-1:]]
    return any(not plan.needs_release(home.membership.name) for plan in last)


def in_inbox(home: OwnerHome) -> list[Request]:
    """Give the other requests that wait, whether or not the steward has declined them."""
    if home.has_withdrawn:
        return []
    return [kind.request(asked.terms) for kind, asked in inbox.waiting(home).values()]


def is_declined(home: OwnerHome, request: Request) -> bool:
    return declines.standing(home, request.topic, request.key) is not None


def declined(home: OwnerHome) -> list[DeclineEntry]:
    """Return the declines that still block a request."""
    asked = {each.key for each in in_inbox(home)}
    said = filter(None, (declines.latest(home, topic) for topic in topics()))
    return [e for e in said if e.topic in (declines.RELEASE, declines.RUNS) or e.request in asked]


def refused(home: OwnerHome) -> list[AnswerEntry]:
    """Give the last answer on each topic, where that was a refusal which no steward saw."""
    last = {entry.topic: entry for entry in home.sent(AnswerEntry)}.values()
    return [each for each in last if each.answer.declined and not each.answer.awaits_approval]


def to_decline(home: OwnerHome, topic: str) -> Request:
    """Find the request that a no is meant for. A release and runs can be declined ahead."""
    if topic == declines.RUNS:
        return Request(topic=topic, key=declines.EVERY_RUN, what="federated runs")
    if topic == declines.RELEASE:
        return release_kind(home.study).request(home.study)
    asked = [each for each in in_inbox(home) if topic in ("", each.topic)]
    if topic and not asked:
        setting = next(kind.setting for kind in KINDS.values() if kind.topic == topic)
        fix = f" To refuse every one, set `{setting} = false` in {home.policy_file}."
        raise InputError(f"No request to {topic} waits.{fix if setting else ''}", code="none-waits")
    if not topic:
        with suppress(InputError):  # what cannot be released does not wait
            asked += release_request(home, propose_release(home))
    asked = [each for each in asked if not is_declined(home, each)] or asked
    if not asked:
        raise InputError(
            "No request waits for you. To say no ahead, run `inpp input decline release` or "
            "`inpp input decline federated`, with the reason. To take back what was sent, run "
            "`inpp input withdraw`.",
            code="none-waits",
        )
    _check_one([each.topic for each in asked], "requests wait")
    return to_decline(home, declines.RUNS) if asked[0].topic == declines.RUNS else asked[0]


def to_take_back(home: OwnerHome, topic: str) -> str:
    found = [entry.topic for entry in declined(home) if topic in ("", entry.topic)]
    if not found:
        raise InputError("There is no such no to take back. `inpp input status` lists them.")
    _check_one(found, "requests are declined")
    return found[0]


def _check_one(found: list[str], state: str) -> None:
    if len(found) > 1:
        raise InputError(
            f"Several {state}: {', '.join(found)}. Name one, as in "
            f"`inpp input decline {found[0]}`.",
            code="several-requests",
        )
