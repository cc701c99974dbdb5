"""The files that a steward reviews: the boxes as CSV, and the risk report as HTML and JSON."""

import json
from dataclasses import asdict
from pathlib import Path
from typing import Any

from inpp.disclosures.boxes.owner.assessment import Assessment
from inpp.disclosures.boxes.wording.findings import risk_findings, what_is_sent
from inpp.disclosures.boxes.wording.summary import headline
from inpp.privacy.risk.ceilings import above_ceilings
from inpp.tables import Release, Schema
from inpp.tables.writing import release_columns, to_csv

_BOX_FILES = ("en.csv", "in.csv")


def box_files(release: Release, schema: Schema) -> dict[str, str]:
    return dict(zip(_BOX_FILES, map(to_csv, release_columns(release, schema)), strict=True))


def review_fields(assessment: Assessment) -> dict[str, Any]:
    return assessment.model_dump(mode="json") | {
        "min_group": assessment.shape.min_group,
        "summary": headline(assessment),
        "above_ceilings": list(above_ceilings(assessment.risk, assessment.policy.ceilings)),
        "findings": list(map(asdict, [what_is_sent(assessment), *risk_findings(assessment)])),
    }


def review_files(
    assessment: Assessment, page: str, release: Release, schema: Schema
) -> dict[str, str]:
    """Return the text of each file, by its name."""
    fields = json.dumps(review_fields(assessment), indent=2)
    return box_files(release, schema) | {"report.json": fields, "report.html": page}


def describe_files(out: Path | None) -> list[str]:
    """Say where the review was written, if it was."""
    if out is None:
        return []
    return [f"The report is {out / 'report.html'}; the boxes are in en.csv and in.csv beside it."]
