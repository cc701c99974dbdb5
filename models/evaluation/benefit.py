"""Net benefit: the events that acting from a probability t finds, less its false alarms.

It is (TP − FP · t / (1 − t)) / n (Vickers and Elkin, 2006).
"""

import numpy as np

from inpp.storage.values import Value
from inpp.tables.estimates import Estimate

THRESHOLDS = (0.005, 0.01, 0.02, 0.03, 0.05, 0.075, *(step / 20 for step in range(2, 20)))


class Benefit(Value):
    """Net benefit at one threshold: of acting by the model, on everyone, and by an existing score.

    `difference` is the model's less the score's.
    """

    threshold: float
    model: Estimate
    everyone: float
    score: Estimate | None = None
    difference: Estimate | None = None


def worth(is_event: np.ndarray, threshold: float) -> np.ndarray:
    """Give what acting on each row adds to the net benefit."""
    return np.where(is_event, 1, -threshold / (1 - threshold))
