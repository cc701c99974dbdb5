"""The operator's and the analyst's calls, on a server in this process."""

import pytest

from inpp.study import Analyst, InppError, InputError, Operator, join
from tests.support.models import clinic_bundle, publish
from tests.support.tables import as_records, clinic


def test_an_operator_invites_an_analyst_who_fetches_and_predicts(
    study, tmp_path, monkeypatch, capfd
):
    monkeypatch.chdir(tmp_path)
    name, frame = publish(study, "svm"), clinic(6).set_axis(list("abcdef"))
    operator = Operator("compute")
    join(operator.invite("ann", role="results").summary["invite"], home="ann")
    assert "<td>ann</td>" in operator.status()._repr_html_()
    assert operator.request(q=1).summary["q"] == 1
    assert operator.request(k=7).summary["q"] == 1

    monkeypatch.setenv("INPP_HOME", "ann")
    analyst, before = Analyst(), set(tmp_path.iterdir())
    assert analyst.models().summary["models"][-1]["id"] == name
    expected = clinic_bundle("svm").predict_proba(as_records(frame).boxes)
    assert analyst.fetch().predict_proba(frame) == pytest.approx(expected)
    answers = analyst.predict(frame)
    assert answers.frame.loc["c", "p_flu"] == pytest.approx(expected[2, 1])
    assert analyst.predict(frame, remote=True).summary["remote"]
    assert set(tmp_path.iterdir()) == before

    with pytest.raises(InputError, match="operator"):
        Operator("ann").status()
    operator.revoke("ann")
    with pytest.raises(InputError, match="revoked"):
        analyst.models()
    study.close()
    with pytest.raises(InppError, match="Cannot reach"):
        operator.train()
    assert capfd.readouterr().out == ""
