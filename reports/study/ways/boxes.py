"""A model that learned from released boxes, with exact labels or with label sets."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence

from inpp.models.bundle.card import Contribution, LabelSummary
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import listed, some_sites, spanning
from inpp.reports.study.ways.account import UNLABELLED_UNUSED, Account
from inpp.storage.errors import plural
from inpp.tables.mechanisms import Mechanism

LOSSES = {
    "log": "the likelihood of what was known of each outcome",
    "unbiased": "an unbiased estimate of the classification risk",
}
WHOLE_RANGE = (
    "No record was dropped for a missing predictor: a missing value stood for the whole range of "
    "its predictor."
)

_LEARNERS = {
    "linear": "a penalised logistic regression",
    "boosting": "gradient-boosted trees",
    "network": "a neural network",
    "svm": "a support vector machine",
    "forest": "a random forest",
}


def account(facts: StudyFacts) -> Account:
    card, given = facts.card, facts.card.contributions
    source, rows = "ranges of values", [each.rows or 0 for each in given]
    if given and all(each.encoding.mechanism.is_k_anonymous for each in given):
        source += f" in groups of at least {min(each.encoding.k for each in given)} {facts.unit[1]}"
    if card.labels:
        missing_values = [WHOLE_RANGE]
        fitting = [*_on_sets(facts), *_refining(facts)]
        settings = "and chose its own settings"
    else:
        missing_values = [WHOLE_RANGE, UNLABELLED_UNUSED]
        fitting = [*_on_classes(facts), *_refining(facts), *_choosing(facts)]
        settings = "with the learners and settings that had been chosen with all sites"
    coarser = "The model learned from ranges, and may do less well than one on exact values."
    return Account(
        model=describe_model(facts),
        source=source,
        size=plural(sum(rows), "record") if all(rows) else "",
        sharing=list(sharing(facts)),
        missing_values=missing_values,
        fitting=fitting,
        refitting=[f"Each refit used the stored ranges of the other sites, {settings}."],
        sent=sent(facts),
        promised=list(promised(facts)),
        not_promised=list(not_promised(facts)),
        limitations=[] if facts.bundle.model.measured else [coarser],
    )


def sharing(facts: StudyFacts) -> Iterator[str]:
    labels, people = facts.card.labels, facts.unit[1]
    for mechanism, given in _by_mechanism(facts).items():
        who = some_sites(len(given), len(facts.sites))
        if mechanism.is_k_anonymous:
            k = spanning([each.encoding.k for each in given])
            yield (
                f"{who} formed groups of at least {k} similar {people}"
                f"{'' if labels else ' with the same outcome'} (k-anonymity), and for each group "
                f"sent the server its size{'' if labels else ', its outcome'} and the range of "
                "every predictor."
            )
        elif mechanism.measured:
            yield f"{who} sent the server each record's ranges, as they had been measured."
        else:
            alone = ", some of them around a single record" if _least(given) == 1 else ""
            yield f"{who} sent the server ranges in place of exact numbers{alone}."
    if labels:
        yield from _label_sets(facts, labels)


def sent(facts: StudyFacts) -> dict[str, int]:
    outcomes = "outcomes or sets of them" if facts.card.labels else "their outcomes"
    found = Counter[str]()
    for each in facts.card.contributions:
        what = "groups" if each.encoding.mechanism.is_k_anonymous else "records"
        found[f"Ranges of the predictors of {what}, with {outcomes}"] += 1
    return found


def promised(facts: StudyFacts) -> Iterator[str]:
    for mechanism, given in _by_mechanism(facts).items():
        who = listed(c.owner for c in given) if len(given) < len(facts.sites) else "the sites"
        if mechanism.is_k_anonymous:
            k = min(each.encoding.k for each in given)
            yield (
                f"Every range that {who} sent for this model stands for at least {k} "
                f"{facts.unit[1]} of a site."
            )
    if facts.card.labels and facts.card.labels.randomised:
        yield from label_privacy(facts)


def not_promised(facts: StudyFacts) -> Iterator[str]:
    for mechanism, given in _by_mechanism(facts).items():
        if mechanism.is_k_anonymous:
            yield (
                "Groups are neither encryption nor differential privacy. Someone who knows a "
                "person's values may tell "
                "that they took part, and learn whatever their whole group shares"
                f"{'' if facts.card.labels else ', the outcome included'}."
            )
        else:
            presets = listed(dict.fromkeys(str(each.encoding.preset) for each in given))
            yield (
                f"The preset {presets} gives no anonymity: someone who knows a person's values can "
                "usually find that person's ranges."
            )
    labels = facts.card.labels
    if labels and labels.randomised < labels.records - labels.unlabelled:
        yield (
            "An outcome that was sent as a set without randomising is no secret: the predictors, "
            "or other sets, often give it away."
        )
    if facts.bundle.contains_boxes:
        yield "The model's file holds some of the released ranges, or points drawn inside them."


def label_privacy(facts: StudyFacts) -> Iterator[str]:
    epsilons = label_epsilons(facts)
    if epsilons and not facts.is_seeded:
        yield (
            f"A randomised outcome has differential privacy of its own, with ε = "
            f"{spanning(epsilons)} for each {facts.unit[0]}. That does not cover the predictors."
        )


def label_epsilons(facts: StudyFacts) -> list[float]:
    known = (facts.settings.get(site) for site in facts.sites)
    return [each.epsilon for each in known if each and each.epsilon and each.labels == "hidden"]


def _label_sets(facts: StudyFacts, labels: LabelSummary) -> Iterator[str]:
    yield (
        f"For {plural(labels.records, 'record')} the site sent no exact outcome, and at most a set "
        "of classes to rule out (complementary labels)."
    )
    if labels.randomised:
        epsilons = label_epsilons(facts)
        strength = f" (ε = {spanning(epsilons)})" if epsilons else ""
        yield (
            f"For {labels.randomised:,} of them the set was randomised{strength}, and so might "
            "rule out the true class."
        )
    if labels.labellers:
        yield (
            f"{plural(len(labels.labellers), 'further party', 'further parties')} added sets for "
            f"{labels.matched:,}, matched by pseudonym, which left one class for "
            f"{labels.narrowed:,}."
        )
    if labels.unlabelled:
        yield f"Of {labels.unlabelled:,}, nothing was known of the outcome in training."


def describe_model(facts: StudyFacts) -> str:
    """Name the kinds of learner in the model."""
    members = facts.bundle.model.members
    kinds = dict.fromkeys(_LEARNERS[member.predictor.kind] for member in members)
    if facts.schema.axis and all(member.predictor.kind == "linear" for member in members):
        return "a linear model"
    if len(kinds) > 1:
        return f"a mixture of {listed(kinds)}"
    mixture = f", as a mixture of {len(members)} fits" if len(members) > 1 else ""
    return listed(kinds) + mixture


def _on_classes(facts: StudyFacts) -> Iterator[str]:
    model = facts.bundle.model
    if all(m.view.is_sampled and m.predictor.kind in ("linear", "boosting") for m in model.members):
        yield "It was fitted to plausible records, drawn inside the ranges by multiple imputation."
    else:
        yield (
            "It was fitted by multi-view interval information extraction (Mv-IIIE), which turns "
            "each set of ranges into points in one or more ways, and fits a classifier to each."
        )


def _choosing(facts: StudyFacts) -> Iterator[str]:
    views = facts.card.fit.views
    if all(view.accuracy is None for view in views):
        yield "The ranges were too few to hold any out, so it has default settings, uncalibrated."
        return
    tried = dict.fromkeys(_LEARNERS[view.learner] for view in views)
    if len(tried) > 1:
        yield f"The candidates were {listed(tried)}."
    by_log_loss = any(view.log_loss is not None for view in views)
    criterion = "log loss" if by_log_loss else "error rate and Brier score"
    if facts.card.training.search == "none":
        yield f"Settings were the defaults. Other choices went by {criterion} on held-out ranges."
    else:
        chosen = "Learners and settings" if len(tried) > 1 else "Settings"
        yield f"{chosen} were chosen by {criterion} on held-out ranges."
    if by_log_loss:
        yield "The probabilities were calibrated on those ranges too."
    else:
        yield "The probabilities were only coarsely calibrated."


def _on_sets(facts: StudyFacts) -> Iterator[str]:
    yield (
        "It was fitted to the ranges by learning from multiple complementary labels and unlabelled "
        f"records (MCUL), on {LOSSES[facts.card.training.loss]}."
    )


def _refining(facts: StudyFacts) -> Iterator[str]:
    finer = [each for each in facts.card.contributions if each.in_boxes]
    if finer and not facts.bundle.model.measured:
        yield (
            "This was done in two steps: with coarse ranges, and then with finer ones, which "
            f"{'the' if len(finer) == len(facts.sites) else 'some'} sites sent for "
            f"{spanning([each.encoding.q for each in finer], '.0%')} of their data."
        )


def _by_mechanism(facts: StudyFacts) -> dict[Mechanism, list[Contribution]]:
    found = defaultdict(list)
    for each in facts.card.contributions:
        found[each.encoding.mechanism].append(each)
    return found


def _least(given: Sequence[Contribution]) -> int:
    return min(each.min_group for each in given)
