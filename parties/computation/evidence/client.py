"""The operator's side of describing and validating."""

import time
from collections.abc import Callable
from typing import TypeVar

from inpp.models.evaluation.sites.description import Description
from inpp.models.evaluation.sites.validation import Validation
from inpp.models.progress import Progress
from inpp.protocol.channel import CALL_SECONDS, connect
from inpp.protocol.client import get_study
from inpp.protocol.identity import Membership
from inpp.protocol.messages import read_value
from inpp.protocol.v1 import jobs_pb2
from inpp.protocol.v1.evidence_pb2 import DescribeRequest, Inquiry, InquiryReference, Site
from inpp.protocol.v1.evidence_pb2_grpc import EvidenceServiceStub
from inpp.tables.answers import Answer, Question, Summary
from inpp.tables.guarantee import Guarantee

_T = TypeVar("_T")
_POLL_SECONDS = 0.3


class EvidenceClient:
    def __init__(self, membership: Membership) -> None:
        self._membership = membership

    def ask_for_summaries(self, cost: Guarantee) -> None:
        request = DescribeRequest(record_epsilon=cost.epsilon, delta=cost.delta)
        self._call(lambda stub: stub.Describe(request, timeout=CALL_SECONDS))

    def submit(self, model: str, groups: int, positive: str, cost: Guarantee) -> jobs_pb2.Job:
        request = jobs_pb2.Validation(model=model, groups=groups, positive=positive)
        request.record_epsilon, request.delta = cost.epsilon, cost.delta
        return self._call(lambda stub: stub.Validate(request, timeout=CALL_SECONDS))

    def await_answers(self, kind: str, model: str, seconds: float, progress: Progress) -> bool:
        """Until every daemon that is connected has said something, or time is up.

        Returns whether any site may yet answer.
        """
        deadline = time.monotonic() + seconds
        while True:
            sites = self._inquiry(kind, model).sites
            able = [site for site in sites if site.connected]
            due = sum(site.is_open and not site.answer.awaits_approval for site in able)
            if not due or time.monotonic() >= deadline:
                return any(site.is_open for site in sites)
            progress("waiting for the sites' answers", 1 - due / len(able))
            time.sleep(_POLL_SECONDS)

    def description(self) -> Description | None:
        """From the answers that the server keeps, or None if nobody was ever asked."""
        if not (found := self._inquiry("describe", "")).asked:
            return None
        with connect(self._membership) as channel:
            schema = get_study(channel).schema
        given = [site for site in found.sites if site.HasField("summary")]
        summaries = {site.owner: read_value(Summary, site.summary, "A summary") for site in given}
        return Description.of(summaries, schema, _sort(found)[1], found.asked)

    def validation(self, model: str = "") -> Validation | None:
        """The same for a model, which is by default the newest."""
        if not (found := self._inquiry("validate", model)).asked:
            return None
        about = {name: getattr(found, name) for name in ("model", "asked", "positive", "notes")}
        return Validation.of(*_sort(found), **about)

    def _inquiry(self, kind: str, model: str) -> Inquiry:
        reference = InquiryReference(kind=kind, model=model)
        return self._call(lambda stub: stub.GetInquiry(reference, timeout=CALL_SECONDS))

    def _call(self, call: Callable[[EvidenceServiceStub], _T]) -> _T:
        with connect(self._membership) as channel:
            return call(EvidenceServiceStub(channel))


def _sort(found: Inquiry) -> tuple[dict[str, tuple[Question, Answer]], dict[str, str]]:
    """The sites that gave figures, and why each other did not."""
    answers, absent = {}, {}
    for site in found.sites:
        if (answer := read_value(Answer, site.answer, "An answer")).has_figures:
            answers[site.owner] = read_value(Question, site.question, "A question"), answer
        else:
            absent[site.owner] = _why_none(site)
    return answers, absent


def _why_none(site: Site) -> str:
    if site.has_withdrawn:
        return "It has withdrawn, and its answers are deleted."
    if site.is_restored:
        return "Since the restore, its answers are held back until it is confirmed and connects."
    if not site.HasField("question"):
        return "It was not asked, or someone has withdrawn or erased people since."
    if site.answer.declined:
        return site.answer.declined
    if site.answer.awaits_approval:
        return "It waits for its steward to run `inpp input approve`."
    if site.connected:
        return "It has not answered yet."
    return "It is offline, and can answer when its daemon is back."
