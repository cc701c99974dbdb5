"""The figures of a risk report on which a policy can set ceilings."""

from collections.abc import Mapping

from inpp.privacy.risk.attacks import Risk


def above_ceilings(risk: Risk | None, ceilings: Mapping[str, float]) -> dict[str, float | None]:
    """The figures that pass their ceilings. One that could not be measured counts, as None."""
    if risk is None:
        return dict.fromkeys(ceilings)
    figures = risk.figures()
    return {
        name: figures[name].value
        for name, ceiling in ceilings.items()
        if name in figures and figures[name].value > ceiling
    }


def describe_excess(risk: Risk | None, ceilings: Mapping[str, float]) -> list[str]:
    """Word the excesses for the steward alone: the operator is never told a figure."""
    return [
        f"The policy sets `max_{name}` = {ceilings[name]:g}, and "
        + (
            "there are too few people to measure it."
            if value is None
            else f"this release is above it, at {value:.3f}."
        )
        for name, value in above_ceilings(risk, ceilings).items()
    ]
