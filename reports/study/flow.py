"""What became of the people, as far as the sites have disclosed it."""

from collections.abc import Iterator, Mapping, Sequence
from typing import NamedTuple

from inpp.reports.scores.figures import Grid
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import listed, sites
from inpp.reports.study.ways import Account
from inpp.storage.errors import plural

_TITLES = {
    "read": "Read",
    "released": "Released",
    "held_out": "Held out",
    "withheld": "Withheld",
    "erased": "Erased",
}
_ASIDES = {"held_out": "held out, to score the model on", "withheld": "withheld"}


class Step(NamedTuple):
    """A box of the diagram. `asides` are those who leave on the way to the next."""

    size: str
    text: str
    asides: Sequence[str] = ()


def flow_counts(facts: StudyFacts) -> dict[str, dict[str, int | None]]:
    """By site, from its summary. None is a count that it has not disclosed."""
    return {
        site.name: {"read": site.people}
        | {name: getattr(site.flow, name, None) for name in _TITLES if name != "read"}
        for site in (facts.described.sites if facts.described else ())
    }


def flow_steps(facts: StudyFacts, account: Account) -> list[Step]:
    steps, counts = [], flow_counts(facts)
    if found := facts.described:
        about = "about " * any(site.noise for site in found.sites)
        unit = "people" if all(s.settings.by_person for s in found.sites) else "records"
        asides = [f"{n} {text}" for name, text in _ASIDES.items() if (n := _total(counts, name))]
        steps.append(Step(f"{about}{found.people:,} {unit}", f"Read at {sites(counts)}", asides))
    if account.size or steps:
        steps.append(Step(account.size, f"Used for the model, from {sites(facts.sites)}"))
    return steps


def describe_flow(facts: StudyFacts) -> Iterator[str]:
    counts = flow_counts(facts)
    if facts.trial and facts.trial.kept_from_sites:
        tested = plural(facts.trial.joint.rows, "further record")
        yield f"The simulation tested on {tested}, which no site was given."
    if not counts:
        return
    erased = _total(counts, "erased")
    if erased == "0":
        yield "No site has erased anyone."
    elif erased:
        yield (
            f"Erased, and not among those read: {erased}. Each site rounds that number down to a "
            "multiple of its k."
        )
    has_boxes = facts.card.contributions and not facts.card.tallies
    asked = ("held_out", "withheld", "erased") if has_boxes else ("erased",)
    if unknown := [_TITLES[name].lower() for name in asked if not _total(counts, name)]:
        yield f"No site has disclosed how many were {listed(unknown)}."
    if facts.described and any(site.noise for site in facts.described.sites):
        yield "The counts have noise, so they need not agree."
    if _total(counts, "withheld") not in ("", "0"):
        yield (
            "The withheld were read, but are in no released group: their class was too small to "
            "form one, their group went with an erasure, or they came after the release."
        )
    if hiding := [site.labels == "hidden" for site in facts.settings.values()]:
        but = ", but at sites that hide their outcomes" * any(hiding)
        yield from [f"Records without an outcome are not counted{but}."] * (not all(hiding))


def flow_grid(facts: StudyFacts) -> Grid:
    """With only the columns that some site has disclosed."""
    counts = flow_counts(facts)
    noisy = {site.name for site in facts.described.sites if site.noise} if facts.described else ()
    names = [name for name in _TITLES if _total(counts, name)]
    grid = Grid(["Site", *(_TITLES[name] for name in names)])
    for site, own in counts.items():
        about = "about " * (site in noisy)
        grid.add(
            site, *("not disclosed" if own[n] is None else f"{about}{own[n]:,}" for n in names)
        )
    return grid


def _total(counts: Mapping[str, Mapping[str, int | None]], name: str) -> str:
    """Empty if no site has disclosed it."""
    known = [count for own in counts.values() if (count := own[name]) is not None]
    return f"{'at least ' * (len(known) < len(counts))}{sum(known):,}" if known else ""
