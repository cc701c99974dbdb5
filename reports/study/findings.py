"""The report's summary, and the limitations that the run itself shows."""

from collections.abc import Iterator

from inpp.models.evaluation.positive import rarer_in_training
from inpp.models.evaluation.sites.meta_analysis import Pooled
from inpp.models.evaluation.sites.validation import Validation
from inpp.reports.evidence.validation import FIGURES, new_site_range, pooled_cell
from inpp.reports.scores import owners
from inpp.reports.scores.figures import written
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import listed, named, sites
from inpp.reports.study.ways import Account
from inpp.storage.errors import plural
from inpp.tables.estimates import Estimate


def summarise(facts: StudyFacts, account: Account) -> Iterator[str]:
    schema = facts.schema
    yield (
        f"This {'simulated study' if facts.is_trial else 'study'} developed a model that predicts "
        f"{named(schema.label)} from {plural(len(schema.columns), 'candidate predictor')}, with "
        f"{f'{account.size} at' if account.size else 'the data of'} {sites(facts.sites)}."
    )
    yield f"The model is {account.model}, and learned from {account.source}."
    yield from _outcome(facts)


def performance(facts: StudyFacts) -> Iterator[str]:
    if (found := facts.validated) and found.auroc:
        yield from _discrimination(found, found.auroc)
        yield from _calibration(found)
    elif facts.trial and isinstance(area := facts.trial.joint.auroc, Estimate):
        tested = plural(facts.trial.joint.rows, "test record")
        yield f"On {tested}, its AUROC was {written(area, '.3f')}."
    elif total := owners.pooled(facts.record.scores):
        held_out = plural(total.rows, "held-out record")
        yield f"On {held_out}, its accuracy was {written(total.accuracy, '.1%')}."
    else:
        yield "Its performance on new records has not been measured."


def warnings(facts: StudyFacts) -> Iterator[str]:
    """What a reader must know before any figure."""
    record, training = facts.record, facts.card.training
    if facts.is_trial:
        yield (
            "This is a simulation on one machine, which held every record. It shows what such a "
            "study would find, and what its sites would send. Do not report it as a study in "
            "which the records stayed apart."
        )
    elif facts.is_seeded:
        yield "A site drew its noise from a seed, so no guarantee of differential privacy holds."
    if record.withdrawn:
        yield f"{listed(record.withdrawn)} withdrew after this model had learned from their data."
    if record.erased:
        yield (
            f"{listed(record.erased)} erased people after this model had learned from them. Train "
            "again before you publish or use it."
        )
    if training.balance_classes or training.oversample:
        yield (
            "The model was trained as if all classes were equally common, so its probabilities are "
            "not risks, and it overstates a rare outcome."
        )


def limitations(facts: StudyFacts, account: Account) -> Iterator[str]:
    yield from account.limitations
    if found := facts.validated:
        if all(site.left_out for site in found.sites):
            yield (
                "Validation was at the study's own sites, of models refitted without them. The "
                "final model has not been tried at a site outside the study."
            )
        if not facts.schema.declared:
            yield "The schema was inferred from records, which may include those that validated it."
        if found.absent:
            yield f"Validation lacks {listed(found.absent)}, which may differ from the other sites."
        yield from _spread(found)
    now = {name: party.release.digest for name, party in facts.owners.items()}
    given = facts.card.contributions
    if changed := [c.owner for c in given if now.get(c.owner, c.digest) != c.digest]:
        yield (
            f"The data that the server holds of {listed(changed)} have changed or gone since "
            "training, so later figures may be of other people than the model learned from."
        )
    if facts.described and (odd := facts.described.differences):
        yield (
            f"{plural(len({each.site for each in odd}), 'site')} differed sharply from the others "
            f"in {listed(dict.fromkeys(named(each.column) for each in odd))}. Check that this is "
            "real, and no difference in units or codes."
        )
    if not facts.by_person:
        yield "Where no column says whose each record is, each was taken for a different person."
    yield "Performance was not measured in subgroups, such as by sex, age or ethnicity."


def _outcome(facts: StudyFacts) -> Iterator[str]:
    found = facts.described
    overall = found and found.outcome.overall
    if not (found and overall and overall.shares):
        return
    name = facts.positive
    if not name and len(facts.schema.classes) == 2:
        name = facts.schema.classes[rarer_in_training(facts.bundle) != 0]
    if name:
        share = overall.shares[name]
        rate = f"about {share.value:.0%}" if share.low < share.high else f"{share.value:.1%}"
        yield f"The outcome was {named(name)} in {rate} of participants."


def _discrimination(found: Validation, auroc: Pooled) -> Iterator[str]:
    spec, where = FIGURES["auroc"].spec, plural(auroc.sites, "site")
    value, interval = pooled_cell(auroc, spec)
    subject = "AUROC" if found.positive else "mean AUROC over the classes"
    said = f"Tested at {where} that it had not learned from, its {subject} was {value}"
    if any(site.left_out for site in found.sites):
        said = f"Tested at {where}, each left out of training, its {subject} was {value}"
    if interval:
        yield f"{said} (95% confidence interval {interval.strip('()')})."
        yield f"A similar new site can expect {new_site_range(auroc, spec)}."
    else:
        yield f"{said}, with too few sites for an interval."


def _calibration(found: Validation) -> Iterator[str]:
    nouns = {
        "calibration_slope": "the slope",
        "observed_expected": "the ratio of observed to expected outcomes",
    }
    said = [
        f"{noun} was {pooled_cell(pooled, FIGURES[name].spec)}"
        for name, noun in nouns.items()
        if (pooled := getattr(found, name))
    ]
    if said:
        yield f"In calibration, where 1 is ideal, {listed(said)}."
    if (ratio := found.observed_expected) and ratio.new_site_low is not None:
        yield f"At a new site, that ratio may be {new_site_range(ratio, '.2f')}."


def _spread(found: Validation) -> Iterator[str]:
    if (slope := found.calibration_slope) and slope.low is not None and slope.high is not None:
        if slope.high < 1:
            yield "The calibration slope is below 1: the predicted risks are too extreme."
        elif slope.low > 1:
            yield "The calibration slope is above 1: the predicted risks are too close together."
    ratio = found.observed_expected
    if ratio and ratio.i_squared and ratio.i_squared > 0.5:
        yield (
            "Sites differ in how common the outcome is, beyond what the predictors explain. At a "
            f"new site, observed/expected may be {new_site_range(ratio, '.2f')}, so check the "
            "model there, and recalibrate it if need be, before its risks are used."
        )
