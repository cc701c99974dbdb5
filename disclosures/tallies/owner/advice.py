"""Telling a steward what has become of the people who were counted. It stays at home."""

from collections.abc import Iterator

from inpp.disclosures.tallies.owner.proposals import recount_cost
from inpp.home.charges import budget_of
from inpp.home.owner import OwnerHome
from inpp.home.population import Population, batches_in_use, read_population
from inpp.privacy.ledger.entries import TalliesEntry
from inpp.privacy.noise.cost import rho_of
from inpp.privacy.noise.people import known_by
from inpp.protocol.messages import Study
from inpp.storage.errors import plural
from inpp.storage.notes import Note

ERASE, RECOUNT = "input erase", "input approve --recount"


def advise_on_counted(
    home: OwnerHome, study: Study, population: Population | None
) -> Iterator[str]:
    """Say what has become of the people who were counted. `population` saves reading the table."""
    if not (in_use := batches_in_use(home, study.schema)):
        return
    if population is None or population.batches != in_use:
        population = read_population(home, study.schema)
    recount = f"`inpp {RECOUNT}` counts the table as it stands. {describe_recount(home, study)}"
    recount = recount.strip()
    if population.were_renumbered or not population.batches:
        text = (
            "The people who were counted cannot be found in the table any more, since their ids, "
            f"the person column or the schema changed. What was sent stands. {recount}"
        )
        yield Note(text, "people-not-found", RECOUNT)
        return
    recorded, nouns = population.recorded, population.nouns
    has_ids = known_by(population.records) != "content"
    if gone := recorded[population.gone].count():
        text = (
            f"No longer in the table: {plural(gone, *nouns)} that were counted. A study that has "
            f"their tallies keeps them until you run `inpp {ERASE}`."
        )
        if not has_ids:
            text += f" Without ids, an edited row looks the same: for that, {recount}"
        yield Note(text, "to-erase", ERASE)
    if edited := recorded[population.edited].count():
        text = (
            f"Changed since they were counted: {plural(edited, *nouns)}. The study has the counts "
            f"of the earlier values. {recount}"
        )
        yield Note(text, "people-changed", RECOUNT)
    if new := population.uncounted:
        text = f"Never counted: {plural(new, *nouns)}. {recount}"
        if has_ids and population.can_grow:
            text += (
                " If none of them was ever counted, under any id, `inpp input approve --new-rows` "
                "counts only them, on a budget of their own. Wait until they are many, since that "
                "brings its own noise."
            )
        yield Note(text, "never-counted", RECOUNT)
    if isinstance(last := home.decision, TalliesEntry) and (
        reasons := home.policy.objections(last.encoding, last.study_schema)
    ):
        yield (
            f"The study still has the tallies {last.digest[:12]}, which the policy no longer "
            f"allows: {'; '.join(reasons)}. To take them back, run `inpp input withdraw`."
        )


def describe_recount(home: OwnerHome, study: Study, batches: list[int] | None = None) -> str:
    """Say what counting some batches again would cost, or everyone. Empty without tallies."""
    if not study.encoding.mechanism.is_charged:
        return ""
    budget, asked = budget_of(home), study.encoding.cost
    if (cost := recount_cost(budget, asked, batches)) is None:
        return "The budget cannot pay for that, unless you raise `record_epsilon`."
    if cost != asked:
        return f"That uses the rest of the budget, ε = {cost.epsilon:.3g}, and has more noise."
    total = budget.epsilon(budget.spent(batches) + rho_of(cost))
    return f"That costs ε = {cost.epsilon:g}, and brings the total to {total:.3g}."
