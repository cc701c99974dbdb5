"""Declining what an owner's light install cannot do, before any row is read."""

from importlib.util import find_spec

from inpp.privacy.policy import Refusal
from inpp.storage.errors import ADD_THE_REST


def require_libraries(work: str, *names: str) -> None:
    """Raise `Refusal`, which the study is told, unless the libraries for some work are there."""
    if not all(map(find_spec, names)):
        raise Refusal(
            f"The owner has the light install, which lacks the libraries for {work}. "
            f"The fix is on its machine. {ADD_THE_REST}",
            code="light-install",
        )
