"""`inpp input erase`."""

from typing import Annotated

import typer

from inpp.cli.commands.owner.options import Decider
from inpp.cli.options import DEFAULT_HOME, Home, Json, Yes
from inpp.cli.output import confirm, report, warn


def erase(
    edited: Annotated[
        bool, typer.Option("--edited", help="Also the people whose rows have changed.")
    ] = False,
    many: Annotated[
        bool, typer.Option("--many", help="Go on even if 40% or more of the people would go.")
    ] = False,
    keep_counts: Annotated[
        bool, typer.Option("--keep-counts", help="Let the noisy counts that were sent stand.")
    ] = False,
    yes: Yes = False,
    by: Decider = None,
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Take those who left your table out of every study.

    Delete their rows first. Every box that stood for one of them goes, and is not made again.
    So do the tallies of their batch, whose other people can be counted again at a new cost.
    With --keep-counts the tallies stand, and the people stay out of all that is asked later.
    """
    from inpp.parties.input.steward import erasure, erasure_outcome
    from inpp.parties.input.steward.steward import Steward, this_user
    from inpp.storage.errors import plural

    owner = Steward.of_each(home)[0].home
    plan = erasure.plan_erasure(owner, edited=edited, keep_counts=keep_counts)
    if plan.edits_left:
        warn(f"Changed, and erased only with --edited: {plural(plan.edits_left, *plan.nouns)}.")
    if not plan.is_empty:
        if not many:
            erasure_outcome.check_size(plan)
        warn(*erasure_outcome.consequences(owner, plan))
        if not (answer := yes or confirm("Erase them? It cannot be undone.")):
            warn("Nothing was erased.")
            raise typer.Exit(2 if answer is None else 1)
        erasure.record_erasure(owner, plan, edited=edited, by=by or this_user())
    outcome = erasure_outcome.conclude(owner, plan)
    warn(*outcome.warnings)
    fields = plan.counts.model_dump() | {"erased": not plan.is_empty, "counts_kept": keep_counts}
    report(as_json, fields | outcome.fields, *outcome.lines)
