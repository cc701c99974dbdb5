from functools import cache

import numpy as np
import onnxruntime
import pytest

from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.onnx_export import export_onnx
from inpp.models.mcul import options
from inpp.models.mcul.joint import train_on_sets
from inpp.models.mcul.rows import SetRows
from inpp.models.mviiie.local import personalise
from inpp.privacy.label_sets import select_subsets, uniform_sets
from inpp.privacy.randomness import Randomness
from inpp.storage.errors import InputError
from inpp.tables import Boxes
from tests.support.models import KEY, SIGNER, bundle_of
from tests.support.tables import clinic_records, clinic_schema

RECORDS, UNSEEN = clinic_records(600), clinic_records(300, seed=1)


@pytest.fixture(autouse=True)
def _short_training(monkeypatch):
    monkeypatch.setattr(options, "_STEPS", (50, 50))
    monkeypatch.setattr(options, "_DISTILLATION_STEPS", (50, 50))


def grouped(size, log_likelihood=None):
    """Groups of like temperature, formed without labels. By default a record is not one class."""
    if log_likelihood is None:
        log_likelihood = uniform_sets(RECORDS.labels, np.ones(600), Randomness(0)).log_likelihood()
    box_of = RECORDS.boxes.lo[:, 1].argsort().argsort() // size
    return SetRows(RECORDS.boxes.hulls(box_of), box_of, log_likelihood, np.ones(600))


def train(coarse, finest=None, **options):
    options = {"measured": False, "device": "cpu", "seed": 0} | options
    return list(train_on_sets(coarse, finest, clinic_schema(), **options))


def accuracy(model):
    return (model.predict_proba(UNSEEN.boxes).argmax(axis=1) == UNSEEN.labels.codes).mean()


@cache
def both_models():
    heard = []
    options = {"balance_classes": True, "progress": lambda *report: heard.append(report)}
    return train(grouped(10), grouped(5), **options), heard


def test_both_models_learn_from_boxes_whose_records_each_rule_out_one_class():
    ((first, _), (second, report)), heard = both_models()
    assert min(accuracy(first), accuracy(second)) > 0.85
    assert first is not second
    assert {curve.y_label for curve in report.curves} == {"training loss", "validation loss"}
    stages, shares = zip(*heard, strict=True)
    assert list(dict.fromkeys(stage[:7] for stage in stages)) == ["Model 1", "Model 2"]
    assert list(shares) == sorted(shares)
    assert shares[-1] == pytest.approx(1)


def test_a_job_resumed_from_a_sealed_model_1_ends_as_it_would_have():
    (first, (second, _)), _ = both_models()
    opened = Bundle.open(bundle_of(*first).seal(KEY), SIGNER)
    start = (opened.model, opened.card.fit)
    resumed = train(grouped(10), grouped(5), balance_classes=True, start=start)
    assert resumed[0][0] is opened.model
    expected = second.predict_proba(UNSEEN.boxes)
    np.testing.assert_allclose(resumed[1][0].predict_proba(UNSEEN.boxes), expected, atol=1e-5)


def test_the_model_exports_to_onnx():
    bundle = bundle_of(*both_models()[0][1])
    exact = Boxes(UNSEEN.boxes.lo, UNSEEN.boxes.lo)
    session = onnxruntime.InferenceSession(export_onnx(bundle).content)
    probabilities, _ = session.run(None, {"X": exact.lo.astype(np.float32)})
    np.testing.assert_allclose(probabilities, bundle.predict_proba(exact), atol=1e-4)


def test_an_owner_can_personalise_the_model_on_its_exact_rows():
    joint = bundle_of(*both_models()[0][1])
    personal = personalise(joint, clinic_records(100, seed=2), device="cpu", random_state=0)
    assert len(personal.members) == 2
    assert accuracy(personal) > 0.85


def test_labels_sets_randomised_sets_and_unlabelled_rows_mix_in_one_job():
    kinds = np.stack(
        [
            RECORDS.labels.log_likelihood(),
            grouped(5).log_likelihood,
            select_subsets(RECORDS.labels, 2, Randomness(0)).log_likelihood(),
            np.zeros((600, 3), np.float32),
        ]
    )
    rows = grouped(5, kinds[np.arange(600) % 4, np.arange(600)])
    (first, _), (second, _) = train(rows)
    assert second is first
    assert accuracy(first) > 0.85
    with pytest.raises(InputError, match="randomised"):
        train(rows, loss="unbiased")


def test_the_unbiased_risk_trains_too(monkeypatch):
    monkeypatch.setattr(options, "_STEPS", (200, 200))  # its rate is lower
    assert accuracy(train(grouped(5), loss="unbiased")[1][0]) > 0.75


def test_a_job_without_label_information_is_refused():
    with pytest.raises(InputError, match="no label information"):
        train(grouped(5, np.zeros((600, 3), np.float32)))


def test_a_job_too_small_to_hold_any_box_out_claims_no_accuracy():
    model, report = train(grouped(100))[0]
    assert report.accuracy is None
    assert accuracy(model) > 0.7


def test_without_a_search_only_the_first_use_of_unlabelled_rows_is_tried():
    rows = grouped(5)
    rows.log_likelihood[::2] = 0
    tried = {search: len(train(rows, search=search)[0][1].views) for search in (True, False)}
    assert tried == {True: 2, False: 1}
