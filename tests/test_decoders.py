"""Whatever a decoder is given, it gives a result or one of our own errors."""

import hashlib
import io
import json
import zipfile
from contextlib import suppress
from functools import cache

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inpp.disclosures.boxes.server.inspection import inspect_release
from inpp.models.bundle import archive as bundles
from inpp.models.bundle.archive import Bundle
from inpp.parties.computation.intake.headers import release_layout
from inpp.privacy.label_sets import LabelTerms
from inpp.protocol import certificates
from inpp.protocol.arrays import receive_arrays, to_chunks
from inpp.protocol.identity import Invite
from inpp.protocol.messages import Study
from inpp.protocol.v1.arrays_pb2 import ArraySpec
from inpp.storage.arrays import pack_arrays, unpack_arrays
from inpp.storage.errors import InppError
from inpp.storage.packing import PackedFile
from inpp.tables import Encoding, Release, Schema
from inpp.tables.reading import read_records
from inpp.tables.writing import to_csv
from tests.support.models import KEY, clinic_bundle
from tests.support.study import messages_of
from tests.support.tables import clinic_records, clinic_schema, release_of

many = settings(max_examples=100)

SCHEMA = clinic_schema()
RELEASE = release_of(clinic_records(40), terms=LabelTerms(hidden=True, epsilon=1.0))
JSON = st.recursive(
    st.none()
    | st.booleans()
    | st.integers()
    | st.floats(allow_nan=False, allow_infinity=False)
    | st.text(max_size=5),
    lambda inner: (
        st.lists(inner, max_size=3) | st.dictionaries(st.text(max_size=3), inner, max_size=2)
    ),
    max_leaves=4,
)


@st.composite
def damaged(draw, content, *, same_length=False):
    content = bytearray(content)
    for _ in range(draw(st.integers(1, 3))):
        at = draw(st.randoms(use_true_random=False)).randrange(len(content) or 1)
        new = draw(st.binary(min_size=1, max_size=8) | st.sampled_from([b"\xff" * 8, b"9", b"\0"]))
        if same_length:
            content[at : at + len(new)] = new[: len(content) - at]
        else:
            content[at : at + draw(st.sampled_from([0, len(new), 50, 10**9]))] = new
    return bytes(content)


@st.composite
def with_a_strange_part(draw, value):
    """The same JSON, but for one value somewhere inside it."""
    if not (isinstance(value, dict | list) and value) or draw(st.integers(0, 9)) == 9:
        return draw(JSON)
    value, key = (
        value.copy(),
        draw(st.sampled_from(list(value) if isinstance(value, dict) else range(len(value)))),
    )
    value[key] = draw(with_a_strange_part(value[key]))
    return value


@many
@given(
    st.lists(st.sampled_from([0, 1, 2, 3, 2**30, 2**31, 2**64 - 1]), max_size=3),
    st.sampled_from([1, 1, 1, 0, 3]),
    st.binary(max_size=50) | st.sampled_from([bytes(8), bytes(16), bytes(48), b"\xff" * 8]),
)
def test_wire_arrays(shape, kind, payload):
    spec = ArraySpec(name="x", type=kind, shape=shape)
    with suppress(InppError):
        array = receive_arrays([spec], to_chunks([payload]), {"x": np.dtype("<f8")})["x"]
        assert (list(array.shape), array.tobytes()) == (shape, payload)
        assert np.isfinite(array).all()


@many
@given(st.data())
def test_uploads(data):
    header, *chunks = messages_of(RELEASE, SCHEMA)
    layout = release_layout(header.header, Study("", SCHEMA, Encoding.of("balanced")))
    payload = b"".join(part.chunk.data for part in chunks)
    start, end = data.draw(st.sampled_from(list(layout.spans.values())))
    part = data.draw(damaged(payload[start:end], same_length=True))
    content = layout.preamble() + payload[:start] + part + payload[end:]
    try:
        inspect_release(PackedFile(io.BytesIO(content), "It"), SCHEMA, "north", "")
    except InppError:
        return
    accepted = Release.from_bytes(content)  # what passes must be fit to train on
    assert accepted.finest()[accepted.sets.boxes].counts.min() >= 5
    assert hashlib.sha256(content).hexdigest() == accepted.digest()


