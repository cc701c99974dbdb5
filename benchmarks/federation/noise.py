"""Federated training on two noisy tables: the weight decay that a run finds, beside the least."""

import tempfile
from pathlib import Path

from benchmarks.harness import (
    NO_NOISE,
    arguments,
    print_table,
    run_all,
    simulate,
    split_files,
    spread,
)

OWNERS = {"heart_4sites": "--owner-column=site", "adult": "--owners=3"}
DECAYS = {"Found": (), "Fixed at 0.03": ("--weight-decay=0.03",)}


def main() -> None:
    options, rows = arguments(__doc__).parse_args(), []
    with tempfile.TemporaryDirectory() as folder:
        for name, owners in OWNERS.items():
            files, cells = split_files(options.data, name, Path(folder)), []
            for decay in DECAYS.values():
                words = (owners, *NO_NOISE, "--no-baselines", *decay)
                cases = [(files, seed, *words) for seed in range(options.seeds)]
                cells.append(spread(r["accuracy"] for r in run_all(simulate, cases, options.jobs)))
            rows.append((name, *cells))
    print_table(("Table", *DECAYS), rows)


if __name__ == "__main__":
    main()
