import os
import signal

import psutil
import pytest

from tests.support.processes import eventually
from tests.support.tables import clinic, save

SIMULATE = ("simulate", "--label", "diagnosis", "--out", "run", "--seed", "0", "--preset=balanced")


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL", "its server dies", "its launcher dies"])
def test_no_process_outlives_a_trial_that_is_interrupted_while_it_trains(ending, tmp_path, daemons):
    save(clinic(600), tmp_path / "t.csv")
    trial = daemons.start(
        "trial", *SIMULATE, "t.csv", "--owners", 1, "--search", "paper", "--no-baselines"
    )
    parent = psutil.Process(trial.pid)
    # The launcher, the server, the owner and the server's worker, in the order of their start.
    family = eventually(lambda: len(found := parent.children(recursive=True)) == 4 and found)
    launcher, server, *_ = sorted(family, key=psutil.Process.create_time)
    if ending == "its server dies":
        server.kill()
        assert trial.wait(60) == 1
        assert "process of compute ended early. It was killed by SIGKILL" in daemons.log("trial")
    elif ending == "its launcher dies":
        launcher.kill()
        assert trial.wait(60) == 1
        assert "starts the parties ended early" in daemons.log("trial")
    else:
        os.kill(trial.pid, signal.Signals[ending])
        assert trial.wait(60) == (130 if ending == "SIGTERM" else -signal.SIGKILL)

    def is_gone(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    eventually(lambda: all(map(is_gone, family)))
    assert "Traceback" not in daemons.log("trial")
