import pytest

from inpp.parties.computation.jobs.runner import Runner
from tests.support.study import LocalStudy


@pytest.fixture
def study(tmp_path, monkeypatch, schema):
    """It leaves its jobs to the test, which can then stop them at will."""
    monkeypatch.setattr(Runner, "run", lambda runner: None)
    with LocalStudy(tmp_path, schema) as running:
        yield running
