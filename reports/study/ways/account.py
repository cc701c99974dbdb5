"""One way of making a model, in the words that the report needs."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

UNLABELLED_UNUSED = "Records without an outcome were not used."


@dataclass(frozen=True, kw_only=True)
class Account:
    """What is true of one run. Plain strings are phrases, and sequences are sentences."""

    # The model, as "a neural network", and what it learned from, as "noisy counts".
    model: str
    source: str
    # How many it learned from, as "about 300 people". Empty if nobody has disclosed that.
    size: str
    # For the methods: what the sites sent, what became of missing values, and the fit.
    sharing: Sequence[str]
    missing_values: Sequence[str]
    fitting: Sequence[str]
    # How a model without one site was made, if any was.
    refitting: Sequence[str] = ()
    # For an ethics board. `sent` has each kind of thing sent for training, and from how many.
    sent: Mapping[str, int]
    promised: Sequence[str]
    not_promised: Sequence[str]
    # For the discussion.
    limitations: Sequence[str] = ()
