"""`inpp doctor`."""

import textwrap

import typer

from inpp.cli.options import DEFAULT_HOME, Home, Json
from inpp.cli.output import report


def doctor(home: Home = DEFAULT_HOME, as_json: Json = False) -> None:
    """Check this party's set-up, and print fixes.

    Exits with 1 if there is a problem.
    """
    from inpp.cli.checks import examine

    checks, lines = list(examine(home)), []
    for check in checks:
        said = f"{check.verdict:<8} {check.subject:<19} {check.found}"
        lines += textwrap.wrap(
            said, 100, subsequent_indent=" " * 29, break_on_hyphens=False, break_long_words=False
        )
        if check.fix:
            lines += textwrap.wrap(
                f"Fix: {check.fix}", 100, initial_indent=" " * 29, subsequent_indent=" " * 34
            )
    healthy = all(check.verdict != "problem" for check in checks)
    report(as_json, {"healthy": healthy, "checks": [check._asdict() for check in checks]}, *lines)
    if not healthy:
        raise typer.Exit(1)
