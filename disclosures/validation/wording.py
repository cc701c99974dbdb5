"""A model's validation across sites, in words, a table and CSV."""

from collections.abc import Callable, Iterable, Iterator, Mapping
from typing import Any, NamedTuple

from inpp.disclosures.summaries.wording import describe_absent, written_count
from inpp.disclosures.validation.moments import REACH
from inpp.disclosures.validation.server.comparison import Comparison
from inpp.disclosures.validation.server.meta_analysis import FEWEST_FOR_INTERVAL, Pooled
from inpp.disclosures.validation.server.validation import (
    FIGURES_OF,
    SiteValidation,
    SubgroupValidation,
    Validation,
)
from inpp.rendering.figures import SWAPPED, Cell, Grid, written
from inpp.storage.errors import plural
from inpp.storage.notes import Note
from inpp.tables.estimates import Estimate
from inpp.tables.writing import to_csv

CSV_HEADER = ("site", "rows", "figure", "value", "low", "high", "standard_error", "trained")
TOO_WIDE = "too wide to say"

_EXTERNAL = "†"


class Wording(NamedTuple):
    """How a figure is named and explained.

    `ideal` is marked in a plot. An interval `says_nothing` if it spans good and useless.
    """

    title: str
    noun: str
    spec: str
    ideal: float | None
    meaning: str
    says_nothing: Callable[[float, float], bool]


def _spans_all_rankings(low: float, high: float) -> bool:
    return high - low >= 0.5 or (low <= 0.5 and high >= 0.9)


FIGURES = {
    "auroc": Wording(
        "AUROC",
        "AUROC",
        ".3f",
        None,
        "How often a case outranks a non-case. 0.5 is chance.",
        _spans_all_rankings,
    ),
    "c_index": Wording(
        "C-index",
        "C-index",
        ".3f",
        None,
        "How often, of two people, the one whose event came first had the higher risk. 0.5 is "
        "chance.",
        _spans_all_rankings,
    ),
    "brier": Wording(
        "Brier score",
        "Brier score",
        ".3f",
        None,
        "The mean squared error of the risks by the horizon. 0 is ideal.",
        lambda low, high: high - low >= 0.25,
    ),
    "r2": Wording(
        "R²",
        "R²",
        ".3f",
        None,
        "The share of the variance within a site that the predictions explain.",
        lambda low, high: low <= 0 and high >= 0.6,
    ),
    "rmse": Wording(
        "RMSE",
        "RMSE",
        ".4g",
        None,
        "The root of the mean squared error, in the measurement's unit.",
        lambda low, high: high > 4 * low,
    ),
    "calibration_slope": Wording(
        "Calibration slope",
        "calibration slope",
        ".2f",
        1,
        "Below 1 the predictions are too extreme; above, too timid.",
        lambda low, high: low <= 0 and high >= 2,
    ),
    "observed_expected": Wording(
        "Observed / expected",
        "ratio of observed to expected",
        ".2f",
        1,
        "Above 1 the site has more cases than the model expects.",
        lambda low, high: low <= 1 / 3 and high >= 2,
    ),
}


def figures_of(outcome: str) -> dict[str, Wording]:
    """Give those that a kind of outcome has."""
    return {name: FIGURES[name] for name in FIGURES_OF[outcome]}


def figures_in(validation: Validation) -> dict[str, Wording]:
    """Give those that are pooled, or that some site has."""
    holders = validation, *validation.sites
    return {name: w for name, w in FIGURES.items() if any(getattr(h, name) for h in holders)}


def all_pooled(validation: Validation) -> list[Pooled]:
    """Give the figures that could be pooled."""
    return list(filter(None, (getattr(validation, name) for name in FIGURES)))


def pooled_cell(pooled: Pooled | None, spec: str) -> Cell:
    if pooled is None:
        return Cell("not given")
    if pooled.low is None or pooled.high is None:
        return Cell(format(pooled.value, spec))
    return written(Estimate(value=pooled.value, low=pooled.low, high=pooled.high), spec)


def overall(found: Validation | SubgroupValidation | Comparison, figure: str) -> Estimate | None:
    """Give the pooled figure if it has an interval, or else that of the only site."""
    pooled = getattr(found, figure)
    if pooled and pooled.low is not None:
        return Estimate(value=pooled.value, low=pooled.low, high=pooled.high)
    own = [each for site in found.sites if (each := getattr(site, figure))]
    return own[0] if pooled and pooled.sites == len(own) == 1 else None


def overall_cell(
    found: Validation | SubgroupValidation | Comparison, figure: str, spec: str = ""
) -> Cell:
    """Write the `overall` figure, or else the pooled value alone."""
    estimate, spec = overall(found, figure), spec or FIGURES[figure].spec
    return written(estimate, spec) if estimate else pooled_cell(getattr(found, figure), spec)


