"""The report's summary, and the limitations that the run itself shows."""

from collections.abc import Iterator, Sequence

from inpp.disclosures.guarantee import SEEDED
from inpp.disclosures.scores import wording as owners
from inpp.disclosures.summaries.server.differences import Difference
from inpp.disclosures.summaries.wording import describe_unsure
from inpp.disclosures.validation.server.validation import Validation
from inpp.disclosures.validation.wording import (
    FIGURES,
    all_pooled,
    describe_doubts,
    describe_limits,
    new_site_ends,
    new_site_range,
    overall_cell,
)
from inpp.rendering.figures import written
from inpp.reports.evidence.extras import describe_comparison
from inpp.reports.scores.forecasts import NOT_MODELLED
from inpp.reports.status import describe_withdrawals
from inpp.reports.study.analyses import merit_of
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import listed, named, predicted, sites
from inpp.reports.study.ways import Account, noise
from inpp.storage.errors import plural
from inpp.storage.notes import Note
from inpp.tables.estimates import Estimate
from inpp.tables.scope import Scope


def summarise(facts: StudyFacts, account: Account) -> Iterator[str]:
    schema = facts.schema
    yield (
        f"This {'simulated study' if facts.is_trial else 'study'} developed a model that predicts "
        f"{predicted(schema)} from {plural(len(schema.columns), 'candidate predictor')}, with "
        f"{f'{account.size} at' if account.size else 'the data of'} {sites(facts.sites)}."
    )
    yield from whom_it_is_for(facts)
    yield f"The model is {account.model}, and learned from {account.source}."
    yield from _outcome(facts)


def whom_it_is_for(facts: StudyFacts) -> Iterator[str]:
    if where := facts.card.training.scope.where:
        yield f"It is only for people {Scope(where=where)}."


def performance(facts: StudyFacts) -> Iterator[str]:
    found, tested = facts.validated, facts.trial.joint if facts.trial else None
    merit = merit_of(facts.schema)
    if found and all_pooled(found):
        yield from _discrimination(found, merit)
        yield from _calibration(found)
        if found.compared:
            yield describe_comparison(found.compared)
    elif tested and isinstance(getattr(tested, merit), Estimate):
        area, slope = written(getattr(tested, merit), ".3f"), tested.calibration_slope
        yield f"On {plural(tested.rows, 'test record')}, its {FIGURES[merit].noun} was {area}."
        if isinstance(slope, Estimate):
            yield f"Its calibration slope there, where 1 is ideal, was {written(slope, '.2f')}."
    elif total := owners.pooled(facts.record.scores):
        held_out = plural(total.rows, "held-out record")
        yield f"On {held_out}, its accuracy was {written(total.accuracy, '.1%')}."
    elif not found:
        yield "This report has no figure of its performance on new records."
    if found and found.withheld:
        nouns = " or ".join(FIGURES[name].noun for name in found.withheld)
        yield f"The answers of {plural(len(found.sites), 'site')} allow no sound pooled {nouns}."


def warnings(facts: StudyFacts) -> Iterator[Note]:
    """Say what a reader must know before any figure."""
    training = facts.card.training
    if facts.is_trial:
        yield Note(
            "This is a simulation on one machine, which held every record. It shows what such a "
            "study would find, and what its sites would send. Do not report it as a study in "
            "which the records stayed apart.",
            "simulation",
        )
    elif facts.is_seeded:
        yield SEEDED
    yield from describe_withdrawals(facts.record)
    if facts.validated:
        yield from describe_doubts(facts.validated)
    if training.balance_classes or training.oversample:
        yield Note(
            "The model was trained as if all classes were equally common, so its probabilities are "
            "not risks, and it overstates a rare outcome.",
            "classes-balanced",
        )


