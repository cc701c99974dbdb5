"""Made-up studies whose true figures are known, validated by the product's own code.

A model's log odds are normal at each site, and the true log odds a line in them. The truth of a
figure is its value on endless people, and of a pooled one the mean of that over all likely sites.
"""

from collections import defaultdict
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy.optimize import brentq
from scipy.special import expit, softmax
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

from inpp.disclosures.validation.owner.performance import score_rows
from inpp.disclosures.validation.owner.score_tallies import count_scores, spans_around
from inpp.disclosures.validation.server.meta_analysis import Pooled
from inpp.disclosures.validation.server.validation import SCALES, Validation
from inpp.privacy.noise.cost import rho_of
from inpp.privacy.policy import Refusal
from inpp.tables.answers import ANSWER_EPSILON, Answer, ClassTally, Question, ScoreTally
from inpp.tables.estimates import Estimate
from inpp.tables.guarantee import Guarantee

K = 5
SPREAD = 1.3  # of the true log odds within a site, which gives an AUROC of about 0.8

_QUESTION = Question(id="0" * 32, kind="validate")
_POINTS = norm.ppf((np.arange(2_000) + 0.5) / 2_000)


class Model(NamedTuple):
    """Its log odds are the true ones over `slope`, less `shift`.

    At sites that `differ`, the case mix, the intercept and the slope all vary. The ranges of a
    tally are set for scores that are `narrowing` times as spread as the real ones.
    """

    slope: float = 1.0
    shift: float = 0.0
    differ: float = 0.0
    narrowing: float = 1.0


MODELS = {
    "calibrated": Model(),
    "too extreme and too high": Model(slope=0.7, shift=-0.4, narrowing=0.8),
    "too timid and too low": Model(slope=1.3, shift=0.4, narrowing=1.2),
    "sites differ": Model(differ=1.0, narrowing=0.9),
}


class Setting(NamedTuple):
    people: int
    rate: float
    sites: int
    model: str
    noisy: bool


class Site(NamedTuple):
    """The model's log odds x are normal, and the true ones are `intercept` + `slope` x."""

    mean: float
    spread: float
    intercept: float
    slope: float

    @classmethod
    def draw(cls, model: Model, rate: float, rng: np.random.Generator) -> "Site":
        centre = _centre(rate)
        mix, excess, steeper = rng.normal(0, model.differ * np.array([0.3, 0.3, 0.15]))
        mean, slope = centre - model.shift + mix, model.slope + steeper
        return cls(mean, SPREAD / model.slope, centre + mix + excess - slope * mean, slope)

    def truth(self) -> np.ndarray:
        """The AUROC, the slope, and observed over expected."""
        odds = self.mean + self.spread * _POINTS
        risks = expit(self.intercept + self.slope * odds)
        beaten = np.cumsum(1 - risks) - (1 - risks) / 2
        auroc = risks @ beaten / (risks.sum() * (1 - risks).sum())
        return np.array([auroc, self.slope, risks.sum() / expit(odds).sum()])


@cache
def _centre(rate: float) -> float:
    return brentq(lambda centre: expit(centre + SPREAD * _POINTS).mean() - rate, -10, 10)


@cache
def _noise() -> float:
    return (2 * rho_of(Guarantee.of(ANSWER_EPSILON))) ** -0.5


def answer(
    codes: np.ndarray,
    probabilities: np.ndarray,
    classes: list[int],
    spans: np.ndarray | None,
    rng: np.random.Generator,
) -> Answer:
    """What a site sends: with noise if there are `spans`, and otherwise under the rule of k."""
    if spans is None:
        figures, _ = score_rows(codes, probabilities, np.arange(len(codes)), classes, K)
        return Answer(performance=figures)
    noise, ones, tallies = _noise() * len(classes) ** 0.5, np.ones(len(codes), int), []
    for code, (low, high) in zip(classes, spans, strict=True):
        counts = count_scores(codes == code, probabilities[:, code], ones, np.array([low, high]))
        positives, negatives = rng.normal(counts, noise).tolist()
        tallies.append(ClassTally(low=low, high=high, positives=positives, negatives=negatives))
    return Answer(tally=ScoreTally(noise=noise, classes=tallies))


