"""Documents as pages. Every value is escaped, and a page loads and runs nothing."""

import re
from collections.abc import Iterable, Sequence

from jinja2 import ChoiceLoader, Environment, PackageLoader, StrictUndefined

from inpp.rendering.blocks import Block, Details, Document, Items, pruned

# Values are escaped, so in a rendered page every `<` opens one of the templates' own tags.
_LEFT_ALONE = r"<(?P<tag>title|style|code|pre|svg)\b.*?</(?P=tag)>|<[^>]*>"
_BACKTICKS = re.compile(rf"{_LEFT_ALONE}|(?<![\w`])`(?P<code>[^`<]+)`(?![\w`])", re.DOTALL)
_EMPTY = re.compile(
    r"<table\b(?:(?!<td\b).)*?</table>"
    r"|<(?P<tag>p|ul|ol)\b[^>]*>\s*</(?P=tag)>"
    r"|<details\b[^>]*>\s*<summary>(?:(?!</summary>).)*</summary>\s*</details>"
    r"|<h2\b(?:(?!</h2>).)*</h2>(?=\s*(?:<h2\b|</body>))",
    re.DOTALL,
)


def tidy(page: str) -> str:
    """Set what messages have between backticks as code, and drop whatever has nothing to show.

    >>> tidy("<h2>Scores</h2><table><tr><th>Owner</th></tr></table><h2>Run `inpp doctor`</h2>")
    '<h2>Run <code>inpp doctor</code></h2>'
    """
    dropped = 1
    while dropped:  # a table's going may leave its heading with nothing below it
        page, dropped = _EMPTY.subn("", page)
    return _BACKTICKS.sub(lambda m: f"<code>{m['code']}</code>" if m["code"] else m[0], page)


def render_page(template: str, **values: object) -> str:
    environment = Environment(
        loader=ChoiceLoader(
            [PackageLoader(f"inpp.{each}", ".") for each in ("rendering", "reports")]
        ),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    return tidy(environment.get_template(template).render(values).lstrip())


def page_of(document: Document) -> str:
    """Render a document as a whole page."""
    blocks = pruned(document.blocks, for_page=True)
    return render_page("document.html", title=document.title, blocks=blocks)


def fragment_of(parts: Iterable[Block], notes: Sequence[str]) -> str:
    """Render a result for a notebook: what a terminal would show, and the notes below."""
    folded = Details(f"Notes ({len(notes)})", [Items(notes)], is_open=len(notes) < 6)
    blocks = pruned(parts, for_page=False) + pruned([folded], for_page=True)
    return render_page("document.html", title="", blocks=blocks)
