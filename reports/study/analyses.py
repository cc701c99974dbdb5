"""How many people and events each analysis had, as far as the sites have disclosed it."""

from collections.abc import Collection

from inpp.disclosures.scores import wording
from inpp.disclosures.summaries.wording import written_count
from inpp.disclosures.validation.server.validation import Validation
from inpp.rendering.figures import Grid
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import named
from inpp.reports.study.ways import Account
from inpp.storage.errors import plural
from inpp.tables.estimates import Estimate

_UNKNOWN = "not disclosed"


def analysis_grid(facts: StudyFacts, account: Account) -> Grid:
    """Among many classes there are no events, unless one class was validated."""
    event = facts.event
    rows = [("Development", len(facts.sites), account.size or _UNKNOWN, _in_development(facts))]
    if found := facts.validated:
        size = plural(sum(site.rows for site in found.sites), "record")
        if any(site.noise for site in found.sites):
            size = f"about {size}"
        rows.append(("Validation by site", len(found.sites), size, _in_validation(facts, found)))
    if facts.trial:
        joint = facts.trial.joint
        events = f"{joint.class_rows[facts.schema.classes.index(event)]:,}" if event else ""
        rows.append(
            ("The simulation's test", len(facts.sites), plural(joint.rows, "record"), events)
        )
    elif total := wording.pooled(facts.record.scores):
        scored = [score for score in facts.record.scores if score.rows]
        events = _UNKNOWN
        if own := total.classes.get(event or ""):
            is_whole = all(event in [each.name for each in score.classes] for score in scored)
            events = f"{own.rows:,}" if is_whole else f"at least {own.rows:,}"
        rows.append(("Held-out records", len(scored), plural(total.rows, "record"), events))
    if not event:
        return Grid(["Analysis", "Sites", "Size"], [row[:-1] for row in rows])
    return Grid(["Analysis", "Sites", "Size", f"Events: {named(event)}"], [*rows])


def _in_development(facts: StudyFacts) -> str:
    """Groups and ordinary federated runs leave some people out, whose classes are not told."""
    if not (events := _described(facts, facts.sites)) or not facts.described:
        return _UNKNOWN
    run = facts.card.federation
    if facts.card.tallies or (run and run.private):
        return written_count(events)
    return f"{written_count(events)}, among the {facts.described.people:,} who were described"


def _in_validation(facts: StudyFacts, found: Validation) -> str:
    is_noisy = any(site.noise for site in found.sites)
    if is_noisy and (events := _described(facts, [site.name for site in found.sites])):
        return written_count(events)
    counts = [site.events for site in found.sites if site.events]
    if len(counts) < len(found.sites):
        return _UNKNOWN
    value, low, high = (sum(getattr(each, end) for each in counts) for end in Estimate.model_fields)
    return written_count(Estimate(value=value, low=low, high=high))


def _described(facts: StudyFacts, sites: Collection[str]) -> Estimate | None:
    """Give Table 1's events, if it is of just these sites."""
    outcome = facts.described.outcome if facts.described else None
    if not (outcome and outcome.overall and {*outcome.sites} == {*sites}):
        return None
    return (outcome.overall.counts or {}).get(facts.event or "")
