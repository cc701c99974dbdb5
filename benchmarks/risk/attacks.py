"""The risk report's figures on two tables, under other settings, and where there is no leak."""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np

from benchmarks.harness import arguments, print_table, spread
from benchmarks.risk.tables import load, shuffled_table
from inpp.privacy.encoders import Safeguards
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.randomness import Randomness
from inpp.privacy.risk import Risk, measure_risk, run_trials
from inpp.tables import Encoding, Records, Schema
from inpp.tables.estimates import Estimate
from tests.support.risk import attack, run_trial

HEADERS = ("Membership AUC", "Caught at 5%", "Box found", "Class certain", "Singling out")
SETTINGS: dict[str, dict[str, Any]] = {
    "`strict` (k = 11)": {"encoding": Encoding.of("strict")},
    "q = 0": {"encoding": Encoding.of("balanced", q=0)},
    "`min_width = 16`": {"safeguards": Safeguards(min_width=16)},
    "`never_release`: chol, trestbps, thalach": {
        "safeguards": Safeguards(never_release=("chol", "trestbps", "thalach"))
    },
    "hidden labels, `epsilon = 1`": {"terms": LabelTerms(hidden=True, epsilon=1.0)},
    "`paper`": {"encoding": Encoding.of("paper")},
    "`--known age --known sex`": {"known": ("age", "sex")},
}


def risk_of(records: Records, schema: Schema, seed: int, **settings: Any) -> Risk:
    known = settings.pop("known", None)
    settings = {"encoding": Encoding.of("balanced"), "safeguards": Safeguards()} | settings
    trials = run_trials(records, schema, randomness=Randomness(seed), **settings)
    return measure_risk(trials, schema, known)


def with_margin(estimates: list[Estimate]) -> str:
    """The mean, and the mean of the reports' intervals."""
    value, low, high = 100 * np.mean([(e.value, e.low, e.high) for e in estimates], axis=0)
    return f"{value:.1f} ({low:.1f} to {high:.1f})"


def figures(risks: list[Risk]) -> list[str]:
    others = ("caught", "box_found", "class_certain", "singling_out")
    return [
        with_margin([risk.membership for risk in risks]),
        *(spread(getattr(risk, name).value for risk in risks) for name in others),
    ]


def controls_against_controls(records: Records, schema: Schema, seed: int) -> Risk:
    """A third of the rows are released, and the second third is attacked as if it had been."""
    thirds = np.array_split(np.random.default_rng(seed).permutation(len(records)), 3)
    inside, left, right = (records[rows] for rows in thirds)
    trial = run_trial(inside, schema, Encoding.of("balanced"), Safeguards(), Randomness(seed))
    assert trial is not None
    groups, home = trial.release.finest(), np.zeros(len(left), int)
    return attack(groups, schema, left, home, right, records, ~groups.labels.ruled_out)


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--null-seeds", type=int, default=20)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        heart = load(shuffled_table(options.data, "heart_4sites"), Path(folder) / "t.csv")
        adult = load(shuffled_table(options.data, "adult")[:3_000], Path(folder) / "t.csv")
    cases = [("adult, 3,000 rows", adult, {}), ("heart_4sites", heart, {})]
    cases += [(f"with {title}", heart, settings) for title, settings in SETTINGS.items()]

    def row(title: str, table: tuple[Records, Schema], settings: dict[str, Any]) -> list[str]:
        risks = [risk_of(*table, seed, **settings) for seed in range(options.seeds)]
        smallest = spread(risk.membership_by_attack["smallest_box"].value for risk in risks)
        return [title, *figures(risks), smallest]

    print_table(("Release", *HEADERS, "AUC by smallest box"), [row(*case) for case in cases])

    blank, seeds = Safeguards(never_release=tuple(heart[1].names)), range(options.null_seeds)
    nulls = {
        "Boxes of the whole domain": [risk_of(*heart, seed, safeguards=blank) for seed in seeds],
        "Controls against controls": [controls_against_controls(*heart, seed) for seed in seeds],
    }
    print_table(
        ("heart_4sites", *HEADERS[:2], "Intervals that hold 50"),
        [
            (title, *figures(risks)[:2], f"{sum(map(_holds_chance, risks))} of {len(risks)}")
            for title, risks in nulls.items()
        ],
    )


def _holds_chance(risk: Risk) -> bool:
    return risk.membership.low <= 0.5 <= risk.membership.high


if __name__ == "__main__":
    main()
