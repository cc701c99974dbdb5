"""With no privacy option, a study has differential privacy. Doing without it must be asked for."""

import json
from pathlib import Path

import pytest

from inpp.models.bundle.card import Training
from inpp.parties.computation.jobs.runner import Runner
from inpp.parties.computation.store.home import ComputeHome
from inpp.study import InputError
from inpp.tables import Encoding, Schema
from tests.support.processes import invoke
from tests.support.redcap import dictionary
from tests.support.study import LocalStudy
from tests.support.tables import clinic, clinic_schema, save
from tests.support.tallies import settle

INIT = {"home": "new", "listen": "127.0.0.1:0"}
SIMULATE = {"label": "diagnosis", "out": "run"}
WAY_TO_GROUPS = "--preset balanced .*gives up differential privacy.*learn their outcome"
NEEDS_COARSE = f"privacy budget needs a schema.*without --fine.*{WAY_TO_GROUPS}"
HIDES_LITTLE = "the noise hides little or nothing"


@pytest.fixture(autouse=True)
def _in_a_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save(clinic(300), "t.csv")
    clinic_schema(fine=False).save(Path("coarse.toml"))


@pytest.fixture
def serve(tmp_path, monkeypatch):
    """Serves a study of three owners from the home `compute`. Its jobs stay queued."""
    monkeypatch.setattr(Runner, "run", lambda runner: None)
    started = []

    def start(schema="coarse.toml", preset=None):
        study = LocalStudy(tmp_path, Schema.load(Path(schema)), Encoding.of(preset))
        started.append(study.__enter__())
        for name in ("east", "north", "south"):
            study.join(name)
        return study

    yield start
    for study in started:
        study.close()


def queued(study):
    jobs = study.home.database.query("SELECT training FROM jobs ORDER BY id")
    return [Training.model_validate_json(training) for (training,) in jobs]


def cost_of(encoding):
    return encoding.preset, encoding.record_epsilon, encoding.delta


def test_a_new_study_asks_for_noisy_counts(ask):
    assert not ask("compute init", schema="coarse.toml", **INIT).notes
    assert cost_of(ComputeHome(Path("new")).study.encoding) == ("private", 3, 1e-6)


def test_a_preview_is_of_noisy_counts_under_a_new_policys_cap(ask):
    found = ask("preview", "t.csv", schema="coarse.toml", out="seen").summary
    assert (found["encoding"]["preset"], found["record_epsilon"], found["cap"]) == ("private", 3, 5)


def test_a_federated_run_has_noise_unless_it_is_asked_to_have_none(ask, serve):
    study, federated = serve(), {"mode": "federated"}
    for options in (
        federated,
        federated | {"learner": "linear"},
        federated | {"no_noise": True},
        {"mode": "regression"},
    ):
        ask("compute train", home="compute", no_wait=True, **options)
    jobs = queued(study)
    assert [job.federation.record_epsilon for job in jobs] == [3, 3, None, None]
    assert [job.is_regression for job in jobs] == [False, False, False, True]


@pytest.mark.parametrize("option", [{"aggregation": "plain"}, {"start_from": "job1-model2"}])
def test_an_option_of_runs_without_noise_does_not_switch_it_off(ask, option):
    with pytest.raises(InputError, match=r"--no-noise .*gives up differential privacy"):
        ask("compute train", home="compute", mode="federated", **option)


@pytest.mark.parametrize(
    "options", [{"mode": "regression"}, {"mode": "federated", "no_noise": True}]
)
def test_an_epsilon_is_never_taken_for_a_run_that_would_ignore_it(ask, options):
    with pytest.raises(InputError, match="has no differential privacy"):
        ask("compute train", home="compute", record_epsilon=1, **options)


@pytest.mark.parametrize(
    ("name", "option"),
    [
        *((name, {"k": 7}) for name in ("compute init", "preview", "simulate")),
        *((name, {"q": 0.3}) for name in ("compute init", "preview", "simulate")),
        *((name, {"labels": "sets"}) for name in ("preview", "simulate")),
        ("simulate", {"labellers": 1}),
    ],
    ids=str,
)
def test_an_option_of_groups_does_not_select_them(ask, name, option):
    arguments, usual = {
        "compute init": ((), INIT | {"schema": "coarse.toml"}),
        "preview": (("t.csv",), {"schema": "coarse.toml", "out": "seen"}),
        "simulate": (("t.csv",), SIMULATE),
    }[name]
    with pytest.raises(InputError, match=WAY_TO_GROUPS):
        ask(name, *arguments, **usual, **option)
    assert sorted(map(str, Path().iterdir())) == ["coarse.toml", "t.csv"]


