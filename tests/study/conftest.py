import pytest

from tests.support.interfaces import by_command, in_python


@pytest.fixture(scope="module", params=[by_command, in_python])
def ask(request):
    """Runs a test once at the command line, and once in Python."""
    return request.param
