import io

import numpy as np
import pytest

from inpp.federated import client_app, vectors
from inpp.federated.flower import masks
from inpp.federated.messages import task_content
from inpp.federated.network import flatten
from inpp.federated.plan import FIGURES, NARROW, RoundRecipe, SumTask
from inpp.federated.server.checkpoint import Checkpoint
from inpp.storage.errors import InppError
from tests.federated.local import SECAGG, LocalFederation, stage_of
from tests.support.tables import clinic_records

STAGES = ("setup", "share_keys", "collect_masked_vectors", "unmask")


@pytest.fixture(scope="module")
def clients():
    return [clinic_records(rows, rows) for rows in (30, 41, 52, 63)]


def heard(federation, stage, number):
    return [
        pair
        for pair in federation.grid.heard
        if (stage_of(pair[0]), pair[0].metadata.group_id) == (stage, str(number))
    ]


def test_a_secure_run_gives_exact_counts_and_the_plain_run_s_model(tmp_path, clients):
    secure = LocalFederation(tmp_path / "secure", clients, rounds=1)
    plain = LocalFederation(tmp_path / "plain", clients, rounds=1, secure=False)
    assert np.abs(flatten(secure.run()) - flatten(plain.run())).max() < 5 * vectors.STEP
    assert secure.saved.state.counts == (0, 0, 186)

    assert all(list(reply.content) == [SECAGG] for _, reply in secure.grid.heard)
    for _, reply in heard(secure, "collect_masked_vectors", 1):
        masked = np.load(io.BytesIO(reply.content[SECAGG]["masked_params"][1])) / NARROW.modulus
        assert masked.mean() == pytest.approx(0.5, abs=0.03)
        assert masked.std() == pytest.approx(12**-0.5, abs=0.03)


def test_a_mask_depends_on_the_whole_of_its_key():
    key, folds_alike = bytes(range(32)), bytes([*range(4, 8), *range(4), *range(8, 32)])
    first, second = (masks.expand_mask(k, NARROW.modulus, [(50,)])[0] for k in (key, folds_alike))
    assert not (first == second).any()


@pytest.mark.parametrize("stage", STAGES)
def test_a_client_lost_at_any_stage_does_not_cost_the_round(tmp_path, clients, stage):
    federation = LocalFederation(tmp_path, clients, rounds=1)
    federation.lose(13, stage, 1)
    federation.run()
    (report,) = federation.saved.state.rounds
    assert report.attempts == 1
    assert ("node 13" in report.clients) == (stage == "unmask")


@pytest.mark.parametrize(("stage", "spent"), [("collect_masked_vectors", 1), ("unmask", 2)])
def test_a_round_left_with_two_is_retried_and_never_unmasked_again(tmp_path, clients, stage, spent):
    federation = LocalFederation(tmp_path, clients[:3], rounds=1)
    federation.lose(12, stage, 1)
    federation.run()
    assert [report.attempts for report in federation.saved.state.rounds] == [2]
    assert federation.saved.state.spent == spent
    asked = [
        (m.metadata.dst_node_id, m.metadata.group_id) for m, _ in heard(federation, "unmask", 1)
    ]
    assert len(asked) == len(set(asked))


def test_a_run_that_falls_below_three_fails_and_names_who_is_missing(tmp_path, clients):
    federation = LocalFederation(tmp_path, clients[:3])
    federation.lose(11, "collect_masked_vectors", 1, for_good=True)
    with pytest.raises(InppError, match=r"needs 3 clients, and has 2.*'node 11' is missing"):
        federation.run()
    assert not heard(federation, "unmask", 1)


@pytest.mark.parametrize("returns", [True, False])
def test_a_client_that_misses_the_counts_has_one_chance_to_return(tmp_path, clients, returns):
    federation = LocalFederation(tmp_path, clients, rounds=1)
    federation.lose(13, "collect_masked_vectors", 0, for_good=not returns)
    federation.run()
    assert sum(federation.saved.state.counts) == (186 if returns else 123)
    assert len(heard(federation, "unmask", 0)) == (4 if returns else 3)


def test_lost_counts_are_not_summed_again_in_the_run(tmp_path, clients):
    federation = LocalFederation(tmp_path, clients[:3])
    federation.lose(12, "unmask", 0)
    federation.driver().carry_out(())
    assert len(heard(federation, "collect_masked_vectors", 0)) == 3
    saved = Checkpoint.open(tmp_path / "checkpoint", np.empty(0)).state
    assert saved.has_lost_counts
    assert saved.cohort == ("node 10", "node 11", "node 12")


def test_lost_counts_are_summed_in_a_new_run_of_the_very_same_clients(tmp_path, clients):
    federation = LocalFederation(tmp_path, clients, rounds=1)
    for node in (12, 13):
        federation.lose(node, "unmask", 0)
    federation.driver().carry_out(())
    federation.server.plan_for(["whoever"])
    assert federation.server.plan.run != federation.plan.run
    federation.plan = federation.server.plan
    federation.grid.apps.update({node: federation.new_app(node) for node in range(10, 14)})
    last = federation.grid.apps.pop(13)
    with pytest.raises(InppError, match="needs 4 clients, and has 3"):
        federation.run()
    federation.grid.apps[13] = last
    federation.run()
    assert sum(federation.report.counts) == 186


