"""For an ethics board: what is and is not promised, and each site's own settings."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from inpp.disclosures.guarantee import describe_spending
from inpp.disclosures.plans.wording import SOURCES
from inpp.rendering.blocks import Block, Items, Quiet, Section
from inpp.rendering.figures import Grid
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import chance, listed, named
from inpp.reports.study.ways import Account
from inpp.storage.errors import plural
from inpp.tables import Preset
from inpp.tables.answers import OwnerSettings

_SCORES = "Counts of right answers on held-out records"
_SUMMARIES = {
    "noisy": "Noisy histograms, and the site's privacy settings",
    "exact": "Histograms without small counts, and the site's privacy settings",
    "": "A summary of its records, which the server has since deleted",
}
_VALIDATIONS = {
    "noisy": "Noisy counts of each outcome by range of a model's score, or sums of its errors",
    "exact": "A model's discrimination and calibration at the site, or that it has too few events",
    "": "Figures of validation, which the server has since deleted",
}


def privacy_blocks(facts: StudyFacts, account: Account) -> Iterator[Block]:
    """Give the whole section for an ethics board."""
    text = (
        "The server is assumed to follow the protocol, and to study all that it receives. All "
        "traffic is encrypted, and only the study's own parties can call it."
    )
    if facts.is_trial:
        text += " In this simulation, what follows is true only of the server's process."
    yield text
    sent: list[Block] = [sent_grid(facts, account), Quiet(describe_other_work(facts))]
    yield Section("What the sites sent for this model and this report", sent)
    yield Section("What is promised", [Items([*promised(facts, account)])])
    yield Section("What is not promised", [Items([*not_promised(facts, account)])])
    caveats = Quiet(" ".join(describe_settings(facts)))
    yield Section("Each site's settings", [*settings_grids(facts), caveats])
    nothing = "No site has reported a budget for differential privacy, or any spending from one."
    yield Section("What each site has spent", [*describe_spending(facts.spending)] or [nothing])


def answers_given(facts: StudyFacts) -> Counter[str]:
    """Count the sites that ever gave each kind of answer, whether or not it is in the report."""
    given = {(name, _SUMMARIES[how]) for name, r in facts.records.items() for how in r.summaries}
    given |= {(n, _VALIDATIONS[how]) for n, r in facts.records.items() for how in r.validations}
    for site in facts.described.sites if facts.described else ():
        given.add((site.name, _SUMMARIES["noisy" if site.noise else "exact"]))
    for each in facts.validated.sites if facts.validated else ():
        given.add((each.name, _VALIDATIONS["noisy" if each.record_epsilon else "exact"]))
    return Counter(sorted(what for _, what in given))


def sent_grid(facts: StudyFacts, account: Account) -> Grid:
    sent = Counter(account.sent) + answers_given(facts)
    sent["The same as for training, unmasked, in runs without a site"] += len(facts.seen_in_refits)
    sent[_SCORES] += sum(bool(score.rows) for score in facts.record.scores)
    for each in facts.analyses:
        if each.bundle and each.terms.source != "release" and each.bundle.card != facts.card:
            what = f"For {named(each.terms.name)}: {SOURCES[each.terms.source]}"
            sent[what] = len(each.bundle.card.training.sites)
    return Grid(["What", "Sites"], [(what, sites) for what, sites in sent.items() if sites])


def describe_other_work(facts: StudyFacts) -> str:
    """Say that the table of what was sent is not all, if the study has done more."""
    mine = {facts.card.model, *(each.bundle.card.model for each in facts.analyses if each.bundle)}
    others = [j for j in facts.status.jobs if mine.isdisjoint([j.validation.model, *j.models])]
    if not others:
        return ""
    return (
        f"The study has had {plural(len(others), 'other job')}, for which more may have been sent. "
        "Each site's ledger lists that too."
    )


def promised(facts: StudyFacts, account: Account) -> Iterator[str]:
    yield from account.promised
    exact = _SUMMARIES["exact"], _VALIDATIONS["exact"]
    has_scores = any(score.rows for score in facts.record.scores)
    if has_scores or any(answers_given(facts)[what] for what in exact):
        yield (
            "Each summary or score that was sent without noise covers at least the site's "
            "smallest group, and the site limits how many it gives. That is not differential "
            "privacy."
        )
    yield (
        "Each site's software enforces its policy on its own machine, and writes what it sends "
        "into its ledger first."
    )


def not_promised(facts: StudyFacts, account: Account) -> Iterator[str]:
    if facts.is_seeded:
        yield (
            "The sites' random choices came from a seed. Whoever knows it can repeat them, and "
            "take any noise away, so no promise that rests on chance holds."
        )
    yield from account.not_promised
    if seen := facts.seen_in_other_runs:
        yield (
            f"For another model of the study, {listed(seen)} joined runs with plain aggregation, "
            "in which the server sees what each single site sends."
        )
    if not facts.by_person:
        where = "Where a site has no column that says whose each record is"
        if all(site in facts.settings for site in facts.sites):
            lacking = sum(not facts.settings[site].by_person for site in facts.sites)
            where = f"At {plural(lacking, 'site')}, no column says whose each record is. There"
            if lacking == len(facts.sites):
                where = "No site has a column that says whose each record is. Therefore"
        yield f"{where}, a promise is for a record, and not for a person who has several."
    yield (
        "When a site withdraws or erases a person, the server deletes its copy. Nothing proves "
        "that it kept no other, and a model that was already fetched keeps what it has learned."
    )
    yield "Nothing checks that a site's data are true."


def settings_grids(facts: StudyFacts) -> Iterator[Grid]:
    """Tabulate the settings, once for each set of sites whose settings are alike."""
    alike: dict[tuple[tuple[str, str], ...], list[str]] = defaultdict(list)
    for name, settings in facts.settings.items():
        alike[tuple(_in_words(settings))].append(name)
    for rows, names in alike.items():
        is_all = 2 < len(names) == len(facts.settings)
        yield Grid(["Setting", f"All {len(names)} sites" if is_all else ", ".join(names)], [*rows])


def describe_settings(facts: StudyFacts) -> Iterator[str]:
    """Say how far the table of settings can be trusted."""
    if facts.trial:
        return
    if facts.settings:
        times = [facts.records[name].stated for name in facts.settings if name in facts.records]
        dates = listed(sorted({time[:10] for time in times if time})) if any(times) else ""
        yield (
            f"As each site stated them with its summary{f', on {dates}' if dates else ''}. A site "
            "can change its policy without telling the server. Its ledger has what applied."
        )
    if facts.outdated:
        yield (
            f"What {listed(facts.outdated)} stated is left out, since the server's records show "
            "that other settings have applied too. `inpp compute describe` asks anew."
        )


def _in_words(given: OwnerSettings) -> Iterator[tuple[str, str]]:
    by_hand = given.approval == "manual"
    yield "Approval", "by the data steward" if by_hand else "automatic, within these settings"
    yield "It may release", ", ".join(map(_preset, given.presets)) or "nothing of its records"
    yield "Smallest group", f"{given.min_k} {'people' if given.by_person else 'records'}"
    hidden = listed(map(named, given.never_release), 50) if given.never_release else "none"
    yield "Predictors that are never sent", hidden
    strength = f", randomised with ε = {given.epsilon:g}" if given.epsilon else ""
    yield "Outcomes hidden in sets", f"yes{strength}" if given.labels == "hidden" else "no"
    if given.record_epsilon:
        yield (
            "Cap on differential privacy",
            f"ε = {given.record_epsilon:g}, δ = {chance(given.delta)}",
        )
    else:
        yield "Cap on differential privacy", "none"
        yield "Share to hold out of a release", f"{given.holdout_share:.0%}"
    rows = "exact values" if given.federated_rows == "exact" else "ranges"
    masks = "masked or not" if given.plain_updates else "only masked"
    yield "Federated training", f"on {rows}; updates are sent {masks}" if given.federated else "no"


def _preset(name: str) -> str:
    if name not in list(Preset):  # of a later release
        return name
    mechanism = Preset(name).mechanism
    if mechanism.is_charged:
        return f"noisy counts ({name})"
    return f"ranges of {'groups' if mechanism.is_k_anonymous else 'single records'} ({name})"
