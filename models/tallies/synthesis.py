"""Made-up patients from a model's population, as a table."""

import numpy as np

from inpp.models.tallies.population import Population
from inpp.storage.errors import quoted
from inpp.tables import NumericColumn
from inpp.tables.tallies import TallyLayout
from inpp.tables.writing import TextColumns, format_numbers


def made_up_columns(population: Population, rows: int, rng: np.random.Generator) -> TextColumns:
    """Draw people, and give the text of each column and of the label. Missing values are empty."""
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
    return columns | {fine.schema.label: [fine.schema.classes[code] for code in codes]}


def describe_relations(population: Population) -> list[str]:
    """Say which relations the noisy counts measured."""
    schema = population.layout.schema
    lines = [f"Measured, with noise: how each column goes with {schema.label!r}."]
    if len(population.paired) > 1:
        names = quoted([schema.names[position] for position in population.paired], 50)
        within = "in each class" if len(population.covariances) > 1 else "alike in both classes"
        lines.append(f"Also measured: the correlation of each two of {names}, {within}.")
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
