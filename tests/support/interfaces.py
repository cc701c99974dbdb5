"""One request, made as a command or as the Python call whose keywords are its flags."""

import json
from typing import NamedTuple

from inpp import study
from tests.support.processes import invoke


class Answer(NamedTuple):
    summary: dict
    notes: str


def by_command(name, *arguments, **options):
    flags = [
        f"--{keyword.replace('_', '-')}" + ("" if value is True else f"={value}")
        for keyword, value in options.items()
    ]
    done = invoke(*name.split(), *arguments, *flags, "--json")
    return Answer(json.loads(done.stdout), done.stderr)


def in_python(name, *arguments, **options):
    match name.split():
        case "compute", method:
            call = getattr(study.Operator(options.pop("home")), method)
        case "results", method:
            call = getattr(study.Analyst(options.pop("home")), method)
        case "schema", "infer":
            call = study.infer_schema
        case _:
            call = getattr(study, name)
    for switch in ("baselines", "wait"):
        if options.pop(f"no_{switch}", False):
            options[switch] = False
    result = call(*arguments, **options)
    return Answer(result.summary, "\n".join(result.notes))
