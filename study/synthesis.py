"""`results synthesise`: a table of made-up patients."""

from pathlib import Path

import numpy as np

from inpp.models.tallies.population import Population
from inpp.models.tallies.synthesis import describe_relations, made_up_columns
from inpp.storage.errors import InputError, plural
from inpp.storage.files import write_atomically
from inpp.study.destinations.kinds import MADE_UP
from inpp.study.results import Result
from inpp.study.signed import SignedModel
from inpp.tables.writing import to_csv

_MOST_CELLS = 20_000_000


def synthesise(signed: SignedModel, rows: int, out: Path, seed: int | None) -> Result:
    """Write people from the model's population. The first column marks every row as made up."""
    bundle = signed.bundle
    if bundle.population is None:
        raise InputError(
            f"{bundle.card.model} holds no population to draw from. Only a model that was trained "
            "on tallies does, unless it is personalised or of an earlier release. Name another, "
            "or have the operator run `inpp compute train` again, which costs no budget.",
            code="no-population",
        )
    if rows > (most := _MOST_CELLS // len(bundle.schema.columns)):
        raise InputError(f"So many columns allow up to {most:,} --rows.", code="too-many-rows")
    population = Population.from_bytes(bundle.population, bundle.schema)
    columns = made_up_columns(population, bundle.model, rows, np.random.default_rng(seed))
    mark = "synthetic"
    while mark in columns:
        mark += "_"
    write_atomically(out, to_csv({mark: [MADE_UP] * rows} | columns))
    fields = {"out": str(out), "rows": rows, "model": bundle.card.model, "synthetic": True}
    fields["correlated_columns"] = [bundle.schema.names[each] for each in population.paired]
    said = f"Wrote {plural(rows, 'made-up patient')} to {out}, from {bundle.card.model}."
    return Result(fields, [said, *describe_relations(population)], signed.notes)
