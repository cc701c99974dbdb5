"""The kind of question that asks how well a model does on an owner's people."""

import hashlib
from dataclasses import replace
from functools import partial

import numpy as np

from inpp.disclosures.kind import Asked, Proposal, Quota, Review, digest_of
from inpp.disclosures.questions.coverage import Covered, answered_people, hides_labels, read_covered
from inpp.disclosures.questions.exact import ExactAnswer, given_before, least_people
from inpp.disclosures.questions.noisy import Counting, Drawn, NoisyAnswer
from inpp.disclosures.questions.proposals import (
    adds_noise,
    answer_entry,
    answers_given,
    question_kind,
)
from inpp.disclosures.validation.owner import outcomes
from inpp.disclosures.validation.owner.exact_answers import ExactFigures
from inpp.disclosures.validation.owner.extras import Extras
from inpp.disclosures.validation.owner.refit import NoisyRefitAnswer, model_to_score
from inpp.disclosures.validation.owner.score_tallies import Tallies, score_spans, sum_moments
from inpp.home.outcomes import check_scope, with_outcomes
from inpp.home.owner import OwnerHome
from inpp.home.population import hidden_columns
from inpp.models.bundle.archive import Bundle
from inpp.privacy.ledger.entries import Approval, Entry
from inpp.privacy.policy import Refusal
from inpp.rendering.blocks import Block
from inpp.storage.errors import InppError
from inpp.tables import Records
from inpp.tables.answers import Answer, NoisyCounts, Question


def propose(home: OwnerHome, asked: Asked[Question]) -> Proposal:
    if hides_labels(home, home.cohorts()):
        raise Refusal("The owner hides its labels, so it does not score.")
    question, bundle = asked.terms, _open(home, asked)
    names = bundle.schema.classes
    classes = [code for code, name in enumerate(names) if question.positive in ("", name)]
    if bundle.schema.axis:
        classes = [0]
    if not classes:
        raise Refusal("The question names a class that the study lacks.")
    if adds_noise(home):
        noisy = NoisyRefitAnswer if bundle.hessian else NoisyAnswer
        if bundle.schema.measured:
            return noisy(home, asked, _summing(home, question, bundle))
        return noisy(home, asked, _counting(home, question, bundle, classes))
    return _exact(home, question, model_to_score(home, bundle), classes)


def _open(home: OwnerHome, asked: Asked[Question]) -> Bundle:
    question, name = asked.terms, home.membership.name
    if hashlib.sha256(asked.bundle).hexdigest() != question.bundle:
        raise InppError(f"The model for validating {question.model} is not the one asked about.")
    bundle = Bundle.open(asked.bundle, home.membership.signer, source="The model to validate")
    card, run = bundle.card, bundle.card.federation
    check_scope(home, card.training.scope)
    if not card.training.scope.schema_in(home.study.schema).covers(bundle.schema):
        raise Refusal("The model is of another study.")
    if bundle.hessian:  # with which the owner takes its own rows out
        return bundle
    if name in (*(each.owner for each in card.contributions), *(run.clients if run else ())):
        raise Refusal("The model has learned from this owner, so its figures would flatter it.")
    if run and question.left_out:
        _check_leaving_out(home)
    return bundle


def _counting(home: OwnerHome, question: Question, bundle: Bundle, classes: list[int]) -> Counting:
    extras = Extras.of(home, question, bundle.card.training.scope)
    spans = score_spans(bundle.model, classes)  # they are sent, so they are not of a refit
    tallies = Tallies(model_to_score(home, bundle), classes, spans, extras)

    def count(records: Records) -> np.ndarray:
        rows, layout = with_outcomes(home, records.labelled(), extras.columns)
        return tallies.count(extras.arrange(rows, layout, bundle.schema))

    def answer(drawn: Drawn) -> Answer:
        spans = drawn.kept.get("spans", score_spans(bundle.model, classes, narrow=True))
        return replace(tallies, spans=spans).answer(drawn.counts, drawn.noise)

    about = question.bundle, classes, hidden_columns(home, home.study.schema), *extras.about
    whom = f"{question.positive!r} and of the rest" if question.positive else "the classes"
    what = f"counts of {whom} in ranges of the model's score"
    if bundle.schema.time:
        what = (
            "counts of the events by the horizon and of the rest, in ranges of the model's risk, "
            "with a sum of how late those events came"
        )
    if extras.about:
        what += f", and the same {extras}"
    purpose = f"validating {question.model}"
    return Counting(about, what, purpose, tallies.tables, count, answer, {"spans": tallies.spans})


