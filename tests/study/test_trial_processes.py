import pytest

from inpp.storage.errors import InppError
from inpp.study.trial.processes import Processes
from tests.support.processes import eventually


@pytest.mark.parametrize("waiting", ["reports its progress", "fails for the lack of it"])
def test_a_trial_stops_with_the_words_of_a_daemon_that_has_ended(tmp_path, waiting):
    def trial():
        with Processes(tmp_path) as processes:
            processes.start("north", "input", "serve", "--no-such-option")
            progress = processes.watching(lambda stage, share: None)
            try:
                eventually(lambda: progress("training", 0.5))
            except InppError:
                if waiting != "reports its progress":
                    raise ConnectionError from None
                raise

    with pytest.raises(InppError, match=r"north ended early. No such option.*north.log"):
        trial()
