"""What pins a study down for whoever checks it: its schema, versions and digests."""

from importlib.metadata import version

from inpp.rendering.figures import Grid
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import listed, spanning
from inpp.tables import NumericColumn

_MOST_CATEGORIES = 20


def variable_grid(facts: StudyFacts) -> Grid:
    columns = (facts.schema.label_column, *facts.schema.columns)
    is_described = any(column.description for column in columns)
    grid = Grid(["Variable", "Values", *["Description"] * is_described])
    for column in columns:
        if isinstance(column, NumericColumn):
            ends = spanning([column.starts[0], column.ends[-1]], ",.10g")
            values = f"{'ranges within ' * (column.kind == 'interval')}{ends} {column.unit}".strip()
        else:
            values = "; ".join(column.categories[:_MOST_CATEGORIES])
            if (more := len(column.categories) - _MOST_CATEGORIES) > 0:
                values += f"; and {more:,} more"
        name = column.name + " (outcome)" * (column is columns[0])
        grid.add(name, values, *[column.description] * is_described)
    return grid


def versions(facts: StudyFacts) -> dict[str, str]:
    card = facts.card
    trained = [f"{name} {number}" for name, number in card.software.items()]
    found = {
        "Model": f"{card.model}, trained {card.created} on the {card.fit.device.upper()}",
        "Server's software then": ", ".join(trained) or "not recorded by that version of inpp",
        "This report": f"inpp {version('inpp')}",
    }
    asked = {"Summaries": facts.description, "Validation": facts.validation}
    return found | {f"{name} asked for": each.asked for name, each in asked.items() if each}


def digests(facts: StudyFacts) -> dict[str, str]:
    return {
        "Model's file (SHA-256)": facts.digest,
        "Schema (SHA-256)": facts.schema.hash,
        "Study's signing key (Ed25519)": facts.bundle.signer or "",
    }


def other_owners(facts: StudyFacts) -> str:
    others = {name: p.state for name, p in facts.owners.items() if name not in facts.sites}
    if not others:
        return ""
    shown = listed((f"{name} ({state})" for name, state in others.items()), 50)
    return f"Invited to the study, but not in this model: {shown}."
