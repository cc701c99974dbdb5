"""Telling a steward what has become of the people who were counted. It stays at home."""

from collections.abc import Iterator

from inpp.parties.input.home import OwnerHome
from inpp.parties.input.private.people import Population, read_population
from inpp.privacy.ledger.entries import PeopleEntry, TalliesEntry
from inpp.storage.errors import plural
from inpp.tables import Schema


def advise_on_counted(
    home: OwnerHome, schema: Schema, population: Population | None, is_approving: bool
) -> Iterator[str]:
    """`population` saves reading the table again."""
    if not (batches := home.ledger.entries(PeopleEntry)):
        return
    if population is None or population.batches.stop < len(batches):
        population = read_population(home, schema, anew=True)
    if not population.batches:
        yield (
            "The people who were counted cannot be found in the table any more, since their ids, "
            "the person column or the schema changed. What left stands, and counting again starts "
            "from what was spent. To take it back, run `inpp input withdraw`."
        )
        return
    recorded, nouns = population.recorded, population.nouns
    if gone := recorded[population.gone].count():
        yield (
            f"No longer in the table: {plural(gone, *nouns)} that were counted. A study that has "
            "their tallies keeps them until you run `inpp input erase`."
        )
    if not is_approving and (new := population.uncounted):
        yield (
            f"Never counted: {plural(new, *nouns)}. `inpp input approve` makes a batch of them. "
            "Each batch brings its own noise, so wait until they are many."
        )
    if isinstance(last := home.decision, TalliesEntry) and (
        reasons := home.policy.objections(last.encoding, last.study_schema)
    ):
        yield (
            f"The study still has the tallies {last.digest[:12]}, which the policy no longer "
            f"allows: {'; '.join(reasons)}. To take them back, run `inpp input withdraw`."
        )
