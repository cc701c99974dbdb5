"""An owner sends again what its study has lost, and lets nothing half written or damaged leave."""

import os
import time
from pathlib import Path

import pytest

from inpp.disclosures.boxes.owner.drafts import PendingReports
from inpp.home import partial_files
from inpp.home.partial_files import StillWritten
from inpp.parties.computation.store import integrity
from inpp.parties.input.steward.erasure import plan_erasure, record_erasure
from inpp.privacy.ledger.entries import (
    BatchEntry,
    ChargeEntry,
    ReleaseEntry,
    TalliesEntry,
    WithdrawalEntry,
)
from inpp.tables import Encoding
from inpp.tables.reading import ReadOptions
from tests.support import gate
from tests.support.damage import flip
from tests.support.study import LocalStudy, set_policy
from tests.support.tables import clinic, save
from tests.support.tallies import settle, steward

pytestmark = pytest.mark.usefixtures("forked")

FRAME = clinic(160).rename_axis("id").reset_index()
BY_ID = ReadOptions(id_column="id")
TALLIES = Encoding.of("private", record_epsilon=2)


@pytest.fixture(params=[Encoding.of("balanced"), TALLIES], ids=["boxes", "tallies"])
def either(tmp_path, request):
    """A study, and an owner that has released 120 rows, and needs its steward for more."""
    with LocalStudy(tmp_path, encoding=request.param) as study:
        cap = {"record_epsilon": 9.0} if request.param == TALLIES else {}
        home = study.owner("north", FRAME[:120], BY_ID, holdout_share=0.0, approval="auto", **cap)
        settle(home)
        set_policy(home, approval="manual")
        yield study, home


def held(study):
    return [path.read_bytes() for path in study.home.releases.iterdir()]


def lose(study, mishap=Path.unlink):
    mishap(*study.home.releases.iterdir())
    assert integrity.faults(study.home, thorough=True)


def disclosures(home):
    return home.ledger.entries(BatchEntry, ChargeEntry, ReleaseEntry, TalliesEntry)


def test_the_same_bytes_go_again_unasked_and_for_nothing_whatever_else_waits(either):
    study, home = either
    before = held(study), disclosures(home), study.party("north").spending
    other = {"record_epsilon": 1} if study.home.study.encoding == TALLIES else {"q": 1}
    for mishap, change, state in (
        (flip, lambda: None, "released"),
        (Path.unlink, lambda: save(FRAME, home.table_path), None),
        (
            flip,
            lambda: study.operator.request(Encoding.of(home.study.encoding.preset, **other)),
            "awaiting-approval",
        ),
        (Path.unlink, lambda: study.operator.request(Encoding.of("balanced", k=2)), "refused"),
    ):
        change()
        lose(study, mishap)
        settle(home)
        assert (held(study), disclosures(home), study.party("north").spending) == before
        assert state in (None, study.party("north").state)
        assert not study.operator.status().warnings


@pytest.mark.parametrize("ending", ["withdrawal", "erasure"])
def test_what_was_taken_back_is_not_sent_again(either, ending):
    study, home = either
    (first,) = held(study)
    lose(study)
    if ending == "withdrawal":  # in the ledger, and yet to be delivered
        home.record(WithdrawalEntry())
    else:
        save(FRAME[1:], home.table_path)
        record_erasure(home, plan_erasure(home))
    for _ in range(2):
        settle(home)
        assert first not in held(study)
    assert not study.operator.status().warnings


def test_what_the_policy_no_longer_allows_is_not_sent_again(either, caplog):
    study, home = either
    lose(study)
    set_policy(home, never_release=["age"])
    settle(home)
    assert not held(study)
    assert "not sent again, since the policy no longer allows it" in caplog.text
    assert "`never_release`" in caplog.text


def test_a_copy_that_is_damaged_in_the_ledger_too_is_not_sent(either, caplog):
    study, home = either
    lose(study)
    flip(home.ledger_folder / "files" / home.decision.file)
    save(FRAME, home.table_path)
    study.operator.request(Encoding.of("balanced", k=2))
    settle(home)
    assert not held(study)
    assert "is changed or gone" in caplog.text


