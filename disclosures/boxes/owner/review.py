"""A steward's review of boxes: their measured risk, and what has changed since the last."""

import json
from collections import Counter
from collections.abc import Sequence

import numpy as np

from inpp.disclosures import in_short
from inpp.disclosures.boxes.owner.drafting import Drafted
from inpp.disclosures.boxes.owner.risk_reports import keep, recorded_report, risk_report
from inpp.disclosures.boxes.wording.document import review_document
from inpp.disclosures.boxes.wording.review import review_fields, review_files
from inpp.disclosures.boxes.wording.summary import figures_of
from inpp.disclosures.kind import Review
from inpp.disclosures.releases.comparison import (
    Comparison,
    Difference,
    comparison_fields,
    last_approved,
)
from inpp.privacy.ledger.entries import ReleaseEntry
from inpp.privacy.risk import Risk
from inpp.rendering.html import page_of
from inpp.tables import Groups, Release
from inpp.tables.records import Misfit


def review_boxes(drafted: Drafted, notes: Sequence[str], misfits: Sequence[Misfit]) -> Review:
    report = risk_report(drafted)
    assessment = report.assessment
    last, changes = _compare(drafted, assessment.risk)
    # A report that was kept has the policy of its day, and the ceilings may have changed since.
    document = review_document(assessment.model_copy(update={"policy": drafted.policy}), changes)
    page = report.page or page_of(document)
    keep(drafted.home, report.model_copy(update={"page": page}))
    return Review(
        document,
        question=f"Send release {drafted.digest[:12]}?",
        fields=review_fields(assessment) | comparison_fields(last, changes),
        files=review_files(assessment, page, drafted.draft.release, drafted.study.schema),
        notes=notes,
        misfits=misfits,
        in_short=in_short.of_boxes(),
    )


def _compare(drafted: Drafted, risk: Risk | None) -> tuple[Comparison | None, list[str]]:
    """Give the comparison and its sentences. There is none before the first approval."""
    home, release = drafted.home, drafted.draft.release
    if (last := last_approved(home)) is None:
        return None, []
    settings, parts, moved, new_rows = {}, {}, [], drafted.draft.census.released
    if isinstance(last, ReleaseEntry):
        earlier = Release.from_bytes(home.ledger.attachment(last))
        if earlier.schema_hash == release.schema_hash:
            parts["coarse boxes"] = Difference.of(_boxes(earlier.coarse), _boxes(release.coarse))
            parts["finer boxes"] = Difference.of(_boxes(earlier.fine), _boxes(release.fine))
        # A federated run may have grouped rows since, which are no less new to the study.
        had = home.standing([*drafted.matched.cohorts]).families_at(last).all()
        of_rows = drafted.matched.families.of_rows
        is_new = (of_rows >= 0) & ~np.isin(of_rows, [*had, *drafted.left_out])
        new_rows = drafted.draft.census.new + int(is_new.sum())
        if review := recorded_report(home.ledger, last.digest):
            was = dict(review.assessment.policy)
            settings = {
                f"the policy's `{name}`": (_spelled(was[name]), _spelled(value))
                for name, value in drafted.policy
            }
            if risk and review.assessment.risk:
                moved = _describe_risks(review.assessment.risk, risk)
    found = Comparison.since(
        home, last, drafted.study, settings=settings, new_rows=new_rows, parts=parts
    )
    return found, [*found.sentences(), *moved]


def _describe_risks(earlier: Risk, risk: Risk) -> list[str]:
    was = {figure.name: figure.estimate for figure in figures_of(earlier)}
    moved = [
        f"{now.title}: {then.value:.0%} then, and {now.estimate.value:.0%} now."
        for now in figures_of(risk)
        if (then := was.get(now.name))
        and (now.estimate.low > then.high or now.estimate.high < then.low)
    ]
    return moved or ["No measured risk has moved by more than its margin of error."]


def _spelled(value: object) -> str:
    """Write a setting as policy.toml does."""
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)


def _boxes(groups: Groups) -> Counter[bytes]:
    parts = groups.boxes.lo, groups.boxes.hi, groups.labels.ruled_out, groups.counts
    return Counter(row.tobytes() for row in np.column_stack(parts).astype(float))
