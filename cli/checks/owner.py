"""Checks of an owner's home: its ledger, and whether its table and policy fit a study."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from inpp.cli.checks.check import Check
from inpp.disclosures.releases.advice import advise
from inpp.home.owner import OwnerHome
from inpp.parties.input.continuity import marks_in
from inpp.parties.input.notifications.delivery import recipients
from inpp.parties.input.notifications.settings import SETTINGS_FILE, Settings
from inpp.parties.input.steward.overview import read_table
from inpp.parties.input.steward.requests import check_request
from inpp.privacy.policy import Refusal
from inpp.protocol.channel import Unreachable, connect
from inpp.protocol.client import ask_study
from inpp.protocol.messages import Study
from inpp.storage.errors import InppError


def examine(folder: Path, study_folder: Path, study: Study | None) -> Iterator[Check]:
    subject, fix = "ledger", "Restore the ledger's folder from a backup."
    try:
        home = OwnerHome(folder, study_folder)
        remembered = []
        if study:
            with suppress(Unreachable), connect(home.membership) as channel:
                remembered = marks_in(home, ask_study(channel))
        home.check_ledger(also=remembered)
        yield Check("ok", subject, f"Its {len(home.ledger.verify())} entries verify.")
        subject, fix = "policy", f"Edit {home.policy_file}."
        _ = home.policy
        if study is None:
            return
        try:
            check_request(home, study)
            yield Check("ok", subject, "It allows what the study asks for.")
        except Refusal as refusal:
            ask = "Ask the operator for other settings, or change the policy if you accept these."
            yield Check("warning", subject, str(refusal), ask)

        subject = "schema match"
        fix = "Correct the table, or tell `inpp input serve` how to read it."
        reading = read_table(home, study)
        for misfit in reading.misfits:
            yield Check("warning", subject, str(misfit), "Pass its option to `inpp input serve`.")
        if not reading.misfits:
            yield Check("ok", subject, f"The table's {reading.rows:,} rows fit the study's schema.")
        for note in reading.notes:
            yield Check("warning", subject, note, f"Nothing, if that is intended. Or: {fix}")
        for sentence in advise(home, study):
            yield Check("warning", "what was sent", sentence, "Nothing, if that may stand.")
    except InppError as error:
        yield Check("problem", subject, str(error), fix)


def notifications(folder: Path) -> Iterator[Check]:
    try:
        if names := [*recipients(Settings.of(folder))]:
            yield Check("ok", "notifications", f"They go to {', '.join(names)}.")
    except InppError as error:
        yield Check("problem", "notifications", str(error), f"Edit {folder / SETTINGS_FILE}.")
