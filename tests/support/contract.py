"""What programs may rely on: the wire contract, the commands and the Python interface.

Each is a set of facts, which `python -m tests.support.contract` records, so that a change to them
shows in review. It also rewrites docs/reference/commands.md.
"""

import importlib
import inspect
import pkgutil
from pathlib import Path

import click
import typer
from google.protobuf.descriptor_pb2 import FieldDescriptorProto, FileDescriptorProto

import inpp.models
import inpp.protocol.v1
from inpp import study
from inpp.cli.main import app
from tests.support.guides import DOCS

RECORD = Path(__file__).resolve().parents[1] / "fixtures" / "contract.txt"

_INTRODUCTION = """\
# Commands

Exit codes: 0 when done, 2 for bad input or usage, and 1 for any other failure. With `--json`, a
command prints one object, and its progress goes to standard error. If it fails, the object has the
`error` in words, and its `code`. This page is made from the commands' own help.
[Outputs and questions](outputs.md) says what a command may replace.
"""


def contract_modules():
    names = (found.name for found in pkgutil.iter_modules(inpp.protocol.v1.__path__))
    return [importlib.import_module(f"inpp.protocol.v1.{n}") for n in names if n.endswith("_pb2")]


def wire_facts(file):
    """Of a `FileDescriptorProto`. Names count too, since JSON output and programs use them."""
    for service in file.service:
        for call in service.method:
            request = "stream " * call.client_streaming + call.input_type
            response = "stream " * call.server_streaming + call.output_type
            yield f"rpc {file.package}.{service.name}/{call.name} ({request}) ({response})"
    for enum in file.enum_type:
        yield from (f"enum {enum.name}.{value.name} = {value.number}" for value in enum.value)
    pending = [(message.name, message) for message in file.message_type]
    for name, message in pending:
        pending += [(f"{name}.{inner.name}", inner) for inner in message.nested_type]
        for field in message.field:
            kind = field.type_name or FieldDescriptorProto.Type.Name(field.type)[5:].lower()
            repeated = "repeated " * (field.label == field.LABEL_REPEATED)
            is_choice = field.HasField("oneof_index")
            choice = f" in {message.oneof_decl[field.oneof_index].name}" if is_choice else ""
            yield f"field {name}.{field.name} = {field.number}: {repeated}{kind}{choice}"


def commands(group=None, path="inpp"):
    for name, command in (group or typer.main.get_command(app)).commands.items():
        if isinstance(command, click.Group):
            yield from commands(command, f"{path} {name}")
        else:
            yield f"{path} {name}", command


def facts():
    found = set()
    for module in contract_modules():
        found.update(wire_facts(FileDescriptorProto.FromString(module.DESCRIPTOR.serialized_pb)))
    for path, command in commands():
        found.add(f"command {path}")
        for option in (p for p in command.params if isinstance(p, click.Option) and not p.hidden):
            for flag in (*option.opts, *option.secondary_opts):
                choices = getattr(option.type, "choices", [""])
                found.update(f"command {path} {flag} {choice}".strip() for choice in choices)
    for name, call in python_calls():
        found.add(f"python {name}")
        parameters = inspect.signature(call).parameters.values() if call else ()
        for place, each in enumerate(parameters):
            position = "" if each.kind == each.KEYWORD_ONLY else f" at {place}"
            found.add(f"python {name}({each.name}){position}")
    return found


def python_calls():
    """Each public name, with what it takes if users call it."""
    yield from ((f"inpp.models.{n}", getattr(inpp.models, n)) for n in inpp.models.__all__)
    for name in study.__all__:
        value = getattr(study, name)
        is_party = name in ("Analyst", "Operator")
        yield f"inpp.study.{name}", value if is_party or inspect.isfunction(value) else None
        for method, call in inspect.getmembers(value, inspect.isfunction) if is_party else ():
            if not method.startswith("_"):
                yield f"inpp.study.{name}.{method}", call


def cell(text):
    return " ".join(text.split()).replace("|", "\\|")


def reference():
    """docs/reference/commands.md. Options that many commands share are explained once."""
    pages = [(path, command, click.Context(command)) for path, command in commands()]
    rows = {
        path: [
            (cell(f"`{record[0]}`"), cell(record[1]))
            for option in command.params
            if isinstance(option, click.Option) and (record := option.get_help_record(context))
        ]
        for path, command, context in pages
    }
    everywhere = [row for own in rows.values() for row in own]
    shared = [row for row in dict.fromkeys(everywhere) if everywhere.count(row) > 1]

    def table(entries):
        lines = ["| Option | Meaning |", "|---|---|", *(f"| {a} | {b} |" for a, b in entries)]
        return ["", *lines] if entries else []

    lines = [_INTRODUCTION.rstrip()]
    for path, command, context in pages:
        usage = " ".join([path, *command.collect_usage_pieces(context)[1:]])
        lines += ["", f"## `{usage}`", "", " ".join(command.help.split())]
        if also := [row[0].split()[0].strip("`,") for row in rows[path] if row in shared]:
            lines += ["", f"[Shared options](#shared-options): `{'`, `'.join(also)}`"]
        lines += table([row for row in rows[path] if row not in shared])
    return "\n".join([*lines, "", "## Shared options", *table(shared), ""])


if __name__ == "__main__":
    RECORD.write_text("".join(f"{fact}\n" for fact in sorted(facts())))
    (DOCS / "reference/commands.md").write_text(reference())
