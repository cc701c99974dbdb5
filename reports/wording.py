"""Figures in words, the same on a page as on a terminal."""

from inpp.protocol.v1.labels_pb2 import LabelSummary
from inpp.storage.errors import plural


def describe_labels(summary: LabelSummary) -> list[str]:
    lines = [
        f"Label sets: {plural(summary.records, 'record')}, of which {summary.unlabelled:,} "
        f"unlabelled and {summary.randomised:,} randomised."
    ]
    if summary.labellers:
        lines.append(
            f"Labellers ({', '.join(summary.labellers)}) added sets for {summary.matched:,}. "
            f"Merging narrowed {summary.narrowed:,} to one class, and left "
            f"{summary.contradictions:,} with none, which trained as unlabelled. "
            f"{plural(summary.unmatched, 'pseudonym')} matched no record."
        )
    return [*lines, *(f"Warning: {warning}" for warning in summary.warnings)]
