"""k-anonymous groups: each box stands for at least k similar people of one class."""

from inpp.tables.mechanisms.base import Mechanism

MECHANISM = Mechanism(
    encoder="inpp.privacy.encoders.groups:encode_groups",
    least_counts=lambda k: (k, k),
    is_k_anonymous=True,
    keeps_widths=True,
    keeps_diversity=True,
    promise="Each box stands for at least {min_group} records.",
)
