"""A declared range clips, a drafted grid does not, and a lone wild value stops the fit."""

import numpy as np
import pytest

from inpp.federated.regression.plausible import check_outliers
from inpp.privacy.ledger.entries import RunEntry
from inpp.storage.errors import InputError
from inpp.tables import Boxes, LabelSets, Records
from inpp.tables.reading import InferOptions, infer_schema, read_table
from tests.federated.regression.fitting import check, logit, patients, regress, schema_of
from tests.federated.regression.test_limits import WILLING, answer, regression_plan
from tests.support.gate import accept
from tests.support.study import LocalStudy, set_policy
from tests.support.tables import save


def unclipped(frame, schema):
    return Records(Boxes.exact(frame[schema.names].to_numpy()), LabelSets.unlabelled(len(frame), 2))


def with_typo():
    frame = patients()
    frame.loc[3, "age"] = 6105.7
    return frame


def drafted(folder, frame, fine):
    table = read_table(save(frame.drop(columns=["patient", "site"]), folder / "all.csv"), ["y"])
    return infer_schema([table], InferOptions("y", fine=fine, seed=0))[0]


@pytest.mark.parametrize(
    ("fields", "ends"),
    [({"age": {"range": (18, 110)}}, (18, 110)), ({"declared": True}, (40, 80))],
)
def test_a_value_beyond_a_declared_range_is_clipped(tmp_path, fields, ends):
    frame = with_typo()
    run = regress(tmp_path, frame, schema_of(frame, **fields))
    check(run, logit(frame.assign(age=frame["age"].clip(*ends))))
    assert f"was clipped to it: age ({ends[0]} to {ends[1]})" in run.text


@pytest.mark.parametrize("fine", [False, True])
def test_a_drafted_grid_clips_no_long_tail_and_hides_no_typing_error(tmp_path, fine):
    frame = patients().drop(columns="ward")
    frame["dose"] = (frame["dose"] * 400) ** 2
    schema = drafted(tmp_path, frame, fine)
    run = regress(tmp_path, frame, schema)
    assert fine or frame["dose"].max() > 1.5 * schema.columns[1].grid[-1]
    check(run, logit(frame, "y ~ age + dose + C(site)"))
    assert "fitted as they are" in run.text
    check_outliers(schema, unclipped(frame, schema), ())

    frame.loc[[3, 9], "age"] = 6105.7, -9999
    schema = drafted(tmp_path, frame, fine)
    with pytest.raises(InputError, match=r"'age' has 2 values over 20 times as far.*`range`"):
        check_outliers(schema, unclipped(frame, schema), ())


def test_an_owner_stops_at_a_typing_error_unless_it_is_accepted_or_unused(tmp_path):
    frame = with_typo()
    with LocalStudy(tmp_path, schema_of(frame)) as study:
        home = study.owner("a", frame, **WILLING)
        with pytest.raises(InputError, match="'age' has 1 value") as stop:
            answer(study, home, "0")
        assert "6105" not in str(stop.value)
        accept(home, regression_plan(study, "1", leave_out=("age",)))
        set_policy(home, accept_misfits=["age"])
        assert np.max(answer(study, home, "2").boxes.hi) == 6105.7
        assert "beyond the grid of 'age' as they are" in home.ledger.entries(RunEntry)[-1].summary


def test_an_owner_s_ledger_says_what_was_clipped(tmp_path):
    frame = with_typo()
    with LocalStudy(tmp_path, schema_of(frame, {"range": (18, 110)})) as study:
        home = study.owner("a", frame, **WILLING)
        answer(study, home, "0")
        summary = home.ledger.entries(RunEntry)[-1].summary
        beyond = (~frame["age"].between(18, 110)).sum()
        assert f"clips {beyond} values in 'age' to its declared range, 18 to 110" in summary
