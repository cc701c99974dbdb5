"""The kind of disclosure that releases boxes. A steward approves the very bytes that are sent."""

from functools import partial

from inpp.disclosures.boxes.owner.drafting import draft_for
from inpp.disclosures.boxes.owner.drafts import PendingDraft, PendingReports
from inpp.disclosures.kind import Asked, Kind, Review
from inpp.disclosures.releases.advice import advise
from inpp.disclosures.releases.proposals import Reading, ReleaseProposal, Rows, name_release
from inpp.home import declines
from inpp.home.misfits import check_fit, fit_objections, leaving_misfits
from inpp.home.owner import OwnerHome
from inpp.home.population import Adding
from inpp.privacy.drafting import unreleased
from inpp.privacy.ledger.entries import Approval, Entry, ReleaseEntry
from inpp.protocol.messages import Study
from inpp.tables.records import Misfit


class BoxProposal(ReleaseProposal):
    """The code that measures risk is slow to load, so only the methods that need it import it."""

    def __init__(self, home: OwnerHome, asked: Asked[Study]) -> None:
        vouched = asked.adding == Adding.NEW_PEOPLE
        self._home, self.drafted = home, draft_for(home, asked.terms, asked.seed, vouched=vouched)

    @property
    def digest(self) -> str:
        return self.drafted.digest

    def recorded(self) -> ReleaseEntry | None:
        last = self._home.decision
        return last if isinstance(last, ReleaseEntry) and last.digest == self.digest else None

    def objections(self) -> list[str]:
        objections = [*fit_objections(self._stopping), *declines.objections(self._home)]
        if not objections and (ceilings := self.drafted.policy.ceilings):
            from inpp.disclosures.boxes.owner.risk_reports import risk_report
            from inpp.privacy.risk.ceilings import describe_excess

            return describe_excess(risk_report(self.drafted).assessment.risk, ceilings)
        return objections

    def review(self) -> Review:
        from inpp.disclosures.boxes.owner.review import review_boxes

        return review_boxes(self.drafted, [*self.reading().notes, *self.warnings()], self._stopping)

    def commit(self, approval: Approval) -> list[Entry]:
        """Give the entries that fix the new records' groups for good, and the release."""
        home, drafted = self._home, self.drafted
        check_fit(self._stopping)
        file = home.ledger.attach(drafted.draft.release.to_bytes())
        entry = ReleaseEntry.of(drafted.draft.release, file, drafted.study.schema, approval)
        if report := PendingReports(home.study_folder).load(self.digest):
            entry = entry.model_copy(update={"report": home.ledger.attach(report)})
        return [*home.batch_entry(drafted.draft), entry.without(drafted.left_out)]

    def tidy(self) -> None:
        PendingDraft(self._home.study_folder).discard()
        PendingReports(self._home.study_folder).discard()

    def reading(self) -> Reading:
        drafted, records = self.drafted, self.drafted.matched.records
        hidden = drafted.safeguards.never_release
        misfits = leaving_misfits(records, drafted.study.schema, hidden, drafted.policy)
        return Reading(len(records), [*records.notes], misfits)

    def warnings(self) -> list[str]:
        return self.drafted.draft.census.sentences(self.drafted.study.encoding.k)

    def rows(self) -> Rows:
        draft, matched = self.drafted.draft, self.drafted.matched
        standing = self._home.standing([*matched.cohorts])
        if draft.cohort:
            matched = self._home.rematch(matched, [*matched.cohorts, draft.cohort])
        is_known = matched.keys.among(matched.recorded)
        held_out, later, left_out = unreleased(matched, is_known, self.drafted.left_out)
        causes = {"held_out": held_out, "later": later, "left_out": left_out}
        causes["waiting" if draft.census.waiting else "withheld"] = ~is_known
        in_use = standing.families_in(standing.in_use) if standing.in_use else frozenset()
        return Rows.of(matched.records, matched.rows_of(matched.families.rows_of(in_use)), causes)

    def advice(self) -> list[str]:
        drafted = self.drafted
        return advise(self._home, drafted.study, (drafted.changes, drafted.safeguards))

    @property
    def _stopping(self) -> list[Misfit]:
        """Boxes that were made before may be sent again, whatever the table is now."""
        return self.reading().misfits if self.drafted.draft.cohort else []


BOXES = Kind(
    topic=declines.RELEASE,
    noun="a release",
    terms=Study,
    name=partial(name_release, "a release of boxes"),
    propose=BoxProposal,
)
