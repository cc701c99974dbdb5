"""How often the intervals of a comparison and of the curves cover the truth, in made-up studies.

python -m benchmarks.evidence.comparison [DRAWS]

The model is too extreme and too high. The score sees less than it, and a tenth of the people lack
one. Every site draws from one population, whose figures on a million people are the truth.
"""

import sys
from collections import defaultdict
from types import SimpleNamespace
from typing import NamedTuple

import numpy as np
from scipy.special import expit
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from benchmarks.harness import print_table
from inpp.disclosures.validation.owner.exact_answers import ExactFigures
from inpp.disclosures.validation.owner.extras import Extras, Scoring
from inpp.disclosures.validation.owner.score_tallies import Tallies, spans_around
from inpp.disclosures.validation.server.extras import with_extras
from inpp.disclosures.validation.server.validation import Validation
from inpp.privacy.noise.cost import rho_of
from inpp.tables import Boxes, LabelSets, NumericColumn, Records
from inpp.tables.answers import Answer, Question
from inpp.tables.existing_scores import ExistingScore
from inpp.tables.guarantee import Guarantee
from inpp.tables.scope import Scope
from inpp.tables.tallies import STEPS

THRESHOLD = 0.2
COLUMNS = {
    "points": NumericColumn(name="s", kind="integer", grid=tuple(range(12))),
    "falling": NumericColumn(name="s", kind="number", grid=tuple(range(0, 205, 5))),
    "risk": NumericColumn(name="s", kind="number", grid=(0, 0.5, 1)),
}

_QUESTION = Question(id="0" * 32, kind="validate", positive="yes", compare="s")
_CENTRE, _SPREAD, _SLOPE, _SHIFT = -2.0, 1.3, 0.8, -0.5


class People(NamedTuple):
    is_event: np.ndarray
    chances: np.ndarray
    scores: np.ndarray


def draw(size: int, score: str, rng: np.random.Generator) -> People:
    risk = rng.normal(size=size)
    seen = 0.8 * risk + 0.6 * rng.normal(size=size)
    odds = _CENTRE + _SPREAD * risk
    scores = {
        "points": (4 + 2 * seen).round().clip(0, 10),
        "falling": 120 - 20 * seen,
        "risk": expit(_CENTRE + seen),
    }[score]
    scores[rng.random(size) < 0.1] = np.nan
    return People(rng.random(size) < expit(odds), expit((odds - _SHIFT) / _SLOPE), scores)


def truth(score: str) -> dict[str, float]:
    everyone = draw(1_000_000, score, np.random.default_rng(0))
    y, chances, scores = (each[~np.isnan(everyone.scores)] for each in everyone)
    risks = scores
    if score != "risk":
        risks = LogisticRegression().fit(scores[:, None], y).predict_proba(scores[:, None])[:, 1]
    gains = np.where(y, 1, -THRESHOLD / (1 - THRESHOLD))
    ours, theirs = (np.mean(gains * (each >= THRESHOLD)) for each in (chances, risks))
    apart = roc_auc_score(y, chances) - roc_auc_score(y, risks)
    return {"AUROC difference": apart, "Net benefit": ours, "Its difference": ours - theirs}


def answer(people: People, score: str, is_noisy: bool, rng: np.random.Generator) -> Answer:
    """What a site sends, at ε = 1 if it is noisy. A row's one feature is the model's risk."""
    labels = LabelSets.exact(people.is_event.astype(int), 2)
    scoring = Scoring(Records(Boxes.exact(people.chances[:, None]), labels), people.scores, {})
    existing, probabilities = (
        ExistingScore(COLUMNS[score]),
        np.c_[1 - people.chances, people.chances],
    )
    if not is_noisy:
        person = rng.permutation(len(labels.codes))
        covered = SimpleNamespace(people=np.sort(person), person=person, people_in=lambda _: person)
        return ExactFigures(covered, scoring, probabilities, [], 5).answer([1], existing)[0]
    model = SimpleNamespace(predict_any=lambda _: probabilities)
    bundle = SimpleNamespace(model=model, schema=SimpleNamespace(time=None))
    centre = (_CENTRE - _SHIFT) / _SLOPE + rng.normal(0, 0.1, 1)
    spans = spans_around(centre, np.array([0.9 * _SPREAD / _SLOPE]))
    tallies = Tallies(bundle, [1], spans, Extras(Scope(), existing, {}))
    noise = np.sqrt(tallies.tables / 2 / rho_of(Guarantee.of(1)))
    return tallies.answer(rng.normal(tallies.count(scoring) / STEPS, noise), noise)


def trials(size: int, sites: int, score: str, is_noisy: bool, draws: int) -> dict[str, np.ndarray]:
    """By figure: (shown, 3) of its error, whether its interval covers, and half that's width."""
    rng, true, found = np.random.default_rng(1), truth(score), defaultdict(list)
    for _ in range(draws):
        given = (answer(draw(size, score, rng), score, is_noisy, rng) for _ in range(sites))
        answers = {str(n): (_QUESTION, each) for n, each in enumerate(given)}
        study = with_extras(Validation.of(answers, {}, model="", positive="yes"), answers)
        figures = [("AUROC difference", study.compared.difference)]
        for name, curve in (("Net benefit", study.curves), ("Its difference", study.compared)):
            for each in curve.net_benefit if curve else ():
                if each.threshold == THRESHOLD:
                    figures.append((name, each.difference or each.model))
        shown = [
            (name, each, true[name]) for name, each in figures if each and each.low is not None
        ]
        for point in study.curves.calibration if study.curves else ():
            odds = np.log(point.predicted / (1 - point.predicted))
            shown.append(("Calibration point", point.observed, expit(_SHIFT + _SLOPE * odds)))
        for name, each, value in shown:
            covers = each.low <= value <= each.high
            found[name].append((each.value - value, covers, (each.high - each.low) / 2))
    return {name: np.array(each) for name, each in found.items()}


def main(draws: int) -> None:
    names, lines = ("AUROC difference", "Net benefit", "Its difference", "Calibration point"), []
    for size, sites, score, is_noisy in (
        (150, 12, "points", False),
        (1_500, 4, "falling", False),
        (1_500, 4, "risk", False),
        (400, 12, "points", True),
        (1_500, 4, "risk", True),
        (5_000, 4, "falling", True),
    ):
        found = trials(size, sites, score, is_noisy, draws)
        cells = (
            "{:+.3f}, {:.0%}, ±{:.3f}".format(*found[name].mean(axis=0)) if name in found else "-"
            for name in names
        )
        shown = f"{len(found.get(names[0], ())) / draws:.0%}"
        lines.append(
            (f"{sites} of {size:,}", score, "ε = 1" if is_noisy else "none", shown, *cells)
        )
    print_table(("Sites", "Score", "Noise", "Shown", *names), lines)


if __name__ == "__main__":
    main(int(sys.argv[1]) if len(sys.argv) > 1 else 100)