def limitations(facts: StudyFacts, account: Account) -> Iterator[str]:
    yield from account.limitations
    if facts.schema.time:
        yield NOT_MODELLED
    if found := facts.validated:
        if all(site.left_out for site in found.sites):
            yield (
                "Validation was at the sites that trained the model, of models refitted without "
                "them. No other site has given figures for the final model."
            )
        if not facts.schema.declared:
            origin = noise.origin(facts)
            yield f"The schema's ranges {origin}, perhaps from those that validated the model."
        if found.absent:
            yield f"Validation lacks {listed(found.absent)}, which may differ from the other sites."
        yield from describe_limits(found)
        yield from _spread(found)
    now = {name: party.release.digest for name, party in facts.owners.items()}
    given = facts.card.contributions
    if changed := [c.owner for c in given if now.get(c.owner, c.digest) != c.digest]:
        yield (
            f"The data that the server holds of {listed(changed)} have changed or gone since "
            "training, so later figures may be of other people than the model learned from."
        )
    if facts.described and facts.described.differences:
        odd = name_differences(facts.described.differences)
        yield f"Rule out a difference in units or codes: {odd}."
    if facts.described and facts.described.unsure:
        yield f"Sites were compared with each other. {describe_unsure(facts.described)}"
    if not facts.by_person:
        yield "Where no column says whose each record is, each was taken for a different person."
    if not facts.has_subgroups:
        yield "Performance was not measured in subgroups, such as by sex, age or ethnicity."


def name_differences(differences: Sequence[Difference]) -> str:
    columns: dict[str, dict[str, None]] = {}
    for each in differences:
        columns.setdefault(each.site, {})[named(each.column)] = None
    return "the data differ sharply " + listed(
        f"at {site} (in {listed(own, 4)})" for site, own in columns.items()
    )


def _outcome(facts: StudyFacts) -> Iterator[str]:
    found, name = facts.described, facts.event
    overall = found and found.outcome.overall
    if not (found and name and overall and overall.shares):
        return
    share = overall.shares[name]
    rate = f"about {share.value:.0%}" if share.low < share.high else f"{share.value:.1%}"
    whose = "participants"
    if {*found.outcome.sites} != {*facts.sites}:
        whose = f"those at the {sites(found.outcome.sites)} that described it"
    if facts.schema.time:
        yield f"The {name} was seen in {rate} of {whose}."
    else:
        yield f"The outcome was {named(name)} in {rate} of {whose}."


def _discrimination(found: Validation, merit: str) -> Iterator[str]:
    pooled, wording = getattr(found, merit), FIGURES[merit]
    if not pooled:
        return
    value, interval = overall_cell(found, merit)
    is_mean = merit == "auroc" and not found.positive
    subject = "mean AUROC over the classes" if is_mean else wording.noun
    where = f"{plural(pooled.sites, 'site')} that it had not learned from"
    if any(site.left_out for site in found.sites):
        where = f"{plural(pooled.sites, 'site')}, each left out of training"
    said = f"Tested at {where}, its {subject} was {value}"
    if not interval:
        yield f"{said}, with too few sites for an interval."
        return
    yield f"{said} (95% confidence interval {interval.strip('()')})."
    if pooled.low is None or pooled.high is None:
        return
    if wording.says_nothing(pooled.low, pooled.high):
        yield "That interval is too wide to say anything."
    elif new_site_ends(pooled, wording):
        yield f"A similar new site can expect {new_site_range(pooled, wording)}."
    else:
        yield "These sites do not show what a new one can expect."


def _calibration(found: Validation) -> Iterator[str]:
    said = []
    for name in ("calibration_slope", "observed_expected"):
        if pooled := getattr(found, name):
            wording = FIGURES[name]
            said.append(f"the {wording.noun} was {overall_cell(found, name)}")
            if pooled.low is not None and wording.says_nothing(pooled.low, pooled.high):
                said[-1] += ", which is too wide to say anything"
    if said:
        yield f"Where 1 is ideal, {'; '.join(said)}."
    ratio = found.observed_expected, FIGURES["observed_expected"]
    if new_site_ends(*ratio):
        yield f"At a new site, that ratio may be {new_site_range(*ratio)}."
    for name in ("brier", "rmse"):
        if getattr(found, name):
            yield f"Its {FIGURES[name].noun} was {overall_cell(found, name)}."


def _spread(found: Validation) -> Iterator[str]:
    if any(site.looks_swapped for site in found.sites):  # which would explain all of this
        return
    slope, ratio = found.calibration_slope, found.observed_expected
    if slope and slope.low is not None and slope.high is not None:
        if slope.value > 0 and slope.high < 1:
            yield "The calibration slope is below 1: the predictions are too extreme."
        elif slope.low > 1:
            yield "The calibration slope is above 1: the predictions are too close together."
    if ratio and ratio.sites_differ:
        yield (
            "Sites differ in how common the outcome is, beyond what the predictors explain. Check "
            "the model at a new site, and recalibrate it if need be, before its risks are used."
        )
