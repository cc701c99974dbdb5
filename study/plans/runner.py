"""Carrying a plan out at a server. All that it has done is kept there, so it can go on later."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, field

from inpp.disclosures.plans.terms import AnalysisTerms, PlanTerms
from inpp.models.bundle.card import Training
from inpp.models.progress import Progress, part_of
from inpp.parties.computation.evidence.client import waiting_for, why_silent
from inpp.parties.computation.operator_client import OperatorClient
from inpp.protocol.identity import Role
from inpp.protocol.messages import OwnerState, read_encoding, read_value
from inpp.protocol.v1.evidence_pb2 import Inquiry
from inpp.protocol.v1.study_pb2 import Party, Status
from inpp.storage.errors import InppError, Problems
from inpp.study.plans import checks, costs
from inpp.study.plans.files import Written
from inpp.tables import Encoding
from inpp.tables.answers import ANSWER_EPSILON
from inpp.tables.guarantee import Guarantee

_POLL_SECONDS = 0.3
_ABSENT = ("invited", "revoked", OwnerState.WITHDRAWN)
_FINAL = (OwnerState.REFUSED, OwnerState.BLOCKED, OwnerState.DECLINED)
_WITHOUT_RELEASE = (OwnerState.FEDERATED_ONLY, OwnerState.VALIDATION_ONLY)


@dataclass
class Progression:
    """How far a plan has come. It is `waiting_for` some sites, and does without the `absent`.

    By the name of each analysis, it has one of the `models` or of the `failures`, or neither yet.
    """

    plan: PlanTerms
    request: Encoding
    waiting_for: dict[str, str] = field(default_factory=dict)
    absent: dict[str, str] = field(default_factory=dict)
    models: dict[str, str] = field(default_factory=dict)
    failures: dict[str, str] = field(default_factory=dict)


def owners_in(status: Status) -> dict[str, Party]:
    return {p.name: p for p in status.parties if p.role == Role.INPUT and p.state not in _ABSENT}


def settle(client: OperatorClient, written: Written) -> checks.Draft:
    """Check a plan against the study and the sites' budgets, and fix its costs."""
    status, found = client.status(), [*written.problems]
    sites, request = owners_in(status), read_encoding(status.encoding)
    draft = checks.draft(written, client.schema(), request, sites, found)
    if draft:
        earlier = PlanTerms.model_validate_json(status.plan) if status.plan else None
        terms = costs.with_costs(draft.terms, draft.request, earlier)
        draft = checks.Draft(terms, draft.trainings, draft.request)
        found += costs.unaffordable(terms, draft.request, earlier, sites)
    raise_problems(found)
    assert draft
    return draft


def raise_problems(found: Sequence[str]) -> None:
    problems = Problems("The plan")
    for problem in found:
        problems.add(problem)
    problems.raise_if_any()


