"""How often validation's intervals cover the truth, and how far its figures lean."""

import sys
from collections.abc import Iterator
from itertools import product

import numpy as np
from joblib import Parallel, delayed

from benchmarks.evidence.simulation import (
    MODELS,
    Setting,
    bias,
    coverage,
    judge,
    many_classes,
    trials,
)
from benchmarks.harness import arguments, print_table
from inpp.disclosures.validation.wording import figures_of

PEOPLE, RATES, SITES = (60, 200, 1_000), (0.05, 0.2, 0.5), (3, 8, 20)
FEWEST_SHOWN = 100  # intervals, for a setting's coverage to be judged


def logged_trials(setting: Setting, draws: int, seed: int) -> dict[tuple[str, str], np.ndarray]:
    found = trials(setting, draws, seed)
    for key, shown in found.items():
        figures = f"{len(shown)} shown, bias {bias(shown):+.3f}, coverage {coverage(shown):.3f}"
        print(*setting, *key, figures, sep=" | ", file=sys.stderr)
    return found


def summary_rows(results: dict[Setting, dict], draws: int) -> Iterator[tuple[object, ...]]:
    """Over the settings of one size: the share shown, the worst coverages, and the largest bias."""
    for noisy, people, (figure, wording) in product(
        (False, True), PEOPLE, figures_of("class").items()
    ):
        alike = [v for k, v in results.items() if (k.noisy, k.people) == (noisy, people)]
        judged = {
            kind: [s for each in alike if len(s := each.get((figure, kind), ())) >= FEWEST_SHOWN]
            for kind in ("pooled", "new site", "site")
        }
        shown = sum(len(each.get((figure, "pooled"), ())) for each in alike) / len(alike) / draws
        worst = [f"{min(map(coverage, each)):.1%}" if each else "-" for each in judged.values()]
        leans = [*map(bias, judged["pooled"])]
        lean = f"{np.mean(leans):+.3f} ({min(leans):+.3f} to {max(leans):+.3f})" if leans else "-"
        yield (
            "ε = 1" if noisy else "None",
            f"{people:,}",
            wording.title,
            f"{shown:.0%}",
            lean,
            *worst,
        )


def class_row(classes: int, people: int, noisy: bool, draws: int) -> tuple[object, ...]:
    truth, found = many_classes(classes, people, 5, noisy, draws)
    areas = [each.auroc for each in found if each.auroc and each.auroc.low is not None]
    shown = np.array([judge(area, truth) for area in areas])
    judged = (f"{bias(shown):+.3f}", f"{coverage(shown):.0%}") if areas else ("-", "-")
    setting = classes, f"{people:,}", "ε = 1" if noisy else "None"
    return *setting, f"{truth:.3f}", f"{len(areas) / draws:.0%}", *judged


def main() -> None:
    parser = arguments(__doc__)
    parser.add_argument("--draws", type=int, default=400)
    options = parser.parse_args()
    settings = [Setting(*each) for each in product(PEOPLE, RATES, SITES, MODELS, (False, True))]
    run = Parallel(options.jobs)
    found = run(
        delayed(logged_trials)(each, options.draws, seed) for seed, each in enumerate(settings)
    )
    print_table(
        (
            *("Noise", "People a site", "Figure", "Shown", "Bias: mean (range)"),
            *("Worst coverage: pooled", "a new site", "a site's own"),
        ),
        summary_rows(dict(zip(settings, found, strict=True)), options.draws),
    )
    cases = product((10, 200), (200, 1_000), (False, True))
    print_table(
        ("Classes", "People a site", "Noise", "True AUROC", "Shown", "Bias", "Coverage"),
        run(delayed(class_row)(*case, options.draws // 4) for case in cases),
    )


if __name__ == "__main__":
    main()
