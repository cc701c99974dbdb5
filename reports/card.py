"""The model card. It is drawn here from signed figures, so no peer's HTML is ever opened.

It says how the model was made, and what is promised, in the words of the study's report.
"""

from collections.abc import Iterator
from pathlib import Path

from inpp.disclosures.guarantee import describe_spending
from inpp.disclosures.scores.wording import describe_held_out
from inpp.disclosures.validation.server.validation import Validation
from inpp.disclosures.validation.wording import site_grid
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.privacy import TallyReport
from inpp.models.evaluation.positive import reported_class
from inpp.protocol.v1.labels_pb2 import LabelSummary
from inpp.protocol.v1.models_pb2 import Model
from inpp.protocol.v1.study_pb2 import Status
from inpp.rendering.blocks import Block, Details, Document, Items, Quiet, Section
from inpp.rendering.figures import FIGURES
from inpp.rendering.html import page_of
from inpp.reports import training
from inpp.reports.evidence.documents import pooled_figures
from inpp.reports.explanation import explain
from inpp.reports.scores.forecasts import NOT_MODELLED
from inpp.reports.study import findings, provenance
from inpp.reports.study.analyses import merit_of
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import listed, named, predicted
from inpp.reports.study.results import survival
from inpp.reports.study.ways import Account, account_of
from inpp.reports.wording import describe_labels
from inpp.storage.errors import plural
from inpp.storage.files import write_atomically
from inpp.storage.notes import Note


def write_card(
    path: Path, bundle: Bundle, record: Model | None = None, validation: Validation | None = None
) -> None:
    """Write a model's card. `record` and `validation` add what has happened since the signing."""
    status = Status(models=[record] if record else [])
    facts = StudyFacts(bundle, digest="", status=status, validation=validation)
    write_atomically(path, page_of(card_document(facts)))


def card_document(facts: StudyFacts) -> Document:
    """Write what a model is, how well it does, and how it was made."""
    card, account = facts.card, account_of(facts)
    return Document(
        f"Model card: {card.title}",
        [
            Quiet(f"Study {card.study}. Trained {card.created} on {card.fit.device}."),
            " ".join(_introduction(facts, account)),
            *findings.warnings(facts),
            *_cautions(facts),
            Section("Discrimination and calibration", [*_validation(facts)]),
            Section("Survival", [survival(facts)]),
            *_meaning(facts),
            Section("Limitations", [Items(account.limitations)]),
            *explain(facts.bundle),
            Section("How it was made", [*_making(facts, account)]),
            Section("Privacy", [*_privacy(facts, account)]),
            *training.fit_plots(facts.bundle, facts.record),
            Section(
                "Inputs and signature",
                [provenance.variables(facts), *provenance.versions_and_digests(facts)],
            ),
        ],
    )


def _introduction(facts: StudyFacts, account: Account) -> Iterator[str]:
    schema, event = facts.schema, reported_class(facts.bundle)
    yield f"The model is {account.model}, and learned from {account.source}."
    classes = "" if schema.axis else f", one of {len(schema.classes)} classes,"
    yield f"It predicts {predicted(schema)}{classes} from {plural(len(schema.columns), 'column')}."
    yield from findings.whom_it_is_for(facts)
    if left_out := facts.card.training.leave_out:
        yield f"It leaves out {listed(map(named, left_out), 50)}."
    if event is not None:
        yield f"The event is {named(schema.classes[event])}."
    size = f": {account.size}" if account.size else ""
    yield f"Its data came from {listed(facts.sites, 50)}{size}."


