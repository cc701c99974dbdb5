"""What the benchmark's table is made of."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Command:
    """The words after `inpp`. One that `serves` is timed until it has said so, and rests."""

    words: str
    serves: str = ""
    answer: str = ""


@dataclass(frozen=True)
class Script:
    """Python in a new process, which is a command's peer."""

    code: str


@dataclass(frozen=True)
class Call:
    """Python in a process that has loaded its libraries, as a notebook has. See `notebook.py`."""

    code: str


@dataclass(frozen=True)
class Floor:
    """A time that is stated, and not measured."""

    seconds: float


Work = Command | Script | Call | Floor


@dataclass(frozen=True)
class Peer:
    """The best of its `turns` counts, since a short one may be slowed many times by chance."""

    name: str
    work: Work
    turns: int = 1


@dataclass(frozen=True)
class Step:
    """A row of the table, or without a name what prepares others.

    Later steps whose names match `needed_by` rest on it, so it runs if one of them is chosen.
    """

    name: str
    work: Work
    peer: Peer | None = None
    needed_by: str | None = None


@dataclass(frozen=True)
class Scene:
    """Steps that share a folder. The large table is cut to a `share`; with 0 there is none."""

    steps: list[Step]
    share: float = 1
