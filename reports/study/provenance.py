"""What pins a study down for whoever checks it: its schema, versions and digests."""

from collections.abc import Iterator
from importlib.metadata import version

from inpp.models.bundle.card import Contribution
from inpp.rendering.blocks import Block, Details
from inpp.rendering.figures import Cell, Grid
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import listed, spanning
from inpp.storage.errors import plural
from inpp.tables import CategoryColumn, NumericColumn

_MOST_CATEGORIES = 20


def variables(facts: StudyFacts) -> Details:
    """List the outcome and the predictors, with their values."""
    schema, predictors = facts.schema, facts.schema.columns
    outcome = schema.measured.column if schema.measured else schema.label_column
    is_described = any(column.description for column in (outcome, *predictors))
    grid = Grid(["Variable", "Values", "Description" if is_described else ""])
    grid.add(f"{outcome.name} (outcome)", _values(outcome), outcome.description)
    if schema.time:
        time = schema.time.column
        grid.add(f"{time.name} (its time)", f"{_values(time)}, and later", time.description)
    for column in predictors:
        grid.add(column.name, _values(column), column.description)
    return Details("The outcome and every predictor", [grid], is_open=len(predictors) < 13)


def _values(column: NumericColumn | CategoryColumn) -> str:
    if isinstance(column, NumericColumn):
        ends = f"{spanning([column.starts[0], column.ends[-1]], ',.10g')} {column.unit}".strip()
        return f"ranges within {ends}" if column.kind == "interval" else ends
    values = "; ".join(column.categories[:_MOST_CATEGORIES])
    more = len(column.categories) - _MOST_CATEGORIES
    return f"{values}; and {more:,} more" if more > 0 else values


def versions_and_digests(facts: StudyFacts) -> Iterator[Block]:
    """Give the versions of the software, and the digests of the model and its releases."""
    card, grid = facts.card, Grid([])
    software = ", ".join(f"{name} {number}" for name, number in card.software.items())
    grid.add("Model", f"{card.model}, trained {card.created} on the {card.fit.device.upper()}")
    grid.add("Server's software then", software or "not recorded by that version of inpp")
    grid.add("This page", f"inpp {version('inpp')}")
    for name, asked in (("Summaries", facts.description), ("Validation", facts.validation)):
        if asked:
            grid.add(f"{name} asked for", asked.asked)
    for name, digest in (
        ("Model's file (SHA-256)", facts.digest),
        ("Schema (SHA-256)", facts.schema.hash),
        ("Study's signing key (Ed25519)", facts.bundle.signer),
    ):
        if digest:
            grid.add(name, f"`{digest}`")
    yield grid
    releases = Grid(["Site", "Request", "Holds", "SHA-256"])
    for each in card.contributions:
        releases.add(Cell(each.owner), each.encoding, _holdings(each), f"`{each.digest}`")
    title = "Each site's release, under the digest that its own ledger has"
    yield Details(title, [releases], is_open=len(card.contributions) < 7)


def _holdings(release: Contribution) -> str:
    uploads = f"{release.en_boxes:,} + {release.in_boxes:,}"
    if release.encoding.mechanism.payload == "tallies":
        return f"{uploads} noisy figures"
    said = f"{plural(release.rows, 'row')} in " if release.rows else ""
    said += f"{uploads} boxes; smallest group {release.min_group}"
    return f"{said}; {release.label_sets:,} label sets" if release.label_sets else said


def other_owners(facts: StudyFacts) -> str:
    others = {name: p.state for name, p in facts.owners.items() if name not in facts.sites}
    if not others:
        return ""
    shown = listed((f"{name} ({state})" for name, state in others.items()), 50)
    return f"Invited to the study, but not in this model: {shown}."
