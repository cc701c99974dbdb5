"""A fit's Wald test for each term, and each spline's curve."""

from collections.abc import Iterator, Mapping
from typing import Literal

import numpy as np
from scipy.special import chdtrc

from inpp.federated.regression.design import Design
from inpp.models.bundle.regression import SplineCurve, WaldTest

_POINTS = 41
_REACH = 2  # standard deviations about the mean, which a curve covers besides its knots
_ROUNDING = 1e-12


def wald_tests(design: Design, estimates: np.ndarray, covariance: np.ndarray) -> Iterator[WaldTest]:
    """Test each column with its interactions, each spline's bend, and each interaction.

    Each set holds every higher-order term of its members, so no test depends on the scaling.
    """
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


def spline_curves(
    design: Design, estimates: np.ndarray, covariance: np.ndarray, references: Mapping[str, str]
) -> Iterator[SplineCurve]:
    """Give each spline's log odds ratio against a middle knot.

    The columns that it interacts with are at their means, or at their `references`.
    """
    expansion, (others, width) = design.expansion, design.shape
    usual = design.centre.copy()
    for column, at in expansion.schema.categorical():
        usual[at] = [name == references[column.name] for name in column.categories]
    blocks = covariance.reshape(others, width, others, width)
    for column, at in expansion.schema.numeric():
        if at not in expansion.knots or at not in design.terms:
            continue
        knots = expansion.knots[at]
        reach = design.centre[at] + _REACH * design.scale[at] * np.array([-1, 1])
        low, high = reach.clip(column.starts[0], column.ends[-1])
        values = np.union1d(np.linspace(min(low, knots[0]), max(high, knots[-1]), _POINTS), knots)
        against = knots[(len(knots) - 1) // 2]
        rows = np.tile(usual, (len(values), 1))
        rows[:, at] = values
        inputs = design.inputs_of(rows)
        inputs -= inputs[values == against]
        for n, own in enumerate(estimates.reshape(design.shape)):
            variances = ((inputs @ blocks[n, :, n]) * inputs).sum(axis=1)
            yield SplineCurve(
                outcome=expansion.schema.classes[design.classes[1 + n]],
                column=column.name,
                against=against,
                values=values.tolist(),
                estimates=(inputs @ own).tolist(),
                standard_errors=np.sqrt(variances.clip(0)).tolist(),
            )
