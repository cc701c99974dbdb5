"""The results of a study's report, in the order of the checklist."""

from collections.abc import Collection, Iterator

from inpp.disclosures.scores import wording
from inpp.disclosures.summaries.wording import describe_absent, written_count
from inpp.disclosures.validation.server.validation import Validation
from inpp.disclosures.validation.wording import site_grid
from inpp.models.bundle.regression import effects_of
from inpp.models.evaluation.forecasts import ForecastScores
from inpp.models.explanation import importances
from inpp.rendering.blocks import Block, Details, Flow, Picture, Quiet, Section
from inpp.rendering.figures import FIGURES, Grid
from inpp.reports.evidence import documents as evidence
from inpp.reports.evidence.extras import extra_sections
from inpp.reports.explanation import describe_importance
from inpp.reports.federation.regression import describe_regression
from inpp.reports.scores import comparisons, forecasts
from inpp.reports.scores.document import roc_and_calibration
from inpp.reports.study import flow, provenance
from inpp.reports.study.analyses import merit_of
from inpp.reports.study.facts import StudyFacts, TrialFacts
from inpp.reports.study.phrases import checklist, named
from inpp.reports.study.ways import Account
from inpp.reports.study.ways.regression import odds_of_positive
from inpp.storage.errors import plural
from inpp.tables.estimates import Estimate

_UNKNOWN = "not disclosed"
_OTHER_FIGURES = {
    "Calibration": ("calibration_slope", "observed_expected"),
    "Error": ("brier", "rmse"),
}


def result_sections(facts: StudyFacts, account: Account) -> Iterator[Section]:
    """Give the participants, the model and its performance."""
    yield Section("Flow of participants", [*_flow(facts, account)], checklist("20a"))
    if described := facts.described:
        yield Section(
            "Table 1: who was in the study", [*evidence.table_1(described)], checklist("20b")
        )
        if len(described.sites) > 1:
            by_site, differences = evidence.by_site(described), evidence.differences(described)
            yield Section("The participants at each site", [*by_site], checklist("20b, 20c"))
            yield Section("Differences between sites", [*differences], checklist("20c"))
    analyses = analysis_grid(facts, account)
    yield Section("People and events in each analysis", [analyses], checklist("21"))
    yield Section("The model", [*_model(facts)], checklist("22"))
    yield Section("Validation across sites", [*_validation(facts)], checklist("23a, 23b"))
    if facts.trial:
        title = "The final model on the simulation's test records"
        yield Section(title, [*_test(facts, facts.trial)], checklist("23a"))
    elif wording.pooled(facts.record.scores):
        held_out = wording.describe_held_out(facts.record)
        yield Section("Accuracy on held-out records", [*held_out], checklist("23a"))
    updating = (
        f"There was none. The signed file of {facts.card.model} cannot change, and no figure above "
        "is of a recalibrated copy."
    )
    yield Section("Model updating", [updating], checklist("24"))


def _flow(facts: StudyFacts, account: Account) -> Iterator[Block]:
    yield Flow(flow.flow_steps(facts, account))
    yield Quiet(" ".join([*flow.describe_flow(facts), provenance.other_owners(facts)]).strip())
    yield Details("The flow at each site", [flow.flow_grid(facts)])
    if not facts.described:
        yield "The server holds no site's summary, so the rest of the flow and Table 1 are missing."
        if facts.description:
            yield from describe_absent(facts.description.absent)


def survival(facts: StudyFacts) -> Picture | None:
    """Plot the Kaplan-Meier curves that a model's own tallies give."""
    tallies, time = facts.card.tallies, facts.schema.time
    if not (time and tallies and tallies.curves):
        return None
    curves = {e.group: forecasts.Curve(e.times, e.survival, e.at_risk) for e in tallies.curves}
    groups = ", and of groups by a first score of their risk" if len(curves) > 1 else ""
    caption = (
        f"Kaplan-Meier curves of the people whom the model learned from{groups}. They come from "
        "smoothed noisy counts, so they are approximate and need not add up. This is no validation."
    )
    return forecasts.survival_picture(curves, time, caption)


def _model(facts: StudyFacts) -> Iterator[Block]:
    text = "The model's signed file specifies it in full, and `inpp predict` applies it."
    if not facts.is_trial:
        text += f" `inpp results fetch {facts.card.model}` writes that file, with its card."
    yield text
    if fit := odds_of_positive(facts):
        yield from describe_regression(fit, facts.schema)
    else:
        yield from describe_importance(importances(facts.bundle.model))
        effects = effects_of(facts.schema)
        yield Quiet(
            f"For {effects.many} with intervals, fit a regression with `--mode regression`."
        )


def _validation(facts: StudyFacts) -> Iterator[Block]:
    found = facts.validated
    if not found:
        yield (
            "The server holds no site's validation of this model, so its discrimination and "
            "calibration at a new site are not known."
        )
        if facts.validation:
            yield from describe_absent(facts.validation.absent)
        return
    yield from evidence.pooled_figures(found)
    yield Section("Discrimination", [evidence.forest(found, merit_of(facts.schema))])
    for title, names in _OTHER_FIGURES.items():
        yield Section(title, [evidence.forest(found, name) for name in names])
    yield Details("These figures as a table", [site_grid(found)])
    yield from extra_sections(found)


def _test(facts: StudyFacts, trial: TrialFacts) -> Iterator[Block]:
    yield (
        "Only a simulation can measure these, since it has every site's records in one place. "
        + comparisons.describe_test(trial.joint)[0]
    )
    yield comparisons.model_grid(trial.models)
    if facts.validated:
        yield Quiet(
            f"These records mix all the sites, so this {FIGURES[merit_of(facts.schema)].title} "
            "also counts differences between sites, and may be higher than within one."
        )
    if trial.forecast and isinstance(trial.joint, ForecastScores):
        yield forecasts.describe_rest(trial.joint)
        yield from forecasts.pictures(trial.forecast, facts.schema)
    if trial.curves:
        yield f"The curves are for {named(next(iter(trial.curves)))}."
        yield roc_and_calibration(trial.curves)
    if trial.joining.mean_gain:
        yield " ".join(comparisons.describe_joining(trial.joining, trial.joint))
        alone = Quiet(comparisons.describe_alone(trial.joint))
        grid = comparisons.site_grid(trial.joining, trial.joint)
        yield Details("Each site alone, beside the joint model", [grid, alone])


def analysis_grid(facts: StudyFacts, account: Account) -> Grid:
    """Count each analysis's people, and its events if one class is the event."""
    event = facts.event
    rows = [("Development", len(facts.sites), account.size or _UNKNOWN, _in_development(facts))]
    if found := facts.validated:
        size = plural(sum(site.rows for site in found.sites), "record")
        if any(site.noise for site in found.sites):
            size = f"about {size}"
        rows.append(("Validation by site", len(found.sites), size, _in_validation(facts, found)))
    if facts.trial:
        joint = facts.trial.joint
        if isinstance(joint, ForecastScores):
            events = f"{joint.events or 0:,}"
        else:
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
    """Write the events in training. Groups and runs without noise leave some people out."""
    events = _described(facts, facts.sites)
    if not (events and facts.described):
        return _UNKNOWN
    run = facts.card.federation
    if facts.card.tallies or (run and run.private):
        return written_count(events)
    return f"{written_count(events)}, among the {facts.described.people:,} who were described"


def _in_validation(facts: StudyFacts, found: Validation) -> str:
    events = _described(facts, [site.name for site in found.sites])
    if events and any(site.noise for site in found.sites):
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
