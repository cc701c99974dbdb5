"""The calculator as one page. Its policy lets only its own script run, and nothing load."""

import base64
import hashlib
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from importlib.resources import files
from typing import Any

from inpp.rendering.blocks import Block, pruned
from inpp.rendering.html import template

_SCRIPTS = "graph.js", "form.js"
_FOR_SCRIPTS = "event", "graph", "decimals", "scale"


@dataclass(frozen=True)
class Field:
    """One variable: a number from `low` to `high`, or one of the `offered` among its `categories`.

    `reference` is the entry that it is compared with, as typed or as a category's position.
    """

    label: str
    reference: str
    hint: str = ""
    low: float = 0
    high: float = 0
    takes_range: bool = False
    missing_codes: Sequence[float] = ()
    categories: Sequence[str] = ()
    offered: Sequence[str] = ()


@dataclass(frozen=True)
class Calculator:
    """A model's form, with blocks `above` and `below` it.

    `heading` stands before the name of the class that is shown: the `event`, or else the likeliest.
    In place of classes, a time has its risks by each cut, and a measurement its value and range.
    That is written with `decimals`, and its values span about a `scale`.
    """

    title: str
    heading: str
    fields: Sequence[Field]
    classes: Sequence[str]
    event: int | None
    graph: dict[str, Any]
    above: Sequence[Block]
    below: Sequence[Block]
    decimals: int | None = None
    scale: float = 1

    def to_html(self) -> str:
        folder = files(__package__)
        script = "\n".join(folder.joinpath(name).read_text("utf-8") for name in _SCRIPTS)
        fields = [asdict(field) for field in self.fields]
        page = template("calculator/page.html").render(
            title=self.title,
            heading=self.heading,
            classes=self.classes,
            model={"fields": fields} | {name: getattr(self, name) for name in _FOR_SCRIPTS},
            above=pruned(self.above, for_page=True),
            blocks=pruned(self.below, for_page=True),
            script=script,
            digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        )
        return page.lstrip()
