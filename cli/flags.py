"""Making flags of the fields of an `Options` model."""

import functools
import inspect
from collections.abc import Callable, Iterator, Sequence
from types import UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

import click
import typer
from pydantic.fields import FieldInfo

from inpp.study.arguments import parse
from inpp.tables.options import Flag, Options, flag_for

Command = Callable[..., None]

REQUIRED = inspect.Parameter.empty


def with_flags(
    options: type[Options], name: str = "given", build: Callable[[Any], object] = dict, **usual: Any
) -> Callable[[Command], Command]:
    """Give a command the fields of `options` as flags. `usual` are defaults that only it has.

    Its argument `name` gets what `build` makes of the keywords that were given.
    """
    flags = [
        _parameter(field.alias or keyword, field, usual)
        for keyword, field in options.model_fields.items()
        if field.description or field.kw_only is False
    ]

    def decorate(command: Command) -> Command:
        @functools.wraps(command)
        def run(**arguments: Any) -> None:
            values = {flag.name: arguments.pop(flag.name) for flag in flags}
            given = {keyword: value for keyword, value in values.items() if value is not None}
            command(**arguments, **{name: build(given)})

        own = [p for p in inspect.signature(command).parameters.values() if p.name != name]
        parameters = [each.replace(kind=each.KEYWORD_ONLY) for each in (*flags, *own)]
        vars(run)["__signature__"] = inspect.Signature(parameters)
        run.__annotations__ = {each.name: each.annotation for each in parameters}
        run.__doc__ = command.__doc__ or options.__doc__
        return run

    return decorate


def with_options(command: Command) -> Command:
    """Give a command the flags of the model that its argument `options` is annotated with."""
    options = command.__annotations__["options"]
    return with_flags(options, "options", functools.partial(parse, options))(command)


def _parameter(name: str, field: FieldInfo, usual: dict[str, Any]) -> inspect.Parameter:
    """Describe a field as Typer takes it. One left out is None, and so has its default."""
    parts = [*_parts(field.annotation), *field.metadata]
    flag = next((part for part in reversed(parts) if isinstance(part, Flag)), Flag())
    kind: Any = next((kind for kind in (bool, int, float) if kind in parts), str)
    is_repeated = any(get_origin(part) is Sequence for part in parts) and str not in parts
    if is_repeated or (flag.metavar or "").endswith("..."):
        kind = list[str]
    choices = flag.choices
    for part in parts:
        if get_origin(part) is Literal:
            choices = get_args(part)

    help = " ".join((field.description or "").split())
    if field.kw_only is False:
        declared = typer.Argument(metavar=flag.metavar, help=help or None)
    else:
        spelling = flag_for(name)
        if field.default is True:
            spelling += f"/--no-{spelling[2:]}"
            help += f" [default: {name}]"
        elif field.default and not field.is_required() and "[default" not in help:
            help += f" [default: {field.default}]"
        declared = typer.Option(
            spelling,
            *filter(None, [flag.short]),
            help=help,
            metavar=flag.metavar,
            click_type=click.Choice(choices) if choices else None,
        )
    return inspect.Parameter(
        name,
        inspect.Parameter.KEYWORD_ONLY,
        default=usual.get(name, REQUIRED if field.is_required() else None),
        annotation=Annotated[kind | None, declared],
    )


def _parts(annotation: Any) -> Iterator[Any]:
    """Yield the types of a union, and what each is annotated with."""
    if get_origin(annotation) in (Annotated, Union, UnionType):
        for each in get_args(annotation):
            yield from _parts(each)
    else:
        yield annotation
