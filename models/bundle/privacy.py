"""What a card says of a model that learned from tallies."""

from inpp.storage.values import Value

FROM_TALLIES = "tallies"  # in place of a learner's name


class SurvivalCurve(Value):
    """A Kaplan-Meier curve from smoothed noisy counts, and the people `at_risk` at its `times`."""

    group: str
    times: tuple[float, ...]
    survival: tuple[float, ...]
    at_risk: tuple[int, ...]


class TallyReport(Value):
    """`people` is a noisy count, and `noise` the standard deviation of a summed count of D_EN.

    The owners that `answered` sent D_IN about this job's D_EN. Those of `earlier` had answered
    about another, and the `silent` not at all. `paired` columns had their products measured.

    The figures are of D_EN's own score, on the very people that it counted, by D_IN's noisy counts.
    A time to an event has `curves`: that of "all", and those of that score's groups of risk.
    """

    people: int
    noise: float
    answered: tuple[str, ...] = ()
    earlier: tuple[str, ...] = ()
    silent: tuple[str, ...] = ()
    paired: int = 0
    in_sample_auroc: float | None = None
    in_sample_accuracy: float | None = None
    curves: tuple[SurvivalCurve, ...] = ()
