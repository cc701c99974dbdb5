"""The questions that wait for a steward, kept so that they can be reviewed without the server."""

from collections.abc import Collection
from pathlib import Path

from inpp.disclosures.questions.proposals import LIMITS
from inpp.home.owner import OwnerHome
from inpp.parties.input.evidence.answering import Asked
from inpp.storage.files import write_atomically
from inpp.storage.toml_files import TomlFile
from inpp.tables.answers import Question


class _Waiting(TomlFile):
    WHAT = "question that waits"

    recipient: str
    question: Question


def keep(home: OwnerHome, asked: Asked) -> None:
    saved, model = _paths(home, asked.question.kind)
    write_atomically(model, asked.bundle, private=True)
    _Waiting(recipient=home.recipient, question=asked.question).save(saved, private=True)


def discard(home: OwnerHome, *, but: Collection[str]) -> None:
    """All kinds of question but some."""
    for kind in LIMITS.keys() - but:
        for path in _paths(home, kind):
            path.unlink(missing_ok=True)


def questions(home: OwnerHome) -> list[Asked]:
    with home.lock:
        found = [paths for kind in LIMITS if (paths := _paths(home, kind))[0].exists()]
        return [
            Asked(waiting.question, model.read_bytes())
            for saved, model in found
            if (waiting := _Waiting.load(saved)).recipient == home.recipient
        ]


def _paths(home: OwnerHome, kind: str) -> tuple[Path, Path]:
    saved = home.folder / "pending" / f"asked-to-{kind}.question"
    return saved, saved.with_suffix(".bundle")