@pytest.mark.parametrize("encoding", [Encoding.of("balanced"), TALLIES], ids=["boxes", "tallies"])
@pytest.mark.parametrize("writer", ["keeps it open", "opens it for each part"])
def test_half_a_row_is_not_released(tmp_path, encoding, writer, caplog):
    frame = FRAME[[*FRAME.columns.drop("age"), "age"]]  # "4" of "47" is an age too
    with LocalStudy(tmp_path, encoding=encoding) as study:
        cap = {"record_epsilon": 2.0} if encoding == TALLIES else {}
        home = study.owner("north", frame, BY_ID, approval="auto", accept_misfits=["age"], **cap)
        home.quiet_seconds = partial_files.QUIET_SECONDS * (writer != "keeps it open")
        whole = home.table_path.read_bytes()
        with home.table_path.open("wb", buffering=0) as file, caplog.at_level("INFO"):
            file.write(whole[:-2])
            if writer != "keeps it open":
                file.close()
            settle(home)
        waits = "awaiting-approval" if encoding == TALLIES else "preparing"
        assert (disclosures(home), study.party("north").state) == ([], waits)
        assert "still being written" in caplog.text
        home.table_path.write_bytes(whole)
        settle(home)
        assert study.party("north").state == "released"


@pytest.mark.parametrize(
    ("write", "waits"),
    [
        (lambda path: path.write_text("a,b\n1,2"), True),
        (lambda path: path.write_text("a,b\n1,2", "utf-16"), True),
        (lambda path: path.write_text("a,b\r\n1,2\r\n", "utf-16"), False),
        (lambda path: path.write_bytes(b"a,b\r1,2\r"), False),
        (lambda path: FRAME.to_parquet(path), False),
        (lambda path: FRAME.to_csv(path, compression="gzip"), False),
    ],
)
def test_a_last_line_without_a_break_is_waited_for_only_while_it_is_fresh(tmp_path, write, waits):
    def is_read():
        try:
            with partial_files.finished(path, 30):
                return True
        except StillWritten:
            return False

    write(path := tmp_path / "table")
    assert is_read() != waits
    os.utime(path, (time.time() - 31,) * 2)
    assert is_read()


def test_a_steward_neither_approves_nor_erases_by_a_table_that_is_being_written(study):
    settle(home := study.owner("north", FRAME, BY_ID, approval="auto"))
    with home.table_path.open("w") as file:
        FRAME[:150].to_csv(file, index=False)
        file.flush()
        for command in ("approve", "erase"):
            with pytest.raises(StillWritten, match=f"process {os.getpid()}.* open for writing"):
                steward(home, command, "--yes")
    with (
        pytest.raises(StillWritten, match="changed while"),
        partial_files.finished(home.table_path),
    ):
        save(FRAME, home.table_path)


@pytest.mark.parametrize("name", ["release", "batch", "basis.json", "*.report"])
def test_a_damaged_draft_never_enters_the_ledger(study, name):
    home = study.owner("north", FRAME, BY_ID)
    first = gate.propose(home, seed=1)
    PendingReports(home.folder).save(first.digest, '{"page": "what the steward was shown"}')
    (path,) = (home.folder / "pending").glob(name)
    whole = path.read_bytes()
    for place in (0, len(whole) // 2, -3):
        path.write_bytes(whole)
        flip(path, place)
        damaged, proposal = path.read_bytes(), gate.propose(home, seed=1)
        assert name == "*.report" or path.read_bytes() == whole  # the seed draws it again
    gate.approve(home, proposal)
    assert damaged not in [each.read_bytes() for each in home.ledger_folder.glob("files/*")]
    assert not home.decision.report if name == "*.report" else home.decision.report
    settle(home)
    assert study.party("north").release.digest == proposal.digest
