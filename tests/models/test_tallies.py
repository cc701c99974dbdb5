"""Models from tallies, on made-up tables whose truth is known."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Training
from inpp.models.bundle.onnx_export import export_onnx
from inpp.models.bundle.privacy import TallyReport
from inpp.models.mviiie.local import personalise
from inpp.models.tallies.joint import TallyFit
from inpp.models.tallies.training import train_on_tallies
from inpp.privacy.noise.tallies import Counter
from inpp.study.tally_preview import trial_fit
from inpp.tables import Boxes, Encoding, LabelSets, Records, Schema
from inpp.tables.tallies import STEPS, Tallies, TallyLayout, earlier
from tests.support.models import bundle_of
from tests.support.tables import clinic_records, clinic_schema

GRID = np.linspace(-4, 4, 33).tolist()
SCHEMA = Schema.model_validate(
    {
        "label": "y",
        "classes": ["no", "yes"],
        "columns": [{"name": name, "kind": "number", "grid": GRID} for name in "abcdef"],
    }
)


def people(count, seed):
    """Four columns are all but copies of one weak sign. The fifth is strong, the last nothing."""
    rng = np.random.default_rng(seed)
    y = (rng.random(count) < 0.25).astype(int)
    weak, strong = rng.normal(0.7 * y, 1), rng.normal(1.1 * y, 1)
    copies = weak[:, None] + rng.normal(0, 0.25, (count, 4))
    x = np.column_stack([copies, strong, rng.normal(size=count)]).clip(-3.99, 3.99)
    return Records(Boxes.exact(x), LabelSets.exact(y, 2))


OWNERS, TEST = [people(1_500, seed) for seed in range(4)], people(20_000, 9)
TRUTH = TEST.labels.codes


@pytest.fixture(scope="module")
def sent():
    return trial_fit(OWNERS, SCHEMA, Encoding.of("private"), seed=0)[1]


def judged(model):
    """AUROC, calibration slope, and expected over observed."""
    risk = model.predict_proba(TEST.boxes)[:, 1]
    slope = LogisticRegression(C=1e9).fit(np.log(risk / (1 - risk))[:, None], TRUTH).coef_[0, 0]
    return roc_auc_score(TRUTH, risk), slope, risk.mean() / TRUTH.mean()


def test_the_second_upload_stops_counting_copies_twice_and_calibrates(sent):
    pooled = Records.concatenate(OWNERS)
    peer = LogisticRegression().fit(pooled.boxes.lo, pooled.labels.codes)
    best = roc_auc_score(TRUTH, peer.decision_function(TEST.boxes.lo))
    first, second = (judged(model) for model, _ in train_on_tallies(sent, SCHEMA, Training()))
    assert first[0] < best - 0.025
    assert first[1] < 0.6
    assert second == pytest.approx((best, 1, 1), rel=0.12)
    assert second[0] > best - 0.01


def test_answers_about_an_earlier_model_still_calibrate_and_are_named_as_such(sent):
    *_, (model, _) = train_on_tallies(sent[:3], SCHEMA, Training())
    assert judged(model)[1:] == pytest.approx((1, 1), rel=0.15)
    everyone, rest = dict(zip("nesw", sent, strict=True)), dict(zip("nes", sent, strict=False))
    report = TallyFit.of(sent[:3], SCHEMA).report(rest)
    assert (report.answered, report.earlier, report.in_sample_auroc) == ((), (*"nes",), None)
    report = TallyFit.of(sent, SCHEMA).report(everyone)
    assert (report.answered, report.earlier) == ((*"nesw",), ())
    assert report.people == pytest.approx(6_000, abs=100)
    assert report.in_sample_auroc == pytest.approx(0.76, abs=0.03)


def as_released_earlier(release, own, fit):
    """With release 0.2's second upload, worked out here, in place of its own."""
    lines, y = TallyLayout(SCHEMA).lines_of(own.boxes), own.labels.codes
    ratios, edges = fit.smoothed.ratios, np.linspace(-4, 2, 5)
    odds = (ratios[:, 1] - ratios[:, 0])[lines]
    centres, gains = np.array([[-0.1] * 6, [0.3] * 6]), np.array([1.5, 1.5, 1.5, 1.5, 1, 0])
    asked = np.r_[ratios.ravel(), 0, -1.1, edges, range(6), centres.ravel(), gains, 0.6]
    counts = np.bincount(2 * np.searchsorted(edges, odds.sum(axis=1) - 1.1) + y, minlength=12)
    rows = (odds - centres[y]) * gains
    rows /= np.sqrt(np.maximum((rows**2).sum(axis=1, keepdims=True), 1.5 * 5))
    products = (rows.T @ rows * np.sqrt(2 - np.eye(6)))[np.triu_indices(6)]
    answer = STEPS * np.r_[np.sqrt(0.4) * counts, np.sqrt(0.6) * products]
    return replace(release, questions=asked[None], answers=answer.astype(int)[None])


def test_second_uploads_of_the_earlier_form_keep_their_meaning_alone_and_among_others(sent):
    fit, layout = TallyFit.of(sent, SCHEMA), TallyLayout(SCHEMA)
    stored = [as_released_earlier(*pair, fit) for pair in zip(sent, OWNERS, strict=True)]
    pairs = [(each.questions[0], each.answers[0]) for each in (stored[0], sent[0])]
    questions, answers = earlier.stack(pairs, layout)
    today = Counter.of(OWNERS[0], layout).sums(earlier.read_question(questions[0], layout))
    assert answers[0] / STEPS == pytest.approx(today / STEPS, abs=0.05)
    for releases in (stored, [*stored[:2], *sent[2:]]):
        area, slope, _ = judged(train_on_tallies(releases, SCHEMA, Training())[1][0])
        assert area > 0.805  # the truth reaches 0.82, and without the products 0.77
        assert slope == pytest.approx(1, abs=0.15)


