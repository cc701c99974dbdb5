"""One release gets one report: it is measured once, kept while it waits, and then in the ledger."""

from inpp.disclosures.boxes.owner.assessment import Assessment, Assessor, Recipient
from inpp.disclosures.boxes.owner.drafting import Drafted
from inpp.disclosures.boxes.owner.drafts import PendingReports
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.chain import Ledger
from inpp.privacy.ledger.entries import ReleaseEntry
from inpp.storage.values import Value


class RiskReport(Value):
    """A release's measured risk. `page` is the very HTML that a steward was shown, if any."""

    assessment: Assessment
    page: str = ""


def risk_report(drafted: Drafted) -> RiskReport:
    """Give the figures that were first measured for the digest, and this study's page of them."""
    home = drafted.home
    recipient = Recipient(
        owner=home.membership.name, study=drafted.study.name, address=home.membership.address
    )
    schema, matched = drafted.study.schema, drafted.matched
    with home.lock:
        earlier = _pending(home, drafted.digest) or recorded_report(home.ledger, drafted.digest)
        if earlier and earlier.page and earlier.assessment.recipient == recipient:
            review = earlier
        else:
            safeguards, policy = drafted.safeguards.within(schema), drafted.policy
            by_rows = matched.keys.has_people and not all(
                cohort.keys.has_people for cohort in matched.cohorts
            )
            records = matched.in_terms_of(schema)
            assessor = Assessor(records, schema, safeguards, policy.terms, by_rows=by_rows)
            assessment = assessor.assess(
                drafted.draft, matched.records.notes, earlier.assessment if earlier else None
            )
            about = {"recipient": recipient, "policy": policy}
            review = RiskReport(assessment=assessment.model_copy(update=about))
        keep(home, review)
    return review


def keep(home: OwnerHome, review: RiskReport) -> None:
    """Keep a report until the release is recorded, which puts it beside it in the ledger."""
    with home.lock:
        PendingReports(home.study_folder).save(review.assessment.digest, review.model_dump_json())


def recorded_report(ledger: Ledger, digest: str, before: int | None = None) -> RiskReport | None:
    """Give the latest that the ledger has for a release, up to the entry `before`."""
    for entry in reversed(ledger.entries(ReleaseEntry)):
        if entry.digest == digest and entry.report and entry.number <= (before or entry.number):
            with ledger.opened(entry, entry.report) as file:
                return RiskReport.model_validate_json(file.read())
    return None


def _pending(home: OwnerHome, digest: str) -> RiskReport | None:
    try:
        return RiskReport.model_validate_json(PendingReports(home.study_folder).load(digest) or b"")
    except ValueError:  # if it is damaged, the digest seeds the same trial again
        return None