def _summing(home: OwnerHome, question: Question, bundle: Bundle) -> Counting:
    extras = Extras.of(home, question, bundle.card.training.scope)
    model, scales = model_to_score(home, bundle).model, outcomes.typical_scales(bundle.model)

    def count(records: Records) -> np.ndarray:
        wide, layout = with_outcomes(home, records.labelled(), extras.columns)
        return sum_moments(model, extras.arrange(wide, layout, bundle.schema).records, scales)

    def answer(drawn: Drawn) -> Answer:
        values, vector = drawn.counts.tolist(), drawn.kept["scales"][1:].tolist()
        return Answer(counts=NoisyCounts(noise=drawn.noise, values=values, vector=vector))

    about = question.bundle, hidden_columns(home, home.study.schema)
    what = "six sums: of people, of the model's predictions and errors, and of their products"
    return Counting(
        about, what, f"validating {question.model}", 1, count, answer, {"scales": scales}
    )


def _exact(home: OwnerHome, question: Question, bundle: Bundle, classes: list[int]) -> ExactAnswer:
    k, extras = least_people(home), Extras.of(home, question, bundle.card.training.scope)
    covered = read_covered(home, home.study.schema, k, extras.scope)
    scoring = extras.arrange(*with_outcomes(home, covered.records, extras.columns), bundle.schema)
    parts: list[np.ndarray] = []
    if bundle.schema.axis:
        own = outcomes.exact_figures(bundle.model, scoring.records, k)
        found, scored = Answer(performance=own), list[int]()
    else:
        probabilities = bundle.model.predict_any(scoring.records.boxes)
        figures = ExactFigures(covered, scoring, probabilities, answered_people(home), k)
        (found, scored), parts = figures.answer(classes, extras.score), figures.parts
    # An answer that only bounds a class has none that was scored.
    about = scored or (classes, k)
    hidden, people = covered.safeguards.never_release, (each.tolist() for each in parts)
    subject = digest_of(covered.digest(), question.bundle, about, hidden, *extras.about, *people)
    answer = given_before(home, subject) or found
    covered = replace(covered, parts=parts)
    return ExactAnswer(
        home, question, subject, answer, covered, lambda: _describe(question, answer, covered)
    )


def _describe(question: Question, answer: Answer, covered: Covered) -> list[Block]:
    """Show a steward the figures, as the operator will see them."""
    from inpp.disclosures.validation import (
        extra_wording,
        wording,
    )  # the server's half is slow to load
    from inpp.disclosures.validation.server.validation import Validation

    if (figures := answer.performance) and figures.too_few:
        which = "are" if figures.too_few == "events" else "are not"
        sentence = (
            f"It would send that fewer than {figures.least} of {covered} {which} of the class "
            f"{question.positive!r}, and how many the model expects."
        )
    else:
        what = "AUROC and calibration" if figures and figures.auroc else "figures below"
        sentence = f"It would send the model's {what} on {covered}, "
        sentence += "with standard errors"
        sentence += f", and how many rows are {question.positive!r}." if question.positive else "."
    own = Validation.of({"This table": (question, answer)}, {}, model=question.model)
    extras = extra_wording.for_steward(question, answer)
    return [sentence, wording.site_grid(own), *wording.describe_doubts(own), *extras]


class _Agreement(Proposal):
    """The policy's word that a run may be repeated without a site. It tells nothing of any row."""

    digest, is_approved = "leave-out", True

    def __init__(self, home: OwnerHome, asked: Asked[Question]) -> None:
        _check_leaving_out(home)
        self._entry = answer_entry(asked.terms, Answer(agrees=True))

    def review(self) -> Review:
        raise NotImplementedError("it needs no approval")

    def commit(self, approval: Approval) -> list[Entry]:
        return [self._entry]


def _check_leaving_out(home: OwnerHome) -> None:
    policy = home.policy
    if policy.is_capped or not (policy.federated and policy.plain_updates):
        raise Refusal(
            "Federated runs that differ by one site give its updates away, and the owner's policy "
            "does not allow that: it needs `plain_updates = true`, and no `record_epsilon`."
        )


VALIDATION = question_kind(
    "validate",
    "a validation",
    propose,
    setting="validation",
    quota=Quota(
        "max_validations", ("validation", "validations"), partial(answers_given, "validate")
    ),
)
LEAVING_OUT = question_kind("leave-out", "a run without one site", _Agreement)
