"""The operator's side of describing and validating."""

import time
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from inpp.disclosures.summaries.server.description import Description
from inpp.disclosures.validation.server.extras import with_extras
from inpp.disclosures.validation.server.validation import Validation
from inpp.models.progress import Progress
from inpp.parties.computation.evidence.requests import inquiry_terms
from inpp.protocol.channel import CALL_SECONDS, connect
from inpp.protocol.client import get_study
from inpp.protocol.identity import Membership
from inpp.protocol.messages import read_value
from inpp.protocol.v1 import jobs_pb2, questions_pb2
from inpp.protocol.v1.evidence_pb2 import AskRequest, Inquiry, InquiryReference, Site
from inpp.protocol.v1.evidence_pb2_grpc import EvidenceServiceStub
from inpp.tables.answers import Answer, Question, Subgroup, Summary
from inpp.tables.guarantee import Guarantee

_T = TypeVar("_T")
_POLL_SECONDS = 0.3


@dataclass(frozen=True)
class SiteRecord:
    """As `Record` in evidence.proto. `stated` is when the owner last stated its settings."""

    summaries: frozenset[str] = frozenset()
    validations: frozenset[str] = frozenset()
    runs: frozenset[int] = frozenset()
    refuses_leaving_out: bool = False
    stated: str = ""


class EvidenceClient:
    def __init__(self, membership: Membership) -> None:
        self._membership = membership

    def ask(
        self,
        kind: str,
        cost: Guarantee,
        by_outcome: bool = False,
        *,
        terms: str = "",
        sites: Sequence[str] = (),
    ) -> str:
        """Put a question to some `sites`, or to all. Gives the name of its inquiry."""
        request = AskRequest(
            kind=kind,
            record_epsilon=cost.epsilon,
            delta=cost.delta,
            by_outcome=by_outcome,
            terms=terms,
            sites=sites,
        )
        self._call(lambda stub: stub.Ask(request, timeout=CALL_SECONDS))
        return inquiry_terms(cost, by_outcome, terms)

    def submit(
        self,
        model: str,
        groups: int,
        positive: str,
        cost: Guarantee,
        compare: str = "",
        subgroups: Iterable[Subgroup] = (),
    ) -> jobs_pb2.Job:
        request = jobs_pb2.Validation(
            model=model,
            groups=groups,
            positive=positive,
            compare=compare,
            subgroups=[questions_pb2.Subgroup(**each.model_dump()) for each in subgroups],
        )
        request.record_epsilon, request.delta = cost.epsilon, cost.delta
        return self._call(lambda stub: stub.Validate(request, timeout=CALL_SECONDS))

    def await_answers(
        self, kind: str, model: str, seconds: float, progress: Progress, terms: str = ""
    ) -> None:
        """Wait until every daemon that is connected has said something, or time is up."""
        deadline = time.monotonic() + seconds
        while True:
            able = [site for site in self.inquiry(kind, model, terms).sites if site.connected]
            due = sum(site.is_open and not site.answer.awaits_approval for site in able)
            if not due or time.monotonic() >= deadline:
                return
            progress("waiting for the sites' answers", 1 - due / len(able))
            time.sleep(_POLL_SECONDS)

    def description(self, terms: str = "") -> Description | None:
        """Build Table 1 from the answers on some terms, or each site's best, if it was asked."""
        if not (found := self.inquiry("describe", "", terms)).asked:
            return None
        with connect(self._membership) as channel:
            schema = get_study(channel).schema
        given = [site for site in found.sites if site.HasField("summary")]
        summaries = {site.owner: read_value(Summary, site.summary, "A summary") for site in given}
        return Description.of(summaries, schema, why_silent(found), found.asked, waiting_for(found))

    def validation(self, model: str = "", terms: str = "") -> Validation | None:
        """Do the same for the validation of a model, which is by default the study's."""
        if not (found := self.inquiry("validate", model, terms)).asked:
            return None
        answers = {
            site.owner: (
                read_value(Question, site.scored.question, "A question"),
                read_value(Answer, site.scored.answer, "An answer"),
            )
            for site in found.sites
            if site.HasField("scored")
        }
        about = {name: getattr(found, name) for name in ("model", "asked", "positive", "notes")}
        pooled = Validation.of(answers, why_silent(found), **about, waiting_for=waiting_for(found))
        return with_extras(pooled, answers)

    def records(self, model: str) -> dict[str, SiteRecord]:
        """Give what the server has noted of each owner's part in the study and in one model."""
        described, validated = self.inquiry("describe", ""), self.inquiry("validate", model)
        stated = {site.owner: site.answered for site in described.sites}
        validations = {each.owner: each.answered for each in validated.records}
        return {
            each.owner: SiteRecord(
                summaries=frozenset(each.answered),
                validations=frozenset(validations.get(each.owner, ())),
                runs=frozenset(each.runs),
                refuses_leaving_out=each.refuses_leaving_out,
                stated=stated.get(each.owner, ""),
            )
            for each in described.records
        }

    def inquiry(self, kind: str, model: str, terms: str = "") -> Inquiry:
        reference = InquiryReference(kind=kind, model=model, terms=terms)
        return self._call(lambda stub: stub.GetInquiry(reference, timeout=CALL_SECONDS))

    def _call(self, call: Callable[[EvidenceServiceStub], _T]) -> _T:
        with connect(self._membership) as channel:
            return call(EvidenceServiceStub(channel))


def why_silent(found: Inquiry) -> dict[str, str]:
    """Say why each site that has not answered the latest question with figures has not."""
    reasons = {}
    for site in found.sites:
        if not read_value(Answer, site.answer, "An answer").has_figures:
            reasons[site.owner] = _why_none(site)
            if site.has_others and not site.answered:
                reasons[site.owner] += " What it answered on other terms is kept."
    return reasons


def waiting_for(found: Inquiry) -> list[str]:
    """Name the sites that may still answer, but for those whose steward has said no."""
    return [site.owner for site in found.sites if site.is_open and not site.answer.declined]


def _why_none(site: Site) -> str:
    if site.has_withdrawn:
        return "It has withdrawn, and its answers are deleted."
    if site.is_restored:
        return "Since the restore, its answers are held back until it is confirmed and connects."
    if not site.HasField("question"):
        return "It was not asked, or it has erased people since."
    if site.answer.declined:
        return site.answer.declined
    if site.answer.awaits_approval:
        return "It waits for its steward to run `inpp input approve`."
    if not site.is_open:
        return "The model that it is to score has not been made."
    if site.connected:
        return "It has not answered yet."
    return "It is offline, and can answer when its daemon is back."
