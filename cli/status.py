"""Parties, jobs and models, in words and tables."""

from collections.abc import Sequence
from typing import Any

from inpp.cli.output import percent, table
from inpp.protocol.messages import as_dict, read_encoding
from inpp.protocol.v1.models_pb2 import Model
from inpp.protocol.v1.study_pb2 import Party, Status


def holdout_accuracy(model: Model) -> float | None:
    rows = sum(score.rows for score in model.scores)
    return sum(score.correct for score in model.scores) / rows if rows else None


def model_fields(model: Model, *only: str) -> dict[str, Any]:
    fields = as_dict(model) | {"holdout_accuracy": holdout_accuracy(model)}
    return {name: fields[name] for name in only or fields}


def describe_scores(model: Model) -> list[str]:
    if not model.scores:
        return ["No owner has scored it yet."]
    rows = [
        (s.owner, s.rows or "-", percent(s.correct / s.rows) if s.rows else s.declined)
        for s in model.scores
    ]
    total = ("all", sum(s.rows for s in model.scores), percent(holdout_accuracy(model)))
    return ["", table(("Owner", "Held-out rows", "Accuracy"), [*rows, total])]


def describe_models(models: Sequence[Model]) -> str:
    if not models:
        return "There is no model yet."

    def remark(model: Model) -> str:
        withdrew = f"{', '.join(model.withdrawn)} withdrew" if model.withdrawn else ""
        return f"deleted: {withdrew}" if model.deleted else withdrew

    return table(
        ("Model", "Learner", "Created", "Owners", "Held-out accuracy", ""),
        (
            (m.id, m.learner, m.created, len(m.owners), percent(holdout_accuracy(m)), remark(m))
            for m in models
        ),
    )


def describe_status(status: Status) -> list[str]:
    lines = [f"The study {status.study!r} asks for {read_encoding(status.encoding)}.", ""]
    lines.append(
        table(("Party", "Role", "State", "Daemon", "Release"), map(_party, status.parties))
    )
    lines += [f"{party.name}: {party.reason}" for party in status.parties if party.reason]
    if status.jobs:
        rows = (
            (
                j.id,
                j.training.learner,
                j.state,
                j.reason or (j.stage and f"{j.progress:.0%} {j.stage}"),
            )
            for j in status.jobs
        )
        lines += ["", table(("Job", "Learner", "State", ""), rows)]
    return [*lines, "", describe_models(status.models)]


def _party(party: Party) -> tuple[str, ...]:
    daemon = "connected" if party.connected else "away" if party.role == "input" else ""
    held, release = "", party.release
    if party.HasField("release"):
        held = (
            f"{release.en_boxes:,} + {release.in_boxes:,} boxes ({read_encoding(release.encoding)})"
        )
    return party.name, party.role, party.state, daemon, held
