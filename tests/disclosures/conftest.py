import pytest

from inpp.disclosures.registry import KINDS
from inpp.privacy.policy import Policy
from tests.disclosures.toy.kind import MISSING


class WithToyKey(Policy):
    missing_counts: bool = False


@pytest.fixture
def toy(monkeypatch):
    """All that adding the toy's folder takes: one line of the registry, and one policy key."""
    monkeypatch.setitem(KINDS, "missing", MISSING)
    monkeypatch.setattr("inpp.home.owner.Policy", WithToyKey)
