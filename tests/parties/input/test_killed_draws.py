"""Wherever a daemon is killed, one draw of each step is charged, and only that one leaves."""

import subprocess
import sys
from pathlib import Path

from inpp.privacy.ledger.entries import ChargeEntry
from inpp.tables import Encoding
from tests.support.study import LocalStudy
from tests.support.tables import clinic
from tests.support.tallies import settle, uploaded

OWNERS = 6  # as many as there are steps, up to the receipt


def kill_then_finish(homes):
    command = [sys.executable, "-m", "tests.support.killing", *(home.folder for home in homes)]
    killed = int(subprocess.check_output(command, cwd=Path(__file__).resolve().parents[3]))
    for home in homes:
        settle(home)
    return killed


def test_kills_between_drawing_charging_and_sending_never_yield_two_draws(tmp_path):
    with LocalStudy(tmp_path, encoding=Encoding.of("private")) as study:
        policy = {"approval": "auto", "record_epsilon": 30.0}  # so the cap stops no second draw
        homes = [study.owner(f"site-{n}", clinic(60), **policy) for n in range(OWNERS)]
        assert kill_then_finish(homes) == OWNERS
        study.train(wait_seconds=0)
        assert kill_then_finish(homes) == OWNERS
        sent = uploaded(study)
        spent = {party.spending.epsilon for party in study.operator.status().parties}
    assert len({each.counts.tobytes() for each in sent}) == OWNERS
    assert len({each.answers.tobytes() for each in sent if each.answers.size}) == OWNERS
    assert [len(home.ledger.entries(ChargeEntry)) for home in homes] == [2] * OWNERS
    assert spent == {0, 3}  # the operator is a party too
