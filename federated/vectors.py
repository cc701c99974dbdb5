"""What a client contributes to a sum: one vector, which is checked and never clipped."""

import numpy as np

from inpp.federated.plan import Refused

STEP = 2.0**-20  # the fixed point of a secure sum
MOST_STEPS = 2**29
LIMIT = STEP * MOST_STEPS


def check_contribution(vector: np.ndarray, size: int) -> None:
    if vector.shape != (size,):
        raise Refused("Its update has the wrong shape.")
    if not np.isfinite(vector).all():
        raise Refused("Its update is not finite. Try a lower --momentum.")
    if np.abs(vector).max() > LIMIT:
        raise Refused(
            f"Its update leaves the range of ±{LIMIT:g}, and is not clipped. Try a lower "
            "--momentum or fewer --local-epochs."
        )


def to_steps(vector: np.ndarray) -> np.ndarray:
    """Whole steps, and then a 1, by whose sum the server tells that all the masks cancelled."""
    return np.append(np.rint(vector / STEP), 1)


def from_steps(total: np.ndarray, clients: int) -> np.ndarray | None:
    """The sum of the clients' vectors, or None if `total` cannot be that."""
    whole = np.rint(total)
    is_sound = (
        whole[-1] == clients
        and np.abs(total - whole).max() < 1e-3
        and np.abs(whole).max() <= clients * MOST_STEPS
    )
    return whole[:-1] * STEP if is_sound else None
