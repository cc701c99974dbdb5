"""A model beside an existing score, on the people who have one: at each site, and pooled."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from inpp.disclosures.validation.server import curves, exact_figures, meta_analysis
from inpp.disclosures.validation.server.curves import Cells
from inpp.disclosures.validation.server.meta_analysis import (
    Pooled,
    SiteFigure,
    Source,
    Terms,
    with_interval,
)
from inpp.disclosures.validation.server.noisy_figures import NOISE, RANGES, NoisySites
from inpp.disclosures.validation.server.noisy_ranks import NoisyRanks, occupied
from inpp.models.evaluation.benefit import THRESHOLDS, Benefit
from inpp.models.evaluation.calibration import chance_of, log_odds
from inpp.storage.values import Value
from inpp.tables.answers import Answer, Compared, ComparedTally, Measurement, ScoreTally
from inpp.tables.estimates import wald

_DIFFERENCE = meta_analysis.PLAIN._replace(limits=(-1, 1))
_WITHIN = (np.arange(8) + 0.5) / 8  # points in a range of the score
_NO_SITE = "No site has it for enough people of each outcome."


class SiteComparison(Value):
    """One site's AUROCs on its `rows` that have a score. Noise may leave them untold."""

    name: str
    rows: int
    is_noisy: bool
    auroc: SiteFigure | None = None
    score_auroc: SiteFigure | None = None
    difference: SiteFigure | None = None


class Comparison(Value):
    """The pooled AUROCs, and the model's less the score's, or else why they are `withheld`.

    `absent` are the sites that validated the model and could not compare it.
    """

    name: str
    sites: tuple[SiteComparison, ...] = ()
    absent: tuple[str, ...]
    lower_is_riskier: bool = False
    is_probability: bool = False
    auroc: Pooled | None = None
    score_auroc: Pooled | None = None
    difference: Pooled | None = None
    net_benefit: tuple[Benefit, ...] = ()
    withheld: str = ""


def compare(
    name: str, answers: Mapping[str, Answer], absent: list[str], *, with_benefit: bool
) -> Comparison:
    """Pool the answers that have a comparison.

    The score is taken in the direction in which it ranks the people of all sites better.
    """
    found = Comparison(name=name, absent=tuple(absent))
    sites = _Sites(
        {site: each.compared for site, each in answers.items() if each.compared},
        {site: each.compared_tally for site, each in answers.items() if each.compared_tally},
    )
    if obstacle := sites.obstacle():
        return found.model_copy(update={"withheld": obstacle})
    if sites.score_auroc.value < 0.5:
        sites = replace(sites, is_reversed=True)
    rows = sites.own_figures()
    figures = {
        "sites": tuple(rows[site] for site in answers),
        "lower_is_riskier": sites.is_reversed,
        "is_probability": sites.is_probability,
        "auroc": sites.auroc,
        "score_auroc": sites.score_auroc,
        "difference": sites.difference,
        "net_benefit": sites.net_benefit() if with_benefit else (),
    }
    return found.model_copy(update=figures)


