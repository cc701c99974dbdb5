"""A peer's model that could fail for some rows only is refused before it meets any."""

import sys

import numpy as np
import pytest

from inpp.models.bundle.archive import Bundle
from inpp.models.ensemble import Ensemble
from inpp.storage.errors import InputError
from tests.support.models import KEY, clinic_bundle


def last_split(arrays):
    return np.flatnonzero(arrays["member0.children"][:, 0] >= 0)[-1]


def split_on_nothing(arrays):
    arrays["member0.features"][last_split(arrays)] = 10**6


def too_few_thresholds(arrays):
    arrays["member0.thresholds"] = arrays["member0.thresholds"][: last_split(arrays)]


def a_chain(arrays):
    nodes = np.arange(6_001)
    arrays["member0.roots"] = np.array([0])
    children = np.where(nodes[:, None] % 2 == 0, nodes[:, None] + [1, 2], -1)
    arrays["member0.children"] = np.vstack([children[:-1], [[-1, -1]]])
    arrays["member0.features"], arrays["member0.thresholds"] = 0 * nodes, nodes + 5.0
    arrays["member0.starts"], arrays["member0.indices"] = np.arange(6_002), 0 * nodes
    arrays["member0.shares"] = np.ones(6_001)


def nan_for_the_oldest(arrays):
    arrays["space.positions"][-1] = np.nan


def rows_that_mix(arrays):
    arrays["mean0"] = arrays["mean0"].reshape(1, 1, -1)


@pytest.mark.parametrize(
    "change", [split_on_nothing, too_few_thresholds, a_chain, nan_for_the_oldest, rows_that_mix]
)
def test_it_is_refused_as_it_is_opened(change, monkeypatch):
    bundle = clinic_bundle("forest")
    arrays, description = bundle.model.to_parts()
    arrays = {name: array.copy() for name, array in arrays.items()}
    monkeypatch.setattr(Ensemble, "to_parts", lambda model: (arrays, description))
    assert Bundle.open(bundle.seal(KEY))
    change(arrays)
    with pytest.raises(InputError, match="not a model that inpp made"):
        Bundle.open(bundle.seal(KEY))


def test_a_forest_is_not_called_unsound_where_scipy_is_missing(monkeypatch):
    sealed = clinic_bundle("forest").seal(KEY)
    monkeypatch.setitem(sys.modules, "scipy.sparse", None)
    with pytest.raises(ModuleNotFoundError):
        Bundle.open(sealed)