def pooled(answers: Iterable[Answer]) -> Validation:
    return Validation.of({str(n): (_QUESTION, a) for n, a in enumerate(answers)}, {}, model="")


def trials(setting: Setting, draws: int, seed: int = 0) -> dict[tuple[str, str], np.ndarray]:
    """By figure and kind of interval: (shown, 2) of the value's error, and whether it covers.

    The interval for a new site covers a share of all likely sites.
    """
    rng, model = np.random.default_rng(seed), MODELS[setting.model]
    likely = _likely_truths(model, setting.rate)
    supposed = np.array([model.narrowing * SPREAD / model.slope])
    spans = spans_around(np.array([_centre(setting.rate) - model.shift]), supposed)
    shown = defaultdict(list)
    for _ in range(draws):
        sites, answers = [Site.draw(model, setting.rate, rng) for _ in range(setting.sites)], []
        for site in sites:
            odds = rng.normal(site.mean, site.spread, setting.people)
            codes = (rng.random(len(odds)) < expit(site.intercept + site.slope * odds)).astype(int)
            probabilities = expit(np.column_stack([-odds, odds]))
            answers.append(answer(codes, probabilities, [1], spans if setting.noisy else None, rng))
        found, truths = pooled(answers), [site.truth() for site in sites]
        for at, figure in enumerate(SCALES):
            if (mean := getattr(found, figure)) and mean.low is not None:
                shown[figure, "pooled"].append(judge(mean, likely[:, at].mean()))
                inside = (mean.new_site_low <= likely[:, at]) & (
                    likely[:, at] <= mean.new_site_high
                )
                shown[figure, "new site"].append((0, inside.mean()))
            for site, truth in zip(found.sites, truths, strict=True):
                if own := getattr(site, figure):
                    shown[figure, "site"].append(judge(own, truth[at]))
    return {key: np.array(rows) for key, rows in shown.items()}


@cache
def _likely_truths(model: Model, rate: float) -> np.ndarray:
    rng = np.random.default_rng(0)
    return np.array(
        [Site.draw(model, rate, rng).truth() for _ in range(4_000 if model.differ else 1)]
    )


def judge(figure: Pooled | Estimate, truth: float) -> tuple[float, bool]:
    return figure.value - truth, figure.low <= truth <= figure.high


def bias(shown: np.ndarray) -> float:
    return float(shown[:, 0].mean())


def coverage(shown: np.ndarray) -> float:
    return float(shown[:, 1].mean())


def many_classes(
    classes: int, people: int, sites: int, noisy: bool, draws: int
) -> tuple[float, list[Validation]]:
    """The true mean AUROC of a calibrated model of equally common classes, and its validations."""
    rng, codes = np.random.default_rng(0), [*range(classes)]

    def draw(rows: int) -> tuple[np.ndarray, np.ndarray]:
        own = rng.integers(classes, size=rows)
        scores = rng.normal(size=(rows, classes)) + 1.47 * (own[:, None] == codes)
        return own, softmax(1.47 * scores, axis=1)

    own, probabilities = draw(4_000_000 // classes)
    truth = roc_auc_score((own[:, None] == codes).ravel(), probabilities.ravel())
    odds = np.log(probabilities / (1 - probabilities))
    spans = spans_around(odds.mean(axis=0), odds.std(axis=0))
    found = []
    for _ in range(draws):
        answers = []
        for _ in range(sites):
            with suppress(Refusal):
                answers.append(answer(*draw(people), codes, spans if noisy else None, rng))
        found.append(pooled(answers))
    return truth, found
