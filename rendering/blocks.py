"""The one type of document, of which a terminal and a page are two views.

A plain string is a paragraph, and a `Note` is a warning. Words between backticks are code.
What has nothing to show is left out: `None`, a table without rows, a heading over nothing.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple, TypeAlias

from inpp.rendering.figures import Cell, Grid


class Lead(str):
    """A paragraph that a page sets in large print."""


class Quiet(str):
    """A paragraph that a page sets in small print."""


@dataclass(frozen=True)
class Finding:
    """A reader's question, its short answer, what lies behind that, and what to do about it."""

    question: str
    answer: str | Cell
    detail: str = ""
    remedy: str = ""


@dataclass(frozen=True)
class Items:
    """A list."""

    items: Sequence[str]


@dataclass(frozen=True)
class Picture:
    """A plot, which only a page shows. `draw` returns what `plots.draw` does."""

    draw: Callable[[], str]
    description: str
    caption: str = ""


class Step(NamedTuple):
    """One box of a flow diagram. `asides` say who drops out before the next."""

    text: str
    size: str
    asides: Sequence[str] = ()


@dataclass(frozen=True)
class Flow:
    """A flow diagram, which only a page shows."""

    steps: Sequence[Step]


@dataclass(frozen=True)
class Section:
    """Blocks under a heading. A page sets `aside` at the heading's right."""

    title: str
    blocks: Sequence["Block"]
    aside: str = ""


class Summary(Section):
    """A section that matters most. A terminal shows it last, where it stays in sight."""


@dataclass(frozen=True)
class Details:
    """Blocks that only a page shows, folded under a title unless `is_open`."""

    title: str
    blocks: Sequence["Block"]
    is_open: bool = False


@dataclass(frozen=True)
class Group:
    """Blocks that belong together. The subclasses say how they are shown."""

    blocks: Sequence["Block"]


class OnPage(Group):
    """Blocks that a terminal leaves out."""


class Beside(Group):
    """Blocks that a page sets side by side."""


class Panel(Group):
    """Blocks that a page sets on a grey ground."""


class Alert(Group):
    """Blocks that a page sets as one warning."""


Block: TypeAlias = str | Grid | Finding | Items | Picture | Flow | Section | Details | Group | None


@dataclass(frozen=True)
class Document:
    """Blocks with a title, which a terminal leaves out."""

    title: str
    blocks: Sequence[Block]

    @property
    def parts(self) -> list[Block]:
        """The blocks that a terminal or a notebook shows."""
        return pruned(self.blocks, for_page=False)


def pruned(blocks: Iterable[Block], *, for_page: bool) -> list[Block]:
    """Return the blocks that have something to show, on a page or else in a terminal."""
    kept: list[Block] = []
    for block in blocks:
        if isinstance(block, OnPage | Details | Picture | Flow) and not for_page:
            continue
        if isinstance(block, Section | Details | Group):
            if inner := pruned(block.blocks, for_page=for_page):
                kept.append(replace(block, blocks=inner))
        elif not _is_empty(block):
            kept.append(block)
    return kept


def _is_empty(block: Block) -> bool:
    match block:
        case Grid():
            return not block.rows
        case Items():
            return not block.items
        case Flow():
            return not block.steps
    return not block
