"""What a kind of disclosure gives the gate: a name for each request, and a proposal to meet it."""

import hashlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, NamedTuple, TypeVar

from inpp.home.owner import OwnerHome
from inpp.home.population import Adding
from inpp.privacy.ledger.entries import Approval, Entry
from inpp.privacy.policy import Policy, Refusal
from inpp.storage.values import Value, canonical_json
from inpp.tables.records import Misfit

if TYPE_CHECKING:
    from inpp.rendering.blocks import Document

T = TypeVar("T")


@dataclass(frozen=True, eq=False)
class Asked(Generic[T]):
    """What a study asks for, with the `bundle` that it is about, which is not yet verified.

    A steward who reviews it may be `adding` people. Only a simulation has a `seed`.
    """

    terms: T
    bundle: bytes = b""
    seed: int | None = None
    by_steward: bool = False
    adding: Adding | None = None


class Request(Value):
    """A request as a steward knows it. `key` is what a no names, and `digest` what a yes does."""

    topic: str
    key: str
    what: str
    digest: str = ""


class Cost(NamedTuple):
    """The ρ of some noise, and the `batches` that pay it, or None for the dearest of all."""

    rho: float
    delta: float
    batches: Sequence[int] | None = None


@dataclass(frozen=True)
class Review:
    """All that a steward is shown. `fields` are for JSON, and `files` are texts by their names.

    `notes` are about the table, and any `misfits` stop the approval. `outcome` follows a yes.
    `in_short` says what is sent, in three plain sentences.
    """

    document: "Document"
    question: str = "Send it?"
    outcome: str = "It is in the ledger, and the daemon sends it."
    fields: Mapping[str, Any] = field(default_factory=dict)
    files: Mapping[str, str] = field(default_factory=dict)
    notes: Sequence[str] = ()
    misfits: Sequence[Misfit] = ()
    in_short: Sequence[str] = ()


class Proposal(ABC):
    """What meeting a request would send. Making or reviewing one draws and records nothing."""

    @property
    @abstractmethod
    def digest(self) -> str:
        """Name all that a yes is about."""

    @property
    def subject(self) -> str:
        """Name what a quota counts, once however often it is sent."""
        return self.digest

    @property
    def cost(self) -> Cost | None:
        """Give the noise that is yet to be paid for."""
        return None

    @property
    def is_approved(self) -> bool:
        """Say whether an earlier yes covers it."""
        return False

    def recorded(self) -> Entry | None:
        """Give the entry that meets the request already, if there is one."""
        return None

    def objections(self) -> list[str]:
        """Say why it waits for the steward even under `approval = "auto"`."""
        return []

    @abstractmethod
    def review(self) -> Review: ...

    @abstractmethod
    def commit(self, approval: Approval) -> Sequence[Entry]:
        """Read the rows and draw any noise. Of the entries to record, the last is what is sent."""

    def tidy(self) -> None:  # noqa: B027
        """Delete what was kept while it waited, now that it is in the ledger."""


class Quota(NamedTuple):
    """The policy's `setting` that limits how many subjects are `used`, over all studies."""

    setting: str
    nouns: tuple[str, str]
    used: Callable[[OwnerHome], Collection[str]]
    applies: Callable[[OwnerHome], bool] = lambda home: True


P = TypeVar("P", bound=Proposal)


@dataclass(frozen=True, kw_only=True)
class Kind(Generic[T, P]):
    """One kind of thing that an owner can be asked for."""

    # The word for it in `inpp input approve` and `decline`, and how a sentence names one.
    topic: str
    noun: str
    # The policy's setting that must be true, and any limit on how often.
    setting: str = ""
    quota: Quota | None = None
    # The type of `Asked.terms`, and what a no to them names, with the request in words.
    terms: type[T]
    name: Callable[[T], tuple[str, str]]
    # It may raise `Refusal`, which the study is told.
    propose: Callable[[OwnerHome, Asked[T]], P]
    # The entry that tells the study why it gets nothing, or that the request waits.
    excuse: Callable[[Asked[T], str, bool], Entry] | None = None
    # What a plan says ahead of such terms. A yes to the plan covers one request that matches.
    grant: Callable[[T], object] | None = None

    def check_setting(self, policy: Policy) -> None:
        if self.setting and not getattr(policy, self.setting):
            raise Refusal(
                f"The owner's policy does not set `{self.setting} = true`.", code="policy"
            )

    def grant_for(self, terms: T) -> str:
        return digest_of(self.topic, self.grant(terms)) if self.grant else ""

    def request(self, terms: T, digest: str = "") -> Request:
        key, what = self.name(terms)
        return Request(topic=self.topic, key=key, what=what, digest=digest)


def digest_of(*parts: object) -> str:
    return hashlib.sha256(canonical_json(parts)).hexdigest()
