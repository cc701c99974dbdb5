import io
import zipfile

import numpy as np
import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from hypothesis import given
from hypothesis import strategies as st

from inpp.federated.network import new_model
from inpp.models.bundle.archive import Bundle
from inpp.models.mviiie.local import personalise
from inpp.storage.errors import InputError
from tests.support.models import KEY, SIGNER, bundle_of, clinic_bundle
from tests.support.tables import as_records, clinic

FRAME = clinic(80, seed=3)
UNSEEN = as_records(FRAME)


@pytest.fixture(scope="module")
def sealed():
    return clinic_bundle().seal(KEY)


@pytest.mark.parametrize("learner", ["network", "svm", "forest", "linear", "boosting"])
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
    assert set(names) - {"whole-card.json", "format"} == {
        "schema.toml",
        "card.json",
        "model.safetensors",
    }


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


def test_a_federated_network_can_be_personalised(schema, records):
    untrained = bundle_of(new_model(schema, np.random.default_rng(0), 16), clinic_bundle().card.fit)
    predicted = personalise(untrained, records, random_state=0).predict_proba(records.boxes)
    assert (predicted.argmax(axis=1) == records.labels.codes).mean() > 0.8
