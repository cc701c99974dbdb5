import pytest

from inpp.tables import Encoding
from tests.support.study import LocalStudy


@pytest.fixture
def study(tmp_path, forked):
    """One of noisy counts, as by default."""
    with LocalStudy(tmp_path, encoding=Encoding.of("private")) as running:
        yield running