def test_a_private_study_stays_so_until_another_preset_is_named(ask, serve):
    study = serve()
    settle(study.new_owner("west", clinic(300), approval="auto"))
    for option in ({"k": 7}, {"q": 0.3}):
        with pytest.raises(InputError, match=WAY_TO_GROUPS):
            ask("compute request", home="compute", **option)
    assert (cost_of(study.home.study.encoding), queued(study)) == (("private", 3, 1e-6), [])

    ask("compute request", home="compute", record_epsilon=1)
    ask("compute request", home="compute", delta=1e-7)
    assert cost_of(study.home.study.encoding) == ("private", 1, 1e-7)
    ask("compute request", home="compute", preset="balanced", k=7)
    assert (study.home.study.encoding.preset, study.home.study.encoding.k) == ("balanced", 7)


def draft(out, seed=0, *options):
    table = save(clinic(300, seed), "site.csv")
    invoke("schema", "infer", table, "--label=diagnosis", f"--out={out}", *options)
    return out


def fine():
    return draft("s.toml", 0, "--fine")


def unmarked():
    """As a release wrote it that did not say how a schema was drafted."""
    return Path(__file__).parents[1] / "fixtures" / "format-1" / "schema.toml"


def merged_with_a_fine_one():
    invoke("schema", "merge", draft("a.toml"), draft("b.toml", 1, "--fine"), "--out=s.toml")
    return "s.toml"


def coarse():
    return draft("s.toml")


def merged():
    invoke("schema", "merge", draft("a.toml"), draft("b.toml", 1), "--out=s.toml")
    return "s.toml"


def imported():
    invoke("schema", "import", dictionary(Path()), "--label=died", "--out=s.toml")
    return "s.toml"


@pytest.mark.parametrize("make", [fine, unmarked, merged_with_a_fine_one])
def test_no_budget_begins_on_a_schema_that_may_show_one_person(ask, serve, make):
    schema = make()
    with pytest.raises(InputError, match=NEEDS_COARSE):
        ask("compute init", schema=schema, **INIT)
    for mode in ("inpp", "federated"):
        with pytest.raises(InputError, match=NEEDS_COARSE):
            ask("simulate", "t.csv", schema=schema, mode=mode, **SIMULATE)
    assert not Path("new").exists()
    assert not Path("run").exists()

    study = serve(schema, "balanced")
    with pytest.raises(InputError, match=NEEDS_COARSE):
        ask("compute request", home="compute", preset="private")
    with pytest.raises(InputError, match=NEEDS_COARSE):
        ask("compute train", home="compute", mode="federated")
    assert (study.home.study.encoding.preset, queued(study)) == ("balanced", [])
    ask("compute train", home="compute", mode="federated", no_noise=True, no_wait=True)


@pytest.mark.parametrize("make", [coarse, merged, imported])
def test_a_budget_begins_on_a_coarse_or_imported_schema(ask, serve, make):
    ask("compute init", schema=(schema := make()), **INIT)
    study = serve(schema, "balanced")
    ask("compute train", home="compute", mode="federated", no_wait=True)
    assert queued(study)[0].federation.record_epsilon == 3
    ask("compute request", home="compute", preset="private")
    assert study.home.study.encoding.preset == "private"


def test_a_draft_names_no_rare_class_and_no_outlier(ask):
    frame = clinic(300)
    frame.loc[:8, "diagnosis"], frame.loc[0, "weight"] = "gout", 237.4
    answer = ask("schema infer", save(frame, "t.csv"), label="diagnosis", out="s.toml")
    schema = Schema.load(Path("s.toml"))
    assert (schema.drafted, schema.classes) == ("coarse", ("asthma", "flu", "well"))
    assert "gout" not in Path("s.toml").read_text() + json.dumps(answer.summary)
    assert "does not name 1 class" in answer.notes
    weights = schema.columns[schema.names.index("weight")].grid
    assert weights[0] % 10 == weights[-1] % 10 == 0
    assert weights[-1] <= 120


@pytest.mark.parametrize(("epsilon", "warns"), [(10, False), (10.5, True)])
def test_an_epsilon_above_ten_is_not_passed_off_as_private(ask, serve, epsilon, warns):
    serve()
    cost = {"record_epsilon": epsilon}
    answers = [
        ask("compute init", schema="coarse.toml", **INIT, **cost),
        ask("preview", "t.csv", schema="coarse.toml", out="seen", **cost),
        ask("compute request", home="compute", **cost),
        ask("compute train", home="compute", mode="federated", no_wait=True, **cost),
    ]
    assert [HIDES_LITTLE in answer.notes for answer in answers] == [warns] * 4
