"""Reading a plan, from its TOML file or from the same keys in Python."""

import difflib
import tomllib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from inpp.disclosures.plans.terms import MOST_ANALYSES
from inpp.storage.errors import InputError
from inpp.storage.files import read_bytes
from inpp.study.options.plans import Analysis, Heading
from inpp.tables.options import AnyPath, as_path
from inpp.tables.scope import Scope

M = TypeVar("M", bound=BaseModel)


@dataclass(frozen=True)
class Written:
    """A plan as it was written: the analyses that could be read, and the `problems` so far."""

    heading: Heading
    analyses: list[tuple[Analysis, Scope]]
    problems: list[str]


def read_plan(plan: AnyPath | Mapping[str, Any]) -> Written:
    fields, problems = dict(plan if isinstance(plan, Mapping) else _load(plan)), list[str]()
    listed = fields.pop("analysis", None)
    heading = _parse(Heading, fields, "", problems) or Heading()
    if not (isinstance(listed, list | tuple) and 0 < len(listed) <= MOST_ANALYSES):
        problems.append(f"Give from 1 to {MOST_ANALYSES} analyses, each under `[[analysis]]`.")
        listed = []
    analyses = []
    for number, keys in enumerate(listed, 1):
        keys = dict(keys) if isinstance(keys, Mapping) else {}
        place = f"Analysis {keys['name']!r}: " if "name" in keys else f"Analysis {number}: "
        if analysis := _parse(Analysis, keys, place, problems):
            chosen = analysis.model_dump(include={"outcome", "positive", "where"})
            analyses.append((analysis, _parse(Scope, chosen, place, problems) or Scope()))
    return Written(heading, analyses, problems)


def _load(path: AnyPath) -> dict[str, Any]:
    try:
        return tomllib.loads(read_bytes(as_path(path), "the plan").decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise InputError(f"The plan {path} is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"The plan {path} is not valid TOML: {error}. Fix that line.") from None


def _parse(model: type[M], keys: dict[str, Any], place: str, problems: list[str]) -> M | None:
    """Validate keys, and add to `problems`. An unknown key does not hide what else is wrong."""
    known = [field.alias or name for name, field in model.model_fields.items()]
    for key in [key for key in keys if key not in known]:
        close = difflib.get_close_matches(key, known, n=1)
        hint = f"Is it `{close[0]}`?" if close else "Remove it."
        problems.append(f"{place}there is no key `{key}`. {hint}")
    try:
        return model.model_validate({key: keys[key] for key in known if key in keys})
    except ValidationError as error:
        problems += [f"{place}{said}" for said in dict.fromkeys(_explain(error))]
        return None


def _explain(error: ValidationError) -> Iterator[str]:
    for each in error.errors():
        key = each["loc"][0]
        if key == "where":
            yield 'write `where` as in { age = { min = 75 }, sex = ["female"] }.'
        else:
            yield f"`{key}`: {each['msg'].removeprefix('Value error, ')}."
