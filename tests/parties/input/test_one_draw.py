"""A label leaves in one way only, whichever path it takes."""

import numpy as np
import pandas as pd
import pytest

from inpp.disclosures.runs.owner.rows import rows_for_federation
from inpp.parties.input.steward.upkeep import share_key
from inpp.privacy.ledger.entries import BatchEntry, ReceiptEntry, WithdrawalEntry
from inpp.privacy.policy import Refusal
from inpp.storage.errors import InputError
from inpp.tables import Encoding
from inpp.tables.reading import ReadOptions
from inpp.tables.sets import row_bytes
from tests.federated.test_consent import plan_for
from tests.support import gate
from tests.support.study import set_policy
from tests.support.tables import as_records, clinic, save
from tests.support.tallies import steward

FRAME = clinic(200).rename_axis("id").reset_index()
BY_ID = ReadOptions(id_column="id")


def release(home, **encoding):
    home.set_study(
        type(home.study)(home.study.name, home.study.schema, Encoding.of("balanced", **encoding))
    )
    proposal = gate.propose(home)
    gate.approve(home, proposal)
    home.record(ReceiptEntry(of=home.decision.number))
    return proposal.draft.release


def by_pseudonym(sets):
    return dict(zip(map(bytes, sets.pseudonyms), map(bytes, sets.labels.ruled_out), strict=True))


def test_a_set_stays_as_drawn_through_edits_new_rows_and_a_higher_q(study):
    home = study.owner("north", FRAME, BY_ID, labels="hidden", pseudonyms=True)
    first = by_pseudonym(release(home, q=0.2).sets)
    edited = pd.concat(
        [FRAME.assign(diagnosis="flu"), clinic(40, seed=1).assign(id=range(300, 340))]
    )
    save(edited.sample(frac=1, random_state=0), study.folder / "north.csv")
    second = by_pseudonym(release(home, q=1).sets)
    assert (len(first), len(second)) == (180, 220)
    assert first.items() <= second.items()

    truth = dict(
        zip(
            map(bytes, home.labelling_key.pseudonyms(FRAME["id"].astype(str))),
            as_records(FRAME).labels.codes,
            strict=True,
        )
    )
    assert not any(ruled_out[truth[name]] for name, ruled_out in first.items())


@pytest.mark.parametrize("rows", ["exact", "intervals"])
def test_federated_runs_and_a_later_release_all_use_the_one_draw(study, rows):
    policy = {"labels": "hidden", "epsilon": 1.0, "federated": True, "federated_rows": rows}
    home = study.owner("north", FRAME, never_release=["age"], **policy)
    first, again = (rows_for_federation(home, home.study) for _ in range(2))
    assert (first.labels.ruled_out == again.labels.ruled_out).all()
    assert (len(first), set(first.labels.epsilons)) == (180, {1.0})
    assert len({*first.boxes.lo[:, 0]}) == 1
    assert (first.boxes.lo[:, 1] == first.boxes.hi[:, 1]).all() == (rows == "exact")

    released = release(home, q=1)
    (batch,) = home.sent(BatchEntry)
    assert batch.labels.epsilon == 1
    pairs = (
        (released.finest().boxes[released.sets.boxes], released.sets.labels),
        (
            home.cohorts()[0]
            .in_terms_of(study.schema, home.cohorts()[0].safeguards)
            .records(1)
            .boxes,
            first.labels,
        ),
    )
    left, trained = (np.sort(row_bytes(boxes.lo, sets.ruled_out)) for boxes, sets in pairs)
    assert (left == trained).all()


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ({}, {"labels": "hidden", "epsilon": 1.0}),
        ({}, {"labels": "hidden"}),
        ({"labels": "hidden"}, {"epsilon": 1.0}),
        ({"labels": "hidden", "epsilon": 1.0}, {"epsilon": 2.0}),
        ({"labels": "hidden"}, {"labels": "exact"}),
    ],
)
@pytest.mark.parametrize("path", ["release", "federation"])
def test_a_label_that_has_left_cannot_leave_on_other_terms(study, before, after, path):
    home = study.owner("north", FRAME, federated=True, **before)
    paths = {"release": release, "federation": lambda home: rows_for_federation(home, home.study)}
    paths[path](home)
    set_policy(home, **after)
    for way_out in paths.values():
        with pytest.raises(Refusal, match="were already sent as"):
            way_out(home)


def test_pseudonyms_need_the_owners_word_and_ids_but_no_labels(study, tmp_path):
    home = study.owner("north", FRAME.drop(columns="diagnosis"), labels="hidden")
    with pytest.raises(InputError, match="pseudonyms = true"):
        share_key(home, tmp_path / "key")
    set_policy(home, pseudonyms=True)
    with pytest.raises(InputError, match=r"no column 'diagnosis'.*add it empty"):
        release(home)
    save(FRAME.assign(diagnosis=""), study.folder / "north.csv")
    with pytest.raises(InputError, match="--id-column"):
        release(home)
    home.use_table(None, BY_ID)
    sets = release(home).sets
    assert (sets.pseudonyms.any(axis=1).sum(), sets.labels.sizes.sum()) == (180, 0)

    save(FRAME, study.folder / "north.csv")
    said = gate.propose(home).draft.census.sentences(5)
    assert "180 records got a label after leaving unlabelled" in said[0]


@pytest.mark.parametrize("twins_label", ["flu", "well"])
def test_whether_two_equal_rows_share_a_hidden_label_changes_nothing_that_leaves(
    study, twins_label
):
    firsts = FRAME[:40].assign(diagnosis="flu")
    frame = pd.concat([firsts, firsts.assign(id=range(100, 140), diagnosis=twins_label)])
    policy = {"labels": "hidden", "epsilon": 0.1, "pseudonyms": True, "holdout_share": 0.0}
    home = study.owner("north", frame, BY_ID, **policy)
    first = release(home)
    save(frame[::-1], study.folder / "north.csv")
    assert release(home).digest() == first.digest()
    save(frame[40:].assign(id=range(200, 240)), study.folder / "north.csv")
    assert release(home).sets.pseudonyms.any(axis=1).sum() == 40


def test_ids_alone_send_no_pseudonyms(study):
    sets = release(study.owner("north", FRAME, BY_ID, labels="hidden")).sets
    assert (len(sets), sets.pseudonyms.any()) == (180, False)


def test_a_withdrawal_keeps_an_owner_out_of_federated_runs_until_it_comes_back(study):
    home = study.owner("north", FRAME, federated=True, presets=[])
    home.record(WithdrawalEntry())
    with pytest.raises(Refusal, match="has withdrawn"):
        gate.accept(home, plan_for(study))
    assert steward(home, "approve", "--yes")["approved"]
    assert len(gate.accept(home, plan_for(study))) == 179
