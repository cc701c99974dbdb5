"""A model's validation across sites, in words, a table and CSV."""

from collections.abc import Iterator
from typing import NamedTuple

from inpp.models.evaluation.sites.meta_analysis import FEWEST_FOR_INTERVAL, Pooled
from inpp.models.evaluation.sites.validation import SiteValidation, Validation
from inpp.reports.scores.figures import Cell, Grid, written
from inpp.storage.errors import plural
from inpp.tables.estimates import Estimate
from inpp.tables.writing import to_csv

CSV_HEADER = ("site", "rows", "figure", "value", "low", "high", "standard_error", "trained")

_EXTERNAL = "†"
_FEWEST_FOR_RANGE = 5


class Wording(NamedTuple):
    """`ideal` is marked in a plot."""

    title: str
    spec: str
    ideal: float | None
    meaning: str


FIGURES = {
    "auroc": Wording("AUROC", ".3f", None, "How often a case outranks a non-case. 0.5 is chance."),
    "calibration_slope": Wording(
        "Calibration slope",
        ".2f",
        1,
        "Below 1 the probabilities are too extreme; above, too timid.",
    ),
    "observed_expected": Wording(
        "Observed / expected", ".2f", 1, "Above 1 the site has more cases than the model expects."
    ),
}


def figures_in(validation: Validation) -> dict[str, Wording]:
    return {name: each for name, each in FIGURES.items() if getattr(validation, name)}


def pooled_cell(pooled: Pooled, spec: str) -> Cell:
    if pooled.low is None or pooled.high is None:
        return Cell(format(pooled.value, spec), "")
    return written(Estimate(value=pooled.value, low=pooled.low, high=pooled.high), spec)


def new_site_range(pooled: Pooled, spec: str) -> str:
    if pooled.new_site_low is None:
        return "-"
    return f"{pooled.new_site_low:z{spec}} to {pooled.new_site_high:z{spec}}"


def describe_subject(validation: Validation) -> str:
    if not validation.sites:
        return f"No site has given figures for {validation.model}."
    about = "about " * any(site.record_epsilon for site in validation.sites)
    rows = plural(sum(site.rows for site in validation.sites), "row")
    classes = (
        f"The figures are of the class {validation.positive!r}."
        if validation.positive
        else "The figures are means over the classes, each against the rest. `--positive CLASS` "
        "gives those of one, with its ratio of observed to expected."
    )
    sites = plural(len(validation.sites), "site")
    return f"{validation.model} was validated on {about}{rows} at {sites}. {classes}"


def describe_method(validation: Validation) -> list[str]:
    said = list(_describe_design(validation))
    if len(validation.sites) >= FEWEST_FOR_INTERVAL:
        scale = validation.auroc.scale if validation.auroc else "logit"
        said.append(
            "Brackets hold 95% intervals. The sites are pooled by random-effects meta-analysis "
            f"(Paule-Mandel, with Student's t), on the {scale} scale for the AUROC and the log "
            "scale for the ratio. A new site like these would fall in its range 19 times in 20."
        )
        if len(validation.sites) < _FEWEST_FOR_RANGE:
            said.append("So few sites tell little of how sites vary, which makes that range wide.")
    elif validation.sites:
        said.append("With fewer than three sites there is no pooled interval.")
    if any(not getattr(s, name) for s in validation.sites for name in figures_in(validation)):
        said.append(
            "A figure is undefined, and not pooled, where the model separates a site's classes "
            "perfectly or noise hides it."
        )
    if any(site.people < site.rows for site in validation.sites):
        said.append("The standard errors allow for people with several rows.")
    if noisy := [site.record_epsilon for site in validation.sites if site.record_epsilon]:
        said.append(
            f"At {plural(len(noisy), 'site')} the figures come from a tally of the scores, with "
            f"noise at ε = {max(noisy):g}. The intervals include that noise."
        )
    return said


def _describe_design(validation: Validation) -> Iterator[str]:
    model, trained = validation.model, [site for site in validation.sites if site.left_out]
    if trained:
        most = max(len(site.left_out) for site in trained)
        yield (
            f"Internal-external cross-validation: the sites that trained {model} were left out "
            f"{'in turn' if most == 1 else f'in groups of up to {most}'}, and each scored a model "
            "that had not learned from it."
        )
        yield from validation.notes
    if len(trained) < len(validation.sites):
        who = f"a site marked {_EXTERNAL}" if trained else "each site here"
        yield f"External validation: {who} took no part in training, and scored {model} itself."


def describe_doubts(validation: Validation) -> list[str]:
    reversed_at = [s.name for s in validation.sites if s.auroc and s.auroc.high < 0.5]
    doubt = (
        f"The model does clearly worse than chance at {', '.join(reversed_at)}. The outcome's "
        "codes may be swapped there: `inpp compute describe` shows each site's rate."
    )
    return [doubt] * bool(reversed_at)


def labelled_sites(validation: Validation) -> dict[str, SiteValidation]:
    """Those that trained come first. Beside them, the others are marked."""
    trained = {site.name: site for site in validation.sites if site.left_out}
    mark = f" {_EXTERNAL}" * bool(trained)
    return trained | {site.name + mark: site for site in validation.sites if not site.left_out}


def site_grid(validation: Validation) -> Grid:
    figures = figures_in(validation)
    grid = Grid(["Site", "Rows", *(each.title for each in figures.values())])
    for label, site in labelled_sites(validation).items():
        cells = (
            written(own, each.spec) if (own := getattr(site, name)) else "undefined"
            for name, each in figures.items()
        )
        grid.add(label, f"{'about ' * bool(site.record_epsilon)}{site.rows:,}", *cells)
    pooled = [(getattr(validation, name), each.spec) for name, each in figures.items()]
    if len(validation.sites) > 1:
        grid.add("Pooled", "", *(pooled_cell(*pair) for pair in pooled))
    if len(validation.sites) >= FEWEST_FOR_INTERVAL:
        grid.add("A new site", "", *(new_site_range(*pair) for pair in pooled))
        grid.add(
            "I²", "", *("-" if p.i_squared is None else f"{p.i_squared:.0%}" for p, _ in pooled)
        )
    return grid


def validation_csv(validation: Validation) -> str:
    """A line for each figure. The site is empty for what is pooled."""
    lines: list[tuple[object, ...]] = []
    for name in figures_in(validation):
        for site in validation.sites:
            if own := getattr(site, name):
                trained = "yes" if site.left_out else "no"
                lines.append((site.name, site.rows, name, *own.model_dump().values(), trained))
        pooled = getattr(validation, name)
        lines.append(("", None, name, pooled.value, pooled.low, pooled.high, None, None))
        ends = pooled.new_site_low, pooled.new_site_high
        lines.append(("", None, f"{name}_at_new_site", pooled.value, *ends, None, None))
    return to_csv({name: [_text(line[at]) for line in lines] for at, name in enumerate(CSV_HEADER)})


def _text(cell: object) -> str:
    return "" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell)
