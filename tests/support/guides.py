"""The manual's examples, to be run as they are written."""

import re
import shlex
from pathlib import Path

DOCS = Path(__file__).resolve().parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text(), re.DOTALL)


def commands(page):
    """The arguments of each `inpp` line, with a free port in place of the usual one."""
    lines = "".join(blocks(page, "sh")).replace(":7443", ":0").splitlines()
    assert lines
    assert all(line.startswith("inpp ") for line in lines)
    return [shlex.split(line, comments=True)[1:] for line in lines]
