"""From a file's bytes to a client's sums before noise, one person moves them only so far."""

from dataclasses import replace
from typing import get_args

import numpy as np
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from inpp.federated.plan import PrivateSum, Refused
from inpp.federated.private.model import HIDDEN_SCALE, PrivateModel
from inpp.federated.private.sums import (
    PERSON,
    PrivateRows,
    read_products,
    sensitivity,
    sum_before_noise,
)
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import FitReport
from inpp.models.bundle.onnx_export import export_onnx
from inpp.privacy.label_sets import LabelTerms, draw_keyed
from inpp.privacy.noise.people import PeopleKeys
from inpp.storage.errors import InputError
from tests.privacy.noise.test_sensitivity import OTHERS, person_of, read, rows, schema_of
from tests.support.models import KEY, bundle_of
from tests.support.tables import clinic_records

KINDS = get_args(PrivateSum)


def any_model(schema, learner, seed):
    """As a server might send, with no care for what it means."""
    rng = np.random.default_rng(seed)
    model, size = PrivateModel.new(schema, learner, rng), (0.3, 0.3, 1e5)[seed % 3]
    arrays = {name: rng.uniform(-size, size, a.shape) for name, a in model.to_arrays().items()}
    return model.with_arrays(arrays | {"scale": rng.uniform(0.1, 0.3, len(model.scale)) / size})


def sums(path, lines, schema, separator, terms, model):
    records = read(path, lines, schema, separator)
    labels = draw_keyed(terms, records, PeopleKeys.of(records, schema, b"k").people, b"secret")
    own = PrivateRows.of(schema, replace(records, labels=labels))
    return [sum_before_noise(kind, own, model) for kind in KINDS]


@pytest.mark.parametrize(
    ("outcome", "learner", "terms"),
    [
        ("ab", "linear", LabelTerms()),
        ("abc", "network", LabelTerms(hidden=True)),
        ("abc", "linear", LabelTerms(hidden=True, epsilon=1.0)),
        ("time", "network", LabelTerms()),
        ("measured", "linear", LabelTerms()),
        ("measured", "linear", LabelTerms(hidden=True)),
    ],
)
def test_one_person_with_many_odd_rows_moves_each_sum_within_its_sensitivity(
    tmp_path, outcome, learner, terms
):
    schema, path, moved = schema_of(outcome), tmp_path / "table.csv", []

    @settings(max_examples=20)
    @given(
        own=st.lists(rows, min_size=1, max_size=3),
        times=st.sampled_from([1, 7, 60]),
        at=st.integers(0, len(OTHERS)),
        separator=st.sampled_from(",;\t"),
    )
    def check(own, times, at, separator):
        person = person_of("Q", own, schema) * times
        how = schema, separator, terms, any_model(schema, learner, at)
        without = sums(path, OTHERS, *how)
        try:
            within = sums(path, OTHERS[:at] + person + OTHERS[at:], *how)
        except InputError:  # whether an owner fails is not promised
            return
        moved.append([np.linalg.norm(a - b) for a, b in zip(within, without, strict=True)])
        assert (np.array(moved[-1]) <= [sensitivity(len(each)) for each in within]).all()

    check()
    assert len(moved) >= 5
    reached = dict(zip(KINDS, np.max(moved, axis=0), strict=True))
    for kind in {"means", "spreads", "gradient", "products" if learner == "network" else "means"}:
        assert reached[kind] == pytest.approx(PERSON, rel=1e-3)


def test_the_sum_of_products_is_that_of_each_row_s_own_clipped_outer_product(schema):
    own = PrivateRows.of(schema, clinic_records(12))
    model = PrivateModel.new(schema, "network", np.random.default_rng(0))
    model = replace(model, scale=0.8 * model.scale)
    rows = model.standardise(own.inputs) / len(schema.columns) ** 0.5
    lengths = np.linalg.norm(rows, axis=1)
    assert lengths.min() < 1 < lengths.max()
    expected = sum(np.outer(x, x) for x in rows / np.maximum(lengths, 1)[:, None])
    found = read_products(sum_before_noise("products", own, model) / PERSON, model)
    assert found == pytest.approx(expected, abs=1e-5)


def test_the_sum_of_gradients_is_that_of_each_row_s_own_clipped_gradient(schema):
    own, rng = PrivateRows.of(schema, clinic_records(12)), np.random.default_rng(0)
    model = PrivateModel.new(schema, "network", rng)
    model = model.with_parameters(rng.normal(0, 0.2, len(model.parameters)))
    model = replace(model, mixing=rng.normal(0, 0.3, model.mixing.shape))
    first, second = layers = [
        torch.tensor(a, requires_grad=True) for a in (model.first, model.second)
    ]
    expected, inputs = 0, model.standardise(own.inputs) @ model.mixing
    for x, code in zip(inputs, own.evidence.argmax(axis=1), strict=True):
        units, direct = (torch.tensor(x) @ first[:-1] + first[-1]).split([len(second), 3])
        logits = direct + HIDDEN_SCALE * (units.abs() - 1) @ second
        loss = -torch.log_softmax(logits, 0)[code]
        gradient = torch.cat([part.ravel() for part in torch.autograd.grad(loss, layers)]).numpy()
        expected += gradient / max(np.linalg.norm(gradient), 1)
    assert sum_before_noise("gradient", own, model) / PERSON == pytest.approx(expected, abs=1e-5)


@pytest.mark.parametrize("learner", ["linear", "network"])
def test_the_bundled_model_answers_as_the_one_that_was_trained(schema, records, learner):
    rng = np.random.default_rng(1)
    model = PrivateModel.new(schema, learner, rng)
    arrays = {name: rng.uniform(0.5, 1, a.shape) for name, a in model.to_arrays().items()}
    model = model.with_arrays(arrays | {"parameters": rng.normal(0, 0.1, len(model.parameters))})
    logits = torch.tensor(model.forward(PrivateRows.of(schema, records).inputs).logits)
    bundle = bundle_of(model.as_ensemble(schema), FitReport(device="cpu", views=(), curves=()))
    answers = Bundle.open(bundle.seal(KEY)).predict_proba(records.boxes)
    assert answers == pytest.approx(torch.softmax(logits, 1).numpy(), abs=1e-4)
    export_onnx(bundle, double=True)  # which compares its answers


@pytest.mark.parametrize(
    ("name", "value"),
    [("parameters", np.nan), ("centre", 1e300), ("mixing", 1e300), ("scale", 0), ("scale", None)],
)
def test_a_model_that_could_make_a_row_overflow_is_refused(schema, name, value):
    model = PrivateModel.new(schema, "network", np.random.default_rng(0))
    arrays = model.to_arrays()
    arrays[name] = arrays[name][:-1] if value is None else np.full_like(arrays[name], value)
    with pytest.raises(Refused, match="not the one that the owner accepted"):
        model.with_arrays(arrays)
