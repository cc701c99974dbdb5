"""Differential privacy for each person: only noisy counts of the schema's own ranges leave."""

from inpp.tables.mechanisms.base import Mechanism

MECHANISM = Mechanism(
    encoder="inpp.privacy.noise.tallies:Counter",
    least_counts=lambda k: (0, 0),
    payload="tallies",
    is_charged=True,
    reads_row_by_row=True,
    needs_stable_schema=True,
    promise="Only noisy counts are sent, and no one person changes their chances by much.",
)
