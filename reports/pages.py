"""Rendering. Every value is escaped, and a page loads and runs nothing."""

from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined

from inpp.reports.wording import percent
from inpp.storage.files import write_atomically
from inpp.tables.estimates import Estimate


def with_interval(estimate: Estimate) -> str:
    return f"{estimate.value:.0%} ({100 * estimate.low:.0f} to {100 * estimate.high:.0f})"


def write_page(path: Path, template: str, *, private: bool = False, **values: object) -> None:
    environment = Environment(
        loader=PackageLoader("inpp.reports", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(percent=percent, interval=with_interval, count="{:,}".format)
    write_atomically(path, environment.get_template(template).render(values), private=private)
