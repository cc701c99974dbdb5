"""A slope and an intercept for a model's log odds, from a noisy tally of its scores."""

import numpy as np

from inpp.models.evaluation.calibration import fit_to_counts

_USUAL_SLOPE = 0.7  # clipping makes a model too sure
_DOUBT = 0.4, 2.0
_ABOVE_NOISE = 2  # standard deviations; a cell with fewer people may well be empty


def fit_tally(tally: np.ndarray, noise: float, *, intercept: bool) -> tuple[float, float] | None:
    """Fit a slope, and perhaps an intercept. Return None if the noise hides every cell.

    `tally` is (2, cells): by unit cells of log odds about 0, those who are not and who are.
    """
    people = tally.sum(axis=0)
    is_seen = people > max(_ABOVE_NOISE * np.sqrt(2) * noise, 0.5)
    if not is_seen.any():
        return None
    scores, people = (np.arange(len(people)) - len(people) / 2 + 0.5)[is_seen], people[is_seen]
    # Within a cell, people lie more toward the middle of them all (Sheppard's correction).
    offsets = scores - np.average(scores, weights=people)
    scores -= offsets / (12 * max(np.average(offsets**2, weights=people), 1 / 4))

    def chances(slope: float, shift: float) -> np.ndarray:
        odds = slope * scores + (shift if intercept else 0)
        return np.asarray((1 + np.tanh(odds / 2)) / 2)

    return fit_to_counts(chances, tally[:, is_seen], noise, usual_slope=_USUAL_SLOPE, doubt=_DOUBT)
