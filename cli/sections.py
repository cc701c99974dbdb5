"""Help that lists a command's options under headings."""

from collections.abc import Collection, Mapping
from typing import ClassVar

import click
from typer.core import TyperCommand


class SectionedCommand(TyperCommand):
    """Lists each option under the first section that names it, and the rest last."""

    sections: ClassVar[Mapping[str, Collection[str]]]

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        left = {
            option.name: record
            for option in self.get_params(ctx)
            if isinstance(option, click.Option) and (record := option.get_help_record(ctx))
        }
        for title, names in (*self.sections.items(), ("Other options", [*left])):
            with formatter.section(title):
                formatter.write_dl([left.pop(name) for name in names if name in left])
