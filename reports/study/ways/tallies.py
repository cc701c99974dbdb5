"""A model that learned from noisy tallies."""

import math
from collections.abc import Iterator

from inpp.models.bundle.privacy import TallyReport
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import sites, some_sites
from inpp.reports.study.ways import noise
from inpp.reports.study.ways.account import Account
from inpp.reports.study.ways.boxes import describe_model
from inpp.tables.tallies import TallyLayout

_OF_TIMES = (
    "The two outcomes were the event by the horizon, and the part of the horizon that was passed "
    "without it. Events and censorings were also counted, with noise, in each range of time."
)
_OF_MEASUREMENTS = (
    "The two outcomes were low and high values, and a middle one counted partly in each. Each "
    "range of the measurement was also counted, with noise."
)


def account(facts: StudyFacts, tallies: TallyReport) -> Account:
    costs = [each.encoding.cost for each in facts.card.contributions]
    cost = noise.terms([each.epsilon for each in costs], [each.delta for each in costs])
    total, answered = len(facts.sites), len(tallies.answered) + len(tallies.earlier)
    sharing = [
        f"{some_sites(total, total)} sent counts of each outcome in each range or category of "
        "every predictor, to which it had added discrete Gaussian noise."
    ]
    sent = {"Noisy counts of each outcome, by range or category": total}
    if facts.schema.axis:
        sharing.append(_OF_TIMES if facts.schema.time else _OF_MEASUREMENTS)
        sent["Noisy counts in each public range of the outcome"] = total
    refitting = ["Each refit used the stored counts of the other sites."]
    limitations = [
        f"The noise in its counts (a standard deviation of {tallies.noise:.3g} in each sum) blurs "
        "rare values."
    ]
    if len(TallyLayout(facts.schema).classes) == 2 or not tallies.paired:
        limitations.append("No interaction between predictors was measured.")
    if answered:
        sharing.append(
            f"{some_sites(answered, total)} later sent a second upload of noisy sums, with counts "
            "by range of a first score."
        )
        sent["Noisy sums over predictors, and counts by range of a first score"] = answered
        refitting.append("Their second uploads answered a question that the site had shaped.")
    else:
        limitations.append("The model is not calibrated, so its risks are probably too extreme.")
    return Account(
        model=describe_model(facts),
        source="noisy counts",
        size=facts.about(tallies.people, _error_of_people(facts, tallies)),
        sharing=[*sharing, noise.guarantee(facts, cost)],
        missing_values=[
            "No record was dropped for a missing predictor: missing values were counted apart.",
            "Records without an outcome were not used.",
        ],
        fitting=list(_fitting(facts, tallies)),
        refitting=refitting,
        sent=sent,
        promised=[
            "No record and no range of one left a site for this model.",
            *noise.promised(facts, cost),
        ],
        not_promised=list(noise.not_promised(facts)),
        limitations=limitations,
    )


def _error_of_people(facts: StudyFacts, tallies: TallyReport) -> float:
    """Give the noise in the number of people, which is a mean of each column's total."""
    lines, classes = TallyLayout(facts.schema).shape
    return tallies.noise * math.sqrt(lines * classes) / len(facts.schema.columns)


def _fitting(facts: StudyFacts, tallies: TallyReport) -> Iterator[str]:
    boxes = facts.card.fit.drawn_boxes
    if boxes:
        yield (
            "The counts were summed and smoothed, and described a population. The model was fitted "
            f"by multi-view interval information extraction (Mv-IIIE) to {boxes:,} sets of ranges "
            "(boxes) that were drawn from it at random. Those are made up, and are not people."
        )
    else:  # a stored model of an earlier release
        yield "The counts were smoothed, and their log ratios added up as in naive Bayes."
    if not (tallies.answered or tallies.earlier):
        yield "No site had sent the second upload in time, so the model was not calibrated."
        return
    yield "The second upload then refined and calibrated it."
    if tallies.paired:
        yield f"That measured how {tallies.paired} of the predictors go together."
    if tallies.earlier:
        yield f"That of {sites(tallies.earlier)} had been asked for when other sites took part."
