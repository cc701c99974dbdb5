"""The part of `inpp input approve` that lets people into runs and answers, without tallies."""

from inpp.cli.output import confirm, warn
from inpp.home.charges import make_batch
from inpp.home.owner import OwnerHome
from inpp.home.population import Adding, read_population
from inpp.privacy.ledger.entries import PeopleEntry
from inpp.storage.errors import InputError, plural

_QUESTIONS = {
    Adding.EVERYONE: "Let later questions read them, starting from what has been spent?",
    Adding.NEW_PEOPLE: "Do you attest that none of them was ever counted, under any id?",
}


def review_newcomers(owner: OwnerHome, adding: Adding, *, yes: bool) -> None:
    """An owner of tallies makes its batches as it approves those."""
    if not owner.ledger.entries(PeopleEntry):
        return
    population = read_population(owner, owner.study.schema)
    shown = population.adding(adding)
    warn(f"The new batch would have {plural(shown.records.count_people(), *population.nouns)}.")
    if not (yes or confirm(_QUESTIONS[adding])):
        warn("Nobody was added.", "")
        return
    with owner.lock:
        found = read_population(owner, owner.study.schema).adding(adding)
        if found.digest() != shown.digest():
            raise InputError(
                "The table changed while you were reading, so nobody was added. "
                "Run `inpp input approve` again."
            )
        make_batch(owner, found)
    warn("The next run or question reads them.", "")
