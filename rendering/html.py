"""Documents as pages. Every value is escaped, and a page loads and runs nothing."""

import re
from collections.abc import Iterable, Sequence
from functools import cache

from jinja2 import BaseLoader, ChoiceLoader, Environment, PackageLoader, StrictUndefined, Template
from markupsafe import Markup, escape

from inpp.rendering.blocks import Block, Details, Document, Items, pruned

_CODE = re.compile(r"(?<![\w`])`([^`]+)`(?![\w`])")


def page_of(document: Document) -> str:
    """Render a document as a whole page."""
    blocks = pruned(document.blocks, for_page=True)
    return template().render(title=document.title, blocks=blocks).lstrip()


def fragment_of(parts: Iterable[Block], notes: Sequence[str]) -> str:
    """Render a result for a notebook: what a terminal would show, and the notes below."""
    folded = Details(f"Notes ({len(notes)})", [Items(notes)], is_open=len(notes) < 6)
    blocks = pruned(parts, for_page=False) + pruned([folded], for_page=True)
    return template().render(title="", blocks=blocks)


def prose(text: object) -> Markup:
    """Escape a text, and set what it has between backticks as code."""
    return Markup(_CODE.sub(r"<code>\1</code>", str(escape(text))))


@cache
def template(name: str = "document.html") -> Template:
    """Load a page's template, which escapes every value."""
    return environment_of().get_template(name)


def environment_of(*loaders: BaseLoader) -> Environment:
    """Make an environment of this package's templates, and any further ones."""
    environment = Environment(
        loader=ChoiceLoader([*loaders, PackageLoader("inpp.rendering", ".")]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["prose"] = prose
    return environment
