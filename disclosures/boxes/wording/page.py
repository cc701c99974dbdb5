"""The risk report as one page, which can go into an ethics application as it is."""

from collections.abc import Sequence
from importlib.metadata import version

from inpp.disclosures.boxes.owner.assessment import Assessment
from inpp.disclosures.boxes.wording import charts
from inpp.disclosures.boxes.wording.findings import findings_of, promise
from inpp.disclosures.boxes.wording.summary import figures_of, headline
from inpp.privacy.risk.ceilings import above_ceilings, describe_excess
from inpp.rendering.html import render_page

_ATTACKS = {
    "likelihood_ratio": "Likelihood ratio",
    "smallest_box": "Smallest box that fits",
    "likelihood_ratio_together": "Likelihood ratio, a person's rows in one box",
    "smallest_box_together": "Smallest box that fits all of a person's rows",
}


def risk_page(assessment: Assessment, changes: Sequence[str] = ()) -> str:
    risk, ceilings = assessment.risk, assessment.policy.ceilings
    leaves, *findings = findings_of(assessment)
    return render_page(
        "risk/page.html",
        assessment=assessment,
        changes=changes,
        version=version("inpp"),
        headline=headline(assessment),
        figures=figures_of(risk) if risk else [],
        ceilings=ceilings,
        above=above_ceilings(risk, ceilings),
        excess=describe_excess(risk, ceilings),
        leaves=leaves,
        findings=findings,
        promise=promise(assessment),
        attacks=_ATTACKS,
        most_columns=charts.MOST_COLUMNS,
        guessing_plot=risk and (risk.cells or risk.label) and charts.guessing_plot(risk),
        widths_plot=charts.widths_plot(assessment.shape),
        sizes_plot=charts.sizes_plot(assessment.shape),
        sweep_plot=assessment.sweep and charts.sweep_plot(assessment.sweep),
    )
