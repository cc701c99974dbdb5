"""What a request would send, in three sentences that need no training to read."""

_UNCOVERED = "so the privacy budget does not cover it, and it can tell something of one patient."

NOISY = (
    "Random noise is added to every figure, so what is sent is about as likely with any one "
    "patient as without them."
)
PARTLY_NOISY = f"Part of it is not protected by random noise, {_UNCOVERED}"
EXACT = f"It is not protected by random noise, {_UNCOVERED}"


def of_figures(what: str, protection: str) -> tuple[str, ...]:
    """Sum up a request for `what`, whose `protection` is one of the sentences above."""
    return (
        f"Your site sends {what}.",
        "No patient's row, name or id leaves this machine.",
        protection,
    )


def of_boxes(what: str = "") -> tuple[str, ...]:
    """Sum up a release of boxes, and `what` else is sent with it."""
    ranges = "ranges that contain your patients' values, for each variable"
    return (
        f"Your site sends {ranges}{f', and {what}' if what else ''}.",
        "Names and ids stay here.",
        "The privacy budget does not cover ranges: someone who knows a patient can often tell "
        "that they took part, and may learn their outcome.",
    )