def new_site_ends(pooled: Pooled | None, wording: Wording) -> tuple[float, float] | None:
    """Give the range in which a new site would fall, if there is one and it says anything."""
    if pooled is None or pooled.new_site_low is None or pooled.new_site_high is None:
        return None
    ends = pooled.new_site_low, pooled.new_site_high
    return None if wording.says_nothing(*ends) else ends


def new_site_range(pooled: Pooled | None, wording: Wording) -> str:
    if ends := new_site_ends(pooled, wording):
        return " to ".join(f"{end:z{wording.spec}}" for end in ends)
    return "-" if pooled is None or pooled.new_site_low is None else TOO_WIDE


def describe_subject(validation: Validation) -> str:
    if not validation.sites:
        return f"No site has given figures for {validation.model}."
    rows = plural(sum(site.rows for site in validation.sites), "row")
    if any(site.record_epsilon for site in validation.sites):
        rows = f"about {rows}"
    classes = (
        f"The figures are of the class {validation.positive!r}."
        if validation.positive
        else "The figures are means over the classes, each against the rest. `--positive CLASS` "
        "gives those of one, with its ratio of observed to expected."
    )
    if validation.outcome == "time":
        classes = f"The figures are of the {validation.positive}, and allow for censoring."
    elif validation.outcome == "measurement":
        classes = "The figures are of the people within each site."
    sites = plural(len(validation.sites), "site")
    return f"{validation.model} was validated on {rows} at {sites}. {classes}"


def describe_briefly(validation: Validation | None) -> list[str]:
    """Give the pooled figures in one line, if there are any."""
    if not validation:
        return []
    figures = [
        f"{wording.noun} {overall_cell(validation, name)}"
        for name, wording in FIGURES.items()
        if getattr(validation, name)
    ]
    if not figures:
        return []
    where = plural(len(validation.sites), "site")
    line = f"{validation.model}, validated at {where}: {'; '.join(figures)}."
    return [line, *describe_doubts(validation)]


def describe_withheld(withheld: Mapping[str, str]) -> Iterator[Note]:
    by_reason: dict[str, list[str]] = {}
    for name, reason in withheld.items():
        by_reason.setdefault(reason, []).append(FIGURES[name].noun)
    for why, nouns in by_reason.items():
        yield Note(f"There is no pooled {' or '.join(nouns)}. {why}", "not-pooled")


def describe_limits(validation: Validation) -> Iterator[Note]:
    """Say which figures are not given, and which have an interval that says nothing."""
    yield from describe_withheld(validation.withheld)
    for name, wording in FIGURES.items():
        pooled = getattr(validation, name)
        if pooled and pooled.low is not None and wording.says_nothing(pooled.low, pooled.high):
            text = f"The interval of the {wording.noun} is too wide to say anything."
            yield Note(text, "interval-too-wide")


def describe_method(validation: Validation) -> list[str]:
    said, sites = list(_describe_design(validation)), validation.sites
    pooled = all_pooled(validation)
    if any(each.low is not None for each in pooled):
        said.append(
            "Brackets hold 95% intervals. The sites are pooled by random-effects meta-analysis "
            "(Paule-Mandel, with Student's t), with weights that follow their sizes. A new site "
            "like these would fall in its range 19 times in 20."
        )
    if any(each.sites < FEWEST_FOR_INTERVAL for each in pooled):
        said.append("A figure from fewer than three sites has no pooled interval.")
    if any(_is_bounded(site) for site in sites):
        said.append(
            "A site with too few people of a class told only that, and how many the model expects. "
            "It counts in the pooled ratio, and in no other figure."
        )
    has_slopes = any(site.calibration_slope and not site.record_epsilon for site in sites)
    if has_slopes and validation.outcome == "class":
        said.append("The pooled slope, and a small site's own, have Firth's correction.")
    if any(site.people < site.rows for site in sites):
        said.append("The standard errors allow for people with several rows.")
    if noisy := [site.record_epsilon for site in sites if site.record_epsilon]:
        source = (
            "sums of errors" if validation.outcome == "measurement" else "a tally of the scores"
        )
        said.append(
            f"At {plural(len(noisy), 'site')} the figures come from {source}, with "
            f"noise at ε = {min(noisy):g}{' or more' if min(noisy) < max(noisy) else ''}. The "
            "intervals include that noise. A site whose own figure it hides is still pooled."
        )
    said += _describe_outcome(validation, len(noisy))
    return [*said, *describe_absent(validation.earlier, "Only earlier figures from")]


def _describe_outcome(validation: Validation, noisy: int) -> Iterator[str]:
    if validation.outcome == "time":
        yield "The C-index is Harrell's, over follow-up to the horizon."
        if noisy:
            yield (
                "In a tally, someone who was censored earlier counts in part, as in a life table, "
                "and so a site's rows may be fewer than its people. The C-index from it is "
                "approximate."
            )
    elif validation.outcome == "measurement":
        if noisy:
            yield (
                f"In the sums, an error counts as at most {REACH:g} times the usual one, so a few "
                "gross errors would not show."
            )
    elif not validation.positive:
        if noisy:
            yield "There, a larger class weighs more in the mean."
        if noisy < len(validation.sites):
            yield "Without noise, a site's mean leaves out its classes of fewer than k people."


