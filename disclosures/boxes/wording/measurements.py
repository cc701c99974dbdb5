"""How the risk of a release was measured, and the figures for each k, attack and column."""

from collections.abc import Iterator
from functools import partial

from inpp.disclosures.boxes.owner.assessment import Assessment, SweepPoint
from inpp.disclosures.boxes.wording import charts
from inpp.privacy.risk import Risk, Shape
from inpp.rendering.blocks import Details, Picture, Section
from inpp.rendering.figures import Grid, percent, rounded

_ATTACKS = {
    "likelihood_ratio": "likelihood ratio",
    "smallest_box": "smallest box that fits",
    "likelihood_ratio_together": "likelihood ratio, a person's rows in one box",
    "smallest_box_together": "smallest box that fits all of a person's rows",
}
_METHODS = {
    "Taking part": "Scores each person by how much likelier the boxes are with them than without, "
    "or by the smallest box that fits. “Told apart” is the area under the ROC curve, with DeLong's "
    "interval. “Recognised” is the sensitivity at 5% false alarms.",
    "Box found": "Names the box with the highest score. This share, like those below, has Wilson's "
    "interval.",
    "Class certain": "Checks whether all the boxes that fit have one class. To guess, it takes the "
    "smallest of them.",
    "Singling out": "Describes someone as in a box and at its rarest end or category, or at the "
    "top of its widest range, and counts the boxes for which just one person fits. The controls "
    "are a quarter as many, so compare the two only roughly.",
}
_SWEPT = {
    "accuracy": "Expected accuracy",
    "membership": "Taking part told apart",
    "box_found": "Box found",
    "class_certain": "Class certain",
    "singling_out": "Singled out",
}


def choice_of_k(sweep: tuple[SweepPoint, ...]) -> Section | None:
    """Set accuracy against risk for each k that was tried."""
    if not sweep:
        return None
    grid = Grid(["k", *_SWEPT.values()])
    for point in sweep:
        grid.add(point.k, *(rounded(getattr(point, name)) for name in _SWEPT))
    text = (
        "Larger groups give away less, and teach the model less. Accuracy is for a model of your "
        "boxes alone; other owners' boxes should add to it."
    )
    description = "Expected accuracy against telling who took part, for each k in the table below"
    plot = Picture(partial(charts.sweep_plot, sweep), description)
    return Section("Choosing k", [text, plot, grid])


def method(assessment: Assessment) -> Section | None:
    """Describe the simulated releases and the attacks on them."""
    risk = assessment.risk
    if risk is None:
        return None
    units = "people, with all their rows," if assessment.people else "rows"
    known = "every value of a person but the one to be learned"
    if assessment.known:
        known = f"a person's {', '.join(assessment.known)}"
    text = (
        "Simulated releases, which are never sent, were made from the same table with the same "
        f"settings. A fifth of the {units} were kept out of each as controls. A table of over "
        f"20,000 rows is sampled. The attacks ran on {risk.members:,} who took part and "
        f"{risk.controls:,} controls. The attacker holds the release, knows the settings and how "
        f"common each value is in each class, and knows {known}. Each figure is that of the "
        "strongest attack tried. A cleverer attacker may do better, so read it as a floor."
    )
    methods = Grid(["Risk", "Attack"], [*_METHODS.items()])
    attacks = Grid(["Attack by attack", "Measured (95% interval)"])
    for name, estimate in risk.membership_by_attack.items():
        attacks.add(f"Taking part: {_ATTACKS[name]}", rounded(estimate))
    attacks.add("Fits some box: took part", rounded(risk.members_inside))
    attacks.add("Fits some box: controls", rounded(risk.controls_inside))
    if inference := risk.label_inference:
        methods.add(
            "Hidden class",
            "Estimates each box's mix of classes from its records' sets, and names the likeliest.",
        )
        for source, estimate in (
            ("its own set", inference.own_set),
            ("its group's sets", inference.with_group),
            ("the nearest groups' sets too", inference.with_neighbours),
        ):
            attacks.add(f"Hidden class: from {source}", rounded(estimate))
    return Section("How this was measured", [text, methods, attacks])


def columns(assessment: Assessment) -> Iterator[Section]:
    """Show how well each column is guessed, and how wide its ranges are."""
    risk, shape, most = assessment.risk, assessment.shape, charts.MOST_COLUMNS
    if risk and (risk.cells or risk.label):
        text = (
            "The attacker guesses which grid cell or category a value is in, from the other values "
            "that they know. Blue is what anyone learns about people in general. The distance from "
            "blue to orange is what a person loses by taking part."
        )
        if len(risk.cells) > most:
            text += f" The {most} most affected columns are shown."
        description = "How often each column is guessed right; the table of columns has the figures"
        plot = Picture(partial(charts.guessing_plot, risk), description)
        yield Section("Guessing a value, column by column", [text, plot])
    text = "For the typical record, in its finest box. A short bar says more about the record."
    if len(shape.widths) > most:
        text += f" The {most} narrowest columns are shown."
    table = _column_grid(shape, risk)
    yield Section(
        "How wide the ranges are, and how large the groups",
        [
            text,
            Picture(partial(charts.widths_plot, shape), "The median width of each column's ranges"),
            Picture(partial(charts.sizes_plot, shape), "How many rows are in boxes of each size"),
            Details("All columns, in figures", [table], is_open=len(shape.widths) <= most),
        ],
    )


def _column_grid(shape: Shape, risk: Risk | None) -> Grid:
    headers = ["Guessed: took part", "Did not", "No release"] if risk else []
    grid = Grid(["Column", "Median width", "Boxes of one cell", *headers])
    guessed = {
        cell.column: [rounded(each) for each in (cell.members, cell.controls, cell.without_release)]
        for cell in (risk.cells if risk else ())
    }
    for width in shape.widths:
        median = f"{int(width.median_cells)} of {width.cells} categories"
        if width.median_width is not None:
            median = f"{float(f'{width.median_width:.4g}'):.6g}"  # four digits, without an exponent
        figures = guessed.get(width.column, ["-" for _ in headers])
        grid.add(width.column, median, percent(width.share_in_one_cell), *figures)
    return grid
