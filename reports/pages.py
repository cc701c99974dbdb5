"""Rendering. Every value is escaped, and a page loads and runs nothing."""

import re
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup, escape

from inpp.reports.wording import percent
from inpp.storage.files import write_atomically
from inpp.tables.estimates import Estimate


def with_interval(estimate: Estimate) -> str:
    return f"{estimate.value:.0%} ({100 * estimate.low:.0f} to {100 * estimate.high:.0f})"


def with_code(text: str) -> Markup:
    """A message whose settings and commands are between backticks, as HTML."""
    return Markup(re.sub("`([^`]+)`", r"<code>\1</code>", str(escape(text))))


def render_page(template: str, **values: object) -> str:
    environment = Environment(
        loader=PackageLoader("inpp.reports", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=percent, interval=with_interval, count="{:,}".format, code=with_code
    )
    return environment.get_template(template).render(values)


def write_page(path: Path, template: str, *, private: bool = False, **values: object) -> None:
    write_atomically(path, render_page(template, **values), private=private)
