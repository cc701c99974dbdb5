"""The part of `inpp input approve` that lets new people into private federated runs."""

from inpp.cli.output import confirm, warn
from inpp.parties.input.federation.private import find_newcomers
from inpp.parties.input.home import OwnerHome
from inpp.parties.input.private.spending import make_batch
from inpp.storage.errors import InputError, plural


def review_newcomers(owner: OwnerHome, *, yes: bool) -> None:
    """An owner of tallies makes its batches as it approves those."""
    is_tallied = owner.study.encoding.mechanism.is_tallied and not owner.policy.is_federated_only
    if is_tallied or not (shown := find_newcomers(owner)):
        return
    nouns = ("row", "rows") if shown.records.people is None else ("person", "people")
    warn(f"Never counted: {plural(shown.records.count_people(), *nouns)}.")
    if not (yes or confirm("Let private federated runs read them, and charge them?")):
        warn("They stay out.", "")
        return
    with owner.lock:
        if not (found := find_newcomers(owner)) or found.digest() != shown.digest():
            raise InputError(
                "The table changed while you were reading, so nobody was added. "
                "Run `inpp input approve` again."
            )
        make_batch(owner, found)
    warn("They are a batch of their own, which the next run reads.", "")
