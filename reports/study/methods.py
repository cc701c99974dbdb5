"""The methods of a paper, sentence by sentence from what the run itself recorded."""

from collections.abc import Iterator
from typing import NamedTuple

from inpp.disclosures.summaries.wording import describe_differences
from inpp.disclosures.validation.server.validation import Validation
from inpp.disclosures.validation.wording import all_pooled, figures_in
from inpp.reports.study import findings
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import listed, named, sites, some_sites, spanning
from inpp.reports.study.ways import Account, noise
from inpp.storage.errors import plural
from inpp.tables import CategoryColumn, Schema
from inpp.tables.statuses import time_in_words

_FIGURES = {
    "auroc": "the area under the ROC curve (AUROC)",
    "calibration_slope": "the calibration slope",
    "observed_expected": "the ratio of observed to expected outcomes",
    "c_index": "Harrell's C-index up to the horizon",
    "brier": "the Brier score",
    "r2": "R²",
    "rmse": "the root mean squared error (RMSE)",
}


class Paragraph(NamedTuple):
    """A paragraph of the methods. `items` are those of the checklist that it speaks to."""

    title: str
    items: str
    text: str


def write_methods(facts: StudyFacts, account: Account) -> list[Paragraph]:
    parts = (
        ("Data and what was shared", "6a, 12a", _data(facts, account)),
        ("Outcome, predictors and missing data", "8a, 9b, 11", _variables(facts, account)),
        ("Model", "12c, 13, 15", _model(facts, account)),
        ("Evaluation", "12d, 12e, 12f, 12g", _evaluation(facts, account)),
        ("Data for development and for evaluation", "16", _contrast(facts)),
    )
    written = (Paragraph(title, items, " ".join(sentences)) for title, items, sentences in parts)
    return [each for each in written if each.text]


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
        nominal = "nominal " if facts.is_seeded else ""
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
    meaning = f" ({schema.label_description.rstrip('.')})" if schema.label_description else ""
    yield from _outcome(schema, f"{named(schema.label)}{meaning}")
    yield f"The candidate predictors were {kinds}."
    if schema.declared:
        yield "Their ranges and categories (the schema) were declared, and not read from records."
    else:
        covered = ", and no privacy guarantee covers them" if facts.spending else ""
        yield f"Their ranges and categories (the schema) {noise.origin(facts)}{covered}."
    hidden = {name for each in facts.settings.values() for name in each.never_release}
    if hidden:
        yield f"The stated policy of some site keeps back {listed(map(named, sorted(hidden)))}."
    yield from account.missing_values


def _outcome(schema: Schema, label: str) -> Iterator[str]:
    cuts = listed((f"{cut:,.10g}" for cut in schema.axis.edges), 30) if schema.axis else ""
    if time := schema.time:
        yield (
            f"The outcome was the time ({named(time.column.name)}) to {label}, with right "
            f"censoring. Risks were predicted up to {time_in_words(time)}, with time cut at "
            f"{cuts}."
        )
    elif schema.measured:
        yield f"The outcome was the measurement {label}, whose public ranges were cut at {cuts}."
    else:
        yield f"The outcome was {label}, with the classes {listed(map(named, schema.classes))}."


def _model(facts: StudyFacts, account: Account) -> Iterator[str]:
    training = facts.card.training
    yield f"The model was {account.model}."
    yield from account.fitting
    if facts.schema.axis:
        yield _link(facts)
    corrections = []
    if training.balance_classes:
        corrections.append("classes were weighted equally")
    if training.oversample:
        corrections.append("small classes were oversampled (KMeansSMOTE)")
    if corrections:
        yield (
            f"Against class imbalance, {listed(corrections)}, so the model's probabilities are not "
            "risks in these populations."
        )
    elif not facts.schema.axis:
        yield "No correction was made for class imbalance."
    if facts.schema.measured:
        yield "The model gives a value, and a range that is meant to hold 90% of measurements."
    else:
        gives = (
            "a risk at any time up to the horizon"
            if facts.schema.time
            else "a probability for each class"
        )
        yield f"The model gives {gives}, and no threshold was chosen."
    if training.seed is not None:
        whose = "All random choices, the sites' too," if facts.is_trial else "The server's choices"
        yield f"{whose} came from the random seed {training.seed}."


