"""Format versions, and the upgrades that lead from each released version to the present one."""

from collections.abc import Callable, Mapping
from typing import Any

from inpp.storage.errors import InputError

Fields = dict[str, Any]


class Format:
    """A format's versions. `upgrades[0]` turns the fields of version 1 into those of 2, and so on.

    They run on what was read, so the stored bytes, which may be signed or hashed, stay as they are.

    >>> settings = Format(lambda fields: {"ports": [fields["port"]]})
    >>> settings.version, settings.upgrade({"format": 1, "port": 443}, "The settings")
    (2, {'ports': [443]})
    """

    def __init__(self, *upgrades: Callable[[Fields], Fields]) -> None:
        self.upgrades = upgrades

    @property
    def version(self) -> int:
        return len(self.upgrades) + 1

    def upgrade(self, stored: Mapping[str, Any], what: str) -> Fields:
        """Upgrade fields from the version that `stored["format"]` names to the present one."""
        fields = dict(stored)
        found = check_format(fields.pop("format", None), self.version, what)
        for upgrade in self.upgrades[found - 1 :]:
            fields = upgrade(fields)
        return fields


def unchanged(fields: Fields) -> Fields:
    """Upgrade to a version that only adds what is optional."""
    return fields


def check_format(found: object, newest: int, what: str) -> int:
    if type(found) is not int or found < 1:
        raise InputError(f"{what} has no valid format version. Expected `format = {newest}`.")
    if found > newest:
        raise InputError(f"{what} has format {found}, but this inpp reads {newest}. Upgrade inpp.")
    return found
