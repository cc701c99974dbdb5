"""A plan's analyses in words, for a steward, an operator and a report."""

from inpp.disclosures.plans.terms import PlanTerms, Source
from inpp.rendering.figures import Grid

SOURCES: dict[Source, str] = {
    "release": "the study's release",
    "tallies": "noisy counts of its own",
    "private-run": "a federated run, with noise",
    "run": "a federated run, without noise",
    "regression": "a pooled regression, without noise",
}


def heading_grid(plan: PlanTerms) -> Grid:
    grid = Grid([])
    for title, text in plan.heading.items():
        grid.add(title, text or "Not given")
    return grid
