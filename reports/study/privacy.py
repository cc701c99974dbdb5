"""For an ethics board: what is and is not promised, and each site's own settings."""

from collections import Counter, defaultdict
from collections.abc import Iterator

from inpp.reports.scores.figures import Grid
from inpp.reports.study.facts import StudyFacts
from inpp.reports.study.phrases import chance, listed, named
from inpp.reports.study.ways import Account
from inpp.storage.errors import plural
from inpp.tables import Preset
from inpp.tables.answers import OwnerSettings


def sent_grid(facts: StudyFacts, account: Account) -> Grid:
    sent = Counter(account.sent)
    for site in facts.described.sites if facts.described else ():
        kind = "Noisy histograms" if site.noise else "Histograms without small counts"
        sent[f"{kind}, and the site's privacy settings"] += 1
    for each in facts.validated.sites if facts.validated else ():
        noisy = "Noisy counts of each outcome, by range of a model's score"
        sent[noisy if each.record_epsilon else "A model's AUROC and calibration at the site"] += 1
    scored = sum(bool(score.rows) for score in facts.record.scores)
    sent["Counts of right answers on held-out records"] += scored
    return Grid(["What", "From"], [(what, plural(n, "site")) for what, n in sent.items() if n])


def promised(facts: StudyFacts, account: Account) -> Iterator[str]:
    yield from account.promised
    summaries = facts.described.sites if facts.described else ()
    checks = facts.validated.sites if facts.validated else ()
    if (
        any(site.k for site in summaries)
        or any(not site.record_epsilon for site in checks)
        or any(score.rows for score in facts.record.scores)
    ):
        yield (
            "Each summary or score that left without noise covers at least the site's smallest "
            "group, and the site limits how many it gives. That is not differential privacy."
        )
    yield "Each site's policy was enforced on its own machine, and its ledger lists all that left."


def not_promised(facts: StudyFacts, account: Account) -> Iterator[str]:
    if facts.is_seeded:
        yield (
            "The sites' random choices came from a seed. Whoever knows it can repeat them, and "
            "take any noise away, so no promise that rests on chance holds."
        )
    yield from account.not_promised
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


def spending_grid(facts: StudyFacts) -> Grid:
    grid = Grid(["Site", "ε spent", "Cap on ε", "δ", "For each"])
    for name, each in facts.spending.items():
        cap, unit = f"{each.cap:g}" if each.cap else "none", "record" if each.per_row else "person"
        grid.add(name, f"{each.epsilon:.3g}", cap, chance(each.delta), unit)
    return grid


def settings_grids(facts: StudyFacts) -> Iterator[Grid]:
    """One for each set of sites whose settings are alike."""
    alike: dict[tuple[tuple[str, str], ...], list[str]] = defaultdict(list)
    for name, settings in facts.settings.items():
        alike[tuple(_in_words(settings))].append(name)
    for rows, names in alike.items():
        is_all = 2 < len(names) == len(facts.settings)
        yield Grid(["Setting", f"All {len(names)} sites" if is_all else ", ".join(names)], [*rows])


def _in_words(given: OwnerSettings) -> Iterator[tuple[str, str]]:
    by_hand = given.approval == "manual"
    yield "Approval", "by the data steward" if by_hand else "automatic, within these settings"
    yield "It may release", ", ".join(map(_preset, given.presets)) or "nothing of its records"
    yield "Smallest group", f"{given.min_k} {'people' if given.by_person else 'records'}"
    hidden = listed(map(named, given.never_release), 50) if given.never_release else "none"
    yield "Predictors that never leave", hidden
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
    yield "Federated training", f"on {rows}; updates leave {masks}" if given.federated else "no"


def _preset(name: str) -> str:
    if name not in list(Preset):  # of a later release
        return name
    mechanism = Preset(name).mechanism
    if mechanism.is_tallied:
        return f"noisy counts ({name})"
    return f"ranges of {'groups' if mechanism.is_k_anonymous else 'single records'} ({name})"
