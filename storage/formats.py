"""Format versions."""

from inpp.storage.errors import InputError


def check_format(found: object, known: int, what: str) -> None:
    if isinstance(found, int) and found > known:
        raise InputError(f"{what} has format {found}, but this inpp reads {known}. Upgrade inpp.")
    if found != known:
        raise InputError(f"{what} has no valid format version. Expected `format = {known}`.")
