"""The calculator in a real browser, beside `inpp predict`."""

import socket

import numpy as np
import pandas as pd
import pytest

from inpp.models.bundle.card import Training
from inpp.protocol.identity import Role
from inpp.storage.errors import InputError
from inpp.study import Analyst
from inpp.tables.scope import Scope
from tests.study.exports import samples
from tests.study.exports.samples import changed, export, predicted, rows_for, stored, trained
from tests.support.evidence import noisy_clinic, release, respond, submit, work
from tests.support.models import clinic_bundle
from tests.support.outcomes import MEASUREMENTS, TIMES
from tests.support.processes import invoke_json

MODELS = {
    "network": trained("network"),
    "auto": trained("auto"),
    "boosting": trained("boosting"),
    "forest": trained("forest"),
    "two views of ranges, recalibrated": samples.recalibrated(samples.two_views),
    "private linear": samples.private_run("linear"),
    "private network": samples.private_run("network"),
    "regression of three classes": samples.regression(classes=3, spline=["age"]),
    "splines": samples.regression(**samples.TERMS),
    "0.1 network": stored("format-1/network.inpp"),
    "0.1 forest": stored("format-1/forest.inpp"),
    "0.2 counts": stored("release-0.2/counts/compute/models/job1-model2.inpp"),
    "0.2 groups": stored("release-0.2/groups/compute/models/job1-model2.inpp"),
}
PATIENT = {"age": "61", "temperature (C)": "37.1", "weight": "80", "pulse": "70", "ward": "east"}
ENTER_ROWS = """(rows) => rows.map((row) => {
  [...document.querySelectorAll("label")].forEach(({ control }, at) => {
    const option = control.options && [...control.options].find((o) => o.text === row[at]);
    control.value = option ? option.value : row[at];
  });
  document.forms[0].dispatchEvent(new Event("input"));
  const shown = !document.getElementById("answer").hidden;
  return [...document.querySelectorAll("#chances data")].map((each) => shown ? +each.value : NaN);
})"""


@pytest.fixture
def page(browser):
    """It must load nothing but its file, and raise no error or dialogue."""
    page, events = browser.new_page(), []
    page.on("pageerror", lambda error: events.append(error))
    page.on("dialog", lambda dialog: events.append(dialog.message) or dialog.dismiss())
    page.on("requestfinished", lambda r: r.is_navigation_request() or events.append(r.url))
    yield page
    page.close()
    assert not events


def enter(page, values):
    for label, value in values.items():
        control = page.get_by_label(label)
        if control.evaluate("(control) => control.tagName") == "SELECT":
            control.select_option(label=value)
        else:
            control.fill(value)
    if page.locator("#answer").is_visible():
        page.locator("#why[aria-busy=false]").wait_for(state="attached")


@pytest.mark.parametrize("name", MODELS)
def test_it_gives_the_answers_of_predict_on_200_rows(name, page, tmp_path):
    bundle = MODELS[name](tmp_path)
    out, rows = export(bundle, tmp_path / "c.html"), rows_for(bundle.schema, 200)
    page.goto(out.as_uri())
    found = np.array(page.evaluate(ENTER_ROWS, rows.to_numpy().tolist()))
    difference = np.abs(found - predicted(out, rows)).max()
    assert difference < 1e-4


@pytest.mark.parametrize("kind", [samples.of_outcome, samples.of_ranges])
@pytest.mark.parametrize("schema", [TIMES, MEASUREMENTS], ids=["time", "measurement"])
def test_it_gives_the_risks_or_the_value_and_range_of_predict(kind, schema, page, tmp_path):
    out, rows = export(kind(schema)(tmp_path), tmp_path / "c.html"), rows_for(schema, 100)
    page.goto(out.as_uri())
    found = np.array(page.evaluate(ENTER_ROWS, rows.to_numpy().tolist()))
    assert found == pytest.approx(samples.forecast(out, rows, schema), abs=1e-4, rel=1e-5)
    enter(page, patient := {"age": "61", "ward": "west"})
    (own,) = samples.forecast(out, pd.DataFrame([patient]), schema)
    said = (
        f"Risk of died by months 12 {own[-1]:.1%}"
        if schema.time
        else f"Predicted dose {own[0]:.0f}"
    )
    assert page.locator("#answer").inner_text().split() == said.split()