def _is_bounded(site: SiteValidation) -> bool:
    return bool(site.events and site.events.low < site.events.high and not site.record_epsilon)


def _describe_design(validation: Validation) -> Iterator[str]:
    model, trained = validation.model, [site for site in validation.sites if site.left_out]
    if trained:
        most = max(len(site.left_out) for site in trained)
        yield (
            f"Internal-external cross-validation: sites that trained {model} were left out "
            f"{'in turn' if most == 1 else f'in groups of up to {most}'}, and each scored a model "
            "that had not learned from it."
        )
        yield from validation.notes
    if len(trained) < len(validation.sites):
        who = f"a site marked {_EXTERNAL}" if trained else "each site here"
        yield f"External validation: {who} took no part in training, and scored {model} itself."


def describe_doubts(validation: Validation) -> Iterator[Note]:
    """Warn of the sites whose outcome codes look swapped."""
    if odd := [site.name for site in validation.sites if site.looks_swapped]:
        yield Note(
            f"At {', '.join(odd)}, {SWAPPED}. Any pooled figure has that in it. Check the codes "
            "there before you use one: `inpp compute describe` shows each site's rate.",
            "codes-swapped",
            "compute describe",
        )


def labelled_sites(validation: Validation) -> dict[str, SiteValidation]:
    """Label the sites. Those that trained come first, and beside them the others are marked."""
    trained = {site.name: site for site in validation.sites if site.left_out}
    mark = f" {_EXTERNAL}" if trained else ""
    return trained | {site.name + mark: site for site in validation.sites if not site.left_out}


def site_grid(validation: Validation) -> Grid:
    figures, has_events = figures_in(validation), any(site.events for site in validation.sites)
    sizes = ["Rows", "Events"] if has_events else ["Rows"]
    grid = Grid(["Site", *sizes, *(each.title for each in figures.values())])
    for label, site in labelled_sites(validation).items():
        counts = [f"about {site.rows:,}" if site.record_epsilon else f"{site.rows:,}"]
        if has_events:
            counts.append(written_count(site.events) if site.events else "-")
        cells = (
            written(own, each.spec) if (own := getattr(site, name)) else why_none(site)
            for name, each in figures.items()
        )
        grid.add(label, *counts, *cells)
    pooled = [(getattr(validation, name), each) for name, each in figures.items()]
    blank = [""] * len(sizes)
    if pooled and len(validation.sites) > 1:
        grid.add("Pooled", *blank, *(pooled_cell(p, each.spec) for p, each in pooled))
    if any(p and p.low is not None for p, _ in pooled):
        grid.add("A new site", *blank, *(new_site_range(*pair) for pair in pooled))
        spread = (f"{p.i_squared:.0%}" if p and p.low is not None else "-" for p, _ in pooled)
        grid.add("I²", *blank, *spread)
    return grid


def why_none(site: SiteValidation) -> str:
    """Say in a word or two why a site lacks a figure."""
    if site.record_epsilon:
        return "too uncertain"
    return "too few" if site.events else "undefined"


def validation_csv(validation: Validation) -> str:
    """Write a line for each figure. The site is empty for what is pooled."""
    lines: list[tuple[object, ...]] = []
    for name in figures_in(validation):
        for site in validation.sites:
            if own := getattr(site, name):
                trained = "yes" if site.left_out else "no"
                lines.append((site.name, site.rows, name, *own.model_dump().values(), trained))
        if pooled := getattr(validation, name):
            lines.append(("", None, name, pooled.value, pooled.low, pooled.high, None, None))
            ends = pooled.new_site_low, pooled.new_site_high
            lines.append(("", None, f"{name}_at_new_site", pooled.value, *ends, None, None))
    lines += _extra_lines(validation)
    return to_csv({name: [_text(line[at]) for line in lines] for at, name in enumerate(CSV_HEADER)})


def _extra_lines(validation: Validation) -> Iterator[tuple[object, ...]]:
    """Give the compared score's figures and the subgroups', named as in `auroc | women`."""
    parts: list[tuple[Any, str, Iterable[str]]] = [
        (each, each.name, FIGURES) for each in validation.subgroups
    ]
    if found := validation.compared:
        parts.insert(0, (found, f"beside {found.name}", ("auroc", "score_auroc", "difference")))
    trained = {site.name: "yes" if site.left_out else "no" for site in validation.sites}
    for part, title, names in parts:
        for name in names:
            for site in part.sites:
                if own := getattr(site, name):
                    figures = own.model_dump().values()
                    yield site.name, site.rows, f"{name} | {title}", *figures, trained[site.name]
            if pooled := getattr(part, name):
                yield (
                    "",
                    None,
                    f"{name} | {title}",
                    pooled.value,
                    pooled.low,
                    pooled.high,
                    None,
                    None,
                )


def _text(cell: object) -> str:
    return "" if cell is None else f"{cell:.6g}" if isinstance(cell, float) else str(cell)
