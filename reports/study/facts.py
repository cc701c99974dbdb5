"""All that a study's report is made from. The sites have disclosed every part of it already."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property

from inpp.disclosures.plans.terms import PlanTerms
from inpp.disclosures.summaries.server.description import Description
from inpp.disclosures.validation.server.validation import SiteValidation, Validation
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Card
from inpp.models.evaluation.curves import Curves
from inpp.models.evaluation.forecasts import Forecast
from inpp.models.evaluation.joining import Joining
from inpp.models.evaluation.positive import reported_class
from inpp.parties.computation.evidence.client import SiteRecord
from inpp.protocol.identity import Role
from inpp.protocol.messages import as_dict, read_spending
from inpp.protocol.v1.models_pb2 import Model
from inpp.protocol.v1.study_pb2 import Party, Status
from inpp.rendering.figures import AnyScores
from inpp.reports.study import sizes
from inpp.reports.study.analyses import Analysed
from inpp.tables import Schema
from inpp.tables.answers import OwnerSettings
from inpp.tables.guarantee import Spending
from inpp.tables.statuses import event_by_horizon


@dataclass(frozen=True, eq=False)
class TrialFacts:
    """What only a simulation knows, since it plays every site.

    `models` are the joint one and its rivals on the test rows, by their titles. Those rows were
    `kept_from_sites`, or else are the ones that the sites held out.
    """

    settings: Mapping[str, OwnerSettings]
    spending: Mapping[str, Spending]
    models: Mapping[str, AnyScores]
    joining: Joining
    curves: Mapping[str, Curves]
    kept_from_sites: bool
    forecast: Forecast | None = None

    @property
    def joint(self) -> AnyScores:
        return next(iter(self.models.values()))


@dataclass(frozen=True, eq=False)
class StudyFacts:
    """A model, and what the server knows of its study.

    `digest` is of the model's file. A study that `is_trial` has `trial` only in its own result.
    A description or a validation is None if it was never asked for, and may have no sites.
    `records` are the server's notes of what each site has done.
    """

    bundle: Bundle
    digest: str
    status: Status = field(default_factory=Status)
    description: Description | None = None
    validation: Validation | None = None
    records: Mapping[str, SiteRecord] = field(default_factory=dict)
    is_trial: bool = False
    trial: TrialFacts | None = None
    plan: PlanTerms | None = None
    analyses: Sequence[Analysed] = ()

    @property
    def card(self) -> Card:
        return self.bundle.card

    @property
    def schema(self) -> Schema:
        return self.bundle.schema

    @property
    def record(self) -> Model:
        """What has happened since the model was signed."""
        return next((each for each in self.status.models if each.id == self.card.model), Model())

    @property
    def sites(self) -> list[str]:
        """Those that the model learned from."""
        clients = self.card.federation.clients if self.card.federation else ()
        return sorted({*(each.owner for each in self.card.contributions), *clients})

    @property
    def owners(self) -> dict[str, Party]:
        return {party.name: party for party in self.status.parties if party.role == Role.INPUT}

    @property
    def described(self) -> Description | None:
        return self.description if self.description and self.description.sites else None

    @property
    def has_subgroups(self) -> bool:
        """Whether the validation has a figure for some subgroup."""
        subgroups = self.validated.subgroups if self.validated else ()
        return any(each.auroc or each.observed_expected for each in subgroups)

    @cached_property
    def validated(self) -> Validation | None:
        if not (self.validation and self.validation.sites):
            return None
        return sizes.as_described(self.validation, self.described)

    @property
    def left_out(self) -> list[SiteValidation]:
        """The sites that scored a model which was trained anew without them."""
        return [site for site in self.validation.sites if site.left_out] if self.validation else []

    @property
    def seen_in_refits(self) -> list[str]:
        """The sites that took part in a plain federated run to validate this model."""
        jobs = {job.id for job in self.status.jobs if job.validation.model == self.card.model}
        seen = {name for name, each in self.records.items() if each.runs & jobs}
        run = self.card.federation
        if run and not (run.regression and run.regression.refits_at_home):
            for site in self.left_out:
                seen |= {*run.clients} - {*site.left_out}
        return sorted(seen)

    @property
    def seen_in_other_runs(self) -> list[str]:
        """The sites that took part in a plain federated run for another model of the study."""
        jobs = {
            job.id
            for job in self.status.jobs
            if "federation" in job.training
            and (job.HasField("validation") or not as_dict(job.training)["federation"]["secure"])
            and self.card.model not in (job.validation.model, *job.models)
        }
        return [name for name, each in self.records.items() if each.runs & jobs]

    @property
    def positive(self) -> str | None:
        """The class that the figures of performance are for, if they are for one."""
        tested = next(iter(self.trial.curves), None) if self.trial else None
        return (self.validation and self.validation.positive) or tested

    @cached_property
    def event(self) -> str | None:
        """The class whose people are counted as events, if there is one."""
        if self.schema.time:
            return event_by_horizon(self.schema.time)
        code = reported_class(self.bundle)
        return self.positive or (None if code is None else self.schema.classes[code])

    @property
    def settings(self) -> dict[str, OwnerSettings]:
        """What sites have stated of their policies, unless what they did shows otherwise."""
        return {name: each for name, each in self._stated.items() if name not in self.outdated}

    @cached_property
    def outdated(self) -> list[str]:
        """The sites that have acted under other settings than those that they stated."""
        if self.trial:
            return []
        return [name for name, each in self._stated.items() if not self._bears_out(name, each)]

    @property
    def _stated(self) -> Mapping[str, OwnerSettings]:
        if self.trial:
            return self.trial.settings
        return {site.name: site.settings for site in self.described.sites} if self.described else {}

    def _bears_out(self, site: str, stated: OwnerSettings) -> bool:
        spent, run = self.spending.get(site), self.card.federation
        record = self.records.get(site, SiteRecord())
        asked = [each.encoding for each in self.card.contributions if each.owner == site]
        has_trained = bool(run and site in run.clients)
        was_seen = site in (*self.seen_in_refits, *self.seen_in_other_runs)
        was_seen |= bool(has_trained and run and not run.secure)
        allows_plain = stated.federated and stated.plain_updates and not stated.record_epsilon
        contradictions = (
            spent and spent.cap != stated.record_epsilon,
            any(each.preset not in stated.presets for each in asked),
            any(each.mechanism.is_k_anonymous and each.k < stated.min_k for each in asked),
            (has_trained or record.runs) and not stated.federated,
            was_seen and not allows_plain,
            record.refuses_leaving_out and allows_plain,
        )
        return not any(contradictions)

    @property
    def spending(self) -> dict[str, Spending]:
        """Up to now, and so with what was charged after the model was made."""
        if self.trial:
            return dict(self.trial.spending)
        now = {name: read_spending(party.spending) for name, party in self.owners.items()}
        return self.card.privacy | {name: each for name, each in now.items() if each}

    @property
    def by_person(self) -> bool:
        """Whether every site that trained is known to have a person column."""
        known = {name: not each.per_row for name, each in self.spending.items() if each.epsilon}
        known = {name: each.by_person for name, each in self._stated.items()} | known
        return all(known.get(site) for site in self.sites)

    @property
    def unit(self) -> tuple[str, str]:
        """What a guarantee is for, as one and as many."""
        return ("person", "people") if self.by_person else ("record", "records")

    @property
    def is_seeded(self) -> bool:
        """Whether the sites' random choices can be repeated by whoever knows the seed."""
        in_trial = self.is_trial and self.card.training.seed is not None
        return in_trial or any(each.seeded for each in self.spending.values())

    def about(self, people: int, error: float = 0) -> str:
        """Word a noisy count of the people whom the model learned from, as Table 1 has it."""
        people = sizes.of_sites(people, error, self.sites, self.described)
        return f"about {people:,} {self.unit[1]}"