def test_it_shows_the_events_risk_and_what_each_value_adds_to_it(page, tmp_path):
    out = export(changed(clinic_bundle("linear"), {"positive": "flu"}), tmp_path / "c.html")
    page.goto(out.as_uri())
    assert not page.locator("#answer").is_visible()
    patient = PATIENT | {"temperature (C)": "36.7", "weight": ""}
    enter(page, patient)
    first = page.locator("#drivers li").first
    assert first.locator("bdi").inner_text() == "temperature (C)"
    reference = first.locator("small").inner_text().removeprefix("36.7, against ")
    rows = pd.DataFrame([patient, patient | {"temperature (C)": reference}])
    risk, at_reference = predicted(out, rows)[:, 1]
    assert (
        page.locator("#answer").inner_text().split()
        == f"Risk that diagnosis is flu {risk:.1%}".split()
    )
    assert first.locator("data").inner_text() == f"−{100 * (at_reference - risk):.1f}"
    assert page.locator("#status").inner_text() == "1 of 5 values is missing."
    page.get_by_role("button", name="Clear").click()
    assert not page.locator("#answer").is_visible()


def test_a_value_beyond_the_range_or_that_is_no_number_gets_no_answer(page, tmp_path):
    page.goto(export(clinic_bundle("linear"), tmp_path / "c.html").as_uri())
    enter(page, PATIENT)
    wrong = {"age": ["-1", "900", "6o", "40 to 50", "0x20"], "pulse": ["80 to 70", "70 to 999"]}
    for label, texts in (wrong | {"weight": ["80,000", "Infinity"]}).items():
        for text in texts:
            enter(page, {label: text})
            assert page.get_by_label(label).get_attribute("aria-invalid") == "true", text
            assert "%" not in page.locator("aside").inner_text()
        enter(page, {label: PATIENT[label]})
    enter(page, {"weight": "80.5"})
    with_a_point = page.locator("aside").inner_text()
    enter(page, {"weight": " 80,5 "})
    assert "%" in with_a_point
    assert page.locator("aside").inner_text() == with_a_point.replace("80.5", "80,5")


def test_a_subgroups_model_takes_only_its_own_people(page, tmp_path):
    scope = Scope(where={"age": {"min": 75}, "ward": ["north", "west"]})
    bundle = changed(clinic_bundle("linear"), training=Training(scope=scope))
    out = export(bundle, tmp_path / "c.html")
    page.goto(out.as_uri())
    assert "only for people where age is 75 or more and ward is" in page.inner_text("body")
    assert page.locator("option").all_inner_texts() == ["", "north", "west"]
    enter(page, {"age": "74"})
    assert not page.locator("#answer").is_visible()
    patient = PATIENT | {"age": "75", "ward": "west"}
    (found,) = page.evaluate(ENTER_ROWS, [[patient[name] for name in bundle.schema.names]])
    assert found == pytest.approx(predicted(out, pd.DataFrame([patient]))[0], abs=1e-4)


def test_users_text_stays_text(page, tmp_path):
    text, bundle = '</script><!--<script>"><img src=x onerror=alert(1)>', clinic_bundle("linear")
    age, *others, ward = bundle.schema.columns
    columns = (
        age.model_copy(update={"name": text, "unit": text}),
        *others,
        ward.model_copy(update={"categories": (text, *ward.categories[1:])}),
    )
    schema = {"columns": columns, "label": f"</title>{text}", "classes": (text, "b", "c")}
    page.goto(export(changed(bundle, schema, study=text), tmp_path / "c.html").as_uri())
    page.locator("input").first.fill("18")
    enter(page, {"ward": text})
    assert page.title() == f"Calculator: </title>{text}"
    assert page.locator("label bdi").first.inner_text() == text
    assert text in page.inner_text("#chances")
    assert text in page.inner_text("#drivers")
    assert (page.locator("img").count(), page.locator("script").count()) == (0, 2)


