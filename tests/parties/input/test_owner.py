import numpy as np
import pandas as pd
import pytest

from inpp.home.owner import OwnerHome
from inpp.models.bundle.archive import Bundle
from inpp.parties.computation.store import members
from inpp.privacy.ledger.entries import (
    Entry,
    NoticeEntry,
    ReceiptEntry,
    ReleaseEntry,
    WithdrawalEntry,
)
from inpp.storage.errors import InputError
from inpp.tables import Encoding, Release
from inpp.tables.reading import ReadOptions
from tests.support import gate
from tests.support.gate import record_score
from tests.support.models import clinic_bundle
from tests.support.processes import eventually, inpp, invoke, invoke_json
from tests.support.study import set_policy
from tests.support.tables import clinic, save

pytestmark = pytest.mark.usefixtures("forked")

FRAME = clinic(240)


def serve(daemons, home):
    return daemons.start("north", "input", "serve", "--home", home.folder)


def test_nothing_leaves_before_approval_and_the_approved_bytes_are_the_bytes_sent(study, daemons):
    home = study.owner("north", FRAME)
    serve(daemons, home)
    assert study.await_state("north", "awaiting-approval").connected
    shown = invoke_json("input", "approve", "--home", home.folder, answer="n\n")
    assert not shown["approved"]
    assert daemons.stop("north") == 0
    assert study.wiretap.of("Upload") == []

    inpp("input", "approve", "--home", home.folder, "--digest", "0" * 12, code=2)
    invoke("input", "approve", "--home", home.folder, "--digest", shown["digest"])
    assert [entry.KIND for entry in home.ledger.entries(ReleaseEntry, ReceiptEntry)] == ["release"]
    serve(daemons, home)
    assert study.await_state("north", "released").release.digest == shown["digest"]
    (stored,) = study.home.releases.iterdir()
    assert stored.read_bytes() == home.ledger.attachment(home.sent(ReleaseEntry)[0])

    listed = invoke_json("input", "ledger", "--home", home.folder)["entries"]
    number = next(entry["number"] for entry in listed if entry["kind"] == "release")
    invoke("input", "ledger", "--home", home.folder, "--export", number, "--out", study.folder)
    assert (study.folder / "en.csv").read_text() == (home.folder / "review" / "en.csv").read_text()


def test_an_approval_lapses_if_the_table_changed_after_it_was_shown(study):
    home = study.owner("north", FRAME)
    shown = gate.propose(home)
    save(FRAME[5:], study.folder / "north.csv")
    with pytest.raises(InputError, match="nothing was approved"):
        gate.approve(home, shown)
    assert home.ledger.entries(Entry) == []


def test_the_daemon_follows_its_policy_its_table_and_the_server(study, daemons):
    home = study.owner("north", FRAME, approval="auto", min_k=8)
    daemon = serve(daemons, home)
    assert "k = 5 is below its `min_k` of 8" in study.await_state("north", "refused").reason

    save(
        FRAME.astype(object).replace({"age": {FRAME["age"][0]: "secret"}}),
        study.folder / "north.csv",
    )
    study.operator.request(Encoding.of("balanced", k=8))
    assert "age" not in study.await_state("north", "blocked").reason
    assert "column 'age': not a number" in daemons.log("north")
    assert "secret" not in daemons.log("north")

    save(FRAME, study.folder / "north.csv")
    first = study.await_state("north", "released").release
    study.restart()
    save(pd.concat([FRAME, clinic(90, seed=1)]), study.folder / "north.csv")
    eventually(lambda: study.party("north").release.en_boxes > first.en_boxes)

    assert "Another daemon" in inpp("input", "serve", "--home", home.folder, code=1).stderr
    members.revoke(study.home, "north")
    assert daemon.wait(60) == 2
    assert "was revoked" in daemons.log("north")


def test_a_withdrawn_release_returns_only_by_approval_and_then_unchanged(study, daemons):
    home = study.owner("north", FRAME, approval="auto")
    serve(daemons, home)
    digest = study.await_state("north", "released").release.digest
    assert invoke_json("input", "withdraw", "--yes", "--home", home.folder)["release_deleted"]
    eventually(lambda: home.sent(NoticeEntry)[-1].state == "withdrawn")
    assert list(study.home.releases.iterdir()) == []
    invoke("input", "approve", "--yes", "--home", home.folder)
    assert study.await_state("north", "released").release.digest == digest


