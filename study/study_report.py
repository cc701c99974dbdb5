"""`compute report`: one page for a whole study, from what its sites have disclosed already."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from inpp.disclosures.plans.terms import AnalysisTerms, PlanTerms
from inpp.parties.computation.operator_client import OperatorClient
from inpp.parties.computation.store.catalogue import model_id
from inpp.protocol.v1.study_pb2 import Status
from inpp.reports.study.analyses import Analysed
from inpp.reports.study.document import StudyReport
from inpp.reports.study.facts import StudyFacts
from inpp.storage.errors import InputError
from inpp.storage.files import write_atomically
from inpp.study.destinations import check_outputs, kinds
from inpp.study.results import Result
from inpp.study.signed import SignedModel

REPORT = kinds.page("a study's report", "Study report: ")


@dataclass(frozen=True, eq=False, repr=False)
class ReportResult(Result):
    """A study's report. `html` is the page, and `methods` its methods as plain text."""

    html: str

    @property
    def methods(self) -> str:
        return self.summary["methods"]


def gather(client: OperatorClient, model: SignedModel, *, is_trial: bool) -> StudyFacts:
    """Fetch what the server keeps about a model. No site is asked anything."""
    card, status = model.bundle.card, client.status()
    record = next(each for each in status.models if each.id == card.model)
    if record.stage != 2:
        raise InputError(f"A report is of a job's final model. Name {model_id(record.job, 2)}.")
    plan = PlanTerms.model_validate_json(status.plan) if status.plan else None
    return StudyFacts(
        model.bundle,
        hashlib.sha256(model.content).hexdigest(),
        status,
        description=client.evidence.description(),
        validation=client.evidence.validation(card.model),
        records=client.evidence.records(card.model),
        is_trial=is_trial,
        plan=plan,
        analyses=[_analysed(client, each, status) for each in (plan.analyses if plan else ())],
    )


def _analysed(client: OperatorClient, terms: AnalysisTerms, status: Status) -> Analysed:
    """Give an analysis its latest model, unless the plan has changed it since."""
    for record in reversed(status.models):
        if record.name == terms.name and not record.deleted:
            bundle = client.bundle(record.id)[0]
            training = bundle.card.training
            if (training.scope, tuple(training.leave_out)) == (terms.scope, terms.leave_out):
                return Analysed(terms, bundle, client.evidence.validation(record.id))
            break
    return Analysed(terms)


def report(facts: StudyFacts, out: Path | None, overwrite: bool) -> ReportResult:
    if out:
        check_outputs({out: REPORT}, overwrite=overwrite)
    made = StudyReport(facts)
    fields, html = made.fields(), made.page()
    parts = made.document.parts
    if out:
        write_atomically(out, html)
        parts.append(f"Wrote {out}. It ends with what the authors must still supply.")
    return ReportResult(fields | {"out": out and str(out)}, parts, (), html)
