"""Immutable, validated values, and the spellings in which they are stored."""

import json
from datetime import UTC, datetime
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from inpp.storage.errors import explain


def timestamp() -> str:
    """Now, in RFC 3339 and UTC."""
    return datetime.now(UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


def canonical_json(value: Any) -> bytes:
    """The one spelling of `value` that is hashed and signed."""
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
