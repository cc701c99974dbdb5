"""Runs one turn of each owner's daemon in a process of its own, and kills the nth at its nth step.

A step comes before each file that the ledger writes, the last of them once its entries are
committed, and before and after an upload. It prints how many were killed.
"""

import os
import signal
import sys
from pathlib import Path

import pandas  # noqa: F401  # or pyarrow loads it in each child

from inpp.home.owner import OwnerHome
from inpp.parties.input.gate.dispatch import Gate
from inpp.privacy.ledger import chain
from inpp.privacy.noise.cost import rho_of
from inpp.tables.guarantee import Guarantee
from tests.support.tallies import settle


def die_at(step):
    steps = iter(range(step))

    def after_a_step(function):
        def call(*arguments, **keywords):
            if next(steps, None) is None:
                os.kill(os.getpid(), signal.SIGKILL)
            return function(*arguments, **keywords)

        return call

    for place, name in ((chain, "write_atomically"), (Gate, "upload"), (Gate, "confirm")):
        setattr(place, name, after_a_step(getattr(place, name)))


if __name__ == "__main__":
    for epsilon in (1, 3, 30):  # once, for all the children
        rho_of(Guarantee.of(epsilon))
    killed = 0
    for number, folder in enumerate(sys.argv[1:]):
        if not (child := os.fork()):
            die_at(number)
            settle(OwnerHome(Path(folder)))
            os._exit(0)
        killed += os.WIFSIGNALED(os.waitpid(child, 0)[1])
    print(killed)
