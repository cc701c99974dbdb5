"""A daemon's log, on standard error: lines for people, or JSON for a collector."""

import json
import logging
from datetime import UTC, datetime

from inpp.storage.printable import plain

_FIELDS = ("party", "action", "job", "call", "code")


class _TextFormatter(logging.Formatter):
    def __init__(self) -> None:
        super().__init__("%(asctime)s %(levelname)s %(message)s", "%Y-%m-%d %H:%M:%S")

    def format(self, record: logging.LogRecord) -> str:
        # Indented, a line break in a name or a reason cannot pass for the start of another entry.
        return plain(super().format(record)).replace("\n", "\n  ")


class _JsonFormatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = {
            "time": datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds"),
            "level": record.levelname.lower(),
            "source": record.name,
            "message": super().format(record),
        }
        return json.dumps(fields | {n: getattr(record, n) for n in _FIELDS if hasattr(record, n)})


def start_log(form: str = "text") -> None:
    handler = logging.StreamHandler()
    handler.setFormatter(_JsonFormatter() if form == "json" else _TextFormatter())
    logging.getLogger("inpp").addHandler(handler)
    logging.getLogger("inpp").setLevel(logging.INFO)
