"""Each kind of output, and how its content gives an earlier one away, from any release."""

import csv
import json
import tarfile
import zipfile
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from pathlib import Path

from inpp.study.destinations.csv_files import holds_boxes, holds_predictions
from inpp.tables import Schema
from inpp.tables.tallies.writing import HEADER as TALLIES_HEADER
from inpp.tables.writing import EQUATION_HEADER

MADE_UP = "made up"  # the first cell of each synthetic row

_HEAD_BYTES = 4096
_UNREADABLE = (OSError, ValueError, LookupError, TypeError, EOFError, RecursionError)
_MALFORMED = (csv.Error, tarfile.TarError, zipfile.BadZipFile)


@dataclass(frozen=True)
class Kind:
    """A kind of output. `name` completes "it is not ...". `test` may fail on any other file."""

    name: str
    test: Callable[[Path], object]

    def describes(self, path: Path) -> bool:
        try:
            return bool(self.test(path))
        except (*_UNREADABLE, *_MALFORMED):
            return False


def head(path: Path) -> bytes:
    with path.open("rb") as file:
        return file.read(_HEAD_BYTES)


def page(name: str, title: str) -> Kind:
    """Describe a page whose title begins with `title`."""
    marks = b"content=\"default-src 'none'; img-src data:;", f"<title>{title}".encode()
    return Kind(name, lambda path: all(mark in head(path) for mark in marks))


def json_object(name: str, *keys: str) -> Kind:
    def test(path: Path) -> bool:
        return head(path).startswith(b"{") and set(keys) <= set(json.loads(path.read_bytes()))

    return Kind(name, test)


def csv_table(name: str, header: Sequence[str]) -> Kind:
    line = ",".join(header).encode() + b"\n"
    return Kind(name, lambda path: head(path).replace(b'"', b"").startswith(line))


def predictions(keepable: Collection[str] | None = None) -> Kind:
    """Describe a table of predictions, as `holds_predictions` tells it."""
    return Kind("a table of predictions", lambda path: holds_predictions(path, keepable))


def boxes_in(folder: Path) -> dict[Path, Kind]:
    """List the files of a release's first and second upload."""
    coarse, fine = folder / "en.csv", folder / "in.csv"
    name = "a table of boxes"
    return {
        coarse: Kind(name, lambda path: holds_boxes(path, fine) or holds_boxes(path)),
        # It is written second, so without its D_EN it is a user's table that looks like one.
        fine: Kind(name, lambda path: holds_boxes(path, coarse)),
    }


def tallies_in(folder: Path) -> dict[Path, Kind]:
    return {folder / "tallies.csv": csv_table("a table of tallies", TALLIES_HEADER)}


def page_in(folder: Path) -> dict[Path, Kind]:
    return {folder / "report.html": page("a risk report", "What this release gives away")}


def report_in(folder: Path) -> dict[Path, Kind]:
    fields = json_object("a risk report", "digest", "min_group", "findings")
    return page_in(folder) | {folder / "report.json": fields}


def review_in(folder: Path) -> dict[Path, Kind]:
    """List all that a steward reviews of boxes."""
    return boxes_in(folder) | report_in(folder)


def _is_model(path: Path) -> bool:
    with zipfile.ZipFile(path) as archive:
        return archive.comment.startswith(b"inpp-bundle-")


def _is_synthetic(path: Path) -> bool:
    with path.open(newline="", encoding="utf-8") as file:
        return {row[0].rstrip("_") for row in csv.reader(file)} == {"synthetic", MADE_UP}


def _is_backup(path: Path) -> bool:
    with tarfile.open(path, "r:") as archive:
        first = archive.next()
        manifest = first and first.name == "manifest.json" and archive.extractfile(first)
        return bool(manifest and {"ca.key", "state.db"} <= set(json.load(manifest)["files"]))


def _is_invite(path: Path) -> object:
    from inpp.protocol.identity import Invite

    return head(path).startswith(b"format = ") and Invite.load(path)


def _is_labelling_key(path: Path) -> object:
    from inpp.privacy.pseudonyms import LabellingKey

    return head(path).startswith(b"format = ") and LabellingKey.load(path)


MODEL = Kind("a model", _is_model)
CARD = page("a model's card", "Model card: ")
EVALUATION = page("an evaluation", "Evaluation of ")
# An ONNX file begins with its version in two bytes, and then its producer's name.
ONNX = Kind("an exported model", lambda path: head(path).startswith(b"\x12\x04inpp", 2))
CALCULATOR = page("a calculator", "Calculator: ")
EQUATION = csv_table("a model's equation", EQUATION_HEADER)
SYNTHETIC = Kind("a table of made-up patients", _is_synthetic)
BACKUP = Kind("a backup", _is_backup)
INVITE = Kind("an invite", _is_invite)
LABELLING_KEY = Kind("a key for labellers", _is_labelling_key)
SCHEMA = Kind(
    "a schema", lambda path: head(path).startswith(b"# An inpp schema.") and Schema.load(path)
)
