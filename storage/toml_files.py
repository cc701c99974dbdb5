"""Values that are stored as TOML files with a format version."""

import json
import tomllib
from functools import lru_cache
from pathlib import Path
from typing import ClassVar, Self

import tomlkit

from inpp.storage.errors import InputError
from inpp.storage.files import read_bytes, write_atomically
from inpp.storage.formats import Format
from inpp.storage.values import Value


class TomlFile(Value):
    """A value that is stored as a TOML file with a format version."""

    FORMAT: ClassVar[Format] = Format()
    WHAT: ClassVar[str]

    @classmethod
    def from_toml(cls, text: str | bytes, source: str) -> Self:
        subject = f"The {cls.WHAT} {source}"
        try:
            text = text.decode("utf-8-sig") if isinstance(text, bytes) else text
            fields = tomllib.loads(text)
        except UnicodeDecodeError:
            raise InputError(f"{subject} is not UTF-8 text. Save it as UTF-8.") from None
        except tomllib.TOMLDecodeError as error:
            raise InputError(f"{subject} is not valid TOML: {error}. Fix that line.") from None
        return cls.parse(cls.FORMAT.upgrade(fields, subject), subject)

    @classmethod
    def load(cls, path: Path) -> Self:
        return cls.from_toml(read_bytes(path, f"the {cls.WHAT}"), str(path))

    def to_toml(self) -> str:
        fields = self.model_dump(mode="json", exclude_none=True)
        return _toml_of(json.dumps({"format": self.FORMAT.version, **fields}))

    def save(self, path: Path, *, private: bool = False) -> None:
        write_atomically(path, self.to_toml(), private=private)


@lru_cache(maxsize=16)  # tomlkit is slow, and a server writes one schema for every owner
def _toml_of(as_json: str) -> str:
    return tomlkit.dumps(json.loads(as_json))
