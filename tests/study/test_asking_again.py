"""What the same release gives at no further cost: a model of fewer columns, and made-up people."""

import json

import numpy as np
import pandas as pd
import pytest

from inpp import study
from inpp.storage.errors import InputError
from tests.support.processes import invoke


def patients(count, seed):
    """Age and the scan each tell the outcome. Weight goes with age, and some are missing."""
    rng = np.random.default_rng(seed)
    ill = rng.random(count) < 0.3
    age = rng.normal(55 + 10 * ill, 10)
    return pd.DataFrame(
        {
            "age": age.round().astype(int),
            "scan": np.where(rng.random(count) < 0.1 + 0.7 * ill, "=shadow", "clear"),
            "weight": (70 + 0.8 * (age - 58) + rng.normal(0, 6, count)).round(1),
            "smokes": np.where(rng.random(count) < 0.2, None, rng.choice(["no", "yes"], count)),
            "ill": np.where(ill, "yes", "no"),
        }
    )


REAL = patients(6_000, 0)


def simulate(folder, **options):
    REAL.to_csv(folder / "real.csv", index=False)
    options |= {"label": "ill", "leave_out": ["scan"], "seed": 0, "out": folder / "run"}
    return study.simulate(folder / "real.csv", validate=True, baselines=False, **options)


@pytest.fixture(scope="module")
def tallied(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tallied")
    return simulate(folder), folder / "run" / "model.inpp"


def check_that_it_does_without_the_scan(result):
    """Age alone has an AUROC of Φ(1/√2) = 0.76, and with the scan it would be above 0.9."""
    assert result.summary["auroc"] == pytest.approx(0.76, abs=0.05)
    assert result.validation.summary["auroc"]["value"] == pytest.approx(0.76, abs=0.05)
    assert list(result.model.feature_names_in_) == ["age", "weight", "smokes"]
    assert result.model.predict_proba(REAL[["age", "weight", "smokes"]][:5]).shape == (5, 2)


def test_a_model_of_tallies_asks_only_for_the_columns_that_it_uses(tallied):
    check_that_it_does_without_the_scan(tallied[0])
    card = tallied[1].with_suffix(".html").read_text()
    assert "made up, and are not people" in card


def test_so_does_a_model_of_groups(tmp_path):
    result = simulate(tmp_path, preset="balanced", learner="linear", search="none")
    check_that_it_does_without_the_scan(result)
    assert result.summary["holdout_accuracy"] > 0.68
    with pytest.raises(InputError) as refusal:
        study.Analyst(tmp_path).synthesise(result.model, out=tmp_path / "made.csv")
    assert refusal.value.code == "no-population"


def test_made_up_patients_are_marked_and_have_what_was_measured(tallied, tmp_path):
    words = "results", "synthesise", tallied[1], "--rows=20000", "--out", tmp_path / "made.csv"
    invoke(*words)
    said = json.loads(invoke(*words, "--seed=1", "--json").stdout)  # it replaces its own output
    assert said["correlated_columns"] == ["age", "weight", "smokes"]
    made = pd.read_csv(tmp_path / "made.csv")
    assert list(made) == ["synthetic", "age", "weight", "smokes", "ill"]
    assert (set(made["synthetic"]), made["age"].dtype.kind) == ({"made up"}, "i")
    assert (made["ill"] == "yes").mean() == pytest.approx(0.3, abs=0.03)
    assert made["smokes"].isna().mean() == pytest.approx(0.2, abs=0.03)
    assert made.groupby("ill")["age"].mean().tolist() == pytest.approx([55, 65], abs=1)
    well = made[made["ill"] == "no"]
    assert well["age"].corr(well["weight"]) == pytest.approx(0.8, abs=0.07)


def test_a_users_own_table_is_not_replaced_by_made_up_patients(tallied, tmp_path):
    (own := tmp_path / "own.csv").write_text("synthetic,age\nmade up,3\nno,4\n")
    with pytest.raises(InputError):
        study.Analyst(tmp_path).synthesise(tallied[1], out=own)
    assert own.read_text().endswith("no,4\n")


@pytest.mark.parametrize(
    ("names", "code"), [(["agee"], "unknown-column"), (list(REAL)[:-1], "no-columns")]
)
def test_leaving_out_what_cannot_be_is_refused_before_any_party_starts(tmp_path, names, code):
    with pytest.raises(InputError) as refusal:
        study.simulate(REAL[:300], label="ill", leave_out=names, out=tmp_path / "run")
    assert refusal.value.code == code
    assert not (tmp_path / "run" / "homes").exists()
