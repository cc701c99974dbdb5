"""The manual's Python, as it is written."""

import numpy as np
import psutil
import pytest

from inpp import study
from tests.support.evidence import noisy_clinic
from tests.support.guides import blocks
from tests.support.pages import Page

pytestmark = pytest.mark.usefixtures("forked")


def test_the_example_goes_from_a_table_to_a_report_and_leaves_nothing_else(
    tmp_path, monkeypatch, capfd, brief_networks
):
    code = "".join(blocks("python.md", "python"))
    frame = noisy_clinic(2400, seed=0)[["age", "temperature (C)", "diagnosis"]]
    is_ill = frame.pop("diagnosis") != "asthma"
    frame["died"] = np.where(is_ill, "yes", "no")
    frame["site"] = ["St Anne's", "Mercy", "General"] * 800
    frame.to_csv(tmp_path / "patients.csv", index=False)
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    children, names = set(psutil.Process().children(recursive=True)), {"__name__": "__main__"}
    exec(code, names)

    assert set(psutil.Process().children(recursive=True)) <= children
    assert {p.name for p in tmp_path.iterdir()} == {"patients.csv", "model.inpp", "report.html"}
    assert [each["name"] for each in names["result"].summary["analyses"]] == ["primary", "older"]
    result, page, printed = names["result"], Page(tmp_path / "report.html"), capfd.readouterr().out
    assert study.evaluate("model.inpp", frame).auroc.value > 0.7
    assert result.summary["positive"] == result.validation.positive == "yes"
    assert list(names["risks"]) == ["no", "yes"]
    importance = dict(zip(names["X"], names["importance"].importances_mean, strict=True))
    assert importance["temperature (C)"] > importance["site"] == 0
    assert all("<table" in r._repr_html_() for r in (result, result.description, result.validation))
    assert page.is_inert()
    assert not names["report"].summary["missing"]
    assert printed.split()[1] in page.text  # the pooled AUROC
    for phrase in (
        "differential privacy",
        "each site was left out in turn",
        "a simulation on one machine",
    ):
        assert phrase in page.text
