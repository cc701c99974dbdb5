"""Owners that answer a study's questions in this process, over the real wire."""

import pandas as pd

from inpp.parties.computation.jobs import queue, worker
from inpp.parties.input.daemon.respondent import Respondent
from inpp.parties.input.gate.dispatch import Gate
from inpp.protocol.channel import connect
from inpp.protocol.client import ask_study
from inpp.tables.guarantee import Guarantee
from tests.support import gate
from tests.support.tables import clinic, save


def release(home):
    gate.approve(home, seed=1)
    with connect(home.membership) as channel:
        Gate(home, channel).upload(home.decision)
    return home


def respond(*homes):
    for home in homes:
        with connect(home.membership) as channel:
            Respondent(home, channel, None).attend(ask_study(channel))


def describe(study, *homes, epsilon=1, by_outcome=False):
    """Give what a report would show afterwards."""
    study.operator.evidence.ask("describe", Guarantee.of(epsilon), by_outcome)
    respond(*homes)
    return study.operator.evidence.description()


def submit(study, groups=0, positive="flu", model="", epsilon=1):
    return study.operator.evidence.submit(model, groups, positive, Guarantee.of(epsilon))


def work(study, job, progress=lambda stage, share: None):
    """What the server's runner does, in this process."""
    folder = queue.claim(study.home, job.id)
    queue.finish(study.home, job.id, folder, worker.train(study.home, folder, progress))


def put(home, *frames):
    save(pd.concat(frames), home.table_path)


def noisy_clinic(rows, seed):
    """One whose classes overlap, so that no model separates them."""
    frame = clinic(rows, seed)
    frame.loc[::3, "diagnosis"] = (
        frame["diagnosis"].sample(frac=1, random_state=seed).to_numpy()[::3]
    )
    return frame