def test_a_withdrawal_made_while_the_server_is_down_is_delivered_later(study, daemons):
    home = study.owner("north", FRAME, approval="auto")
    serve(daemons, home)
    study.await_state("north", "released")
    study.close()
    assert "is recorded" in inpp("input", "withdraw", "-y", "--home", home.folder, code=1).stderr
    study.restart()
    assert not study.await_state("north", "withdrawn").HasField("release")


def test_waiting_rows_leave_only_with_the_stewards_word(study):
    home = study.owner("north", FRAME)
    gate.approve(home)
    save(pd.concat([FRAME[1:], clinic(60, seed=1)]), study.folder / "north.csv")
    assert "--new-rows" in invoke("input", "approve", "-y", "--home", home.folder).stderr
    invoke("input", "approve", "--new-rows", "--home", home.folder, answer="n\n")
    assert gate.propose(home).draft.cohort is None
    assert len(home.cohorts()) == 1
    assert (
        invoke_json("input", "approve", "-y", "--new-rows", "--home", home.folder)["rows"]["new"]
        == 60
    )


def test_the_id_column_leaves_blank_even_if_the_schema_lists_it_and_the_file_is_renamed(study):
    frame = FRAME.assign(weight=np.linspace(50, 100, len(FRAME)))
    home = study.owner("north", frame, ReadOptions(id_column="weight"))
    home.use_table(save(frame, study.folder / "renamed.csv"), ReadOptions())
    boxes = gate.propose(home).draft.release.finest().boxes
    assert set(boxes.lo[:, 2]) | set(boxes.hi[:, 2]) == {
        *np.take(study.schema.columns[2].grid, [0, -1])
    }


class TestScoring:
    @pytest.fixture
    def home(self, study):
        home = study.owner("north", FRAME, max_scores=2)
        gate.approve(home)
        return home

    @staticmethod
    def score(study, home, name):
        bundle = clinic_bundle("svm")
        renamed = Bundle(bundle.model, bundle.card.model_copy(update={"model": name}))
        content = renamed.seal(study.home.signing_key)
        return record_score(OwnerHome(home.folder), name, content).body()

    def test_held_out_rows_are_in_no_box_and_are_scored_as_counts(self, study, home):
        release = Release.from_bytes(home.ledger.attachment(home.sent(ReleaseEntry)[0]))
        matched, _ = home.read_matched(study.schema, home.policy, home.cohorts())
        held = matched.records[matched.is_held_out]
        assert release.coarse.counts.sum() + len(held) == len(FRAME)
        predicted = clinic_bundle("svm").predict_proba(held.boxes).argmax(axis=1)
        counts = self.score(study, home, "a")["counts"]
        assert (counts["rows"], counts["correct"]) == (24, np.sum(predicted == held.labels.codes))

    def test_scores_are_limited_and_a_repeat_is_free(self, study, home):
        answers = [self.score(study, home, name) for name in "aabca"]
        assert ["counts" in answer for answer in answers] == [True, True, True, False, True]
        assert "allows 2 scores" in answers[3]["declined"]

    def test_appended_rows_never_join_the_held_out_ones(self, study, home):
        before = self.score(study, home, "a")["counts"]
        save(pd.concat([clinic(99, seed=1), FRAME]), study.folder / "north.csv")
        gate.approve(home)
        assert self.score(study, home, "b")["counts"] == before

    def test_scoring_stops_if_held_out_rows_change_or_the_policy_says_so(self, study, home):
        save(FRAME[120:], study.folder / "north.csv")
        assert "have changed" in self.score(study, home, "a")["declined"]
        set_policy(home, holdout_scoring=False)
        assert "holdout_scoring" in self.score(study, home, "b")["declined"]

    def test_no_score_leaves_after_a_withdrawal(self, study, home):
        home.record(WithdrawalEntry())
        answer = self.score(study, home, "a")
        assert "withdrawn" in answer["declined"]
        assert "counts" not in answer
