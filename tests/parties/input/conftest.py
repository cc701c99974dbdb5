import pytest

from inpp.tables import Encoding
from tests.support.study import LocalStudy


@pytest.fixture
def private_study(tmp_path):
    """A study at the defaults."""
    with LocalStudy(tmp_path, encoding=Encoding.of()) as running:
        yield running
