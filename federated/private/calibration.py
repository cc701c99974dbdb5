"""A slope and an intercept for a model's log odds, from a noisy tally of its scores."""

import numpy as np

_SLOPES = np.geomspace(1 / 8, 8, 161)
_INTERCEPTS = np.linspace(-6, 6, 481)
_USUAL_SLOPE = 0.7  # clipping makes a model too sure
_PRIOR_SPREADS = 0.4, 2.0  # of the slope's logarithm, and of the intercept
_ABOVE_NOISE = 2  # standard deviations; a cell with fewer people may well be empty


def fit_tally(tally: np.ndarray, noise: float, *, intercept: bool) -> tuple[float, float] | None:
    """`tally` is (2, cells): by unit cells of log odds about 0, those who are not and who are.

    With chance p in a cell, are · (1 − p) − are not · p has mean 0, however many it holds. Its
    variance is the binomial's and the `noise`'s. The fit is the least χ² of these, with a prior.
    None if the noise hides every cell.
    """
    people = tally.sum(axis=0)
    if not (is_seen := people > max(_ABOVE_NOISE * np.sqrt(2) * noise, 0.5)).any():
        return None
    scores = (np.arange(len(people)) - len(people) / 2 + 0.5)[is_seen]
    (are_not, are), people = tally[:, is_seen], people[is_seen]
    # Within a cell, people lie more toward the middle of them all (Sheppard's correction).
    offsets = scores - np.average(scores, weights=people)
    scores -= offsets / (12 * max(np.average(offsets**2, weights=people), 1 / 4))

    slopes, intercepts = np.meshgrid(_SLOPES, _INTERCEPTS if intercept else [0.0])
    p = 1 / (1 + np.exp(-(slopes[..., None] * scores + intercepts[..., None])))
    variances = people * p * (1 - p) + (noise**2 + 1e-3) * (p**2 + (1 - p) ** 2)
    costs = ((are * (1 - p) - are_not * p) ** 2 / variances).sum(axis=-1)
    costs += (np.log(slopes / _USUAL_SLOPE) / _PRIOR_SPREADS[0]) ** 2 + (
        intercepts / _PRIOR_SPREADS[1]
    ) ** 2
    return float(slopes.flat[costs.argmin()]), float(intercepts.flat[costs.argmin()])
