"""A fit's Wald test for each term, and the odds ratios of its splines and interactions."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal

import numpy as np

from inpp.federated.regression.design import Design
from inpp.models.bundle.regression import Level, Ratio, SplineCurve, WaldTest
from inpp.models.explanation import low_and_high
from inpp.tables import NumericColumn

_POINTS = 41
_REACH = 2  # standard deviations about the mean, which a curve covers besides its knots
_ROUNDING = 1e-12


def outcome_names(design: Design) -> list[str]:
    """Name what each row of the coefficients is of: a class, or else the label."""
    schema = design.expansion.schema
    return [schema.label] if schema.axis else [schema.classes[code] for code in design.classes[1:]]


def wald_tests(design: Design, estimates: np.ndarray, covariance: np.ndarray) -> Iterator[WaldTest]:
    """Test each column with its interactions, each spline's bend, and each interaction.

    Each set holds every higher-order term of its members, so no test depends on the scaling.
    """
    from scipy.special import chdtrc

    terms = [design.expansion.factors(number) for number in design.terms]
    columns = [{factor.column for factor in term} for term in terms]
    curved = [{factor.column for factor in term if factor.piece} for term in terms]
    sets: list[tuple[Literal["whole", "non-linear", "interaction"], tuple[str, ...], list[bool]]]
    sets = []
    for name in design.expansion.schema.names:
        sets.append(("whole", (name,), [name in each for each in columns]))
        sets.append(("non-linear", (name,), [name in each for each in curved]))
    for pair in design.expansion.formula.interactions:
        sets.append(("interaction", pair, [each == {*pair} for each in columns]))
    for part, names, is_in in sets:
        if any(is_in):
            tested = np.tile([False, *is_in], design.shape[0])
            statistic, df = _wald(estimates[tested], covariance[np.ix_(tested, tested)])
            p_value = float(chdtrc(df, statistic)) if df else 1
            yield WaldTest(part=part, columns=names, chi_square=statistic, df=df, p_value=p_value)


def _wald(estimates: np.ndarray, covariance: np.ndarray) -> tuple[float, int]:
    """Give χ² and its degrees of freedom, which are fewer where few people leave it singular."""
    variances, axes = np.linalg.eigh(covariance)
    is_real = variances > _ROUNDING * variances.max()
    return float(((estimates @ axes)[is_real] ** 2 / variances[is_real]).sum()), int(is_real.sum())


class Comparisons:
    """Works out log odds ratios between rows that differ in one column.

    Unless one is set, every other column is at its mean or its reference.
    """

    def __init__(
        self,
        design: Design,
        estimates: np.ndarray,
        covariance: np.ndarray,
        references: Mapping[str, str],
    ) -> None:
        self._design, self._references = design, references
        self._schema, self._formula = design.expansion.schema, design.expansion.formula
        self._estimates = estimates.reshape(design.shape)
        self._covariance = covariance.reshape(*design.shape, *design.shape)
        self._layout = {column.name: (column, at) for column, at in self._schema.layout()}
        self._fitted = design.expansion.columns(design.terms)

    def curves(self) -> Iterator[SplineCurve]:
        """Give each spline's curve."""
        for name in (name for name in self._fitted if name in self._formula.knots):
            knots, against = self._formula.knots[name], self._changes(name)[0][1]
            low, high = self._about_the_mean(name, _REACH)
            evenly = np.linspace(min(low, knots[0]), max(high, knots[-1]), _POINTS)
            values = np.union1d(evenly, knots).tolist()
            changes = [(value, against) for value in values]
            for outcome, estimates, errors in self._compare(name, changes, {}):
                yield SplineCurve(
                    outcome=outcome,
                    column=name,
                    against=float(against),
                    values=values,
                    estimates=tuple(estimates),
                    standard_errors=tuple(errors),
                )

    def ratios(self) -> Iterator[Ratio]:
        """Give those of the columns whose coefficients say nothing by themselves."""
        pairs = [each for each in self._formula.interactions if {*each} <= {*self._fitted}]
        for name in self._fitted:
            others = [other for pair in pairs if name in pair for other in pair if other != name]
            settings = [{other: value} for other in others for value in self._values(other)]
            if name in self._formula.knots and not settings:
                settings = [{}]
            changes = self._changes(name)
            for where in settings:
                for outcome, estimates, errors in self._compare(name, changes, where):
                    for (value, against), log, error in zip(
                        changes, estimates, errors, strict=True
                    ):
                        yield Ratio(
                            outcome=outcome,
                            column=name,
                            value=value,
                            against=against,
                            where=where,
                            estimate=log,
                            standard_error=error,
                        )

    def _values(self, name: str) -> Sequence[Level]:
        """Give a column's fitted categories, or its knots, or else a low and a high value."""
        column, at = self._layout[name]
        if isinstance(column, NumericColumn):
            return self._formula.knots.get(name) or low_and_high(
                column, self._about_the_mean(name, 1)
            )
        levels = enumerate(column.categories, at.start)
        return [self._references[name], *(each for n, each in levels if n in self._design.terms)]

    def _changes(self, name: str) -> list[tuple[Level, Level]]:
        """Pair each of a column's values with its reference, its middle knot or its low value."""
        values = self._values(name)
        against = values[(len(values) - 1) // 2 if name in self._formula.knots else 0]
        return [(value, against) for value in values if value != against]

    def _about_the_mean(self, name: str, deviations: float) -> np.ndarray:
        column, at = self._layout[name]
        assert isinstance(column, NumericColumn)
        ends = self._design.centre[at] + deviations * self._design.scale[at] * np.array([-1, 1])
        return np.asarray(ends.clip(column.starts[0], column.ends[-1]))

    def _compare(
        self, name: str, changes: Sequence[tuple[Level, Level]], where: Mapping[str, Level]
    ) -> Iterator[tuple[str, list[float], list[float]]]:
        """Yield each class, with the log odds ratio of each change and its standard error."""
        after, before = (
            self._design.inputs_of(np.array([self._row({**where, name: value}) for value in side]))
            for side in zip(*changes, strict=True)
        )
        moved = after - before
        for n, outcome in enumerate(outcome_names(self._design)):
            variances = ((moved @ self._covariance[n, :, n]) * moved).sum(axis=1).clip(0)
            estimates = moved @ self._estimates[n]
            yield outcome, estimates.tolist(), np.sqrt(variances).tolist()

    def _row(self, given: Mapping[str, Level]) -> np.ndarray:
        row = self._design.centre.copy()
        for name, value in {**self._references, **given}.items():
            column, at = self._layout[name]
            if isinstance(column, NumericColumn):
                row[at] = value
            else:
                row[at] = [each == value for each in column.categories]
        return row
