"""`inpp preview`."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from inpp import study
from inpp.cli.options import (
    EncodingFlags,
    Json,
    LabelFlags,
    OneRowPerPerson,
    Overwrite,
    PersonColumn,
    ReadingFlags,
    Seed,
    option_group,
)
from inpp.cli.output import progress_bar, report, warn

if TYPE_CHECKING:
    from inpp.study.previews import PreviewKeywords


@option_group("options", EncodingFlags, LabelFlags, ReadingFlags)
def preview(
    file: Path,
    schema: Annotated[Path, typer.Option(help="The study's schema.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="Where to write the files.")],
    options: "PreviewKeywords",
    policy: Annotated[Path | None, typer.Option(help="Apply an owner's policy.toml.")] = None,
    person_column: PersonColumn = None,
    one_row_per_person: OneRowPerPerson = False,
    known: Annotated[
        list[str] | None,
        typer.Option(metavar="COL", help="A column that the attacker knows. [default: all]"),
    ] = None,
    counts: Annotated[
        bool, typer.Option("--counts", help="Write a throwaway draw, which must not be shared.")
    ] = False,
    sweep: Annotated[
        bool,
        typer.Option("--sweep", help="Also plot accuracy against k, or ε. It can take minutes."),
    ] = False,
    seed: Seed = None,
    overwrite: Overwrite = False,
    as_json: Json = False,
) -> None:
    """See what would leave for a table, and how risky it is. Sends nothing."""
    with progress_bar() as progress:
        result = study.preview(
            file,
            schema=schema,
            out=out,
            policy=policy,
            person_column=person_column,
            one_row_per_person=one_row_per_person,
            known=known,
            counts=counts,
            sweep=sweep,
            seed=seed,
            overwrite=overwrite,
            progress=progress,
            on_note=warn,
            **options,
        )
    report(as_json, result.summary, *result.parts)
