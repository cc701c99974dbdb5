"""What one person adds to the sums from which a model of a measurement is validated with noise."""

import numpy as np

REACH = 3.5  # standard deviations, of the prediction and its error together

# Of 1, p, e, p², e² and pe. Most goes to the squares, which are small beside their bounds.
WEIGHTS = np.array([0.3, 0.5, 0.5, 0.8, 0.8, 0.8 * 2**0.5]) / REACH ** np.array([0, 1, 1, 2, 2, 2])


def moments_of(predictions: np.ndarray, errors: np.ndarray) -> np.ndarray:
    """Give (rows, 6), each of a length below 1, from standardised predictions p and errors e.

    A pair beyond `REACH` is drawn in to it. The squared length is then at most 0.3² + 0.5² + 0.8².
    """
    pairs = np.nan_to_num([predictions, errors]).clip(-1e9, 1e9)
    p, e = pairs / np.maximum(np.hypot(*pairs) / REACH, 1)
    return np.asarray(np.column_stack([np.ones(len(p)), p, e, p * p, e * e, p * e]) * WEIGHTS)
