"""What became of the people, as far as the sites have disclosed it."""

from collections.abc import Iterator, Mapping

from inpp.rendering.blocks import Step
from inpp.rendering.figures import Grid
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


def flow_counts(facts: StudyFacts) -> dict[str, dict[str, int | None]]:
    """Give each site's counts, from its summary. None is a count that it has not disclosed."""
    return {
        site.name: {"read": site.people}
        | {name: getattr(site.flow, name, None) for name in _TITLES if name != "read"}
        for site in (facts.described.sites if facts.described else ())
    }


def flow_steps(facts: StudyFacts, account: Account) -> list[Step]:
    """Follow the people of the sites that the model learned from, and of no others."""
    described = facts.described.sites if facts.described else ()
    steps, found = [], [site for site in described if site.name in facts.sites]
    if found:
        counts = {name: own for name, own in flow_counts(facts).items() if name in facts.sites}
        unit = "people" if all(site.settings.by_person for site in found) else "records"
        size = f"{sum(site.people for site in found):,} {unit}"
        if any(site.noise for site in found):
            size = f"about {size}"
        where = sites(facts.sites)
        if len(found) < len(facts.sites):
            where = f"{len(found)} of the {where}"
        asides = []
        if _has_boxes(facts):
            asides = [
                f"{n} {text}" for name, text in _ASIDES.items() if (n := _total(counts, name))
            ]
        steps.append(Step(f"Read at {where}", size, asides))
    if account.size or steps:
        steps.append(Step(f"Used for the model, from {sites(facts.sites)}", account.size))
    return steps


def _has_boxes(facts: StudyFacts) -> bool:
    """Say whether the model learned from boxes, which alone a summary's flow is about."""
    return any(each.encoding.mechanism.payload == "boxes" for each in facts.card.contributions)


def describe_flow(facts: StudyFacts) -> Iterator[str]:
    counts = flow_counts(facts)
    if facts.trial and facts.trial.kept_from_sites:
        tested = plural(facts.trial.joint.rows, "further record")
        yield f"The simulation tested on {tested}, which no site was given."
    if not counts:
        return
    if all(own["erased"] == 0 for own in counts.values()):
        yield "No site that sent a summary had erased anyone by then."
    elif any(own["erased"] for own in counts.values()):
        yield (
            f"Erased, and not among those read: {_total(counts, 'erased')}. Each site rounds that "
            "number down to a multiple of its k."
        )
    asked = ("held_out", "withheld", "erased") if _has_boxes(facts) else ("erased",)
    if unknown := [_TITLES[name].lower() for name in asked if not _total(counts, name)]:
        yield f"No site has disclosed how many were {listed(unknown)}."
    if facts.described and any(site.noise for site in facts.described.sites):
        yield "The counts have noise. Where two differ, they are of other sites or another time."
    if _has_boxes(facts) and any(own["withheld"] for own in counts.values()):
        yield (
            "The withheld were read, but are in no released group: their class was too small to "
            "form one, their group went with an erasure, or they came after the release."
        )
    hiding = [site.labels == "hidden" for site in facts.settings.values()]
    if not all(hiding):
        but = ", but at sites that hide their outcomes" if any(hiding) else ""
        yield f"Records without an outcome are not counted{but}."


def flow_grid(facts: StudyFacts) -> Grid:
    """Tabulate each site's flow, with only the columns that some site has disclosed."""
    counts = flow_counts(facts)
    noisy = {site.name for site in facts.described.sites if site.noise} if facts.described else ()
    names = [name for name in _TITLES if _total(counts, name)]
    grid = Grid(["Site", *(_TITLES[name] for name in names)])
    for site, own in counts.items():
        about = "about " if site in noisy else ""
        grid.add(
            site, *("not disclosed" if own[n] is None else f"{about}{own[n]:,}" for n in names)
        )
    return grid


def _total(counts: Mapping[str, Mapping[str, int | None]], name: str) -> str:
    """Write the sum of a count over the sites, or nothing if none has disclosed it."""
    known = [count for own in counts.values() if (count := own[name]) is not None]
    if not known:
        return ""
    return f"{sum(known):,}" if len(known) == len(counts) else f"at least {sum(known):,}"
