"""What became of a job's label sets."""

from collections.abc import Iterator

from inpp.protocol.v1.labels_pb2 import LabelSummary
from inpp.storage.errors import plural
from inpp.storage.notes import Note


def describe_labels(summary: LabelSummary) -> Iterator[str]:
    """Count the label sets, and what the labellers added to them."""
    yield (
        f"Label sets: {plural(summary.records, 'record')}, of which {summary.unlabelled:,} "
        f"unlabelled and {summary.randomised:,} randomised."
    )
    if summary.labellers:
        yield (
            f"Labellers ({', '.join(summary.labellers)}) added sets for {summary.matched:,}. "
            f"Merging narrowed {summary.narrowed:,} to one class, and left "
            f"{summary.contradictions:,} with none, which trained as unlabelled. "
            f"{plural(summary.unmatched, 'pseudonym')} matched no record."
        )
    yield from (Note(f"Warning: {warning}", "label-sets") for warning in summary.warnings)