class Runner:
    """`seconds` is how long it waits for a daemon that is online, and never for a steward."""

    def __init__(
        self, client: OperatorClient, draft: checks.Draft, seconds: float, progress: Progress
    ) -> None:
        self._client, self._draft, self._seconds = client, draft, seconds
        self._progress, self._sites = progress, list[str]()
        self.state = Progression(draft.terms, draft.request)

    def ask(self) -> None:
        """Put the plan to the owners that have not agreed to it."""
        client, state = self._client, self.state
        if read_encoding(client.status().encoding) != state.request:
            client.request(state.request)
        terms = state.plan.model_dump_json()
        found = self._inquire("plan", Guarantee.of(ANSWER_EPSILON), terms, self._progress)
        self._sites = [site.owner for site in found.sites if site.answer.agrees]
        silent, waiting = why_silent(found), waiting_for(found)
        for name in silent.keys() - {*self._sites}:
            (state.waiting_for if name in waiting else state.absent)[name] = silent[name]
        if not state.waiting_for and state.plan.needs_release():
            self._await_releases()

    @property
    def sites(self) -> list[str]:
        """Those that take part."""
        return [name for name in self._sites if name not in self.state.waiting_for]

    def train(self) -> None:
        """Give each analysis a model, unless it has one that is up to date."""
        analyses = self.state.plan.analyses
        for number, analysis in enumerate(analyses):
            span = number / len(analyses), (number + 1) / len(analyses)
            try:
                model = self._model_of(analysis, part_of(self._progress, analysis.name, *span))
                self.state.models[analysis.name] = model
            except InppError as error:
                self.state.failures[analysis.name] = str(error)

    def _await_releases(self) -> None:
        deadline, state = time.monotonic() + self._seconds, self.state
        while True:
            parties = owners_in(self._client.status())
            due = [
                party
                for party in map(parties.get, self._sites)
                if party and state.plan.needs_release(party.name) and not self._is_settled(party)
            ]
            if not any(party.connected for party in due) or time.monotonic() > deadline:
                break
            self._progress("waiting for the sites' releases", 0)
            time.sleep(_POLL_SECONDS)
        for party in due:
            why = f"it is {party.state}" if party.connected else "its daemon is offline"
            state.waiting_for[party.name] = f"Its release has not come, since {why}."

    def _is_settled(self, party: Party) -> bool:
        if (
            party.HasField("release")
            and read_encoding(party.release.encoding) == self.state.request
        ):
            return True
        return party.state in (*_FINAL, *_WITHOUT_RELEASE)

    def _model_of(self, analysis: AnalysisTerms, progress: Progress) -> str:
        sites = [name for name in self.sites if analysis.asks(name)]
        if not sites:
            raise InppError("None of its sites has agreed to the plan.")
        if analysis.source == "release":
            held = owners_in(self._client.status())
            sites = [name for name in sites if held[name].HasField("release")] or sites
        training = self._training(analysis, sites)
        if model := self._current(training):
            return model
        if analysis.source == "tallies":
            training = self._training(analysis, self._counted(analysis, sites, progress))
            if model := self._current(training):
                return model
        return self._client.follow(self._client.submit(training), progress).models[-1]

    def _counted(self, analysis: AnalysisTerms, sites: list[str], progress: Progress) -> list[str]:
        """Ask for an analysis's own tallies, and name the sites that have sent them."""
        assert analysis.cost
        scope = analysis.scope.model_dump_json()
        found = self._inquire("analysis", analysis.cost, scope, progress, sites)
        counted = [s.owner for s in found.sites if s.owner in sites and s.HasField("scored")]
        reasons = {name: why for name, why in why_silent(found).items() if name in sites}
        waiting = [name for name in waiting_for(found) if name in {*sites} - {*counted}]
        self.state.waiting_for |= {name: reasons[name] for name in waiting}
        if waiting or not counted:
            lacking = [name for name in sites if name not in counted]
            raise InppError(" ".join(f"{name!r}: {reasons[name]}" for name in lacking))
        return counted

    def _training(self, analysis: AnalysisTerms, sites: Sequence[str]) -> Training:
        training = self._draft.trainings[analysis.name]
        changes: dict[str, object] = {"sites": tuple(sorted(sites))}
        if analysis.source == "tallies":
            changes["cost"] = analysis.cost
        if run := training.federation:
            settings = run.model_dump() | {"clients": changes["sites"]}
            if analysis.cost:
                settings |= {"record_epsilon": analysis.cost.epsilon, "delta": analysis.cost.delta}
            changes["federation"] = type(run).parse(settings, "The run")
        return training.model_copy(update=changes)

    def _current(self, training: Training) -> str | None:
        """Find a model of these very settings, from which nobody has since taken data back."""
        status = self._client.status()
        wanted = training.model_dump(mode="json", exclude={"device"})
        sound = {m.id for m in status.models if not (m.deleted or m.withdrawn or m.erased)}
        for job in reversed(status.jobs):
            if job.models and job.models[-1] in sound:
                done = read_value(Training, job.training, "The job")
                if done.model_dump(mode="json", exclude={"device"}) == wanted:
                    return job.models[-1] if self._has_request(job.models[-1], training) else None
        return None

    def _has_request(self, model: str, training: Training) -> bool:
        """Say whether a model of the release learned from the releases that the study has now."""
        if training.scope or training.federation:
            return True
        held = owners_in(self._client.status())
        card = self._client.bundle(model)[0].card
        return all(held[each.owner].release.digest == each.digest for each in card.contributions)

    def _inquire(
        self, kind: str, cost: Guarantee, terms: str, progress: Progress, sites: Sequence[str] = ()
    ) -> Inquiry:
        evidence = self._client.evidence
        name = evidence.ask(kind, cost, terms=terms, sites=sites)
        evidence.await_answers(kind, "", self._seconds, part_of(progress, "", 0, 0), name)
        return evidence.inquiry(kind, "", name)