@cache
def bundle_parts(learner):
    archive = zipfile.ZipFile(io.BytesIO(clinic_bundle(learner).seal(KEY)))
    return {name: archive.read(name) for name in archive.namelist()}


def signed(parts, change=lambda body: body):
    """The signature is no defence here: `inpp predict` accepts any signer unless told one."""
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for name, content in parts.items():
            archive.writestr(name, content)
        archive.comment = bytes(bundles._SEAL_BYTES)
    body = change(out.getvalue()[: -bundles._SEAL_BYTES])
    return body + bundles._seal(KEY.public_key(), KEY.sign(bundles._statement(body)))


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("learner", ["network", "svm", "forest", "linear", "boosting"])
@settings(max_examples=50)
@given(st.data())
def test_bundles(learner, data):
    parts = dict(bundle_parts(learner))
    arrays, description = unpack_arrays(parts["model.safetensors"], "It")
    match data.draw(st.sampled_from(["archive", "entry", "card", "description", "array", "array"])):
        case "archive":
            content = signed(parts, lambda body: body[:-250] + data.draw(damaged(body[-250:])))
        case "entry":
            name = data.draw(st.sampled_from(list(parts)))
            content = signed(
                parts | {name: data.draw(damaged(parts[name][:2_000])) + parts[name][2_000:]}
            )
        case "card":
            card = data.draw(with_a_strange_part(json.loads(parts["card.json"])))
            content = signed(parts | {"card.json": json.dumps(card)})
        case "description":
            description = data.draw(with_a_strange_part(description))
            content = signed(parts | {"model.safetensors": pack_arrays(arrays, description)})
        case _:
            old = arrays[name := data.draw(st.sampled_from(sorted(arrays)))]
            noise = np.frombuffer(data.draw(damaged(old.tobytes(), same_length=True)), old.dtype)
            shapes = [old[:-1], old.ravel(), old[None], old.astype(np.int8), old.astype(float)]
            arrays[name] = data.draw(st.sampled_from([noise.reshape(old.shape), *shapes]))
            content = signed(parts | {"model.safetensors": pack_arrays(arrays, description)})
    with suppress(InppError):
        bundle = Bundle.open(content)
        queries = QUERIES if bundle.schema == SCHEMA else bundle.schema.domain()
        probabilities = bundle.predict_proba(queries)
        assert probabilities.shape == (len(queries), len(bundle.schema.classes))
        assert np.isfinite(probabilities).all()


QUERIES = clinic_records(40).boxes


@cache
def invite_text():
    authority, key = certificates.Authority.create(), certificates.new_key()
    certificate = authority.issue_client(certificates.signing_request(key), "invite")
    fields = {"study": "s", "name": "n", "role": "input", "address": "127.0.0.1:1", "key": key}
    return Invite(**fields, authority=authority.certificate, certificate=certificate).to_toml()


@pytest.mark.filterwarnings("ignore::UserWarning")
@settings(max_examples=400)
@given(
    st.integers(0, 999),
    st.binary(max_size=4) | st.text("AZaz09+/", min_size=1, max_size=1).map(str.encode),
)
def test_invites(place, new):
    text = invite_text().encode()
    at = place * len(text) // 1_000
    with suppress(InppError):
        invite = Invite.from_toml(text[:at] + new + text[at + len(new) :], "x.invite")
        assert certificates.expiry(invite.certificate).year > 1900
        assert certificates.holder(invite.certificate)


RANGES = Schema(
    label="y",
    classes=("a", "b"),
    columns=[{"name": "x", "kind": "interval", "grid": (-1e9, 0, 1e9)}],
)
PIECES = [*"0159[](),.;-–+<>=≤e %", "to", "inf", "nan", "1e999", "9" * 400, "٣", "\n", '"', "\0"]


@many
@given(st.lists(st.lists(st.sampled_from(PIECES), max_size=7).map("".join), min_size=1, max_size=3))
def test_interval_text(tmp_path, cells):
    (tmp_path / "t.csv").write_text(to_csv({"x": cells, "y": ["a"] * len(cells)}))
    with suppress(InppError):
        boxes = read_records(tmp_path / "t.csv", RANGES).boxes
        assert RANGES.domain().contains(boxes).all()