@pytest.mark.parametrize("folder", ["format-2/private", "release-0.2/counts"])
def test_stored_tallies_still_train(folder):
    home, releases = Path(__file__).parents[1] / "fixtures" / folder / "compute", []
    for path in home.glob("releases/*.release"):
        with path.open("rb") as file:
            releases.append(Tallies.read(file))
    then = Bundle.load(min(home.glob("models/*model2.inpp")))
    _, (now, _) = train_on_tallies(releases, then.schema, Training())
    rows = TallyFit.of(releases, then.schema).first.draw(500, np.random.default_rng(0)).lines
    boxes = TallyLayout(then.schema).fine.boxes_of(rows)
    classes = (model.predict_proba(boxes).argmax(axis=1) for model in (then, now))
    assert np.equal(*classes).mean() > 0.9


@pytest.mark.parametrize("learner", ["linear", "boosting", "svm"])
def test_other_learners_learn_from_drawn_boxes(sent, learner, monkeypatch):
    monkeypatch.setattr("inpp.models.tallies.training._BOXES", 1_500)
    _, (model, report) = train_on_tallies(sent, SCHEMA, Training(learner=learner, search="none"))
    assert {member.predictor.kind for member in model.members} == {learner}
    assert judged(model)[0] > 0.7  # the truth reaches 0.82
    assert (report.drawn_boxes, report.accuracy, report.held_out_boxes) == (1_500, None, None)
    assert not bundle_of(model, report).contains_boxes


def test_personalising_on_a_few_rows_does_not_memorise_them(sent):
    model, report = train_on_tallies(sent, SCHEMA, Training())[1]
    card = bundle_of(model, report).card.model_copy(
        update={"tallies": TallyReport(people=0, noise=0)}
    )
    rarer = people(600, 5)
    rarer = rarer[(rarer.labels.codes == 0) | (np.arange(600) % 3 == 0)]
    tuned = personalise(Bundle(model, card), rarer, random_state=0)
    assert judged(tuned)[0] > judged(model)[0] - 0.005
    assert judged(tuned)[2] < judged(model)[2] - 0.02  # the outcome is rarer at this owner


def test_balanced_classes_give_risks_as_if_they_were_equally_common(sent):
    _, (model, _) = train_on_tallies(sent, SCHEMA, Training(balance_classes=True))
    risk = model.predict_proba(TEST.boxes)[:, 1]
    assert risk[TRUTH == 0].mean() + risk[TRUTH == 1].mean() == pytest.approx(1, abs=0.06)


def test_classes_that_differ_only_in_how_columns_go_together_are_told_apart():
    def turned(count, seed):
        rng = np.random.default_rng(seed)
        y, x = rng.integers(3, size=count), rng.normal(size=(count, 6))
        x[np.arange(count), y + 1] = 0.95 * x[:, 0] + np.sqrt(1 - 0.95**2) * rng.normal(size=count)
        return Records(Boxes.exact(x.clip(-3.99, 3.99)), LabelSets.exact(y, 3))

    schema, test = SCHEMA.model_copy(update={"classes": (*"xyz",)}), turned(3_000, 9)
    _, sent = trial_fit([turned(2_000, n) for n in range(3)], schema, Encoding.of("private"), 0)
    truth = (0.95 * test.boxes.lo[:, :1] - test.boxes.lo[:, 1:4]) ** 2 / (1 - 0.95**2)
    best = np.mean((truth - test.boxes.lo[:, 1:4] ** 2).argmin(axis=1) == test.labels.codes)
    first, second = (
        np.mean(model.predict_proba(test.boxes).argmax(axis=1) == test.labels.codes)
        for model, _ in train_on_tallies(sent, schema, Training())
    )
    assert first < 0.37
    assert second > best - 0.03


def test_any_number_of_classes_and_kind_of_column_gives_an_ordinary_bundle():
    schema, test = clinic_schema(), clinic_records(300, seed=1)
    _, sent = trial_fit([clinic_records(600)], schema, Encoding.of("private"), seed=0)
    bundle = bundle_of(*train_on_tallies(sent, schema, Training())[1])
    chances = bundle.predict_proba(test.boxes)
    assert (chances.argmax(axis=1) == test.labels.codes).mean() > 0.9
    assert export_onnx(bundle).difference < 1e-3


@pytest.mark.parametrize("classes", [2, 4])
@pytest.mark.parametrize(("count", "epsilon"), [(1, 0.001), (3, 3), (3, 1e9), (2_000, 1e9)])
def test_a_table_of_any_size_under_any_noise_gives_chances(count, epsilon, classes):
    """Of four classes, nobody is in two."""
    asked, own = Encoding.of("private", record_epsilon=epsilon), people(count, 0)
    schema = SCHEMA.model_copy(update={"classes": tuple("wxyz"[:classes])})
    own = Records(own.boxes, LabelSets.exact(own.labels.codes, classes))
    fit, sent = trial_fit([own], schema, asked, seed=1)
    population = fit.second(sent)
    lines = population.draw(200, np.random.default_rng(0)).lines
    assert np.isfinite(population.logits(lines)).all()
    assert np.isfinite(population.logits(population.layout.fine.lines_of(TEST.boxes[:200]))).all()
