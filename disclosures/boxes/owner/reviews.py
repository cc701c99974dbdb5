"""One release gets one report: it is measured once, kept while it waits, and then in the ledger."""

from inpp.disclosures.boxes.owner.assessment import Assessment, Assessor, Recipient
from inpp.disclosures.boxes.owner.drafts import PendingReports
from inpp.disclosures.boxes.owner.proposals import Proposal, is_approved
from inpp.home import declines
from inpp.home.misfits import fit_objections
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.chain import Ledger
from inpp.privacy.ledger.entries import ReleaseEntry
from inpp.privacy.risk.ceilings import describe_excess
from inpp.storage.values import Value


class Review(Value):
    """`page` is the very HTML that a steward was shown, and empty until one is."""

    assessment: Assessment
    page: str = ""


def review_of(home: OwnerHome, proposal: Proposal) -> Review:
    """The figures are those first measured for the digest, and so is a page for the same study."""
    recipient = Recipient(
        owner=home.membership.name, study=proposal.study.name, address=home.membership.address
    )
    schema, matched = proposal.study.schema, proposal.matched
    with home.lock:
        earlier = _pending(home, proposal.digest) or recorded_review(home.ledger, proposal.digest)
        if earlier and earlier.page and earlier.assessment.recipient == recipient:
            review = earlier
        else:
            safeguards, policy = proposal.safeguards.within(schema), proposal.policy
            by_rows = matched.keys.has_people and not all(
                cohort.keys.has_people for cohort in matched.cohorts
            )
            records = matched.in_terms_of(schema)
            assessor = Assessor(records, schema, safeguards, policy.terms, by_rows=by_rows)
            assessment = assessor.assess(
                proposal.draft, matched.records.notes, earlier.assessment if earlier else None
            )
            about = {"recipient": recipient, "policy": policy}
            review = Review(assessment=assessment.model_copy(update=about))
        keep(home, review)
    return review


def keep(home: OwnerHome, review: Review) -> None:
    """Until the release is recorded, which puts this beside it in the ledger."""
    with home.lock:
        PendingReports(home.folder).save(review.assessment.digest, review.model_dump_json())


def review_objections(home: OwnerHome, proposal: Proposal) -> list[str]:
    """Why a release may not be approved automatically. Without ceilings, nothing is measured."""
    policy = proposal.policy
    objections = fit_objections(proposal.misfits)
    if not is_approved(home, proposal) and (declined := declines.objections(home)):
        return objections + declined
    if policy.ceilings and not is_approved(home, proposal):
        objections += describe_excess(review_of(home, proposal).assessment.risk, policy.ceilings)
    return objections


def recorded_review(ledger: Ledger, digest: str, before: int | None = None) -> Review | None:
    """The latest that the ledger has for a release, up to the entry `before`."""
    for entry in reversed(ledger.entries(ReleaseEntry)):
        if entry.digest == digest and entry.report and entry.number <= (before or entry.number):
            with ledger.opened(entry, entry.report) as file:
                return Review.model_validate_json(file.read())
    return None


def _pending(home: OwnerHome, digest: str) -> Review | None:
    try:
        return Review.model_validate_json(PendingReports(home.folder).load(digest) or b"")
    except ValueError:  # if it is damaged, the digest seeds the same trial again
        return None
