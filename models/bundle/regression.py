"""What the card says of a pooled regression."""

import math
from typing import TYPE_CHECKING, Literal, NamedTuple, Self, TypeAlias

from pydantic import Field

from inpp.models.bundle.formula import Formula
from inpp.storage.values import Value

if TYPE_CHECKING:  # the commands load this module for their help, and no numpy
    from inpp.tables import Schema

Z_95 = 1.959963984540054
_OVERFLOWS = 700

Level: TypeAlias = float | str
Kind: TypeAlias = Literal["logistic", "cox", "linear"]


class Effects(NamedTuple):
    """A kind of regression, with the words for it, for what it estimates, and for a site's term."""

    kind: Kind
    model: str
    one: str
    site_term: str = "an intercept"

    @property
    def many(self) -> str:
        return f"{self.one}s"


def effects_of(schema: "Schema") -> Effects:
    if schema.time:
        return Effects("cox", "Cox regression", "hazard ratio", "a baseline hazard")
    if schema.measured:
        return Effects("linear", "linear regression", "mean difference")
    return Effects("logistic", "logistic regression", "odds ratio")


class Factor(Value):
    """A numeric column, a `category` of another, or from `piece` 1 on a non-linear part."""

    column: str
    category: str | None = None
    piece: int = 0

    def __str__(self) -> str:
        """
        >>> print(Factor(column="age", piece=2), Factor(column="sex", category="female"))
        age'' sex=female
        """
        if self.category is None:
            return self.column + "'" * self.piece
        return f"{self.column}={self.category}"


class Coefficient(Value):
    """The log odds ratio of `outcome` against the reference class, and its Wald interval.

    It is for one unit of a numeric `column`, or for a `category` against the `reference` one.
    Without a column it is the intercept. A ratio too large for a number is None.

    A spline has one for each `piece`. An interaction's term is multiplied by the factor `times`.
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
    piece: int = 0
    times: Factor | None = None

    @classmethod
    def of(cls, estimate: float, standard_error: float, **names: object) -> Self:
        ends = {"odds_ratio": 0, "low": -Z_95, "high": Z_95}
        logs = {name: estimate + z * standard_error for name, z in ends.items()}
        ratios = {name: math.exp(log) if log < _OVERFLOWS else None for name, log in logs.items()}
        p_value = math.erfc(abs(estimate) / (standard_error or math.inf) / math.sqrt(2))
        figures = {"estimate": estimate, "standard_error": standard_error, "p_value": p_value}
        return cls.model_validate(names | figures | ratios)

    @property
    def factors(self) -> list[Factor]:
        """Those whose product is its term."""
        if self.column is None:
            return []
        own = Factor(column=self.column, category=self.category, piece=self.piece)
        return [own, self.times] if self.times else [own]


class WaldTest(Value):
    """A test that some coefficients are all zero, for every class.

    They are a column's with its interactions, a spline's non-linear ones, or an interaction's.
    """

    part: Literal["whole", "non-linear", "interaction"]
    columns: tuple[str, ...]
    chi_square: float
    df: int
    p_value: float


class SplineCurve(Value):
    """The log odds ratio of `outcome` at some `values` of a column, `against` one of them."""

    outcome: str
    column: str
    against: float
    values: tuple[float, ...]
    estimates: tuple[float, ...]
    standard_errors: tuple[float, ...]


class Ratio(Value):
    """The log odds ratio of a column's `value` against another, `where` a second has some value."""

    outcome: str
    column: str
    value: Level
    against: Level
    where: dict[str, Level]
    estimate: float
    standard_error: float

    def with_interval(self) -> Coefficient:
        names = {"outcome": self.outcome, "column": self.column}
        return Coefficient.of(
            self.estimate, self.standard_error, category=None, reference=None, **names
        )


class OmittedTerm(Value):
    """A column, one of its categories, or a further term by its name, that has no coefficient."""

    column: str
    category: str | None
    cause: str
    remedy: str

    def describe(self, effect: str) -> str:
        term = (
            repr(self.column) if self.category is None else f"{self.category!r} in {self.column!r}"
        )
        return f"{term} has no {effect}. {self.cause} {self.remedy}"


class RegressionReport(Value):
    """A pooled regression's fit.

    By its `kind`, the estimates are log odds ratios, log hazard ratios, or differences in the mean.
    Cox's has no intercept, and only a logistic one has a `reference_class`.

    `people` are rows where an owner has no person column. With fewer people than rows, the standard
    errors are `clustered` by person.

    `gaps` has the share of rows, rounded up to a hundredth, in which a column was filled in: a
    number with the pooled mean, and a category with the pooled shares. `clipped_to` has the columns
    that were held to a declared range. It does not say whether any value lay beyond it.

    With `site_terms` each site had an intercept of its own, so that the `one_class_sites` told
    nothing of the odds ratios. The intercept among the `coefficients` is then the one at which as
    many of each class are expected as were observed, over all the sites.

    A column with a spline or an interaction has `ratios`, which its coefficients do not show.
    If it `refits_at_home`, each site validates it by one Newton step to the fit without its rows.
    """

    kind: Kind = "logistic"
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
    formula: Formula = Formula()
    tests: tuple[WaldTest, ...] = ()
    curves: tuple[SplineCurve, ...] = ()
    ratios: tuple[Ratio, ...] = ()
    refits_at_home: bool = False