def test_a_resumed_run_ends_at_the_same_model(tmp_path, clients):
    def crash(message):
        if message.metadata.group_id == "2":
            raise KeyboardInterrupt

    broken = LocalFederation(tmp_path / "broken", clients[:3])
    broken.grid.before = crash
    with pytest.raises(KeyboardInterrupt):
        broken.run()
    resumed = LocalFederation(tmp_path / "broken", clients[:3])
    resumed.grid.contexts = broken.grid.contexts
    whole = LocalFederation(tmp_path / "whole", clients[:3])
    assert np.array_equal(flatten(resumed.run()), flatten(whole.run()))
    assert {message.metadata.group_id for message, _ in resumed.grid.heard} == {"2"}


@pytest.mark.parametrize(
    ("stage", "change", "reason"),
    [
        ("setup", {"threshold": 2}, "at least 3"),
        ("setup", {"share_num": 3}, "against all the others"),
        ("setup", {"mod_range": 2**31}, "ranges"),
        ("unmask", {"active_nids": [10, 11], "dead_nids": [12, 13]}, "fewer than 3"),
        ("unmask", {"active_nids": [10, 10, 10, 10]}, "not the nodes"),
        ("unmask", {"dead_nids": [11]}, "not the nodes"),
    ],
)
def test_a_node_holds_the_server_to_the_threshold(tmp_path, clients, stage, change, reason):
    def before(message):
        if stage_of(message) == stage and message.metadata.dst_node_id == 10:
            message.content[SECAGG].update(change)
            raise StopIteration(federation.grid.ask(message))

    federation = LocalFederation(tmp_path, clients)
    federation.grid.before = before
    with pytest.raises(StopIteration) as stopped:
        federation.run()
    assert reason in stopped.value.value.error.reason


def test_a_node_refuses_what_it_has_unmasked_even_after_a_restart(tmp_path, clients):
    first = LocalFederation(tmp_path, clients[:3], rounds=1)
    first.run()
    (unmask, _), *_ = heard(first, "unmask", 1)
    assert "unmasked twice" in first.grid.ask(unmask).error.reason

    for forgotten in ({"rounds": (), "spent": 0}, {"rounds": (), "spent": -1, "counts": ()}):
        first.saved.save(**forgotten)
        again = LocalFederation(tmp_path, clients[:3], rounds=1)
        with pytest.raises(InppError, match="'node 10' is missing: No round is unmasked twice"):
            again.run()


@pytest.mark.parametrize(
    ("secure", "fields", "reason"),
    [
        (True, {}, "sends nothing unmasked"),
        (False, {"run": "another"}, "not of the run"),
        (False, {"number": 99, "recipe": RoundRecipe(rate=1)}, "all the rounds"),
        (False, {"number": 1}, "only once"),
        (False, {"number": 1, "recipe": RoundRecipe(rate=1)}, "not the network"),
    ],
)
def test_a_node_refuses_a_task_outside_its_plan(tmp_path, clients, secure, fields, reason):
    from flwr.app import Message

    federation = LocalFederation(tmp_path, clients[:1], secure=secure)
    content = task_content(SumTask(**{"run": federation.plan.run, "number": 0} | fields), {})
    assert reason in federation.grid.ask(Message(content, 10, "train")).error.reason
    for kind in ("query", "evaluate", "train.other"):
        with pytest.raises(ValueError, match="function registered"):
            federation.grid.ask(Message(content, 10, kind))


@pytest.mark.parametrize(
    ("spoil", "reason"),
    [
        (lambda vector: vector * np.nan, "not finite"),
        (lambda vector: vector[1:], "wrong shape"),
        (lambda vector: vector + 2 * 512, "is not clipped"),
        (lambda vector: float("Ada Lovelace"), "local problem"),
    ],
)
def test_a_bad_update_is_withheld_with_a_reason_that_quotes_nothing(
    tmp_path, clients, monkeypatch, caplog, spoil, reason
):
    def train_round(local, model, *rest):
        vector = np.zeros(len(flatten(model)) + FIGURES)
        return spoil(vector) if local.records is clients[3] else vector, vector[1:]

    monkeypatch.setattr(client_app, "train_round", train_round)
    federation = LocalFederation(tmp_path, clients, rounds=1)
    federation.run()
    assert "node 13" not in federation.saved.state.rounds[0].clients
    assert reason in federation.grid.faults[13]
    assert "Lovelace" not in federation.grid.faults[13] + caplog.text


@pytest.mark.parametrize(("cut", "attempts", "left"), [(False, 2, 4), (True, 1, 3)])
def test_the_server_checks_each_masked_vector_and_the_sum(tmp_path, clients, cut, attempts, left):
    def corrupt(reply):
        record, place = reply.content[SECAGG], (reply.metadata.src_node_id, reply.metadata.group_id)
        if "masked_params" in record and place == (13, "1"):
            weight, vector = record["masked_params"]
            record["masked_params"] = [weight, vector[:-800] + bytes(0 if cut else 800)]

    federation = LocalFederation(tmp_path, clients, rounds=1)
    federation.grid.after = corrupt
    moved = flatten(federation.run()) - flatten(federation.start)
    (report,) = federation.saved.state.rounds
    assert (report.attempts, len(report.clients)) == (attempts, left)
    assert 0 < np.abs(moved).max() < 1
