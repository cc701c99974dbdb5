"""What an owner takes back stays in none of the server's files."""

import shutil
from pathlib import Path

import pytest

from inpp.parties.computation.store import questions, releases
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.input.gate.withdrawal import withdraw
from inpp.tables import Encoding
from inpp.tables.answers import Question
from tests.support.evidence import describe, put
from tests.support.study import LocalStudy
from tests.support.tables import PEOPLE, visits
from tests.support.tallies import settle, steward

pytestmark = pytest.mark.usefixtures("forked")

FRAME = visits(100, each=1)
MODEL = b"a model that learned from north " * 500


def holding(folder, secret):
    return [p.name for p in folder.rglob("*") if p.is_file() and secret in p.read_bytes()]


def stored_counts(home, owner):
    """Some of a summary's noisy counts, as the database spells them."""
    ((summary,),) = home.database.query(
        "SELECT summary FROM questions WHERE owner = ? AND summary NOTNULL", owner
    )
    return summary.partition('"counts":')[2][:40].encode()


@pytest.mark.parametrize("how", ["erase", "withdraw"])
def test_answers_and_models_leave_no_trace(tmp_path, how):
    with LocalStudy(tmp_path, encoding=Encoding.of()) as study:
        home = study.new_owner("north", FRAME, PEOPLE, approval="auto")
        settle(home)
        describe(study, home)
        study.join("south")
        question = Question(
            id="1" * 32,
            kind="validate",
            model="job1-model2",
            bundle="0" * 64,
            record_epsilon=1,
            delta=1e-6,
        )
        with study.home.database.transaction() as connection:
            questions.keep_fold(connection, question.bundle, MODEL, ["north"])
            questions.ask(connection, "south", question)
        secrets = stored_counts(study.home, "north"), MODEL[:64]
        assert all(holding(study.home.folder, secret) for secret in secrets)

        put(home, FRAME[1:])
        steward(home, "erase", "--yes") if how == "erase" else withdraw(home)
        assert [holding(study.home.folder, secret) for secret in secrets] == [[], []]


def test_the_copy_that_an_upgrade_put_aside_goes_too(tmp_path):
    stored = Path(__file__).parents[2] / "fixtures/release-0.2/counts/compute"
    home = ComputeHome(shutil.copytree(stored, tmp_path / "compute"))
    secret = stored_counts(home, "east")
    assert "state.db.format-2" in holding(home.folder, secret)
    releases.withdraw(home, "east", "mark")
    assert holding(home.folder, secret) == []
