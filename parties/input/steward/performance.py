"""How a study's model does at this site, from figures that the ledger has. It reads no row."""

from typing import NamedTuple

from inpp.disclosures.validation.server.validation import site_figures
from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import AnswerEntry, ScoreEntry
from inpp.rendering.figures import SWAPPED, rounded, written
from inpp.storage.errors import describe
from inpp.tables.answers import Question


class Performance(NamedTuple):
    """What was measured of one `model`, in sentences."""

    model: str
    time: str
    sentences: list[str]


def performance(home: OwnerHome) -> list[Performance]:
    """Give the latest figures of each model, the newest first."""
    found = [
        *(Performance(each.model, each.time, _of_score(each)) for each in home.sent(ScoreEntry)),
        *(Performance(each.model, each.time, _of_answer(each)) for each in home.sent(AnswerEntry)),
    ]
    latest = {each.model: each for each in found if each.sentences}
    return sorted(latest.values(), key=lambda each: each.time, reverse=True)


def _of_score(entry: ScoreEntry) -> list[str]:
    if not (counts := entry.counts):
        return []
    return [f"It is right for {counts.correct:,} of {counts.rows:,} patients that it never saw."]


def _of_answer(entry: AnswerEntry) -> list[str]:
    answer = entry.answer
    if entry.topic != "validate" or not (answer.performance or answer.tally or answer.counts):
        return []
    try:
        site = site_figures("", Question(id="0" * 32, kind=entry.topic), answer)
    except ImportError as error:  # figures without noise need more than an owner's light install
        return [describe(error)]
    sentences = []
    if site.auroc:
        sentences.append(
            "Of two patients, one with the outcome and one without, it gives the first a higher "
            f"risk {rounded(site.auroc)} of the time. A coin toss would give 50%."
        )
    if site.c_index:
        sentences.append(
            "Of two patients, it gives the one whose event came first a higher risk "
            f"{rounded(site.c_index)} of the time. A coin toss would give 50%."
        )
    if site.r2:
        share = written(site.r2, ".2f")
        sentences.append(f"Its R² here is {share}. 1 is ideal, and the site's own mean gives 0.")
    if site.rmse:
        rmse = written(site.rmse, ".3g")
        sentences.append(f"Its typical error (RMSE) is {rmse}, in the measurement's unit.")
    if site.observed_expected:
        ratio = written(site.observed_expected, ".2f")
        sentences.append(f"The outcome is {ratio} times as common here as it predicts. 1 is ideal.")
    if site.looks_swapped:
        sentences.append(f"Check the table, since {SWAPPED}.")
    return sentences or ["This site has too few patients for a figure of its own."]