def _link(facts: StudyFacts) -> str:
    """Say how a model of a time or a measurement comes to its predictions."""
    if facts.bundle.model.link:
        form = "proportional hazards" if facts.schema.time else "a line with normal errors"
        return f"Its one score was turned into predictions by {form}."
    if facts.schema.time:
        return (
            "It learned a chance for each range of time. A censored record ruled out the ranges "
            "that it had more than half outlived, as in the discrete-time survival likelihood."
        )
    return "It learned a chance for each range, and values were taken to lie evenly within one."


def _evaluation(facts: StudyFacts, account: Account) -> Iterator[str]:
    scored = [score for score in facts.record.scores if score.rows]
    if facts.validated:
        yield from _validation(facts, facts.validated, account)
    else:
        yield "This report has no validation at a site that the model did not learn from."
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
    if facts.validated or scored or facts.trial:
        yield "The model's file was fixed before it was evaluated, and was not updated afterwards."
    jobs = [job for job in facts.status.jobs if job.HasField("validation") and job.state == "done"]
    if earlier := {job.validation.model for job in jobs if job.id < facts.record.job}:
        yield f"The study had asked for {plural(len(earlier), 'earlier model')} to be validated."


def _validation(facts: StudyFacts, found: Validation, account: Account) -> Iterator[str]:
    if facts.left_out:
        largest = max(len(site.left_out) for site in facts.left_out)
        who = some_sites(len(facts.left_out), len(facts.sites))
        if largest == 1 and len(facts.left_out) == len(facts.sites):
            turn, who = "each site was left out in turn", "It"
        else:
            turn = "sites were left out in turn"
            turn += f", in groups of up to {largest}" if largest > 1 else ""
        yield (
            f"For internal-external cross-validation, {turn}. {who} scored a model that had been "
            "refitted without that site."
        )
        yield from account.refitting
    if outside := [site.name for site in found.sites if not site.left_out]:
        yield f"The final model's file was scored at {sites(outside)} that had no part in training."
    subject = f"for {named(found.positive)}" if found.positive else "as means over the classes"
    if found.outcome != "class":
        subject = "allowing for censoring" if found.outcome == "time" else "within each site"
    if figures := [_FIGURES[name] for name in figures_in(found)]:
        yield f"From {plural(len(found.sites), 'site')} we obtained {listed(figures)}, {subject}."
    if noisy := [site.record_epsilon for site in found.sites if site.record_epsilon]:
        source = "noisy sums" if facts.schema.measured else "a noisy tally of the scores"
        yield f"At {plural(len(noisy), 'site')}, these came from {source} (ε = {spanning(noisy)})."
    if found.absent:
        yield f"{plural(len(found.absent), 'other site')} gave no figures."
    pooled = all_pooled(found)
    if any(each.low is not None for each in pooled):
        yield (
            "The figures were pooled by random-effects meta-analysis (Paule-Mandel, with Student's "
            "t), with weights that followed the sites' sizes, 95% confidence intervals, I², and "
            "95% prediction intervals for a new site."
        )
    elif pooled:
        yield "With fewer than three sites, no pooled interval was estimated."
    if found.curves:
        yield "Calibration and decision curves were drawn from the sites' counts by predicted risk."
    if found.compared and found.compared.difference:
        yield (
            f"The model was compared with {named(found.compared.name)} in the people who had that "
            "score, by the difference in AUROC at each site, pooled in the same way."
        )
    if facts.has_subgroups:
        names = listed(named(each.name) for each in found.subgroups)
        yield f"The figures were repeated in these subgroups: {names}."
        if found.calibration_slope and len(noisy) < len(found.sites):
            yield "Slopes without noise were pooled with Firth's correction, where a site sent it."


def _contrast(facts: StudyFacts) -> Iterator[str]:
    """Say how the data that evaluated the model differ from those that it learned from."""
    found = facts.validated
    if not found:
        return
    yield "Development and evaluation shared one schema for the outcome and the predictors."
    if facts.left_out:
        yield "The sites that were left out in turn gave data for both."
    evaluated = {site.name for site in found.sites}
    if outside := sorted(evaluated - {*facts.sites}):
        yield f"{listed(outside)} gave data only for evaluation."
    if inside := sorted({*facts.sites} - evaluated):
        yield f"{listed(inside)} gave data only for development."
    described = facts.described
    if not described or not evaluated <= {site.name for site in described.sites}:
        yield "The sites have not all been described, so their people could not be compared."
    elif odd := [each for each in described.differences if each.site in evaluated]:
        yield f"Among the evaluating sites, {findings.name_differences(odd)}."
    elif not described.differences:
        yield describe_differences(described)
