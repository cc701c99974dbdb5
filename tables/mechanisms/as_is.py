"""For data that are ranges already: each record leaves as it is."""

from inpp.tables.mechanisms.base import Mechanism

MECHANISM = Mechanism(
    encoder="inpp.privacy.encoders.as_is:encode_as_is",
    least_counts=lambda k: (1, 1),
    on_grid=False,
    measured=True,
    promise="Under this preset each box is one record's own ranges, so there is no anonymity.",
)
