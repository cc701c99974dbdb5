"""The two files through which a job's worker and the server's process speak about a run."""

from pathlib import Path
from typing import Self

from pydantic import Field

from inpp.federated.plan import RunPlan
from inpp.storage.toml_files import TomlFile
from inpp.storage.values import Value

OFFER_FILE = "offer.toml"
_ANSWERS_FILE = "answers.toml"


class RunOffer(TomlFile):
    """The worker's offer. It is open to the `invited`, or to every owner if there are none."""

    WHAT = "offer"

    session: str
    port: int
    plan: RunPlan
    invited: tuple[str, ...] = ()

    def post(self, folder: Path) -> None:
        self.save(folder / OFFER_FILE, private=True)

    def is_open_to(self, owner: str) -> bool:
        return not self.invited or owner in self.invited


class Answer(Value):
    """What a connected owner has said. No field is set while its node is starting."""

    node_key: str | None = None
    declined: str | None = None
    awaits_approval: bool = False


class Answers(TomlFile):
    WHAT = "owners' answers"

    session: str
    owners: dict[str, Answer] = Field(default_factory=dict)

    @classmethod
    def to(cls, session: str, folder: Path) -> Self:
        if (folder / _ANSWERS_FILE).exists():
            found = cls.load(folder / _ANSWERS_FILE)
            if found.session == session:
                return found
        return cls(session=session)

    def post(self, folder: Path) -> None:
        self.save(folder / _ANSWERS_FILE, private=True)