def _cautions(facts: StudyFacts) -> Iterator[Note]:
    card = facts.card
    if card.stage == 1:
        state = "had only the first upload"
        if card.federation:
            state = "is from the start of the run"
        if card.federation or card.tallies:
            state += ", and is not calibrated"
        yield Note(
            f"This is its job's preliminary model, which {state}. What this card says of training, "
            "and any pooled regression's odds ratios, are of the whole job. Use the final model.",
            "preliminary-model",
        )
    if facts.bundle.contains_boxes:
        yield Note(
            "This file contains released boxes: an SVM keeps some of its training rows, or points "
            "drawn inside them. Share it only with those who may see the releases.",
            "contains-boxes",
        )
    if card.personalised_by:
        yield Note(
            f"This copy was tuned on the raw rows of {card.personalised_by}, and may reveal them. "
            "The figures below are of the joint model that it started from.",
            "personalised",
        )
    if card.tallies and card.stage == 2:
        yield from _second_uploads(card.tallies)


def _second_uploads(tallies: TallyReport) -> Iterator[Note]:
    if tallies.earlier:
        yield Note(
            f"The second upload of {listed(tallies.earlier, 50)} was about an earlier score, as "
            "happens when an owner joins or leaves. It was used only for what it still says.",
            "second-upload-earlier",
        )
    if tallies.silent:
        yield Note(
            f"The job went on without the second upload of {listed(tallies.silent, 50)}. "
            "Training again once they have answered costs nothing more.",
            "second-upload-missing",
        )


def _validation(facts: StudyFacts) -> Iterator[Block]:
    if found := facts.validated:
        yield from pooled_figures(found)
        yield Details("The figures at each site", [site_grid(found)])
    else:
        merit = FIGURES[merit_of(facts.schema)].title
        yield (
            f"This card has no validation. `inpp compute validate` measures the {merit} and "
            "calibration at sites that the model did not learn from, and a card that the operator "
            "fetches afterwards shows them. `inpp evaluate` measures them on your own rows."
        )
    for line in training.describe_in_sample(None if facts.schema.axis else facts.card.tallies):
        yield f"{line} That comes from noisy counts, and is no validation."


def _meaning(facts: StudyFacts) -> Iterator[Section]:
    """Say what the predictions mean. Only classes have an accuracy."""
    schema = facts.schema
    if not schema.axis:
        accuracy = [*describe_held_out(facts.record), *training.describe_fit(facts.bundle)]
        yield Section("Accuracy", accuracy)
        yield Section("What its probabilities mean", [_probabilities(facts)])
        return
    meaning = "A value is the mean to expect, and its range should hold nine measurements in ten."
    if schema.time:
        meaning = f"A risk is the chance of the event by the horizon, or by `--at`. {NOT_MODELLED}"
    whom = (
        "Predictions are meant for people like those that it learned from. `inpp evaluate` "
        "measures their calibration on your own rows."
    )
    yield Section("What its predictions mean", [meaning, whom])


def _probabilities(facts: StudyFacts) -> str:
    if facts.card.training.balance_classes or facts.card.training.oversample:
        return (
            "They are not risks. For a risk, multiply each probability by its class's share of "
            "your population, and scale them to add up to 1. For an outcome of 5% against one "
            "other, a stated 50% is a risk of 5%."
        )
    return (
        "They are meant as chances among people like those that it learned from. Where a class is "
        "more or less common, they will be off. `inpp evaluate` measures their calibration on your "
        "own rows."
    )


def _making(facts: StudyFacts, account: Account) -> Iterator[Block]:
    card = facts.card
    yield " ".join(account.sharing)
    yield " ".join([*account.fitting, *account.missing_values])
    if card.labels:
        yield from describe_labels(LabelSummary(**card.labels.model_dump()))
    yield training.candidates(card)
    if card.federation:
        yield from training.rounds(card.federation)


def _privacy(facts: StudyFacts, account: Account) -> Iterator[Block]:
    if not facts.card.personalised_by:  # no promise covers an owner's raw rows
        yield Section("What is promised", [Items(account.promised)])
    yield Section("What is not promised", [Items(account.not_promised)])
    spent = [*describe_spending(facts.card.privacy)]
    yield Section("What each owner had spent when the model was made", spent)