@dataclass(frozen=True, eq=False)
class _Sites:
    exact: Mapping[str, Compared]
    noisy: Mapping[str, ComparedTally]
    is_reversed: bool = False

    @property
    def is_probability(self) -> bool:
        noisy = (each.kind == "probability" for each in self.noisy.values())
        return all(noisy) and all(each.is_probability for each in self.exact.values())

    def obstacle(self) -> str:
        if not self.noisy:
            return "" if self.exact else _NO_SITE
        if not (self.exact or self._ranks[0].is_clear()):
            return f"Few people have a score, or few have the event. {NOISE}"
        return RANGES if any(each.is_too_coarse for each in self._ranks) else ""

    @cached_property
    def auroc(self) -> Pooled:
        return self._pool(0, self._ranks[0].terms if self.noisy else None)

    @cached_property
    def score_auroc(self) -> Pooled:
        return self._pool(1, self._ranks[1].terms if self.noisy else None)

    @cached_property
    def difference(self) -> Pooled:
        """Noisy tables do not show how the two err together, so they count as independent."""

        def noisy(value: float, between: float) -> Terms:
            ours = self._ranks[0].terms(self.auroc.value, between)
            theirs = self._ranks[1].terms(self.score_auroc.value, between)
            slack = np.hypot(ours.slack, theirs.slack)
            return Terms(ours.values - theirs.values, ours.variances + theirs.variances, slack)

        return self._pool(2, noisy if self.noisy else None)

    def own_figures(self) -> dict[str, SiteComparison]:
        found = {
            name: _site(name, own.performance.rows, self._measured(own), is_noisy=False)
            for name, own in self.exact.items()
        }
        for at, name in enumerate(self.noisy):
            measured = None
            if (
                self._ranks[0].is_clear(np.array([at]))
                and self._ranks[1].counts[at].sum(axis=1).min() > 0
            ):
                ours, theirs = (each.own_figure(at) for each in self._ranks)
                error = np.hypot(ours.standard_error, theirs.standard_error)
                measured = (
                    ours,
                    theirs,
                    Measurement(value=ours.value - theirs.value, standard_error=error),
                )
            rows = max(round(self._ranks[0].counts[at].sum()), 0)
            found[name] = _site(name, rows, measured, is_noisy=True)
        return found

    def net_benefit(self) -> tuple[Benefit, ...]:
        """The people on whom just one of the two acts are not known, so their number is bounded."""
        model, score = self._cells()
        odds = -score.place if self.is_reversed else score.place
        if not self.is_probability:
            weights = score.share * np.maximum(score.rows, 0)[score.cell]
            odds = odds - np.average(odds, weights=weights)
            odds = odds / (np.sqrt(np.average(odds**2, weights=weights)) or 1)
            odds += log_odds(np.array(model.rate))
        fitted = score.fitted_risks(odds)
        stated = chance_of(odds) + 1e-9 if self.is_probability else fitted
        found = []
        for threshold, ours in zip(THRESHOLDS, curves.act_by_model(model), strict=True):
            theirs = curves.act(score, stated, fitted, threshold)
            if not (ours.is_clear(model) and theirs.is_clear(model)):
                break
            by_chance = min(ours.acted + theirs.acted, ours.spared + theirs.spared)
            apart = wald(ours.value - theirs.value, by_chance + ours.by_noise + theirs.by_noise)
            benefit = curves.benefit_of(model, threshold, ours)
            found.append(benefit.model_copy(update={"score": theirs.estimate, "difference": apart}))
        return tuple(found)

    def _measured(self, own: Compared) -> tuple[Measurement, Measurement, Measurement]:
        assert own.performance.auroc
        if not self.is_reversed:
            return own.performance.auroc, own.score_auroc, own.difference
        turned = own.score_auroc.model_copy(update={"value": 1 - own.score_auroc.value})
        return own.performance.auroc, turned, own.reversed_difference

    def _pool(self, figure: int, noisy: Source | None) -> Pooled:
        """Pool one of the three figures that are `_measured`."""
        exact = [(own.performance, self._measured(own)[figure]) for own in self.exact.values()]
        sources = [*filter(None, [exact_figures.by_size(exact), noisy])]
        if figure == 2:
            return meta_analysis.pool(sources, _DIFFERENCE, 0)
        return meta_analysis.pool(
            sources, meta_analysis.SHARE if noisy else meta_analysis.LOGIT, 0.5
        )

    @cached_property
    def _ranks(self) -> tuple[NoisyRanks, NoisyRanks]:
        """The noisy sites' counts by the model, and by the score."""
        tallies = self.noisy.values()
        ours = np.array([(each.model.positives, each.model.negatives) for each in tallies])
        noise, theirs = np.array([each.noise for each in tallies]), self._score_counts[0]
        theirs = theirs[..., ::-1] if self.is_reversed else theirs
        are_values = all(each.kind == "points" for each in tallies)
        return (
            NoisyRanks(ours, noise, theirs.sum(axis=(1, 2))),
            NoisyRanks(theirs, noise, ours.sum(axis=(1, 2)), are_values),
        )

    @cached_property
    def _score_counts(self) -> tuple[np.ndarray, slice]:
        """The noisy sites' counts in those of the score's ranges that hold people, and which."""
        counts = np.array([(each.positives, each.negatives) for each in self.noisy.values()])
        kept = occupied(counts, np.array([each.noise for each in self.noisy.values()]))
        return counts[..., kept], kept

    def _cells(self) -> tuple[Cells, Cells]:
        """Give all sites' counts by the model, and by the score."""
        model, score = [], []
        for own in self.exact.values():
            copies = own.performance.rows / own.performance.people
            model.append(Cells.of_bands(own.bands, copies))
            score.append(Cells.of_bands(own.score_bands, copies, is_risk=own.is_probability))
        if self.noisy:
            tallies = [ScoreTally(noise=e.noise, classes=(e.model,)) for e in self.noisy.values()]
            model.append(Cells.of_tallies(NoisySites(tallies)))
            # Both tables are of the same people, so the score's takes the model's totals.
            counts, kept = self._score_counts
            lacking = self._ranks[0].counts.sum(axis=2) - counts.sum(axis=2)
            counts = counts + lacking[..., None] / counts.shape[2]
            pairs = zip(self.noisy.values(), counts, strict=True)
            score += [_score_cells(tally, own, kept) for tally, own in pairs]
        return Cells.concatenate(model), Cells.concatenate(score)


def _score_cells(tally: ComparedTally, counts: np.ndarray, kept: slice) -> Cells:
    """Take the people of a range to be spread evenly over it, unless it is one value."""
    starts, widths = np.array(tally.edges[:-1])[kept], np.diff(tally.edges)[kept]
    within = np.array([0.5]) if tally.kind == "points" else _WITHIN
    place, each = (starts[:, None] + widths[:, None] * within).ravel(), np.ones(len(starts))
    cell = np.repeat(np.arange(len(each)), len(within))
    share = np.full(len(cell), 1 / len(within))
    return Cells(counts[0], counts[1], tally.noise * each, each, cell, share, place)


def _site(
    name: str, rows: int, measured: tuple[Measurement, ...] | None, *, is_noisy: bool
) -> SiteComparison:
    site = SiteComparison(name=name, rows=rows, is_noisy=is_noisy)
    if not measured:
        return site
    scale = meta_analysis.SHARE if is_noisy else meta_analysis.LOGIT
    figures = map(with_interval, measured, (scale, scale, _DIFFERENCE))
    return site.model_copy(
        update=dict(zip(("auroc", "score_auroc", "difference"), figures, strict=True))
    )
