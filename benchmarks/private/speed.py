"""Tallying a large table, beside reading it, as an owner's own code does both."""

import tempfile
import time
from pathlib import Path

import pandas as pd

from benchmarks.harness import arguments, data_file, print_table
from inpp.privacy.noise.people import PeopleKeys
from inpp.privacy.noise.tallies import Counter, noise_for
from inpp.study.tally_preview import trial_fit
from inpp.tables import Encoding
from inpp.tables.reading import InferOptions, bind, infer_schema, read_table
from inpp.tables.tallies import TallyLayout


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--rows", type=int, default=1_000_000)
    options, asked = parser.parse_args(), Encoding.of("private")
    source = data_file(options.data, "gusto")
    drafting = InferOptions("label", drop=["site"], seed=0)
    schema = infer_schema([read_table(source, ["label"])], drafting)[0]
    layout, marks = TallyLayout(schema), {}
    first, second = noise_for(asked.cost, layout)
    with tempfile.TemporaryDirectory() as folder:
        frame = pd.read_csv(source, dtype=str).sample(options.rows, replace=True, random_state=0)
        frame.to_csv(path := Path(folder) / "large.csv", index=False)
        start = time.process_time()
        records = bind(read_table(path, schema.names, row_by_row=True), schema)
        reading = time.process_time() - start
    question = trial_fit([records[slice(20_000)]], schema, asked, 0)[0].question
    steps = {
        "Knowing the people again": lambda: PeopleKeys.of(records, schema, b"secret"),
        "D_EN, with its noise": lambda: first.add(Counter.of(records, layout).columns()),
        "D_IN, with its noise": lambda: second.add(Counter.of(records, layout).sums(question)),
    }
    for title, step in steps.items():
        start = time.process_time()
        step()
        marks[title] = time.process_time() - start
    rows = [(title, f"{took:.1f}", f"{took / reading:.2f}") for title, took in marks.items()]
    print_table(
        ("Step", "CPU seconds", "Beside reading"), [("Reading", f"{reading:.1f}", 1), *rows]
    )


if __name__ == "__main__":
    main()
