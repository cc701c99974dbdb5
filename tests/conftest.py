import gc
import os
import shutil

import pytest
from hypothesis import HealthCheck, settings
from playwright.sync_api import sync_playwright

from tests.support import forking
from tests.support.processes import Daemons
from tests.support.study import LocalStudy
from tests.support.tables import clinic_records, clinic_schema

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    max_examples=40,
    deadline=None,
    suppress_health_check=[HealthCheck.too_slow, HealthCheck.function_scoped_fixture],
)
settings.load_profile("seeded")
os.environ.setdefault("GRPC_VERBOSITY", "NONE")
os.environ.setdefault("GRPC_ENABLE_FORK_SUPPORT", "0")
os.environ["ORT_DISABLE_TELEMETRY"] = "1"
os.environ.pop("INPP_HOME", None)
os.environ["XDG_STATE_HOME"] = os.devnull  # for fixtures that outlast a test: nothing is noted
os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # or each new process would compile inpp again
gc.set_threshold(50_000)  # as the command does: with torch loaded, each collection is slow


@pytest.fixture(autouse=True)
def own_user_state(tmp_path_factory, monkeypatch):
    """Each test is a user of its own, whose homes have served no table."""
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path_factory.mktemp("state")))


@pytest.fixture(scope="session")
def schema():
    return clinic_schema()


@pytest.fixture(scope="session")
def records():
    return clinic_records(300)


@pytest.fixture(scope="session")
def forking_python():
    with forking.interpreter() as python:
        yield python


@pytest.fixture(scope="module")
def forked(forking_python):
    """Commands, daemons and workers start by a fork. Not for tests that look at the processes."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr("sys.executable", forking_python)
        yield


@pytest.fixture(scope="module")
def browser():
    """The one that `make browser` finds or installs. It can reach only this machine."""
    own = shutil.which("chromium") or shutil.which("google-chrome")
    flags = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=own, args=flags)


@pytest.fixture
def brief_networks(monkeypatch):
    """Searches as by default, but trains each network for fewer steps."""
    monkeypatch.setattr("inpp.models.learners.network._STEPS", (80, 80))
    monkeypatch.setattr("inpp.models.learners.network._PROBE", {"hidden": 32, "steps": 40})


@pytest.fixture
def study(tmp_path):
    """A computation party in this process, behind real TLS on loopback."""
    with LocalStudy(tmp_path) as running:
        yield running


@pytest.fixture
def daemons(tmp_path):
    with Daemons(tmp_path) as started:
        yield started
