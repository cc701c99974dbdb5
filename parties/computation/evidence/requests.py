"""The operator's request to validate a model, checked before it is queued."""

import hashlib

from inpp.disclosures.validation.terms import check_extras
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Training
from inpp.models.evaluation.positive import reported_class
from inpp.parties.computation.store import catalogue
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.messages import read_value
from inpp.protocol.v1 import jobs_pb2
from inpp.protocol.v1.evidence_pb2 import AskRequest
from inpp.storage.errors import InputError
from inpp.storage.values import Value
from inpp.tables.answers import ANSWER_EPSILON, MOST_SUBGROUPS, Subgroup, Subgroups
from inpp.tables.guarantee import Guarantee
from inpp.tables.statuses import event_by_horizon


class ValidationRequest(Value):
    """As `Validation` in jobs.proto, with the model and the class settled."""

    model: str
    groups: int
    positive: str
    record_epsilon: float
    delta: float
    compare: str = ""
    subgroups: Subgroups = ()

    @property
    def cost(self) -> Guarantee:
        return Guarantee(epsilon=self.record_epsilon, delta=self.delta)

    @property
    def terms(self) -> str:
        terms = f"{self.cost}; class {self.positive!r}; {self.groups} groups"
        if self.compare or self.subgroups:
            terms += f"; {self.model_dump_json(include={'compare', 'subgroups'})}"
        return terms


def inquiry_terms(cost: Guarantee, by_outcome: bool = False, terms: str = "") -> str:
    """Name one way of asking a question about the table."""
    if terms:
        return f"{cost}; {hashlib.sha256(terms.encode()).hexdigest()}"
    return f"{cost}; by outcome" if by_outcome else str(cost)


def cost_of(request: AskRequest | jobs_pb2.Validation) -> Guarantee:
    return Guarantee.of(request.record_epsilon or ANSWER_EPSILON, request.delta or None)


def check(home: ComputeHome, request: jobs_pb2.Validation) -> tuple[Training, ValidationRequest]:
    """How the model was trained, and what to do."""
    cost, model = cost_of(request), catalogue.find_model(home, request.model)
    if model.stage != 2:
        final = catalogue.model_id(model.job, 2)
        raise InputError(f"Only a job's final model is validated. Name {final}.")
    if request.groups == 1:
        raise InputError(
            "With one group there would be no site to train on. Give --groups 2 or more."
        )
    bundle = Bundle.load(catalogue.bundle_path(home, model.id), home.signer)
    schema = bundle.schema
    if request.positive:
        schema.refuse_axis("--positive", "Leave it out.")
    code = schema.find_class(request.positive) if request.positive else reported_class(bundle)
    positive = "" if code is None else schema.classes[code]
    if schema.time:
        positive = event_by_horizon(schema.time)
    subgroups = [read_value(Subgroup, each, "A subgroup") for each in request.subgroups]
    if len(subgroups) > MOST_SUBGROUPS:
        raise InputError(f"A validation takes at most {MOST_SUBGROUPS} subgroups. Ask for fewer.")
    scope = bundle.card.training.scope
    score = check_extras(home.schema, scope, positive, request.compare, subgroups)
    wanted = ValidationRequest(
        model=model.id,
        groups=request.groups,
        positive=positive,
        record_epsilon=cost.epsilon,
        delta=cost.delta,
        compare=score.column.name if score else "",
        subgroups=tuple(subgroups),
    )
    return bundle.card.training, wanted
