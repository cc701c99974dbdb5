"""The audit log's chain: what it notices, and what can be checked away from the home."""

import csv
import hashlib
import json
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from inpp.parties.computation.store import audit
from inpp.parties.computation.store.home import ComputeHome
from inpp.study import InppError, InputError, Operator
from tests.support.processes import invoke_json
from tests.support.study import LocalStudy

FIRST_RELEASE = Path(__file__).parents[2] / "fixtures/format-1/compute"


@pytest.fixture
def home(tmp_path):
    """With five entries."""
    made = LocalStudy(tmp_path).home
    for detail in ("a", "=1+1", 'say "no",\nthen é', "d"):
        audit.note(made.database, "north", "fetched", detail)
    return made


def edit(home, statements):
    with closing(sqlite3.connect(home.folder / "state.db")) as connection:
        connection.executescript(statements)


def test_an_export_is_checked_by_the_documented_recipe_and_stays_text_in_a_spreadsheet(home):
    out = home.folder.with_name("out")
    for _ in range(2):
        shown = invoke_json("compute", "audit", "--home", home.folder, "--out", out)
    key, previous = Ed25519PublicKey.from_public_bytes(bytes.fromhex(home.signer)), ""
    for each in json.loads((out / "audit.json").read_text())["events"]:
        fields = [previous, *(each[name] for name in ("number", "time", "who", "action", "detail"))]
        previous = hashlib.sha256(json.dumps(fields, separators=(",", ":")).encode()).hexdigest()
        key.verify(bytes.fromhex(each["signature"]), previous.encode())
    assert (shown["entries"], shown["head"]) == (5, previous)
    with (out / "audit.csv").open(newline="", encoding="utf-8") as file:
        assert [row["detail"] for row in csv.DictReader(file)][2:4] == [
            "'=1+1",
            'say "no",\nthen é',
        ]

    auditor, export = Operator(out / "no home"), out / "audit.json"
    assert auditor.audit(file=export, signer=home.signer.upper(), head=previous).summary["verified"]
    with pytest.raises(InppError, match="Its key is"):
        auditor.audit(file=export, signer="0" * 64)
    with pytest.raises(InputError, match="only for reading"):
        auditor.audit(file=out / "audit.csv")
    export.write_text(export.read_text().replace("=1+1", "=1+2"))
    with pytest.raises(InppError, match="Changed: entry 3"):
        auditor.audit(file=export)


@pytest.mark.parametrize(
    ("statements", "at_once", "later"),
    [
        ("UPDATE audit SET who = 'south' WHERE number = 2", "Changed: entry 2", None),
        ("DELETE FROM audit WHERE number = 3", "Missing: entry 3", None),
        ("UPDATE audit SET hash = '', signature = ''", "Not signed by the study: entry 1, 2", None),
        (
            "INSERT INTO audit (time, who, action, detail) VALUES ('', 'south', 'joined', '')",
            "Not signed by the study: entry 6",
            None,
        ),
        (
            "DELETE FROM audit WHERE number > 3; UPDATE sqlite_sequence SET seq = 3",
            "latest entries were removed",
            "Missing: entry 4 to 5",
        ),
    ],
)
def test_a_change_is_noticed_and_later_entries_do_not_hide_it(home, statements, at_once, later):
    edit(home, statements)
    with pytest.raises(InppError, match=at_once):
        Operator(home.folder).audit(verify=True)
    audit.note(home.database, "north", "fetched", "afterwards")
    with pytest.raises(InppError, match=later or at_once):
        Operator(home.folder).audit(verify=True)


def test_a_head_kept_elsewhere_shows_that_a_whole_home_went_back(home):
    operator, restored = Operator(home.folder), Operator(home.folder.with_name("restored"))
    before = operator.audit(verify=True).summary["head"]
    operator.backup(out=(archive := home.folder.with_name("backup.tar")))
    after = operator.audit(head=before).summary["head"]
    restored.restore(archive)
    assert restored.audit(head=before).summary["verified"]
    with pytest.raises(InppError, match="restored from an earlier backup"):
        restored.audit(head=after)


def test_a_change_that_is_rolled_back_leaves_no_trace(home):
    with pytest.raises(sqlite3.Error), home.database.transaction() as connection:  # noqa: PT012
        audit.record(connection, "north", "withdrew")
        connection.execute("SELECT nothing_at_all")
    audit.note(home.database, "north", "fetched", "afterwards")
    assert Operator(home.folder).audit(verify=True).summary["entries"] == 6


def test_a_log_of_the_first_release_is_carried_over_once_and_says_so(tmp_path):
    folder = shutil.copytree(FIRST_RELEASE, tmp_path / "compute")
    with closing(sqlite3.connect(folder / "state.db")) as connection:
        written = connection.execute("SELECT * FROM audit").fetchall()
    for _ in range(2):
        checked = Operator(folder).audit(verify=True)
    assert "signed only at" in checked.notes[0]
    *carried, _ = audit.events(ComputeHome(folder).database)
    assert [event.signed_fields for event in carried] == written
