"""The files that a steward reviews: the boxes as CSV, and the risk report as HTML and JSON."""

import json
import textwrap
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from inpp.parties.input.approval.assessment import Assessment
from inpp.privacy.risk.ceilings import above_ceilings, describe_excess
from inpp.reports.risk.findings import findings_of
from inpp.reports.risk.summary import headline
from inpp.storage.files import write_atomically
from inpp.tables import Release, Schema
from inpp.tables.writing import release_columns, to_csv

_BOX_FILES = ("en.csv", "in.csv")


def write_boxes(out: Path, release: Release, schema: Schema) -> list[str]:
    for name, columns in zip(_BOX_FILES, release_columns(release, schema), strict=True):
        write_atomically(out / name, to_csv(columns))
    return [str(out / name) for name in _BOX_FILES]


def write_review(
    out: Path, assessment: Assessment, page: str, release: Release, schema: Schema
) -> dict[str, Any]:
    """Returns the fields of report.json, and the page's path."""
    fields = assessment.model_dump(mode="json") | {
        "min_group": assessment.shape.min_group,
        "summary": headline(assessment),
        "above_ceilings": list(above_ceilings(assessment.risk, assessment.policy.ceilings)),
        "findings": [finding._asdict() for finding in findings_of(assessment)],
    }
    write_boxes(out, release, schema)
    write_atomically(out / "report.json", json.dumps(fields, indent=2))
    write_atomically(out / "report.html", page)
    return fields | {"report": str(out / "report.html")}


def describe_review(out: Path, assessment: Assessment, ceilings: Mapping[str, float]) -> list[str]:
    """For a terminal, where what is read last is what stays in sight."""
    lines = []
    for question, *sentences in (
        *findings_of(assessment),
        ("In short", headline(assessment), *describe_excess(assessment.risk, ceilings)),
    ):
        text = " ".join(filter(None, sentences))
        lines += [
            "",
            question,
            *textwrap.wrap(
                text, 96, initial_indent="  ", subsequent_indent="  ", break_on_hyphens=False
            ),
        ]
    where = f"The report is {out / 'report.html'}; the boxes are in en.csv and in.csv beside it."
    return [*lines, "", where]
