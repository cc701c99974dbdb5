"""An erasure in a steward's words: what it would do, and what each study has done about it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from inpp.disclosures.boxes.owner.advice import describe_shrinking
from inpp.disclosures.tallies.owner.advice import describe_recount
from inpp.home.owner import OwnerHome
from inpp.home.population import batches_in_use
from inpp.parties.input.gate import erasures
from inpp.parties.input.steward.erasure import Erasure
from inpp.protocol.channel import Denied, connect
from inpp.protocol.messages import as_dict
from inpp.storage.errors import InppError, InputError, plural, quoted


class Outcome(NamedTuple):
    fields: dict[str, Any]
    lines: list[str]
    warnings: list[str]


def check_size(plan: Erasure) -> None:
    """Refuse to erase so many that the export is more likely to be broken."""
    if (counts := plan.counts).is_suspicious:
        cause = describe_shrinking(counts.gone + counts.edited, counts.recorded, plan.nouns)
        raise InputError(f"{cause} Nothing was erased. If they must all go, add --many.")


def consequences(home: OwnerHome, plan: Erasure, keeping: str = "--keep-counts") -> Iterator[str]:
    """Say what an erasure would do. `keeping` names the way to let the noisy counts stand."""
    counts, nouns = plan.counts, plan.nouns
    members = {each.recipient for each in home.studies()}
    told = [name for id, name in plan.reached.items() if id in members]
    earlier = [name for id, name in plan.reached.items() if id not in members]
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
            "The noisy counts that include them will go. They also count "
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
            told and not counts.boxes,
            "The study deletes your release, is sent again any part that is without them, and "
            "marks its models for retraining. It learns that someone was erased. Models that were "
            "already fetched remain.",
        ),
        (
            told and counts.boxes,
            "The study deletes your release and any model that holds its boxes, gets the rest "
            "again, and marks its other models for retraining. It can see which boxes went, and "
            "models that were already fetched remain.",
        ),
        (told and len(members) > 1, f"The studies that are told: {quoted(told)}."),
        (
            earlier,
            f"This home no longer reaches {quoted(earlier)}, which had them too. Ask "
            "there for your release to be deleted.",
        ),
    ):
        if count:
            yield line
    for each in home.studies():
        if each.recipient in plan.reached and each.has_heard_of_study:
            own = {*plan.entry.batches} & {*batches_in_use(each, each.study.schema)}
            if own and (cost := describe_recount(each, each.study, sorted(own))):
                yield (
                    f"The others would have to be counted again. {cost} With {keeping}, nothing is "
                    "spent and the study keeps the counts."
                )


def conclude(home: OwnerHome, plan: Erasure) -> Outcome:
    """Tell the studies of an erasure that was recorded, and say what became of it."""
    outcome = deliver(home)
    lines = outcome.lines
    if plan.entry.keeps_counts and not plan.reached:
        lines = ["The noisy counts stand. These people stay out of all that is asked later."]
    opening = "There is nobody to erase." if plan.is_empty else "The erasure is in the ledger."
    return outcome._replace(lines=[opening, *lines])


def deliver(home: OwnerHome) -> Outcome:
    """Tell each study of every erasure that it lacks, also those of an earlier try."""
    outcomes = {each: _deliver_to(each) for each in home.studies()}
    if len(outcomes) == 1:
        return outcomes[home]
    fields = {
        "delivered": all(each.fields["delivered"] for each in outcomes.values()),
        "studies": {study.study_name: each.fields for study, each in outcomes.items()},
    }
    lines = [
        f"{study.study_name}: {line}" for study, each in outcomes.items() for line in each.lines
    ]
    return Outcome(fields, lines, [line for each in outcomes.values() for line in each.warnings])


def _deliver_to(home: OwnerHome) -> Outcome:
    if not erasures.due(home):
        return Outcome({"delivered": True}, [], [])
    try:
        with connect(home.membership) as channel:
            delivery = erasures.deliver_erasures(home, channel)
    except Denied as error:
        hint = "A revoked owner's release is gone, and `inpp input withdraw` deals with its models."
        return Outcome({"delivered": False}, [f"The study was not told. {error} {hint}"], [])
    except InppError as error:
        hint = "The daemon sends it as soon as it can, or run this again."
        return Outcome({"delivered": False}, [f"The study is yet to be told. {error} {hint}"], [])
    reply = delivery.reply
    holds = f"release {delivery.held[:12]}" if delivery.held else "no release of yours"
    lines = [f"The study has deleted what stood for them, and holds {holds}."]
    if reply.deleted_models:
        lines.append(f"Deleted, since they held boxes: {', '.join(reply.deleted_models)}.")
    if reply.marked_models:
        lines.append(f"Marked as needing retraining: {', '.join(reply.marked_models)}.")
    if reply.sets_deleted:
        lines.append(f"Deleted {plural(reply.sets_deleted, 'set')} that labellers had sent.")
    fields = {"delivered": True, "digest": delivery.held} | as_dict(reply)
    return Outcome(fields, lines, delivery.warnings)
