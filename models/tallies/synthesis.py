"""Made-up patients from a model's population, as a table."""

import numpy as np

from inpp.models.ensemble import Ensemble
from inpp.models.tallies.population import Population
from inpp.storage.errors import quoted
from inpp.tables import NumericColumn, Schema
from inpp.tables.tallies import TallyLayout
from inpp.tables.writing import TextColumns, format_numbers


def made_up_columns(
    population: Population, model: Ensemble, rows: int, rng: np.random.Generator
) -> TextColumns:
    """Draw people, and give the text of each column and of the label. Missing values are empty.

    A time or a measurement is drawn from what the `model` predicts for them.
    """
    fine, (lines, codes) = population.layout.fine, population.draw(rows, rng)
    columns = {}
    for (column, at), drawn in zip(fine.columns(), lines.T, strict=True):
        line = np.minimum(drawn, at.stop - 1) - at.start
        if isinstance(column, NumericColumn):
            cells = np.array(format_numbers(_inside(fine, column, line, rng)), object)
        else:
            cells = np.array(column.categories, object)[line]
        ends = ("_lo", "_hi") if column.kind == "interval" else ("",)
        for end in ends:  # widths were not measured
            columns[column.name + end] = list(np.where(drawn == at.stop, "", cells))
    if fine.schema.axis:
        return columns | _made_up_outcome(fine.schema, model.predict_any(fine.boxes_of(lines)), rng)
    return columns | {fine.schema.label: [fine.schema.classes[code] for code in codes]}


def _made_up_outcome(schema: Schema, chances: np.ndarray, rng: np.random.Generator) -> TextColumns:
    """Draw a range and a value in it. A time is censored only at the horizon."""
    assert schema.axis
    codes = (chances.cumsum(axis=1)[:, :-1] < rng.random((len(chances), 1))).sum(axis=1)
    edges = schema.axis.edges
    values = np.interp(codes + rng.random(len(codes)), np.arange(len(edges)), edges)
    digits = 1 - int(np.floor(np.log10(np.diff(edges).min())))
    is_inside = codes < len(edges) - 1
    values = np.where(is_inside, values.round(digits), values).clip(edges[0], edges[-1])
    columns = {schema.axis.column.name: format_numbers(values)}
    if schema.time:
        columns[schema.label] = [schema.time.statuses[each] for each in is_inside.tolist()]
    return columns


def describe_relations(population: Population) -> list[str]:
    """Say which relations the noisy counts measured."""
    schema = population.layout.schema
    lines = [f"Measured, with noise: how each column goes with {schema.label!r}."]
    if len(population.paired) > 1:
        names = quoted([schema.names[position] for position in population.paired], 50)
        within = "in each class" if len(population.covariances) > 1 else "alike in both classes"
        lines.append(f"Also measured: the correlation of each two of {names}, {within}.")
    if schema.time:
        lines.append("Everyone is followed to the event or to the horizon.")
    lines.append(
        "All other relations are absent: those between other columns, those that are no trend, "
        "differences between sites, and who has missing values. Use the table to draft code, "
        "and not for results."
    )
    return lines


def _inside(
    fine: TallyLayout, column: NumericColumn, line: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Draw a value in each range, with one or two more digits than the narrowest range has."""
    lo, hi = fine.ends(column)
    if column.kind == "integer":
        return np.floor(rng.uniform(lo[line], hi[line] + 1))
    digits = 1 - int(np.floor(np.log10((hi - lo).min())))
    return rng.uniform(lo[line], hi[line]).round(digits).clip(lo[0], hi[-1])
