"""`inpp simulate` and `inpp demo`, which end their child processes on SIGTERM as on Ctrl-C."""

import signal
from typing import Any

from inpp import study
from inpp.cli.calls import run
from inpp.cli.flags import REQUIRED, with_flags
from inpp.cli.options import Json
from inpp.study.options.local import Demo, Simulate


@with_flags(Simulate, out=REQUIRED)
def simulate(given: dict[str, Any], as_json: Json = False) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    run(study.simulate, Simulate, given, as_json)


@with_flags(Demo)
def demo(given: dict[str, Any], as_json: Json = False) -> None:
    from inpp.study.demos import demo

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    run(demo, Demo, given, as_json)
