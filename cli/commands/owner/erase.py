"""`inpp input erase`."""

from collections.abc import Iterator
from typing import TYPE_CHECKING, Annotated, Any

import typer

from inpp.cli.options import DEFAULT_HOME, Home, Json, Yes
from inpp.cli.output import confirm, report, warn

if TYPE_CHECKING:
    from inpp.home.owner import OwnerHome
    from inpp.parties.input.erasure import Erasure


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
    home: Home = DEFAULT_HOME,
    as_json: Json = False,
) -> None:
    """Take out the people who have left your table.

    Delete their rows first. Every box that stood for one of them goes, and is not made again.
    So do the tallies of their batch, whose other people can be counted again at a new cost.
    With --keep-counts the tallies stand, and the people stay out of all that is asked later.
    """
    from inpp.disclosures.boxes.owner.advice import describe_shrinking
    from inpp.disclosures.tallies.owner.advice import describe_recount
    from inpp.home.owner import OwnerHome
    from inpp.parties.input import erasure
    from inpp.storage.errors import InputError, plural

    owner = OwnerHome(home)
    plan = erasure.plan_erasure(owner, edited=edited, keep_counts=keep_counts)
    counts, lines = plan.counts, ["There is nobody to erase."]
    if plan.edits_left:
        warn(f"Changed, and erased only with --edited: {plural(plan.edits_left, *plan.nouns)}.")
    if not plan.is_empty:
        if counts.is_suspicious and not many:
            cause = describe_shrinking(counts.gone + counts.edited, counts.recorded, plan.nouns)
            raise InputError(f"{cause} Nothing was erased. If they must all go, add --many.")
        warn(*_describe(plan))
        if plan.entry.batches and (
            cost := describe_recount(owner, owner.study, [*plan.entry.batches])
        ):
            warn(f"{cost} With --keep-counts, nothing is spent and the tallies stand.")
        if not (answer := yes or confirm("Erase them? It cannot be undone.")):
            warn("Nothing was erased.")
            raise typer.Exit(2 if answer is None else 1)
        erasure.record_erasure(owner, plan, edited=edited)
        lines = ["The erasure is in the ledger."]
    fields, outcome = _deliver(owner)
    if plan.entry.keeps_counts and not plan.entry.concerns_study:
        outcome = [
            "The noisy counts stand. These people stay out of all that is asked from now on."
        ]
    report(
        as_json,
        counts.model_dump() | {"erased": not plan.is_empty, "counts_kept": keep_counts} | fields,
        *lines,
        *outcome,
    )


def _describe(plan: "Erasure") -> Iterator[str]:
    from inpp.storage.errors import plural, quoted

    counts, nouns = plan.counts, plan.nouns
    for count, line in (
        (counts.gone, f"No longer in the table: {plural(counts.gone, *nouns)}."),
        (counts.edited, f"Changed since they were sent: {plural(counts.edited, *nouns)}."),
        (
            counts.held_out,
            f"Held out, and so in no box: {counts.held_out:,} of them. Scoring ends.",
        ),
        (counts.small_boxes, f"Boxes that hold fewer than k people: {counts.small_boxes:,}."),
        (
            counts.boxes,
            f"{plural(counts.boxes, 'box', 'boxes')} will go, counting finer groups. They also "
            f"stand for {plural(counts.others, *(f'other {noun}' for noun in nouns))}, who will "
            "not be grouped again.",
        ),
        (
            counts.batches,
            f"The tallies of {plural(counts.batches, 'batch', 'batches')} will go. They also count "
            f"{plural(counts.to_count_again, *(f'other {noun}' for noun in nouns))}, who are "
            "counted again after a new approval.",
        ),
        (
            plan.entry.keeps_counts,
            "The noisy counts stand, and the study is told nothing. That is within the guarantee: "
            "those counts were about as likely with these people as without them, and keeping them "
            "tells no more. Whether it also meets a request for erasure is for you to judge.",
        ),
        (
            plan.entry.concerns_study and not counts.boxes,
            "The study deletes your release, gets any that remains from the daemon, and marks its "
            "models for retraining. It learns that someone was erased, and models that were "
            "already fetched remain.",
        ),
        (
            plan.entry.concerns_study and counts.boxes,
            "The study deletes your release and any model that holds its boxes, gets the rest "
            "again, and marks its other models for retraining. It can see which boxes went, and "
            "models that were already fetched remain.",
        ),
        (
            plan.earlier_studies,
            f"This home no longer reaches {quoted(plan.earlier_studies)}, which had them too. Ask "
            "there for your release to be deleted.",
        ),
    ):
        if count:
            yield line


def _deliver(owner: "OwnerHome") -> tuple[dict[str, Any], list[str]]:
    """Also what an earlier run of the command could not."""
    from inpp.parties.input import erasure
    from inpp.protocol.channel import Denied, connect
    from inpp.protocol.messages import as_dict
    from inpp.storage.errors import InppError, plural

    if not erasure.due(owner):
        return {"delivered": True}, []
    try:
        with connect(owner.membership) as channel:
            delivery = erasure.deliver_erasures(owner, channel)
    except Denied as error:
        hint = "A revoked owner's release is gone, and `inpp input withdraw` deals with its models."
        return {"delivered": False}, [f"The study was not told. {error} {hint}"]
    except InppError as error:
        hint = "The daemon sends it as soon as it can, or run this again."
        return {"delivered": False}, [f"The study is yet to be told. {error} {hint}"]
    warn(*delivery.warnings)
    reply = delivery.reply
    holds = f"release {delivery.held[:12]}" if delivery.held else "no release of yours"
    lines = [f"The study has deleted what stood for them, and holds {holds}."]
    if reply.deleted_models:
        lines.append(f"Deleted, since they held boxes: {', '.join(reply.deleted_models)}.")
    if reply.marked_models:
        lines.append(f"Marked as needing retraining: {', '.join(reply.marked_models)}.")
    if reply.sets_deleted:
        lines.append(f"Deleted {plural(reply.sets_deleted, 'set')} that labellers had sent.")
    return {"delivered": True, "digest": delivery.held} | as_dict(reply), lines
