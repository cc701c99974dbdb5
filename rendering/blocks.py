"""The one type of document, of which a terminal and a page are two views.

A plain string is a paragraph, and a `Note` is a warning. Words between backticks are code.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from inpp.rendering.figures import Grid


@dataclass(frozen=True)
class Finding:
    """A reader's question, its short answer, and what lies behind that."""

    question: str
    answer: str
    detail: str = ""


@dataclass(frozen=True)
class Items:
    """A list."""

    items: Sequence[str]


@dataclass(frozen=True)
class Picture:
    """A plot from `plots.draw`, which a terminal leaves out."""

    source: str
    description: str


@dataclass(frozen=True)
class Section:
    """Blocks under a heading. One without blocks is left out."""

    title: str
    blocks: Sequence["Block"]


Block: TypeAlias = str | Grid | Finding | Items | Picture | Section


@dataclass(frozen=True)
class Document:
    title: str
    blocks: Sequence[Block]
