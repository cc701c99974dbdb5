"""Immutable, validated values, and the spellings in which they are stored."""

import json
from datetime import UTC, datetime
from functools import cache
from typing import Any, ClassVar, Self

from pydantic import (
    BaseModel,
    ConfigDict,
    SerializerFunctionWrapHandler,
    ValidationError,
    model_serializer,
)

from inpp.storage.errors import explain


def timestamp() -> str:
    """Now, in RFC 3339 and UTC."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def canonical_json(value: Any) -> bytes:
    """Give the one spelling of `value` that is hashed and signed."""
    return json.dumps(value, sort_keys=True, separators=(",", ":"), allow_nan=False).encode()


class Value(BaseModel):
    """An immutable, validated value that refuses fields it does not know."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @classmethod
    def parse(cls, fields: Any, subject: str) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise explain(error, subject) from None


class Stable(Value):
    """A value whose hash is stored.

    A field that is not among `FIRST_FIELDS` is written only when it differs from its default. So
    whatever version 1 could say is still spelled as it was, and keeps its digest.
    """

    FIRST_FIELDS: ClassVar[tuple[str, ...]] = ()

    @model_serializer(mode="wrap")
    def _leave_out_later_defaults(self, write: SerializerFunctionWrapHandler) -> dict[str, Any]:
        defaults = self._later_defaults()
        return {
            name: value
            for name, value in write(self).items()
            if name not in defaults or getattr(self, name) != defaults[name]
        }

    @classmethod
    @cache
    def _later_defaults(cls) -> dict[str, Any]:
        return {
            name: field.get_default(call_default_factory=True)
            for name, field in cls.model_fields.items()
            if name not in cls.FIRST_FIELDS
        }
