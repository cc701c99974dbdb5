"""The methods of a paper, sentence by sentence from what the run itself recorded."""

from collections.abc import Iterator
from typing import NamedTuple

from inpp.models.evaluation.sites.meta_analysis import FEWEST_FOR_INTERVAL
from inpp.models.evaluation.sites.validation import Validation
from inpp.reports.evidence.validation import figures_in
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import listed, named, sites, spanning
from inpp.reports.study.ways import Account, noise
from inpp.storage.errors import plural
from inpp.tables import CategoryColumn

_FIGURES = {
    "auroc": "the area under the ROC curve (AUROC)",
    "calibration_slope": "the calibration slope",
    "observed_expected": "the ratio of observed to expected outcomes",
}


class Paragraph(NamedTuple):
    """`items` are those of the checklist that it speaks to."""

    title: str
    items: str
    text: str


def write_methods(facts: StudyFacts, account: Account) -> list[Paragraph]:
    parts = (
        ("Data and what was shared", "5, 7", _data(facts, account)),
        ("Outcome, predictors and missing data", "8, 9, 11", _variables(facts, account)),
        ("Model", "12, 13, 15", _model(facts, account)),
        ("Evaluation", "12, 16", _evaluation(facts, account)),
    )
    return [Paragraph(title, items, " ".join(sentences)) for title, items, sentences in parts]


def _data(facts: StudyFacts, account: Account) -> Iterator[str]:
    version = facts.card.software.get("inpp")
    software = f"inpp {version}" if version else "inpp"
    if facts.is_trial:
        yield (
            f"We simulated a study of {sites(facts.sites)} and a coordinating server on one "
            f"machine, with {software}. All records were on that machine, and each site was a "
            "process that was given only its own."
        )
    else:
        yield (
            f"The model was developed at {sites(facts.sites)} and a coordinating server, with "
            f"{software}."
        )
    yield from account.sharing
    if facts.described:
        yield from _summaries(facts)
    yield from _spending(facts)


def _summaries(facts: StudyFacts) -> Iterator[str]:
    found = facts.described.sites if facts.described else ()
    if exact := [site.k for site in found if site.k]:
        yield (
            f"To describe the participants, {plural(len(exact), 'site')} sent histograms in which "
            f"counts below {min(exact)} were suppressed."
        )
    if noisy := sum(bool(site.noise) for site in found):
        yield f"To describe the participants, {plural(noisy, 'site')} sent noisy histograms."


def _spending(facts: StudyFacts) -> Iterator[str]:
    if spent := [each for each in facts.spending.values() if each.epsilon]:
        most = max(spent, key=lambda each: each.epsilon)
        nominal = "nominal " * facts.is_seeded
        yield (
            f"Over all that a site had sent with noise, in this study or any other, the {nominal}"
            f"cost was at most {noise.terms([most.epsilon], [max(s.delta for s in spent)])}."
        )
        if kinds := noise.outside(facts):
            yield f"That does not cover what was sent without noise: {kinds}."


def _variables(facts: StudyFacts, account: Account) -> Iterator[str]:
    schema = facts.schema
    categorical = sum(isinstance(column, CategoryColumn) for column in schema.columns)
    counts = {"numeric": len(schema.columns) - categorical, "categorical": categorical}
    kinds = listed(plural(count, f"{kind} variable") for kind, count in counts.items() if count)
    meaning = f" ({schema.label_description.rstrip('.')})" * bool(schema.label_description)
    yield (
        f"The outcome was {named(schema.label)}{meaning}, with the classes "
        f"{listed(map(named, schema.classes))}."
    )
    yield f"The candidate predictors were {kinds}."
    if schema.declared:
        yield "Their ranges and categories (the schema) were fixed without reading any record."
    else:
        covered = ", and no privacy guarantee covers them" * bool(facts.spending)
        yield f"Their ranges and categories (the schema) were inferred from records{covered}."
    hidden = {name for each in facts.settings.values() for name in each.never_release}
    if hidden:
        yield f"At least one site kept back {listed(map(named, sorted(hidden)))} altogether."
    yield from account.gaps


def _model(facts: StudyFacts, account: Account) -> Iterator[str]:
    training = facts.card.training
    yield f"The model was {account.model}."
    yield from account.fitting
    corrections = [
        *["classes were weighted equally"] * training.balance_classes,
        *["small classes were oversampled (KMeansSMOTE)"] * training.oversample,
    ]
    if corrections:
        yield (
            f"Against class imbalance, {listed(corrections)}, so the model's probabilities are not "
            "risks in these populations."
        )
    else:
        yield "No correction was made for class imbalance."
    yield "The model gives a probability for each class, and no threshold was chosen."
    if training.seed is not None:
        whose = "All random choices, the sites' too," if facts.is_trial else "The server's choices"
        yield f"{whose} came from the random seed {training.seed}."


def _evaluation(facts: StudyFacts, account: Account) -> Iterator[str]:
    scored = [score for score in facts.record.scores if score.rows]
    if facts.validated:
        yield from _validation(facts, facts.validated, account)
    else:
        yield "The model has not been validated at a site that it did not learn from."
    if scored and not facts.trial:
        yield (
            f"Accuracy was counted at {plural(len(scored), 'site')}, on records that had "
            "been held out at random before training."
        )
    if trial := facts.trial:
        tested = plural(trial.joint.rows, "record")
        yield f"The simulation tested the final model on {tested} that it had not seen."
        if trial.joining.mean_gain:
            yield "There it was compared with models of raw records, from each site and pooled."


def _validation(facts: StudyFacts, found: Validation, account: Account) -> Iterator[str]:
    if facts.left_out:
        largest = max(len(site.left_out) for site in facts.left_out)
        turn = "each site was left out in turn"
        if largest > 1:
            turn = f"the sites were left out in turn, in groups of up to {largest}"
        yield (
            f"For internal-external cross-validation, {turn}, and scored a model that had been "
            "refitted on the others."
        )
        yield from account.refitting
    if outside := [site.name for site in found.sites if not site.left_out]:
        yield f"The final model was validated at {sites(outside)} that had no part in training."
    subject = f"for {named(found.positive)}" if found.positive else "as means over the classes"
    if figures := [_FIGURES[name] for name in figures_in(found)]:
        yield f"From {plural(len(found.sites), 'site')} we obtained {listed(figures)}, {subject}."
    if noisy := [site.record_epsilon for site in found.sites if site.record_epsilon]:
        yield (
            f"At {plural(len(noisy), 'site')}, these came from a noisy tally of the scores "
            f"(ε = {spanning(noisy)})."
        )
    if found.absent:
        yield f"{plural(len(found.absent), 'other site')} gave no figures."
    if len(found.sites) >= FEWEST_FOR_INTERVAL:
        scales = [
            f"{noun} on the {pooled.scale} scale"
            for noun, pooled in (("the AUROC", found.auroc), ("the ratio", found.observed_expected))
            if pooled and pooled.scale != "plain"
        ]
        yield (
            "The figures were pooled by random-effects meta-analysis (Paule-Mandel, with Student's "
            f"t){f', {listed(scales)}' if scales else ''}, with 95% confidence intervals, and 95% "
            "prediction intervals for a new site."
        )
    else:
        yield "With fewer than three sites, no pooled interval was estimated."
