"""How a public call checks its arguments, and how its mistakes and failures become our errors."""

import difflib
import functools
import inspect
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from inspect import Parameter
from pathlib import Path
from typing import Any, Concatenate, Generic, ParamSpec, TypeVar, overload

from pydantic import ValidationError, create_model

from inpp.storage.errors import InppError, InputError, describe
from inpp.storage.platform import refuse_windows
from inpp.tables.options import AnyPath, Options, as_path, flag_for

__all__ = ["AnyPath", "as_path", "parse", "path_or_none", "public", "takes"]

_P = ParamSpec("_P")
_O = TypeVar("_O", bound=Options)
_R = TypeVar("_R")
_Self = TypeVar("_Self")


def path_or_none(path: AnyPath | None) -> Path | None:
    return None if path is None else Path(path)


class takes(Generic[_P, _O]):
    """Turn a function of one `Options` into a public call, whose arguments are that model's fields.

    Type checkers and `help()` see those arguments.
    """

    def __init__(self, options: Callable[_P, _O]) -> None:
        self._options: Any = options

    @overload
    def __call__(self, call: Callable[[_O], _R]) -> Callable[_P, _R]: ...
    @overload
    def __call__(self, call: Callable[[_Self, _O], _R]) -> Callable[Concatenate[_Self, _P], _R]: ...
    def __call__(self, call: Callable[..., _R]) -> Callable[..., _R]:
        *own, _ = inspect.signature(call).parameters.values()
        parameters = sorted([*own, *_parameters(self._options)], key=lambda each: each.kind)
        signature = inspect.Signature(parameters)

        @functools.wraps(call)
        def checked(*arguments: Any, **keywords: Any) -> _R:
            with _our_errors():
                given = _bind(signature, call.__name__, arguments, keywords)
                selves = [given.pop(each.name) for each in own]
                return call(*selves, parse(self._options, given))

        vars(checked)["__signature__"] = signature
        return checked


def public(call: Callable[_P, _R]) -> Callable[_P, _R]:
    """Check the arguments of a call that has no `Options` against their annotations."""
    signature = inspect.signature(call)
    fields: dict[str, Any] = {
        name: (
            Any if name == "self" else each.annotation,
            ... if each.default is each.empty else None,
        )
        for name, each in signature.parameters.items()
    }
    # It has no source, which pydantic would seek in every loaded module.
    sourceless = {"use_attribute_docstrings": False}
    options = create_model(call.__name__, __base__=Options, __cls_kwargs__=sourceless, **fields)

    @functools.wraps(call)
    def checked(*arguments: _P.args, **keywords: _P.kwargs) -> _R:
        with _our_errors():
            given = _bind(signature, call.__name__, arguments, keywords)
            bound = signature.bind(**parse(options, given).given(options))
            return call(*bound.args, **bound.kwargs)

    return checked


def parse(options: type[_O], given: dict[str, Any]) -> _O:
    """Validate keywords. One that is None takes its default."""
    try:
        return options(**{name: value for name, value in given.items() if value is not None})
    except ValidationError as error:
        name = str(error.errors()[0]["loc"][0])
        faults = [each["msg"] for each in error.errors() if each["loc"][0] == name]
        causes = dict.fromkeys(fault.removeprefix("Value error, ") for fault in faults)
        said = ", or ".join(cause[0].lower() + cause[1:] for cause in causes)
        field = options.model_fields.get(name)
        subject = name.upper() if field and field.kw_only is False else flag_for(name)
        raise InputError(f"{subject} is not valid: {said}.", code="bad-option") from None


def _parameters(options: type[Options]) -> Iterator[Parameter]:
    for name, field in options.model_fields.items():
        kind = Parameter.POSITIONAL_OR_KEYWORD if field.kw_only is False else Parameter.KEYWORD_ONLY
        default = Parameter.empty if field.is_required() else field.default
        yield Parameter(field.alias or name, kind, default=default)


def _bind(
    signature: inspect.Signature, call: str, arguments: Sequence[Any], keywords: dict[str, Any]
) -> dict[str, Any]:
    """Give each argument under its name."""
    for name in keywords.keys() - signature.parameters.keys():
        close = difflib.get_close_matches(name, signature.parameters, n=1)
        hint = f"Is it {close[0]!r}?" if close else "help() lists those that it has."
        raise InputError(f"{call}() has no option {name!r}. {hint}", code="unknown-option")
    try:
        return signature.bind(*arguments, **keywords).arguments
    except TypeError as error:
        raise InputError(f"{call}(): {error}. Give options by name.", code="bad-option") from None


@contextmanager
def _our_errors() -> Iterator[None]:
    refuse_windows()
    try:
        yield
    except (OSError, sqlite3.Error) as error:
        raise InppError(describe(error)) from error
