"""Leaving each site out in turn, beside the same on pooled raw rows, and what it costs."""

import sys
import tempfile
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd

from benchmarks import peers
from benchmarks.harness import arguments, data_file, fit_peer, print_table, trial_inputs
from inpp.disclosures.validation.owner.performance import measure
from inpp.disclosures.validation.owner.score_tallies import score_spans, tally_scores
from inpp.disclosures.validation.server.validation import Validation
from inpp.disclosures.validation.wording import figures_of, new_site_range, pooled_cell
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Card, Training
from inpp.models.mviiie.joint import retrain, train_jointly
from inpp.privacy.encoders import assemble, encode
from inpp.privacy.holdout import choose_held_out
from inpp.privacy.noise.cost import rho_of
from inpp.privacy.noise.gaussian import Gaussian
from inpp.privacy.randomness import Randomness
from inpp.tables import Encoding, Records
from inpp.tables.answers import ANSWER_EPSILON, Answer, ClassTally, Question, ScoreTally
from inpp.tables.guarantee import Guarantee
from inpp.tables.tallies import STEPS

POSITIVE = 1  # the rarer class
DRAWS = 20

FIGURES = figures_of("class")


def pooled(answers: Iterable[Answer]) -> Validation:
    question = Question(id="0" * 32, kind="validate")
    return Validation.of({str(n): (question, a) for n, a in enumerate(answers)}, {}, model="")


def exact(codes: np.ndarray, probabilities: np.ndarray) -> Answer:
    return Answer(performance=measure(codes, probabilities, np.arange(len(codes)), [POSITIVE]))


def noisy(records: Records, bundle: Bundle, seed: int) -> list[Answer]:
    """What a site under a cap would send, in each of several draws."""
    spans = score_spans(bundle.model, [POSITIVE])
    counts = tally_scores(records, bundle, [POSITIVE], spans)[0]
    noise, answers = Gaussian.costing(rho_of(Guarantee.of(ANSWER_EPSILON)), STEPS), []
    for draw in range(DRAWS):
        positives, negatives = (noise.add(counts, (seed, draw)) / STEPS).tolist()
        tally = ClassTally(
            low=spans[0, 0], high=spans[0, 1], positives=positives, negatives=negatives
        )
        answers.append(Answer(tally=ScoreTally(noise=noise.scale / STEPS, classes=[tally])))
    return answers


def ours(path: Path, seed: int) -> tuple[Validation, list[Validation], float, float]:
    """With exact answers and with noisy ones; then the CPU seconds to train and to validate."""
    inputs = trial_inputs(path, seed, fine=True, owner_column="site")
    schema, sites, releases = inputs.schema, list(inputs.owners.values()), []
    for number, own in enumerate(sites):
        randomness = Randomness(1000 * seed + number)
        kept = own[~choose_held_out(own, 0.1, 5, randomness)]
        batch = encode(kept, schema, Encoding.of("balanced"), randomness=randomness)
        releases.append(assemble([batch], schema, Encoding.of("balanced")))
    training, started = Training(seed=seed, device="cpu"), time.process_time()
    model, report = list(train_jointly(releases, schema, **training.options()))[-1]
    trained, folds, answers = time.process_time(), [], []
    for number, own in enumerate(sites):
        folds.append(
            retrain(releases[:number] + releases[number + 1 :], model, **training.options())[0]
        )
        answers.append(exact(own.labels.codes, folds[-1].predict_proba(own.boxes)))
    seconds = trained - started, time.process_time() - trained
    card = Card(
        model="", study="", stage=2, created="", training=training, contributions=(), fit=report
    )
    draws = [noisy(own, Bundle(folds[n], card), 1000 * seed + n) for n, own in enumerate(sites)]
    print(seed, [member.predictor.kind for member in model.members], seconds, file=sys.stderr)
    return pooled(answers), [pooled(each) for each in zip(*draws, strict=True)], *seconds


def on_raw_rows(path: Path, peer: tuple) -> Validation:
    """Tuned once on all the sites, as our settings are."""
    frame, answers, (model, grid) = pd.read_csv(path, dtype=str, keep_default_na=False), [], peer
    with tempfile.TemporaryDirectory() as folder:
        files = Path(folder, "train.csv"), Path(folder, "test.csv")
        tuned = fit_peer((path, path), model, grid, ["site"], None, "neg_log_loss")[0]
        for site in frame["site"].unique():
            for file, rows in zip(
                files, (frame["site"] != site, frame["site"] == site), strict=True
            ):
                frame[rows].to_csv(file, index=False)
            fitted, x, y = fit_peer(files, tuned, {}, ["site"], 200, "neg_log_loss")
            answers.append(exact(np.searchsorted(fitted.classes_, y), fitted.predict_proba(x)))
    return pooled(answers)


def row(name: str, found: Validation) -> tuple[str, ...]:
    cells = (str(pooled_cell(getattr(found, n), each.spec)) for n, each in FIGURES.items())
    return name, *cells, new_site_range(found.auroc, FIGURES["auroc"])


def mean_row(name: str, runs: list[Validation]) -> tuple[str, ...]:
    """Mean ± standard deviation of the pooled figures."""
    values = {n: [own.value for each in runs if (own := getattr(each, n))] for n in FIGURES}
    cells = (
        f"{np.mean(v):{FIGURES[n].spec}} ± {np.std(v):{FIGURES[n].spec}}" for n, v in values.items()
    )
    return name, *cells, ""


def main() -> None:
    options = arguments(__doc__).parse_args()
    path = data_file(options.data, "ist_hospitals")
    found, draws, training, validating = zip(
        *(ours(path, s) for s in range(options.seeds)), strict=True
    )
    rows = [row(f"inpp, seed {seed}", each) for seed, each in enumerate(found)]
    rows.append(
        mean_row("The same models, every site adding noise", [d for ds in draws for d in ds])
    )
    rows.append(row("Raw rows, logistic regression", on_raw_rows(path, peers.LOGISTIC)))
    rows.append(row("Raw rows, boosting", on_raw_rows(path, peers.BOOSTING)))
    titles = (each.title for each in FIGURES.values())
    print_table(("", *titles, "AUROC at a new site"), rows)
    for seed, (one, every) in enumerate(zip(training, validating, strict=True)):
        print(f"Seed {seed}: training {one:.1f} CPU s, validating {every / one:.1f} times that")


if __name__ == "__main__":
    main()
