"""A model that learned from noisy tallies."""

import math
from collections.abc import Iterator

from inpp.models.bundle.privacy import TallyReport
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import sites, some_sites
from inpp.reports.study.ways import noise
from inpp.reports.study.ways.account import Account
from inpp.tables.tallies import TallyLayout


def account(facts: StudyFacts, tallies: TallyReport) -> Account:
    costs = [each.encoding.cost for each in facts.card.contributions]
    cost = noise.terms([each.epsilon for each in costs], [each.delta for each in costs])
    total, answered = len(facts.sites), len(tallies.answered) + len(tallies.earlier)
    sharing = [
        f"{some_sites(total, total)} sent counts of each outcome in each range or category of "
        "every predictor, to which it had added discrete Gaussian noise."
    ]
    sent = {"Noisy counts of each outcome, by range or category": total}
    refitting = ["Each refit used the stored counts of the other sites."]
    limitations = [
        "The model has no interactions between predictors, and the noise in its counts (a "
        f"standard deviation of {tallies.noise:.3g} in each sum) blurs rare values."
    ]
    if answered:
        sharing.append(
            f"{some_sites(answered, total)} later sent a second set, by range of a first score."
        )
        products = ", and noisy sums of products of predictors" if tallies.paired else ""
        sent[f"Noisy counts of each outcome, by range of a first score{products}"] = answered
        refitting.append("Their second counts were by a score to which the site had contributed.")
    else:
        limitations.append("The model is not calibrated, so its risks are probably too extreme.")
    return Account(
        model="an additive score, to which each predictor adds a part of its own",
        source="noisy counts",
        size=facts.about(tallies.people, _error_of_people(facts, tallies)),
        sharing=[*sharing, noise.guarantee(facts, cost)],
        missing_values=[
            "No record was dropped for a missing predictor: missing values were counted apart.",
            "Records without an outcome were not used.",
        ],
        fitting=list(_fitting(tallies)),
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
    """Each column's counts add up to the people, and the columns are averaged."""
    lines, classes = TallyLayout(facts.schema).shape
    return tallies.noise * math.sqrt(lines * classes) / len(facts.schema.columns)


def _fitting(tallies: TallyReport) -> Iterator[str]:
    yield "The counts were summed and smoothed, and their log ratios added up as in naive Bayes."
    if not (tallies.answered or tallies.earlier):
        yield "No site had sent the second counts in time, so the score was not calibrated."
        return
    yield "The second set of counts then calibrated that score."
    if tallies.paired:
        yield (
            f"With it came noisy sums of products of the {tallies.paired} strongest predictors, "
            "so that related ones were not counted twice."
        )
    if tallies.earlier:
        yield f"Those of {sites(tallies.earlier)} had been taken for an earlier score."
