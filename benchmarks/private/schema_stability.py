"""How often removing one person changes a drafted schema, beside how often chance alone does.

Each seed drafts the whole table, and the table without one person. Drafts of different seeds are
independent, so every pair of them is compared. Both rates come from the same seeds, so chance
mostly cancels in their difference.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks.harness import arguments, data_file, print_table, run_all
from inpp.tables.reading import InferOptions, RawTable, infer_schema, read_table

TABLES = ("heart_4sites", "german_credit", "ist_hospitals")
PEOPLE = 100
_RARE = 20  # people; a category with more is always named
_RESAMPLES = 2_000


def unusual_rows(frame: pd.DataFrame) -> list[int]:
    """Find a holder of each number's least and greatest value, and of each rare category."""
    rows = []
    for _, column in frame.items():
        if pd.api.types.is_numeric_dtype(column):
            rows += [column.idxmin(), column.idxmax()]
        else:
            counts = column.value_counts()
            rare = counts.index[counts <= max(counts.min(), _RARE)]
            rows += [(column == category).idxmax() for category in rare]
    return list(dict.fromkeys(rows))[:PEOPLE]


def draft(table: RawTable, seed: int) -> str:
    drop = ["site"] if "site" in table.names else []
    return infer_schema([table], InferOptions("label", drop=drop, seed=seed))[0].hash


def drafts_for(path: Path, row: int, seeds: range) -> list[tuple[str, str]]:
    """For each seed, the hashes of the whole table's draft and of that without the row."""
    whole = read_table(path, ["label"])
    without = whole.keep(np.arange(len(whole)) != row)
    return [(draft(whole, seed), draft(without, seed)) for seed in seeds]


def rates(drafts: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """How often each side differs from a whole table's draft of another seed.

    `drafts` numbers the distinct schemas, as (seeds, 2). A seed counts `weights` times.
    """
    whole = drafts[:, :1]
    counts = np.bincount(whole.ravel(), weights, minlength=drafts.max() + 1)
    alike = counts[drafts] - weights[:, None] * (drafts == whole)
    return 1 - weights @ alike / (weights @ (weights.sum() - weights))


def measure(path: Path, each: int, jobs: int) -> tuple[object, ...]:
    frame, rng = pd.read_csv(path).drop(columns="site", errors="ignore"), np.random.default_rng(0)
    unusual = unusual_rows(frame)
    others = rng.choice(frame.index.drop(unusual), PEOPLE - len(unusual), replace=False)
    cases = [
        (path, row, range(each * number, each * (number + 1)))
        for number, row in enumerate((*unusual, *others))
    ]
    hashes = np.ravel(run_all(drafts_for, cases, jobs))
    drafts = np.unique(hashes, return_inverse=True)[1].reshape(-1, 2)

    by_chance, without = 100 * rates(drafts, np.ones(len(drafts)))
    resampled = rng.multinomial(len(drafts), np.full(len(drafts), 1 / len(drafts)), _RESAMPLES)
    low, high = np.percentile([100 * np.diff(rates(drafts, w)) for w in resampled], [2.5, 97.5])
    changed = 100 * (drafts[:, 0] != drafts[:, 1]).reshape(PEOPLE, each).mean(axis=1)
    return (
        *(f"{len(frame):,}", len(unusual), f"{by_chance:.1f}", f"{without:.1f}"),
        f"{without - by_chance:+.1f} ({low:+.1f} to {high:+.1f})",
        *(f"{share:.1f}" for share in (changed.mean(), changed[: len(unusual)].mean())),
        f"{changed.max():.0f}",
    )


def main() -> None:
    parser = arguments(__doc__, seeds=10)  # for each person
    parser.add_argument("--tables", nargs="+", default=TABLES)
    options = parser.parse_args()
    print_table(
        (
            *("Table", "Rows", "Unusual people", "Two drafts of the whole", "Without one person"),
            *("Difference", "Same seed: all", "The unusual", "The person who shows most"),
        ),
        (
            (name, *measure(data_file(options.data, name), options.seeds, options.jobs))
            for name in options.tables
        ),
    )


if __name__ == "__main__":
    main()
