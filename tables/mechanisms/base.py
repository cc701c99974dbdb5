"""What every party needs to know about a way of releasing."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Literal

if TYPE_CHECKING:  # `inpp --help` lists the presets, and must not wait for numpy
    import numpy as np


@dataclass(frozen=True, kw_only=True)
class Mechanism:
    """The encoder is only named, so that the computation party never imports it."""

    # How it encodes: `module:function`, a `privacy.encoders.presets.Encoder`.
    encoder: str
    # What is uploaded. It is also the name of the kind of disclosure that makes it.
    payload: Literal["boxes", "tallies"] = "boxes"
    # It has differential privacy: a request has an ε in place of k and q, and is charged for.
    is_charged: bool = False
    # No row may change how another is read.
    reads_row_by_row: bool = False
    # The schema must hardly depend on any one person, since it is outside the guarantee.
    needs_stable_schema: bool = False

    # What the computation party checks. The fewest records behind a box of D_EN and of D_IN, by k.
    least_counts: Callable[[int], tuple[int, int]]
    # Every edge is on the schema's grid.
    on_grid: bool = True
    # D_IN refines boxes of D_EN, so q may change later. Otherwise it stands for other records.
    nests: bool = True
    # One record may be counted in several boxes.
    overlaps: bool = False

    # How it trains. The boxes' weights, from their counts.
    weights: "Callable[[np.ndarray], np.ndarray]" = lambda counts: counts
    # A range is a measurement, whose width means something, and does not hide a point.
    measured: bool = False

    # What it promises. All that it releases leaves each record among k.
    is_k_anonymous: bool = False
    # Which of a policy's safeguards it keeps: least widths, and l-diversity.
    keeps_widths: bool = False
    keeps_diversity: bool = False

    # How a report words that. `{min_group}` is the fewest records behind any box.
    promise: str
