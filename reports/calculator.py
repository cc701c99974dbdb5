"""What a model's calculator asks for, and what it says of whom the model is for."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from inpp.disclosures.scores.wording import describe_held_out
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.onnx_input import numeric_codes
from inpp.models.bundle.onnx_json import graph_as_json
from inpp.models.evaluation.positive import event_of
from inpp.rendering.blocks import Block, Quiet, Section
from inpp.rendering.calculator import Calculator, Field
from inpp.reports.evidence.documents import pooled_figures
from inpp.reports.scores.forecasts import NOT_MODELLED
from inpp.reports.study import findings
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import listed, predicted
from inpp.reports.study.ways import account_of
from inpp.storage.notes import Note
from inpp.tables import CategoryColumn, NumericColumn
from inpp.tables.columns import Column
from inpp.tables.scope import Between, Scope
from inpp.tables.statuses import time_in_words
from inpp.tables.units import unit_in

_RANGE = "its 90% range starts at", "and ends at"


def calculator_of(facts: StudyFacts) -> Calculator:
    """Make a model's calculator."""
    bundle, schema, card = facts.bundle, facts.schema, facts.card
    return Calculator(
        title=f"Calculator: {schema.label_description or schema.label}",
        fields=[*_fields(bundle)],
        **_answers(bundle),
        graph=graph_as_json(bundle),
        above=[
            Quiet(
                "Leave a field blank if its value is missing. This page works offline, and sends "
                "and keeps nothing that you enter."
            ),
            *_cautions(facts),
        ],
        below=[
            Section("Whom the model is for", [*_population(facts)]),
            Section("Whom it was validated on", [*_validation(facts)]),
            Quiet(
                f"Model {card.training.name or card.model} of the study {card.study}, trained "
                f"{card.created[:10]}. Its card, from `inpp results fetch {card.model}`, says more."
            ),
        ],
    )


def _answers(bundle: Bundle) -> dict[str, Any]:
    """Name the figures that the graph gives, and choose the one that leads."""
    schema, event = bundle.schema, event_of(bundle)
    if time := schema.time:
        times = [f"by {time_in_words(time, cut)}" for cut in time.edges[1:]]
        return {"heading": f"Risk of {schema.label}", "classes": times, "event": len(times) - 1}
    if not schema.measured:
        return {"heading": _heading(bundle, event), "classes": schema.classes, "event": event}
    scale, unit = float(np.ptp(schema.measured.edges)), schema.measured.column.unit
    return {
        "heading": "Predicted",
        "classes": [f"{schema.label} ({unit})" if unit else schema.label, *_RANGE],
        "event": 0,
        "decimals": max(3 - int(np.ceil(np.log10(scale))), 0),
        "scale": scale,
    }


def _heading(bundle: Bundle, event: int | None) -> str:
    label, training = bundle.schema.label, bundle.card.training
    if training.balance_classes or training.oversample:
        return f"Score, not a risk, for {label}:"
    return f"Most likely {label}:" if event is None else f"Risk that {label} is"


def _fields(bundle: Bundle) -> Iterator[Field]:
    space, where = bundle.model.space, bundle.card.training.scope.where
    usual = {
        at: np.interp([-0.5, 0, 0.5], positions, values) for at, values, positions in space.axes()
    }
    for column, at in bundle.schema.layout():
        wanted = where.get(column.name)
        if isinstance(column, NumericColumn):
            limits = wanted if isinstance(wanted, Between) else None
            yield _number_field(column, limits, usual[at.start])
        else:
            offered = wanted if isinstance(wanted, tuple) else column.categories
            yield _category_field(column, offered, space.prior[at])


def _number_field(column: NumericColumn, scope: Between | None, usual: np.ndarray) -> Field:
    """Take the values that the model can tell apart, and that are plausible and in its scope.

    The reference is the middle of three `usual` values, to as many digits as their spread needs.
    """
    low, high = float(column.starts[0]), float(column.ends[-1])
    for least, most in filter(None, [column.range, scope.ends if scope else None]):
        if least <= high and low <= most:
            low, high = max(low, least), min(high, most)
    digits = 0
    if column.kind != "integer":
        digits = 1 - int(
            np.floor(np.log10(usual[2] - usual[0] or column.grid[-1] - column.grid[0]))
        )
    reference = min(max(round(float(usual[1]), digits), low), high)
    label = _label(column)
    unit = "" if column.unit == unit_in(label) else column.unit
    return Field(
        label,
        _number(reference),
        hint=f"{_number(low)} to {_number(high)} {unit}".strip(),
        low=low,
        high=high,
        takes_range=column.kind == "interval",
        missing_codes=numeric_codes(column),
    )


def _category_field(column: CategoryColumn, offered: tuple[str, ...], shares: np.ndarray) -> Field:
    commonest = np.where(np.isin(column.categories, offered), shares, -1).argmax()
    return Field(
        _label(column),
        str(commonest),
        hint=f"{column.other}, if not listed" if column.other in offered else "",
        categories=column.categories,
        offered=offered,
    )


def _label(column: Column) -> str:
    return column.description or column.name


def _number(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")


def _cautions(facts: StudyFacts) -> Iterator[Note]:
    card = facts.card
    if card.training.scope.where:
        yield Note(_subgroup(card.training.scope), "subgroup")
    yield from findings.warnings(facts)
    if card.stage == 1:
        yield Note("This is a preliminary model. Use its job's final one.", "preliminary-model")
    if card.personalised_by:
        yield Note(
            f"This model was tuned on the raw rows of {card.personalised_by}, and may reveal them.",
            "personalised",
        )


def _subgroup(scope: Scope) -> str:
    return f"The model is only for people {Scope(where=scope.where)}."


def _population(facts: StudyFacts) -> Iterator[str]:
    account, scope = account_of(facts), facts.card.training.scope
    size = f" ({account.size})" if account.size else ""
    yield (
        f"It predicts {predicted(facts.schema)} for people like those of "
        f"{listed(facts.sites, 50)}{size}. Where outcomes are better or worse than there, its "
        "predictions will be off."
    )
    if facts.schema.time:
        yield NOT_MODELLED
    if scope.where:
        yield _subgroup(scope)
    yield f"It is {account.model}, and learned from {account.source}."


def _validation(facts: StudyFacts) -> Iterator[Block]:
    if found := facts.validated:
        yield f"The people of {listed((site.name for site in found.sites), 50)}."
        yield from pooled_figures(found)
        return
    yield Note(
        "This page has no validation figures, so it cannot say how well the model does for new "
        "patients. Ask the study's operator for them before you rely on it.",
        "not-validated",
    )
    if any(score.rows for score in facts.record.scores):
        yield "The sites that trained it measured its accuracy on rows that they held out:"
        yield from describe_held_out(facts.record)
