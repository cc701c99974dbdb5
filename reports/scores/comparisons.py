"""Models side by side on the same rows: a simulation's, and an owner's personalised one."""

from collections.abc import Mapping

from inpp.models.evaluation.figures import Figure, covers_both
from inpp.models.evaluation.forecasts import ForecastScores
from inpp.models.evaluation.joining import Joining, verdict_on
from inpp.models.evaluation.scores import Scores
from inpp.rendering.figures import (
    FIGURES,
    AnyScores,
    Grid,
    describe_independence,
    describe_size,
    titles,
    written,
)
from inpp.storage.errors import plural
from inpp.tables.estimates import Estimate


def leading_figures(scores: AnyScores) -> tuple[str, ...]:
    """Choose the figures to show. Of two classes AUROC is first: accuracy hides a rare one."""
    if isinstance(scores, ForecastScores):
        return (*scores.figures,)[:3]
    return ("accuracy", "auroc") if scores.classes else ("auroc", "calibration_slope", "accuracy")


def describe_test(scores: AnyScores) -> list[str]:
    return [
        f"Tested on {describe_size(scores)} that no model saw, with 95% intervals in brackets.",
        *describe_independence(scores),
    ]


def model_grid(models: Mapping[str, AnyScores]) -> Grid:
    names = leading_figures(next(iter(models.values())))
    grid = Grid(["", *titles(names)])
    for title, scores in models.items():
        grid.add(title, *grid.cells(scores, names))
    return grid


def describe_rival(joint: AnyScores, rival: AnyScores, name: str) -> list[str]:
    figure = leading_figures(joint)[0]
    ours, theirs = getattr(joint, figure), getattr(rival, figure)
    if not (isinstance(ours, Estimate) and isinstance(theirs, Estimate)):
        return []
    if covers_both(ours, theirs):
        return [f"By {_noun(figure)}, the joint model and {name} cannot be told apart."]
    standing = "better" if ours.value > theirs.value else "worse"
    return [f"By {_noun(figure)}, the joint model is {standing} than {name}."]


def site_grid(joining: Joining, joint: AnyScores) -> Grid:
    figure = leading_figures(joint)[0]
    title, spec, _ = FIGURES[figure]
    grid = Grid(["Site", "Rows", f"{title} alone", "Gain from joining", "Joining"])
    for site in joining.sites:
        alone = getattr(site, f"alone_{figure}")
        grid.add(
            site.name,
            f"{site.rows:,}",
            "-" if alone is None else format(alone, spec),
            grid.cell(site.gain, f"+{spec}") if site.gain else "it has no labels",
            site.verdict or "-",
        )
    return grid


def describe_alone(joint: AnyScores) -> str:
    """Say which baseline stands for a site alone."""
    learners = "the better of logistic regression and boosting"
    if isinstance(joint, ForecastScores):
        learners = f"ridge {'Cox ' if joint.c_index else ''}regression, at its best penalty,"
    return f"Alone is {learners} on a site's raw rows."


def describe_joining(joining: Joining, joint: AnyScores) -> list[str]:
    figure = leading_figures(joint)[0]

    def mean(gain: Figure) -> str:
        verdict = verdict_on(gain)
        ending = {
            "paid": ", so joining pays",
            "did not pay": ", so joining does not pay",
            "cannot be told apart": ", so joining and staying alone cannot be told apart",
        }
        return f"{written(gain, f'+{FIGURES[figure].spec}')}{ending[verdict] if verdict else ''}."

    paid = sum(site.verdict == "paid" for site in joining.sites)
    lines = [f"Joining paid for {paid} of {plural(len(joining.sites), 'site')}."]
    if joining.mean_gain:
        lines.append(f"The mean gain in {_noun(figure)} is {mean(joining.mean_gain)}")
    if joining.mean_own_gain:
        lines.append(f"On each site's own test rows it is {mean(joining.mean_own_gain)}")
    if lost := [s.name for s in joining.sites if s.own and s.own.verdict == "did not pay"]:
        lines.append(
            f"On their own test rows, these did better alone: {', '.join(lost)}. "
            "Between equal models, one site in 40 would by chance."
        )
    return lines


def describe_loss(personalised: Scores, joint: Scores, worse_by: tuple[str, ...]) -> list[str]:
    """Say that the personalised model is behind, in the figures `worse_by`."""
    if not worse_by:
        return []
    is_noise = all(covers_both(getattr(personalised, n), getattr(joint, n)) for n in worse_by)
    advice = (
        "An interval covers both, so on these rows they cannot be told apart."
        if is_noise
        else "Use the joint model."
    )
    figures = " and ".join(map(_noun, worse_by))
    return [f"The personalised model is worse than the joint model in {figures}. {advice}"]


def _noun(figure: str) -> str:
    return FIGURES[figure].title.replace("Accuracy", "accuracy")
