"""The population that noisy tallies describe: how to draw people from it, and their chances."""

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import NamedTuple, Self

import numpy as np
from scipy.special import ndtr, ndtri, softmax

from inpp.models.tallies.smoothing import Shares
from inpp.storage.arrays import pack_arrays, unpack_arrays
from inpp.storage.errors import InputError
from inpp.tables import NumericColumn, Schema
from inpp.tables.tallies import TallyLayout

_STORED = "prior", "shares", "values", "paired", "covariances"
_FREEDOM = 8  # of the t distribution, whose heavy tails forgive a noisy covariance
_RIDGE = 0.3
_MOST_WEIGHT = 2
_ODDS = 2  # how far two classes' log odds bend a column's values


class Sample(NamedTuple):
    """Made-up people: their lines in `layout.fine`, and the classes that they were drawn from."""

    lines: np.ndarray
    codes: np.ndarray


@dataclass(frozen=True, eq=False)
class Population:
    """Each class's `prior` share, and its `shares`, (fine lines, classes), of each column's lines.

    Each line has one of the `values`. Within a class the columns are independent, except that the
    values of the `paired` ones have `covariances`, (blocks, paired, paired). Where each class has a
    block of its own, the paired numbers follow a multivariate t distribution. All else is a
    Gaussian copula. `slope` and `shift` calibrate the chances.

    A time or a measurement has two classes here, and `outcomes` count the people in its cells.
    """

    layout: TallyLayout
    prior: np.ndarray
    shares: np.ndarray
    values: np.ndarray
    paired: np.ndarray = field(default_factory=lambda: np.empty(0, int))
    covariances: np.ndarray = field(default_factory=lambda: np.empty((1, 0, 0)))
    slope: float = 1
    shift: np.ndarray | float = 0
    outcomes: np.ndarray = field(default_factory=lambda: np.empty(0))

    @classmethod
    def independent(cls, layout: TallyLayout, smoothed: Shares) -> Self:
        """Make D_EN's population, in which the density runs smoothly from range to range."""
        shares, values = np.zeros(layout.fine.shape), np.zeros(layout.fine.shape[0])
        for (column, at), (_, fine) in zip(layout.columns(), layout.fine.columns(), strict=True):
            own = smoothed.given_class[at]
            if isinstance(column, NumericColumn):
                sizes = np.bincount(layout.of_fine[fine] - at.start)
                middles, places = sizes.cumsum() - sizes / 2, np.arange(sizes.sum()) + 0.5
                own = softmax([np.interp(places, middles, np.log(c / sizes)) for c in own.T], 1).T
            missing = smoothed.gaps[layout.column_of[at.start]]
            shares[fine], shares[fine.stop] = (1 - missing) * own, missing
            is_ordered = isinstance(column, NumericColumn) or column.ordered
            values[fine] = _values(own, smoothed.prior, is_ordered)
        return cls(layout, smoothed.prior, shares, values)

    @classmethod
    def from_bytes(cls, content: bytes, schema: Schema) -> Self:
        """Read a model's population, to draw from."""
        arrays = unpack_arrays(content, "The model's population")[0]
        try:
            prior, shares, values, paired, covariances = (arrays[name] for name in _STORED)
            population = cls(TallyLayout(schema), prior, shares, values, paired, covariances)
            if population.shares.shape != population.layout.fine.shape:
                raise ValueError("the shares do not fit the schema")
            population.draw(3, np.random.default_rng(0))
        except (LookupError, ValueError, TypeError):
            raise InputError("The model is signed, but is not a model that inpp made.") from None
        return population

    def to_bytes(self) -> bytes:
        return pack_arrays(
            {name: np.ascontiguousarray(getattr(self, name)) for name in _STORED}, {}
        )

    def of_columns(self, schema: Schema) -> Self:
        """Keep only the columns of a schema that leaves some out."""
        is_kept = np.isin(self.layout.schema.names, schema.names)
        lines, pairs = is_kept[self.layout.fine.column_of], is_kept[self.paired]
        return replace(
            self,
            layout=TallyLayout(schema),
            shares=self.shares[lines],
            values=self.values[lines],
            paired=(is_kept.cumsum() - 1)[self.paired[pairs]],
            covariances=self.covariances[:, pairs][:, :, pairs],
        )

    def mean_of(self, values: np.ndarray) -> np.ndarray:
        """Give each class's mean of some values of the lines, as (classes, columns)."""
        return self.layout.fine.by_column(self.shares * values[:, None]).T

    @cached_property
    def means(self) -> np.ndarray:
        return self.mean_of(self.values)

    @cached_property
    def variances(self) -> np.ndarray:
        return np.maximum(self.mean_of(self.values**2) - self.means**2, 1e-3)

    @property
    def has_interactions(self) -> bool:
        """Whether a column's part in the chances depends on other columns."""
        return bool(self._is_joint.any())

    def draw(self, count: int, rng: np.random.Generator, odds: np.ndarray | None = None) -> Sample:
        """Draw people, whose classes have the given `odds` or else their own."""
        odds = self.prior if odds is None else odds
        codes = np.searchsorted(odds.cumsum() / odds.sum(), (np.arange(count) + 0.5) / count)
        codes, fine = rng.permutation(codes), self.layout.fine
        normal = rng.normal(size=(count, len(fine.schema.columns)))
        for block, root in enumerate(self._roots()):
            rows = np.ix_(codes % len(self.covariances) == block, self.paired)
            normal[rows] = normal[rows] @ root
        tails = np.sqrt((_FREEDOM - 2) / rng.chisquare(_FREEDOM, count))
        spreads = np.sqrt(np.diagonal(self.covariances, axis1=1, axis2=2))[:, self._is_joint]
        joint = dict(zip(self.paired[self._is_joint], spreads.T, strict=True))

        lines = np.empty(normal.shape, np.int32)
        for position, (_, at) in enumerate(fine.columns()):
            order, reached = self._reached(at)
            if position in joint:
                values = self.means[codes, position]
                values += joint[position][codes] * tails * normal[:, position]
                found = np.searchsorted(
                    (self.values[order[1:]] + self.values[order[:-1]]) / 2, values
                )
            else:
                ladder = (reached + np.arange(len(odds))).T.ravel()
                found = np.searchsorted(ladder, codes + ndtr(normal[:, position])) - codes * len(
                    order
                )
            is_missing = rng.random(count) < self.shares[at.stop, codes]
            lines[:, position] = np.where(is_missing, at.stop, order.take(found, mode="clip"))
        return Sample(lines, codes)

    def logits(self, lines: np.ndarray) -> np.ndarray:
        """Give each class's log odds for each row, up to a constant of the row."""
        joint = self.paired[self._is_joint]
        ratios = self._least_squares() if self.layout.schema.measured else self._ratios()
        logits = np.zeros((len(lines), len(self.prior)))
        for position in np.setdiff1d(np.arange(lines.shape[1]), joint):
            logits += ratios[lines[:, position]]
        if len(joint):
            values = self.values[lines[:, joint]]
            for code, covariance in enumerate(self.covariances):
                root = np.linalg.cholesky(covariance[np.ix_(self._is_joint, self._is_joint)])
                white = (values - self.means[code, joint]) @ np.linalg.inv(root).T
                distances = np.log1p((white**2).sum(axis=1) / _FREEDOM)
                logits[:, code] -= (_FREEDOM + len(joint)) / 2 * distances + np.log(
                    root.diagonal()
                ).sum()
        return self.slope * logits + self.shift + np.log(self.prior)

    @cached_property
    def _is_joint(self) -> np.ndarray:
        """Which of the paired columns follow the t distribution."""
        columns = [self.layout.schema.columns[position] for position in self.paired]
        is_number = [isinstance(each, NumericColumn) and each.cells > 2 for each in columns]
        return np.array(is_number, bool) & (len(self.covariances) > 1)

    def _ratios(self) -> np.ndarray:
        """Give each line's log likelihoods, weighed so that columns that agree count only once.

        That is linear discriminant analysis of the trends of the log likelihoods in the values.
        """
        fine, ratios = self.layout.fine, np.log(self.shares)
        ratios -= ratios.mean(axis=1, keepdims=True)
        masses, places = self.shares.mean(axis=1), np.flatnonzero(~self._is_joint)
        centred = self.values - self.means.mean(axis=0)[fine.column_of]
        trends = fine.by_column((masses * centred)[:, None] * ratios)
        trends /= fine.by_column(masses * centred**2)[:, None] + 1e-9
        trends = (trends * np.sqrt(self.prior @ self.variances)[:, None])[self.paired[places]]
        common = _correlations(self.covariances.mean(axis=0))[np.ix_(places, places)]
        wanted = np.linalg.solve(common + _RIDGE * np.eye(len(places)), (1 + _RIDGE) * trends)
        weights = np.ones(len(fine.schema.columns))
        weights[self.paired[places]] = (wanted * trends).sum(axis=1) / (
            (trends**2).sum(axis=1) + 1e-12
        )
        return ratios * weights.clip(0, _MOST_WEIGHT)[fine.column_of, None]

    def _least_squares(self) -> np.ndarray:
        """Give each line's part in a ridge regression of a measurement's share on the values.

        Unlike a likelihood ratio, it does not run away where a line holds only one of the classes.
        """
        fine, spreads = self.layout.fine, np.sqrt(self.prior @ self.variances)
        common = np.eye(len(spreads))
        common[np.ix_(self.paired, self.paired)] = _correlations(self.covariances[0])
        apart = (self.means[1] - self.means[0]) / spreads
        slopes = np.linalg.solve(common + _RIDGE * np.eye(len(spreads)), (1 + _RIDGE) * apart)
        centred = self.values - self.means.mean(axis=0)[fine.column_of]
        return np.outer(centred * (slopes / spreads)[fine.column_of], [0, 1])

    def _reached(self, at: slice) -> tuple[np.ndarray, np.ndarray]:
        """Give a column's lines by rising value, and the share of each class up to each."""
        order = at.start + np.argsort(self.values[at], kind="stable")
        reached = self.shares[order].cumsum(axis=0)
        return order, reached / reached[-1]

    def _roots(self) -> list[np.ndarray]:
        """Give for each block a square root of the correlations of the copula's normal variables.

        Cutting such a variable into a few lines weakens its correlations, so they are stronger.
        """
        columns, kept = list(self.layout.fine.columns()), np.ones(len(self.paired))
        for place in np.flatnonzero(~self._is_joint):
            position = self.paired[place]
            order, reached = self._reached(columns[position][1])
            density = np.exp(-(ndtri(reached[:-1]) ** 2) / 2) / np.sqrt(2 * np.pi)
            covariance = (
                np.diff(self.values[order]) @ density * (1 - self.shares[columns[position][1].stop])
            )
            kept[place] = (
                self.prior @ covariance / np.sqrt(self.prior @ self.variances[:, position])
            )
        kept, roots = kept.clip(0.5, 1), []
        for covariance in self.covariances:
            latent = np.clip(_correlations(covariance) / np.outer(kept, kept), -1, 1)
            lengths, axes = np.linalg.eigh(latent)
            root = axes * np.sqrt(np.maximum(lengths, 0.005)) @ axes.T
            roots.append(root / np.linalg.norm(root, axis=0))
        return roots


def _correlations(covariance: np.ndarray) -> np.ndarray:
    spreads = np.sqrt(covariance.diagonal())
    return covariance / np.outer(spreads, spreads)


def _values(shares: np.ndarray, prior: np.ndarray, is_ordered: bool) -> np.ndarray:
    """Give a column's lines standardised values: by place and rank, or as best part the classes."""
    masses, places = shares @ prior, np.arange(len(shares))

    def standardised(values: np.ndarray) -> np.ndarray:
        centred = values - masses @ values
        return centred / np.sqrt(masses @ centred**2 + 1e-15)

    if is_ordered:
        trend = standardised(standardised(places) + standardised(masses.cumsum() - masses / 2))
        if len(prior) != 2:
            return trend
        odds = np.log(shares[:, 1] / shares[:, 0])
        return standardised(trend + _ODDS * odds * np.sign(masses @ (odds * trend)))
    ratios = np.log(shares)
    ratios -= ratios.mean(axis=1, keepdims=True)
    ratios -= masses @ ratios
    axis = np.linalg.svd(np.sqrt(masses)[:, None] * ratios, full_matrices=False)[2][0]
    return standardised(ratios @ axis + 1e-6 * places)
