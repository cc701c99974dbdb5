"""What a user can say about a file that the file does not say itself."""

from collections.abc import Sequence
from typing import Literal

from pydantic import Field, field_validator

from inpp.storage.values import Value
from inpp.tables.spelling import Vocabulary

EVERY_COLUMN = "*"


class ReadOptions(Value):
    """How to read a file. The three maps go from the file's spellings to the schema's.

    `missing`, `value_map` and `scale` are by column, under its name in the file or in the schema.
    `missing` may also name `EVERY_COLUMN`. A `scale` is a factor, and an offset to add after it.
    The columns in `accept_misfits` may be used though they do not fit the schema.
    """

    sheet: str | None = None
    columns: tuple[str, ...] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: str | None = None
    skip_rows: int = Field(default=0, ge=0, le=10_000)
    id_column: str | None = None
    person_column: str | None = None
    column_map: dict[str, str] = Field(default_factory=dict)
    class_map: dict[str, str] = Field(default_factory=dict)
    missing: dict[str, tuple[str, ...]] = Field(default_factory=dict)
    value_map: dict[str, dict[str, str]] = Field(default_factory=dict)
    scale: dict[str, tuple[float, float]] = Field(default_factory=dict)
    accept_misfits: tuple[str, ...] = ()

    @field_validator("encoding")
    @classmethod
    def _check_encoding(cls, encoding: str | None) -> str | None:
        try:
            "a".encode(encoding or "utf-8")
        except (LookupError, ValueError):
            raise ValueError("no such encoding; give one such as utf-8 or cp1250") from None
        return encoding

    def over(self, earlier: "ReadOptions") -> "ReadOptions":
        """What is said here, and all that was said `earlier` and is not said anew."""
        fields = earlier.model_dump() | self.model_dump(exclude_defaults=True)
        fields["scale"] = earlier.scale | self.scale
        fields["missing"] = earlier.missing | {
            name: tuple(dict.fromkeys((*earlier.missing.get(name, ()), *codes)))
            for name, codes in self.missing.items()
        }
        fields["value_map"] = earlier.value_map | {
            name: earlier.value_map.get(name, {}) | pairs for name, pairs in self.value_map.items()
        }
        fields["accept_misfits"] = (*dict.fromkeys(earlier.accept_misfits + self.accept_misfits),)
        return ReadOptions(**fields)

    def own_spellings(self, classes: Sequence[str]) -> list[str]:
        """The schema's classes as the user writes them, where just one of theirs maps to each."""
        vocabulary, own = Vocabulary(classes), list(classes)
        targets = {yours: vocabulary.find(theirs) for yours, theirs in self.class_map.items()}
        for yours, code in targets.items():
            if code is not None and list(targets.values()).count(code) == 1:
                own[code] = yours
        return own if len(set(own)) == len(own) else list(classes)
