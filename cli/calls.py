"""Commands that only make a call of `inpp.study`, and print its result."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Any

from inpp import study
from inpp.cli.flags import Command, with_flags
from inpp.cli.options import DEFAULT_HOME, Home, Json
from inpp.cli.output import progress_bar, report, warn, write_data
from inpp.study.options.groups import Noting, Predicting, Progressing
from inpp.tables.options import Options


def command_for(call: str, options: type[Options], **usual: Any) -> Command:
    """Make the command for a function, or for a method as in `Operator.train`.

    The call is only named, so that it loads when it runs.
    """
    name, _, method = call.partition(".")

    def of_a_function(given: dict[str, Any], as_json: Json = False) -> None:
        run(getattr(study, name), options, given, as_json)

    def of_a_method(
        given: dict[str, Any], home: Home = DEFAULT_HOME, as_json: Json = False
    ) -> None:
        run(getattr(getattr(study, name)(home), method), options, given, as_json)

    return with_flags(options, **usual)(of_a_method if method else of_a_function)


def run(
    call: Callable[..., Any], options: type[Options], given: dict[str, Any], as_json: bool
) -> None:
    """Make a call, show its progress and its notes, and print its result."""
    if issubclass(options, Noting):
        given["on_note"] = warn
    with progress_bar() if issubclass(options, Progressing) else nullcontext() as progress:
        result = call(**given, progress=progress) if progress else call(**given)
    if not issubclass(options, Noting):
        warn(*result.notes)
    if issubclass(options, Predicting) and not (as_json or result.out):
        for text in result.csv_parts():
            write_data(text)
    elif as_json:
        report(True, result.summary)
    else:
        report(False, {}, *result.parts)
