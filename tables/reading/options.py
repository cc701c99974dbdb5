"""What a user can say about a file that the file does not say itself."""

from typing import Literal

from inpp.tables.storage import Value


class ReadOptions(Value):
    """`column_map` and `class_map` go from the file's spellings to the schema's."""

    sheet: str | None = None
    columns: tuple[str, ...] | None = None
    decimal: Literal[".", ","] | None = None
    id_column: str | None = None
    column_map: dict[str, str] = {}
    class_map: dict[str, str] = {}
