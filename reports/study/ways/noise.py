"""What is said of differential privacy, whichever way the noise was added."""

from collections.abc import Collection, Iterator

from inpp.disclosures.guarantee import describe_schema
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import chance, listed, spanning


def terms(epsilons: Collection[float], deltas: Collection[float]) -> str:
    return f"ε = {spanning(epsilons, '.3g')} and δ = {chance(max(deltas))}"


def guarantee(facts: StudyFacts, cost: str) -> str:
    """State the guarantee, for the methods. `cost` gives the `terms` of training."""
    if facts.is_seeded:
        return (
            f"The noise was as large as differential privacy needs for {cost}, but was drawn from "
            "a known seed, so no guarantee holds."
        )
    return f"This gave each {facts.unit[0]} differential privacy with {cost}."


def promised(facts: StudyFacts, cost: str) -> Iterator[str]:
    if not facts.is_seeded:
        yield (
            f"Training had differential privacy with {cost}. Adding or removing any one "
            f"{facts.unit[0]} changes the chance of whatever the server saw in it, and so of this "
            "model, by a factor of at most exp(ε), apart from a chance of δ. That holds whatever "
            "else an attacker knows."
        )


def not_promised(facts: StudyFacts) -> Iterator[str]:
    yield from describe_schema(facts.schema.drafted, declared=facts.schema.declared)
    if kinds := outside(facts):
        yield f"The guarantee does not cover what was sent without noise: {kinds}."
    yield "A person whom two sites hold is charged at both, and the costs add up."
    yield "When a site sends, and whether it fails to, is not hidden."


def origin(facts: StudyFacts) -> str:
    """Say where an undeclared schema's ranges are from. An older one does not record that."""
    return (
        "were inferred from records"
        if facts.schema.drafted
        else "may have been inferred from records"
    )


def outside(facts: StudyFacts) -> str:
    kinds = dict.fromkeys(kind for each in facts.spending.values() for kind in each.outside)
    return listed(kinds) if kinds else ""
