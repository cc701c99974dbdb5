"""`inpp simulate` and `inpp demo`, which end their child processes on SIGTERM as on Ctrl-C."""

import signal
from pathlib import Path
from typing import Any, ClassVar

from inpp import study
from inpp.cli.calls import run
from inpp.cli.flags import with_flags
from inpp.cli.options import Json
from inpp.cli.sections import SectionedCommand
from inpp.models.bundle.choices import Learning
from inpp.study.options import groups
from inpp.study.options.local import Demo, Simulate


class SimulateCommand(SectionedCommand):
    sections: ClassVar = {
        "Start here": ["label", "out", "owner_column", "person_column", "validate", "plan"],
        "The outcome and the predictors": [*groups.Drafting.model_fields, "schema"],
        "Sites and test rows": ["owners", "skew", "test", "one_row_per_person", "baselines"],
        "Table 1 and validation": ["describe", "by_outcome", "compare"],
        "Differential privacy": [*groups.Cost.model_fields],
        "Reading the table": [*groups.Reading.model_fields],
        "Training": ["mode", *Learning.model_fields],
        "Federated runs and regressions": [*groups.Job.model_fields],
        "Groups": [*groups.Sending.model_fields],
        "Label sets": [*groups.Labels.model_fields, "unlabelled", "labellers"],
    }


@with_flags(Simulate, out=Path("simulation"))
def simulate(given: dict[str, Any], as_json: Json = False) -> None:
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    run(study.simulate, Simulate, given, as_json)


@with_flags(Demo)
def demo(given: dict[str, Any], as_json: Json = False) -> None:
    from inpp.study.demos import demo

    signal.signal(signal.SIGTERM, signal.default_int_handler)
    run(demo, Demo, given, as_json)
