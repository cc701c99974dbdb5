"""What a client contributes to a sum: one vector, which is checked and never clipped."""

import numpy as np

from inpp.federated.plan import NARROW, Ranges, Refused

STEP = 2.0**-20  # the fixed point of a secure sum


def check_contribution(vector: np.ndarray, size: int, ranges: Ranges = NARROW) -> None:
    if vector.shape != (size,):
        raise Refused("Its update has the wrong shape.")
    if not np.isfinite(vector).all():
        raise Refused("Its update is not finite. Try a lower --momentum.")
    limit = STEP * ranges.most_steps
    if np.abs(vector).max() > limit:
        raise Refused(
            f"Its update leaves the range of ±{limit:g}, and is not clipped. Try a lower "
            "--momentum or fewer --local-epochs."
        )


def to_steps(vector: np.ndarray) -> np.ndarray:
    """Round to whole steps, and add a 1, by whose sum the server tells that the masks cancelled."""
    return np.append(np.rint(vector / STEP), 1)


def from_steps(total: np.ndarray, clients: int, ranges: Ranges) -> np.ndarray | None:
    """Return the sum of the clients' vectors, or None if `total` cannot be that."""
    whole = np.rint(total)
    is_sound = (
        whole[-1] == clients
        and np.allclose(total, whole, rtol=2**-50, atol=1e-3)
        and np.abs(whole).max() <= clients * ranges.most_steps
    )
    return whole[:-1] * STEP if is_sound else None
