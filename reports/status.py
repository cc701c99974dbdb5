"""Parties, jobs and models, in words and tables."""

from collections.abc import Iterator, Sequence
from typing import Any

from inpp.disclosures.guarantee import describe_spending
from inpp.disclosures.scores import wording
from inpp.models.bundle.privacy import FROM_TALLIES, TallyReport
from inpp.protocol.messages import OwnerState, as_dict, read_encoding, read_spending
from inpp.protocol.v1.jobs_pb2 import Job
from inpp.protocol.v1.models_pb2 import Model
from inpp.protocol.v1.study_pb2 import Party, Status
from inpp.rendering.blocks import Block
from inpp.rendering.figures import Grid
from inpp.reports.training import describe_in_sample
from inpp.storage.errors import plural
from inpp.storage.notes import Note

_LATEST = 10  # jobs and models; --json has them all
_WHY_OLDER: dict[str, str] = {
    OwnerState.AWAITING_APPROVAL: "a newer one waits for its steward's approval",
    OwnerState.DECLINED: "a newer one was declined",
}


def model_fields(model: Model, *only: str) -> dict[str, Any]:
    fields = as_dict(model) | wording.score_fields(model)
    return {name: fields[name] for name in only or fields}


def describe_contributors(model: Model, status: Status | None) -> str:
    """Name the owners, with the rows in their releases where every one of those is counted."""
    counts = {party.name: party.release.rows for party in status.parties} if status else {}
    sizes, names = [counts.get(owner, 0) for owner in model.owners], ", ".join(model.owners)
    return f"{plural(sum(sizes), 'row')} from {names}" if all(sizes) else f"the data of {names}"


def describe_scores(model: Model, tallies: TallyReport | None = None) -> list[Block]:
    """Say what is known of a model that has just been trained, and what is not."""
    to_measure = f"`inpp compute validate {model.id}` measures its discrimination and calibration."
    if model.learner == FROM_TALLIES:
        return [*describe_in_sample(tallies), f"Tallies hold nobody out. {to_measure}"]
    return [
        f"{to_measure} The owners' counts give only its accuracy.",
        None if wording.pooled(model.scores) else "No owner has scored it yet.",
        *wording.describe_held_out(model),
    ]


def describe_withdrawals(model: Model) -> list[Note]:
    """Warn of the owners that have taken data back since a model learned from them."""
    notes = []
    if model.withdrawn:
        text = f"Warning: {model.id} learned from {', '.join(model.withdrawn)}, who withdrew."
        notes.append(Note(text, "owner-withdrew"))
    if model.erased:
        text = (
            f"Warning: {model.id} needs retraining. It learned from {', '.join(model.erased)}, "
            "who erased people since."
        )
        notes.append(Note(text, "people-erased", "compute train"))
    return notes


def describe_absences(status: Status) -> Iterator[str]:
    """Say what a job that starts now would do without, or would take as it was."""
    yield from status.warnings
    takes_sets = any(party.release.label_sets for party in status.parties)

    def payload(party: Party) -> str:
        return read_encoding(party.release.encoding).mechanism.payload

    held = {payload(party) for party in status.parties if party.HasField("release")}
    used = held.pop() if len(held) == 1 else read_encoding(status.encoding).mechanism.payload
    for party in status.parties:
        if party.role == "input" and party.state != "revoked" and not party.HasField("release"):
            absent = f"{party.name!r} has no release here ({party.state}), so is not in the model."
            yield f"{absent} {party.reason}".rstrip()
        elif party.HasField("release") and payload(party) != used:
            yield f"{party.name!r} has only a release of an earlier kind, so is not in the model."
        elif party.label_sets and not takes_sets:
            yield (
                f"None of the {party.label_sets:,} pseudonyms of {party.name!r} can match, since "
                "every released record has an exact label."
            )
        elif stale := _describe_older_release(party, status):
            yield stale
        elif party.reason:
            yield f"{party.name!r}: {party.reason}"


def describe_declines(status: Status) -> list[str]:
    """Name the owners whose steward has said no. In these states, no other reason is given."""
    states = OwnerState.DECLINED, OwnerState.RELEASED, OwnerState.AWAITING_APPROVAL
    return [f"{p.name!r}: {p.reason}" for p in status.parties if p.reason and p.state in states]


