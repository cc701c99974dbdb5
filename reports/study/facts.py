"""All that a study's report is made from. The sites have disclosed every part of it already."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Card
from inpp.models.evaluation.curves import Curves
from inpp.models.evaluation.joining import Joining
from inpp.models.evaluation.scores import Scores
from inpp.models.evaluation.sites.description import Description
from inpp.models.evaluation.sites.validation import SiteValidation, Validation
from inpp.protocol.identity import Role
from inpp.protocol.messages import read_spending
from inpp.protocol.v1.models_pb2 import Model
from inpp.protocol.v1.study_pb2 import Party, Status
from inpp.tables import Schema
from inpp.tables.answers import OwnerSettings
from inpp.tables.guarantee import Spending


@dataclass(frozen=True, eq=False)
class TrialFacts:
    """What only a trial knows, since it plays every site.

    `models` are the joint one and its rivals on the test rows, by their titles. Those rows were
    `kept_from_sites`, or else are the ones that the sites held out.
    """

    settings: Mapping[str, OwnerSettings]
    spending: Mapping[str, Spending]
    models: Mapping[str, Scores]
    joining: Joining
    curves: Mapping[str, Curves]
    kept_from_sites: bool

    @property
    def joint(self) -> Scores:
        return next(iter(self.models.values()))


@dataclass(frozen=True, eq=False)
class StudyFacts:
    """`digest` is of the model's file. A study that `is_trial` has `trial` only in its own result.

    A description or a validation is None if it was never asked for, and may have no sites.
    """

    bundle: Bundle
    digest: str
    status: Status = field(default_factory=Status)
    description: Description | None = None
    validation: Validation | None = None
    is_trial: bool = False
    trial: TrialFacts | None = None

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
    def validated(self) -> Validation | None:
        return self.validation if self.validation and self.validation.sites else None

    @property
    def left_out(self) -> list[SiteValidation]:
        """The sites that scored a model which was trained anew without them."""
        return [site for site in self.validation.sites if site.left_out] if self.validation else []

    @property
    def was_refitted(self) -> bool:
        """Whether models were trained without some sites, even if no site then gave figures."""
        return bool(self.left_out or (self.validation and self.validation.notes))

    @property
    def positive(self) -> str | None:
        """The class that the figures of performance are for, if they are for one."""
        tested = next(iter(self.trial.curves), None) if self.trial else None
        return (self.validation and self.validation.positive) or tested

    @property
    def settings(self) -> Mapping[str, OwnerSettings]:
        if self.trial:
            return self.trial.settings
        return {site.name: site.settings for site in self.described.sites} if self.described else {}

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
        known = {name: each.by_person for name, each in self.settings.items()} | known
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