def test_its_policy_lets_nothing_be_sent(page, tmp_path):
    page.goto(export(clinic_bundle("linear"), tmp_path / "c.html").as_uri())
    enter(page, PATIENT)
    page.get_by_label("age").press("Enter")
    assert page.url == (tmp_path / "c.html").as_uri()
    with socket.create_server(("127.0.0.1", 0)) as listener:
        refused = page.evaluate(
            """(url) => new Promise((done) => {
              const refused = [];
              document.addEventListener("securitypolicyviolation", (violation) => {
                if (refused.push(violation.effectiveDirective) === 3) done(refused.sort());
              });
              setTimeout(() => done(refused), 20000);
              fetch(url).catch(() => {});
              new Image().src = url;
              Object.assign(document.forms[0], { action: url }).submit();
            })""",
            f"http://127.0.0.1:{listener.getsockname()[1]}/",
        )
    assert refused == ["connect-src", "form-action", "img-src"]


def test_a_page_whose_model_was_damaged_gives_no_answer(browser, tmp_path):
    out, page = export(clinic_bundle("linear"), tmp_path / "c.html"), browser.new_page()
    out.write_text(out.read_text().replace('"operator": "Sub"', '"operator": "Add"', 1))
    page.goto(out.as_uri())
    enter(page, PATIENT)
    assert page.inner_text("aside").startswith("The calculator cannot run here.")


def test_it_fits_a_phone_and_keeps_the_answer_in_sight(page, tmp_path):
    page.set_viewport_size({"width": 340, "height": 560})
    page.goto(export(clinic_bundle("linear"), tmp_path / "c.html").as_uri())
    enter(page, {"age": "61"})
    box = page.locator("#risk").bounding_box()
    assert 0 < box["y"] < box["y"] + box["height"] <= 560
    assert page.evaluate("document.documentElement.scrollWidth") == 340


def test_an_svm_gets_no_calculator(tmp_path):
    with pytest.raises(InputError, match="SVM does not export"):
        export(clinic_bundle("svm"), tmp_path / "c.html")
    assert not (tmp_path / "c.html").exists()


def test_it_has_the_validation_if_the_home_can_fetch_it_and_else_says_so(study, page, tmp_path):
    homes = [
        release(study.owner(name, noisy_clinic(150, seed), approval="auto"))
        for seed, name in enumerate(("east", "north", "south"))
    ]
    work(study, study.operator.submit(Training(learner="linear", search="none", seed=0)))
    work(study, submit(study))
    respond(*homes)
    auroc = f"{study.operator.evidence.validation().auroc.value:.3f}"
    study.join("analyst", Role.RESULTS)
    model, out = tmp_path / "model.inpp", tmp_path / "c.html"
    Analyst(tmp_path / "analyst").fetch(out=model)

    def is_validated(home, *model):
        said = invoke_json("results", "export", *model, "--out", out, "--home", home)
        page.goto(out.as_uri())
        text = page.inner_text("body")
        assert said["validated"] == (auroc in text) == ("no validation figures" not in text)
        return said["validated"]

    assert is_validated(study.home.folder)
    assert "The people of east, north and south." in page.inner_text("body")
    assert is_validated(study.home.folder, model)
    assert not is_validated(tmp_path / "analyst")
    assert not is_validated(
        study.home.folder,
        export(clinic_bundle("linear"), tmp_path / "other.onnx").with_suffix(".inpp"),
    )
    study.close()
    notes = Analyst(study.home.folder).export(model, out=out).notes
    assert [note.code for note in notes] == ["figures-not-fetched", "not-validated"]
