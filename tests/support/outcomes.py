"""Invented patients with a time to an event and a measurement, and their schemas."""

import numpy as np
import pandas as pd

from inpp.tables import Schema
from inpp.tables.axes import MeasuredAxis, TimeAxis

HORIZON = 12
COLUMNS = [
    {"name": "age", "kind": "number", "grid": [0, 50, 60, 130]},
    {"name": "ward", "kind": "category", "categories": ["east", "north", "west"], "ordered": True},
]
_PLAIN = {"columns": COLUMNS, "classes": ["0", "1"], "declared": True}
TIMES = Schema.model_validate({"label": "died", **_PLAIN}).on_axis(
    TimeAxis(
        statuses=("0", "1"),
        column={"name": "months", "kind": "number", "grid": [0, 2, 4, 6, 9, HORIZON]},
    )
)
MEASUREMENTS = Schema.model_validate({"label": "dose", **_PLAIN}).on_axis(
    MeasuredAxis(column={"name": "dose", "kind": "number", "grid": [0, 400, 500, 600, 1_000]})
)


def followed(rows=900, sites=3, seed=0, apart=1.0):
    """Sites with older patients have better outcomes, the further `apart` they are. Times tie."""
    rng, site = np.random.default_rng(seed), np.arange(rows) % sites
    age, ward = rng.normal(55 + 5 * apart * site, 9), rng.choice(COLUMNS[1]["categories"], rows)
    score = 0.07 * (age - 55) + 0.8 * (ward == "west") - 0.5 * apart * site
    times, ends = rng.exponential(25 * np.exp(-score)), rng.uniform(0, 25, rows)
    return pd.DataFrame(
        {
            "age": age.round(1),
            "ward": ward,
            "months": np.ceil(10 * np.minimum(times, ends)) / 10,
            "died": (times <= ends).astype(int),
            "dose": (480 + 50 * score + rng.normal(0, 40, rows)).round(1),
            "patient": np.arange(rows),
            "site": site,
        }
    )
