"""`schema check` on real sites, each against a schema inferred from the other sites.

A site is checked as it is, as only its older or sicker patients, and with one column changed.
"""

import sys
from collections import Counter
from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd
import pyarrow as pa

from benchmarks.harness import arguments, data_file, print_table
from inpp.storage.errors import InputError
from inpp.tables import CategoryColumn, Records, Schema
from inpp.tables.columns import Column
from inpp.tables.reading import InferOptions, RawTable, bind, infer_schema
from inpp.tables.reading.cells.column import TEXT, TextColumn

TABLES = ("ist_hospitals", "ist", "gusto", "covid_mx", "acs_gov", "heart_4sites")
MOST_ROWS = 1_500
MOST_CODES = 4

# Every column of these tables that has a unit, and the other units in which it is recorded.
UNITS = {
    "age": {"months": 12, "days": 365.25},
    "hours_since_onset": {"minutes": 60, "days": 1 / 24},
    "days_since_onset": {"hours": 24, "weeks": 1 / 7},
    "systolic_bp": {"kPa": 0.1333, "cmHg": 0.1},
    "trestbps": {"kPa": 0.1333, "cmHg": 0.1},
    "pulse": {"per second": 1 / 60},
    "thalach": {"per second": 1 / 60},
    "weight_kg": {"lb": 2.2046, "g": 1000},
    "chol": {"mmol/L": 1 / 38.67, "g/L": 0.01},
    "oldpeak": {"mV": 0.1, "µV": 100},
    "hours_per_week": {"minutes": 60, "per day": 1 / 5},
    "weeks_worked": {"days": 7, "months": 12 / 52},
}
Cells = pd.DataFrame | dict[str, pd.Series]
Change = tuple[str, str, pd.Series]


def as_table(frame: Cells) -> RawTable:
    columns = [TextColumn.of(pa.array(frame[name], TEXT)) for name in frame]
    return RawTable("site", list(frame), columns, np.arange(len(columns[0])), likely_decimal=".")


def read(frame: Cells, schema: Schema) -> Records:
    return bind(as_table(frame), schema, labelled=False)


def computed(cells: pd.Series, change: Callable[[float], float]) -> pd.Series:
    return cells.map({text: text and f"{round(change(float(text)), 2):.10g}" for text in {*cells}})


def changes(
    column: Column, cells: pd.Series, is_coded: bool, rng: np.random.Generator
) -> Iterator[Change]:
    for unit, factor in UNITS.get(column.name, {}).items():
        yield "unit", unit, computed(cells, lambda value, by=factor: value * by)
    if isinstance(column, CategoryColumn):
        names = sorted(column.categories)
        for first in (0, 1):
            codes = {name: str(number) for number, name in enumerate(names, first)}
            yield "coding", f"numbers from {first}", cells.map(codes).fillna("")
        yield "coding", "initials", cells.str[:1].str.upper()
        commonest = cells[cells != ""].mode()[0]
        yield "coding", "one renamed", cells.mask(cells == commonest, "something else")
    elif is_coded and column.name not in UNITS:
        for shift in (-1, 1):
            yield "coding", f"{shift:+}", computed(cells, lambda value, by=shift: value + by)
    else:
        for code in ("-9", "999"):
            yield "missing", code, cells.mask(rng.random(len(cells)) < 0.05, code)


def harder_sites(site: pd.DataFrame) -> Iterator[pd.DataFrame]:
    age = site["age"].astype(float)
    yield site[age >= age.quantile(0.75)]
    yield site.assign(age=computed(site["age"], lambda years: years + 10))
    yield from (part for _, part in site.groupby("label"))


def is_noticed(cells: pd.Series, before: pd.Series, column: Column, schema: Schema) -> bool | None:
    """None if the change does no harm, as when yes and no are written 1 and 0."""
    alone = schema.model_copy(update={"columns": (column,)})
    try:
        if (now := read({column.name: cells}, alone)).misfits:
            return True
    except InputError:
        return True
    was = read({column.name: before}, alone)
    is_same = np.array_equal(now.boxes.lo, was.boxes.lo) and np.array_equal(
        now.boxes.hi, was.boxes.hi
    )
    return None if is_same else False


def measure(name: str, frame: pd.DataFrame, fine: bool) -> list[object]:
    rng, counts = np.random.default_rng(0), Counter[str]()
    frame = frame.sample(frac=1, random_state=0).groupby("site").head(MOST_ROWS)
    is_coded = frame.mask(frame == "").nunique() <= MOST_CODES
    for site, own in frame.groupby("site"):
        others = as_table(frame[frame["site"] != site].drop(columns="site"))
        schema = infer_schema([others], InferOptions("label", fine=fine, seed=0))[0]
        misfits = read(own, schema).misfits
        flagged = {misfit.column for misfit in misfits}
        counts.update(sites=1, columns=len(schema.columns), alarms=len(flagged))
        for misfit in misfits:
            print(name, site, misfit, file=sys.stderr)
        for part in harder_sites(own):
            further = [m for m in read(part, schema).misfits if m.column not in flagged]
            further = [m for m in further if (part[m.column] != "").any()]
            counts.update(parts=1, further=bool(further))
            for misfit in further:
                print(name, site, f"({len(part)} older or sicker)", misfit, file=sys.stderr)
        for column in (column for column in schema.columns if column.name not in flagged):
            for kind, how, cells in changes(column, own[column.name], is_coded[column.name], rng):
                if (noticed := is_noticed(cells, own[column.name], column, schema)) is not None:
                    counts.update({kind: 1, f"{kind} caught": noticed})
                if noticed is False:
                    print(name, site, "missed", column.name, how, file=sys.stderr)
    caught = [f"{counts[f'{k} caught']:,} of {counts[k]:,}" for k in ("unit", "coding", "missing")]
    return [
        *(name, counts["sites"], f"{counts['alarms']} of {counts['columns']}"),
        *(f"{counts['further']} of {counts['parts']}", *caught),
    ]


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--tables", nargs="+", default=TABLES)
    parser.add_argument("--fine", action="store_true", help="draft as for groups")
    options = parser.parse_args()
    frames = {
        name: pd.read_csv(data_file(options.data, name), dtype=str, keep_default_na=False)
        for name in options.tables
    }
    headers = "Table", "Sites", "Columns flagged", "Older or sicker parts flagged"
    caught = "Units caught", "Codings caught", "Missing codes caught"
    rows = [measure(name, frame, options.fine) for name, frame in frames.items()]
    print_table((*headers, *caught), rows)


if __name__ == "__main__":
    main()
