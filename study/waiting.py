"""What `describe` and `validate` say while some sites have yet to answer."""

import shlex
from collections.abc import Mapping, Sequence
from pathlib import Path

from inpp.storage.errors import InppError


def command(name: str, home: Path, options: Mapping[str, object], model: str = "") -> str:
    """Spell the command that asks the same again. An option that is None or False is left out."""
    words = ["inpp", "compute", name, *([model] if model else []), "--home", str(home)]
    for option, value in options.items():
        if value is not None and value is not False:
            words.append(f"--{option.replace('_', '-')}")
            if value is not True:
                words.append(str(value))
    return shlex.join(words)


def describe_wait(waiting_for: Sequence[str], again: str) -> list[str]:
    if not waiting_for:
        return []
    return [
        f"Waiting for {', '.join(waiting_for)}. Once they have answered, run `{again}`. An answer "
        "that has not changed costs nothing more."
    ]


def require_hope(opening: str, reasons: Sequence[str], waiting_for: Sequence[str]) -> None:
    """Raise if no figures have come and none can. Having asked a steward is no failure."""
    if not waiting_for:
        raise InppError("\n".join([opening, *reasons]))
