"""A model's figures at sites that it never saw, and all of them pooled."""

from collections.abc import Mapping, Sequence
from typing import Self

from inpp.models.evaluation.metrics import Undefined
from inpp.models.evaluation.sites import meta_analysis
from inpp.models.evaluation.sites.meta_analysis import Pooled, SiteFigure, with_interval
from inpp.models.evaluation.sites.score_tallies import performance_of
from inpp.storage.values import Value
from inpp.tables.answers import Answer, Performance, Question

SCALES = {
    "auroc": meta_analysis.LOGIT,
    "calibration_slope": meta_analysis.PLAIN,
    "observed_expected": meta_analysis.LOG,
}
# Noise is even about an AUROC, and not about its logit.
_NOISY_SCALES = SCALES | {"auroc": meta_analysis.SHARE}


class SiteValidation(Value):
    """`left_out` are the sites that the scored model lacked, or none if it was the model itself.

    With a `record_epsilon`, the figures are from a noisy tally, and `rows` estimates the people.
    """

    name: str
    rows: int
    people: int
    left_out: tuple[str, ...]
    record_epsilon: float | None
    auroc: SiteFigure | None
    calibration_slope: SiteFigure | None
    observed_expected: SiteFigure | None


class Validation(Value):
    """The figures are of the class `positive` against the rest, or else means over the classes.

    `absent` says why each other site has none, and `notes` how the models without a site were made.
    """

    model: str
    asked: str
    positive: str | None
    sites: tuple[SiteValidation, ...]
    auroc: Pooled | None
    calibration_slope: Pooled | None
    observed_expected: Pooled | None
    absent: dict[str, str]
    notes: tuple[str, ...]

    @classmethod
    def of(
        cls,
        answers: Mapping[str, tuple[Question, Answer]],
        absent: Mapping[str, str],
        *,
        model: str,
        asked: str = "",
        positive: str = "",
        notes: Sequence[str] = (),
    ) -> Self:
        absent, sites, measured = dict(absent), [], list[Performance]()
        tallies = [answer.tally for _, answer in answers.values() if answer.tally]
        for name, (question, answer) in answers.items():
            tally, figures = answer.tally, answer.performance
            try:
                figures = performance_of(tally, tallies) if tally else figures
            except Undefined as cause:
                absent[name] = f"It gives no figure: {cause}."
                continue
            assert figures is not None
            measured.append(figures)
            sites.append(
                SiteValidation(
                    name=name,
                    rows=figures.rows,
                    people=figures.people,
                    left_out=question.left_out,
                    record_epsilon=question.record_epsilon if tally else None,
                    **{
                        figure: (own := getattr(figures, figure)) and with_interval(own, scale)
                        for figure, scale in (_NOISY_SCALES if tally else SCALES).items()
                    },
                )
            )
        is_noisy = 2 * sum(bool(site.record_epsilon) for site in sites) > len(sites)
        pooled = {
            figure: meta_analysis.pool([m for p in measured if (m := getattr(p, figure))], scale)
            for figure, scale in (_NOISY_SCALES if is_noisy else SCALES).items()
        }
        return cls(
            model=model,
            asked=asked,
            positive=positive or None,
            sites=tuple(sites),
            absent=absent,
            notes=tuple(notes),
            **pooled,
        )