def _describe_older_release(party: Party, status: Status) -> str:
    """Warn that an older release is used. How many rows wait is the owner's own business."""
    why = _WHY_OLDER.get(party.state)
    if not (why and party.HasField("release")):
        return ""
    held, asked = read_encoding(party.release.encoding), read_encoding(status.encoding)
    terms = f" It is {held}, and the study now asks for {asked}." if held != asked else ""
    return (
        f"Warning: the release of {party.name!r} from {party.release.received} is used, since "
        f"{why}.{terms} {party.reason}"
    ).rstrip()


def describe_models(models: Sequence[Model]) -> list[Block]:
    """Tabulate models, with the owners' scores."""
    if not models:
        return ["There is no model yet."]
    grid = Grid(["Model", "Learner", "Created", "Owners", *wording.HEADERS, ""])
    for model in models:
        score = wording.cells(wording.pooled(model.scores))
        grid.add(model.id, model.learner, model.created, len(model.owners), *score, _remark(model))
    lines: list[Block] = [grid, _analyses(models)]
    if len(models) > 2:
        lines += [f"The study's model is {each.id}." for each in models if each.is_default]
    if any(score.rows for model in models for score in model.scores):
        lines += ["Scores are on the rows that owners held out.", *wording.LEGEND]
    lines += [f"{m.id}: {line}" for m in models for line in wording.describe_unscored(m)]
    return lines


def _analyses(models: Sequence[Model]) -> Grid:
    """Tabulate the final models that have a name, or differ from one on all columns and people."""
    grid = Grid(["Model", "Analysis", "What sets it apart"])
    for model in models:
        if model.stage == 2 and (model.name or model.about):
            grid.add(model.id, model.name or "-", model.about or "-")
    return grid


def _remark(model: Model) -> str:
    events = {"withdrew": model.withdrawn, "erased people": model.erased}
    said = "; ".join(f"{', '.join(owners)} {what}" for what, owners in events.items() if owners)
    if model.deleted:
        return f"deleted: {said}"
    return f"needs retraining: {said}" if model.erased else said


def describe_status(status: Status, validated: Sequence[str] = ()) -> list[Block]:
    """Show a study's parties, jobs and models. `validated` has the latest validation's figures."""
    lines: list[Block] = [
        f"The study {status.study!r} asks for {read_encoding(status.encoding)}.",
        Grid(("Party", "Role", "State", "Daemon", "Release"), list(map(_party, status.parties))),
    ]
    lines += [f"Warning: {warning}" for warning in status.warnings]
    lines += [f"{party.name}: {party.reason}" for party in status.parties if party.reason]
    if pending := [p.name for p in status.parties if p.state == OwnerState.AWAITING_APPROVAL]:
        lines.append(f"Waiting for their stewards to approve: {', '.join(pending)}.")
    spending = {party.name: read_spending(party.spending) for party in status.parties}
    lines += describe_spending({name: each for name, each in spending.items() if each})
    jobs = Grid(["Job", "Learner", "State", ""])
    for job in status.jobs[-_LATEST:]:
        progress = f"{job.progress:.0%} {job.stage}" if job.stage else ""
        jobs.add(job.id, _work(job), job.state, job.reason or progress)
    return [*lines, jobs, "", *validated, *describe_models(status.models[-_LATEST:])]


def _work(job: Job) -> str:
    if job.HasField("validation"):
        return f"validating {job.validation.model}"
    return "federated" if "federation" in job.training else str(job.training["learner"])


def _party(party: Party) -> tuple[str, ...]:
    daemon = "connected" if party.connected else "away" if party.role == "input" else ""
    held, release = "", party.release
    if party.HasField("release"):
        kind = read_encoding(release.encoding).mechanism.payload
        boxes = f"{release.en_boxes:,} + {release.in_boxes:,} {kind}"
        held = f"{plural(release.rows, 'row')} in {boxes}" if release.rows else boxes
        held += f" ({read_encoding(release.encoding)})"
    if sets := release.label_sets or party.label_sets:
        held = f"{held}, {sets:,} label sets".removeprefix(", ")
    return party.name, party.role, party.state, daemon, held
