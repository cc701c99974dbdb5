"""What the card says of a pooled regression."""

import math
from typing import Self

from pydantic import Field

from inpp.storage.values import Value

_Z = 1.959963984540054  # for 95%
_OVERFLOWS = 700


class Coefficient(Value):
    """The log odds ratio of `outcome` against the reference class, and its Wald interval.

    It is for one unit of a numeric `column`, or for a `category` against the `reference` one.
    Without a column it is the intercept. A ratio too large for a number is None.
    """

    outcome: str
    column: str | None
    category: str | None
    reference: str | None
    estimate: float
    standard_error: float
    odds_ratio: float | None
    low: float | None
    high: float | None
    p_value: float

    @classmethod
    def of(cls, estimate: float, standard_error: float, **names: str | None) -> Self:
        ends = {"odds_ratio": 0, "low": -_Z, "high": _Z}
        logs = {name: estimate + z * standard_error for name, z in ends.items()}
        ratios = {name: math.exp(log) if log < _OVERFLOWS else None for name, log in logs.items()}
        p_value = math.erfc(abs(estimate) / (standard_error or math.inf) / math.sqrt(2))
        figures = {"estimate": estimate, "standard_error": standard_error, "p_value": p_value}
        return cls.model_validate(names | figures | ratios)


class OmittedTerm(Value):
    """A column, or one of its categories, that has no coefficient."""

    column: str
    category: str | None
    cause: str
    remedy: str

    def __str__(self) -> str:
        term = (
            repr(self.column) if self.category is None else f"{self.category!r} in {self.column!r}"
        )
        return f"{term} has no odds ratio. {self.cause} {self.remedy}"


class RegressionReport(Value):
    """A pooled regression's fit.

    `people` are rows where an owner has no person column. With fewer people than rows, the standard
    errors are `clustered` by person.

    `gaps` has the share of rows, rounded up to a hundredth, in which a column was filled in: a
    number with the pooled mean, and a category with the pooled shares. `clipped_to` has the columns
    that were held to a declared range. It does not say whether any value lay beyond it.

    With `site_terms` each site had an intercept of its own, so that the `one_class_sites` told
    nothing of the odds ratios. The intercept among the `coefficients` is then the one at which as
    many of each class are expected as were observed, over all the sites.
    """

    rows: int
    people: int
    clustered: bool
    reference_class: str
    log_likelihood: float
    coefficients: tuple[Coefficient, ...]
    gaps: dict[str, float]
    omitted: tuple[OmittedTerm, ...]
    site_terms: bool = False
    one_class_sites: int = 0
    clipped_to: dict[str, tuple[float, float]] = Field(default_factory=dict)
