"""The requests that wait for a steward, kept so that they can be reviewed without the server.

A study has at most one of each topic. A release is not among them: the saved study says it all.
"""

from pathlib import Path
from typing import Any, NamedTuple

from inpp.disclosures.kind import Asked, Kind
from inpp.disclosures.registry import KINDS
from inpp.home.owner import OwnerHome
from inpp.storage.files import write_atomically
from inpp.storage.formats import Fields, Format
from inpp.storage.toml_files import TomlFile


def _only_questions_waited(fields: Fields) -> Fields:
    question = fields["question"]
    return {"recipient": fields["recipient"], "kind": question["kind"], "terms": question}


class _Saved(TomlFile):
    WHAT = "request that waits"
    FORMAT = Format(_only_questions_waited)

    recipient: str
    kind: str
    terms: dict[str, Any]


class Waiting(NamedTuple):
    kind: Kind[Any, Any]
    asked: Asked[Any]


def keep(home: OwnerHome, name: str, asked: Asked[Any]) -> None:
    """Keep a request of the kind that the registry has under `name`."""
    saved, bundle = _paths(home, KINDS[name].topic)
    write_atomically(bundle, asked.bundle, private=True)
    terms = asked.terms.model_dump(mode="json", exclude_none=True)
    _Saved(recipient=home.recipient, kind=name, terms=terms).save(saved, private=True)


def discard(home: OwnerHome, topic: str) -> None:
    with home.lock:
        for path in _paths(home, topic):
            path.unlink(missing_ok=True)


def waiting(home: OwnerHome) -> dict[str, Waiting]:
    """Give what waits, by topic."""
    found = {}
    with home.lock:
        for topic in dict.fromkeys(kind.topic for kind in KINDS.values()):
            path, bundle = _paths(home, topic)
            if path.exists() and (saved := _Saved.load(path)).recipient == home.recipient:
                kind = KINDS[saved.kind]
                terms = kind.terms.parse(saved.terms, f"The request in {path}")
                found[topic] = Waiting(kind, Asked(terms, bundle.read_bytes(), by_steward=True))
    return found


def _paths(home: OwnerHome, topic: str) -> tuple[Path, Path]:
    saved = home.study_folder / "pending" / f"asked-to-{topic}.question"
    return saved, saved.with_suffix(".bundle")
