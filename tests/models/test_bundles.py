import io
import json
import os
import subprocess
import zipfile

import numpy as np
import onnxruntime
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from inpp.federated.network import new_model
from inpp.models import Bundle
from inpp.models.bundle.onnx_export import export_onnx
from inpp.models.mviiie.local import MvIIIEClassifier, personalise
from inpp.tables import InputError
from tests.support.models import KEY, SIGNER, bundle_of, clinic_bundle
from tests.support.processes import INPP
from tests.support.tables import as_records, clinic

FRAME = clinic(80, seed=3)
UNSEEN = as_records(FRAME)


@pytest.fixture(scope="module")
def sealed():
    return clinic_bundle().seal(KEY)


@pytest.mark.parametrize("learner", ["network", "svm", "forest"])
def test_a_bundle_predicts_as_the_model_did_and_holds_only_data(learner):
    original = clinic_bundle(learner)
    content = original.seal(KEY)
    opened = Bundle.open(content, SIGNER)
    np.testing.assert_array_equal(
        opened.predict_proba(UNSEEN.boxes), original.predict_proba(UNSEEN.boxes)
    )
    assert opened.card == original.card
    assert opened.contains_boxes == (learner == "svm")
    names = zipfile.ZipFile(io.BytesIO(content)).namelist()
    assert set(names) - {"whole-card.json"} == {"schema.toml", "card.json", "model.safetensors"}


@given(st.data())
def test_any_changed_byte_and_any_cut_is_refused(sealed, data):
    at = data.draw(
        st.integers(0, len(sealed) - 1) | st.integers(len(sealed) - 250, len(sealed) - 1)
    )
    flipped = (
        sealed[:at]
        + bytes([sealed[at] ^ data.draw(st.sampled_from([1, 32, 128]))])
        + sealed[at + 1 :]
    )
    for tampered in (flipped, sealed[:at], sealed + b"\0"):
        with pytest.raises(InputError, match="no valid signature"):
            Bundle.open(tampered)


def test_a_bundle_signed_by_another_key_is_refused():
    with pytest.raises(InputError, match="not by the expected key"):
        Bundle.open(clinic_bundle().seal(Ed25519PrivateKey.generate()), SIGNER)


def test_onnx_takes_the_users_units_with_nan_for_gaps():
    bundle = clinic_bundle()
    session = onnxruntime.InferenceSession(export_onnx(bundle)[0])
    frame = FRAME.assign(pulse_hi=FRAME["pulse_lo"])
    columns = frame.assign(
        pulse=frame["pulse_lo"], **{f"ward={w}": frame["ward"] == w for w in set(frame["ward"])}
    )
    names = json.loads(session.get_modelmeta().custom_metadata_map["features"])
    probabilities, predictions = session.run(None, {"X": columns[names].to_numpy(np.float32)})
    expected = bundle.predict_proba(as_records(frame).boxes)
    np.testing.assert_allclose(probabilities, expected, atol=1e-4)
    assert predictions.tolist() == [bundle.schema.classes[code] for code in expected.argmax(axis=1)]


def test_onnx_of_measured_ranges_takes_both_ends(schema, records):
    model = MvIIIEClassifier(schema=schema, search="none", views=["ends"], settings={"steps": 30})
    model.fit(records.boxes, records.labels)
    session = onnxruntime.InferenceSession(export_onnx(bundle_of(model.model_, model.report_))[0])
    ends = np.stack([UNSEEN.boxes.lo, UNSEEN.boxes.hi], axis=2).astype(np.float32)
    expected = model.predict_proba(UNSEEN.boxes)
    np.testing.assert_allclose(session.run(None, {"X": ends})[0], expected, atol=1e-4)


def test_only_networks_export_to_onnx():
    with pytest.raises(InputError, match="Only networks"):
        export_onnx(clinic_bundle("forest"))


def test_exporting_does_not_start_onnxruntimes_telemetry(sealed, tmp_path):
    """When it starts, it keeps a device id and its events under the user's home."""
    (tmp_path / "m.inpp").write_bytes(sealed)
    environment = {"HOME": str(tmp_path), "PATH": os.environ["PATH"]}
    subprocess.run([INPP, "results", "export", "m.inpp"], cwd=tmp_path, env=environment, check=True)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["m.inpp", "model.onnx"]


def test_a_federated_network_can_be_personalised(schema, records):
    untrained = bundle_of(new_model(schema, np.random.default_rng(0), 16), clinic_bundle().card.fit)
    predicted = personalise(untrained, records, random_state=0).predict_proba(records.boxes)
    assert (predicted.argmax(axis=1) == records.labels.codes).mean() > 0.8
