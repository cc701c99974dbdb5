"""What a call takes from Python, and how its mistakes and failures become our own errors."""

import difflib
import functools
import inspect
import os
import sqlite3
from collections.abc import Callable, Iterable, Mapping, Sequence
from pathlib import Path
from typing import Annotated, Any, ParamSpec, TypeAlias, TypeVar, get_args

from pydantic import BeforeValidator, Field, PlainValidator, TypeAdapter, ValidationError

from inpp.storage.errors import InppError, InputError, describe
from inpp.storage.platform import refuse_windows
from inpp.tables.spelling import as_name

_P = ParamSpec("_P")
_R = TypeVar("_R")


def as_path(path: Any) -> Path:
    if not isinstance(path, str | os.PathLike):
        raise ValueError(f"it must be a path, and is of type {type(path).__name__}")
    return Path(os.path.expanduser(path))  # noqa: PTH111  # Path's own fails on "~$table.xlsx"


def as_names(names: Any) -> list[str]:
    """One name stands for a list of one."""
    is_many = isinstance(names, Iterable) and not isinstance(names, str)
    return [as_name(name) for name in (names if is_many else [names])]


def as_pairs(pairs: Any) -> dict[str, str] | list[str]:
    if isinstance(pairs, Mapping):
        return {as_name(yours): as_name(theirs) for yours, theirs in pairs.items()}
    return as_names(pairs)


def as_by_column(given: Any) -> dict[str, dict[str, str] | list[str]] | list[str]:
    if isinstance(given, Mapping):
        return {as_name(column): as_pairs(said) for column, said in given.items()}
    return as_names(given)


AnyPath: TypeAlias = Annotated[str | os.PathLike[str], PlainValidator(as_path)]
# Of a column or a class. A DataFrame's may be a number, a boolean or a tuple.
Name: TypeAlias = Annotated[str, BeforeValidator(as_name)]
Names: TypeAlias = Annotated[Sequence[str], PlainValidator(as_names)]
# A mapping, or each pair as its flag spells it: YOURS=THEIRS.
Pairs: TypeAlias = Annotated[Mapping[Any, Any] | Sequence[str], PlainValidator(as_pairs)]
# From each column to its codes or pairs, or else as the flag spells them.
ByColumn: TypeAlias = Annotated[Mapping[Any, Any] | Sequence[Any], PlainValidator(as_by_column)]
Seed: TypeAlias = Annotated[int, Field(ge=0, lt=2**31)]


def path_or_none(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)


def public(call: Callable[_P, _R]) -> Callable[_P, _R]:
    """Check the arguments against their annotations, as the command line checks its flags.

    The keywords of `**options: Unpack[...]` join the signature. An argument whose annotation is
    quoted is left for the call to check.
    """
    parameters = []
    for each in inspect.signature(call).parameters.values():
        if each.kind != each.VAR_KEYWORD:
            parameters.append(each)
            continue
        for name, kind in get_args(each.annotation)[0].__annotations__.items():
            keyword = inspect.Parameter(name, each.KEYWORD_ONLY, default=None, annotation=kind)
            parameters.append(keyword)
    signature = inspect.Signature(parameters)

    @functools.wraps(call)
    def checked(*arguments: _P.args, **keywords: _P.kwargs) -> _R:
        refuse_windows()
        given = _bind(signature, call.__name__, arguments, keywords)
        try:
            return call(*given.args, **given.kwargs)
        except (OSError, sqlite3.Error) as error:
            raise InppError(describe(error)) from error

    vars(checked)["__signature__"] = signature
    return checked


def _bind(
    signature: inspect.Signature, call: str, arguments: Sequence[Any], keywords: dict[str, Any]
) -> inspect.BoundArguments:
    for name in keywords.keys() - signature.parameters.keys():
        close = difflib.get_close_matches(name, signature.parameters, n=1)
        hint = f"Is it {close[0]!r}?" if close else "help() lists those that it has."
        raise InputError(f"{call}() has no option {name!r}. {hint}")
    try:
        given = signature.bind(*arguments, **keywords)
    except TypeError as error:
        raise InputError(f"{call}(): {error}. Give options by name.") from None
    for name, value in given.arguments.items():
        parameter = signature.parameters[name]
        is_typed = not isinstance(parameter.annotation, str | None) and name != "self"
        if is_typed and value is not parameter.default:
            given.arguments[name] = _validate(value, parameter.annotation, f"{call}({name}=...)")
    return given


def _validate(value: object, annotation: Any, subject: str) -> object:
    try:
        return TypeAdapter(annotation).validate_python(value)
    except ValidationError as error:
        causes = dict.fromkeys(e["msg"].removeprefix("Value error, ") for e in error.errors())
        said = ", or ".join(cause[0].lower() + cause[1:] for cause in causes)
        raise InputError(f"{subject} is not valid: {said}.") from None
