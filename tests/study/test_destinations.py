"""What a command may replace at a user's path. The homes are those that the first release made."""

import os
import re
import shutil
from pathlib import Path

import pytest

from inpp.home.owner import OwnerHome
from inpp.parties.computation.store.home import ComputeHome
from inpp.privacy.ledger.entries import Entry, ReleaseEntry
from inpp.protocol.identity import Role
from inpp.storage.errors import InputError
from inpp.study.destinations import check_outputs, kinds
from tests.support.models import publish
from tests.support.processes import inpp, invoke
from tests.support.tables import clinic, save

pytestmark = pytest.mark.usefixtures("forked")

STORED = Path(__file__).parents[1] / "fixtures" / "format-1"
TABLE = "id,age,label\n7,61,flu\n"
# Each command, and a file that it writes.
COMMANDS = [
    ("compute backup --home compute --out x", "x"),
    ("compute invite east --home compute --out x", "x"),
    ("compute invite east --home compute", "east.invite"),
    ("input share-key --home south --out x", "x"),
    ("input share-key --home south", "south.labelkey"),
    ("input ledger --home south --export {release}", "in.csv"),
    ("input ledger --home south --export {release} --out x", "x/en.csv"),
    ("card svm.inpp", "svm.html"),
    ("evaluate svm.inpp north.csv --out x", "x"),
    ("predict svm.inpp north.csv --out x", "x"),
    ("results export network.inpp", "model.onnx"),
    ("schema infer north.csv --label diagnosis --out x", "x"),
    ("schema merge schema.toml --out x", "x"),
    ("preview north.csv --schema schema.toml --preset balanced --out x", "x/report.json"),
]


@pytest.fixture
def stored(tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(STORED, tmp_path / "stored"))


def files():
    found = (path for path in Path().rglob("*") if path.is_file())
    return {p: p.read_bytes() for p in found if not p.match("*.db*") and p.suffix != ".lock"}


def history():
    ledgers = [OwnerHome(Path(name)).ledger.entries(Entry) for name in ("north", "south")]
    return ledgers, len(ComputeHome(Path("compute")).database.query("SELECT * FROM audit"))


def put(path, text=TABLE):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    return Path(path)


@pytest.mark.parametrize(("command", "name"), COMMANDS)
def test_a_users_file_needs_overwrite_and_an_earlier_output_does_not(stored, command, name):
    words = command.format(release=OwnerHome(Path("south")).sent(ReleaseEntry)[0].number).split()
    path = put(name)
    before = history(), files()
    with pytest.raises(InputError, match=f"{name} exists.*--overwrite"):
        invoke(*words)
    assert (history(), files()) == before

    invoke(*words, "--overwrite")
    assert path.read_bytes() != TABLE.encode()
    first = path.stat().st_ino
    invoke(*words)
    assert path.stat().st_ino != first


def test_what_the_first_release_wrote_is_replaced_without_a_flag(stored):
    shutil.copytree(STORED.parent / "release-0.1/outputs", ".", dirs_exist_ok=True)
    shutil.copy("backup.tar", "x0")
    for number, (command, name) in enumerate(COMMANDS):
        if not command.startswith("evaluate"):
            path = Path(re.sub("^x", f"x{number}", name))
            first = path.stat().st_ino
            invoke(*command.format(release=2).replace("--out x", f"--out x{number}").split())
            assert path.stat().st_ino != first


def test_a_refusal_exits_with_2(stored):
    shutil.copy("compute/ca.key", "copy.key")
    said = inpp("compute", "invite", "east", "--home=compute", "--out=copy.key", code=2).stderr
    assert "copy.key exists, and is not an invite" in said


def test_approve_and_personalise_refuse_before_they_read_or_record(study):
    home = study.owner("north", clinic(120))
    mine = put(home.folder / "review" / "in.csv")
    with pytest.raises(InputError, match=r"in\.csv exists"):
        invoke("input", "approve", "--yes", "--home", home.folder)
    with pytest.raises(InputError, match="is not a model"):
        invoke("input", "personalise", "--out", mine, "--home", home.folder)
    assert (mine.read_text(), home.ledger.entries(Entry)) == (TABLE, [])
    invoke("input", "approve", "--overwrite", "--home", home.folder)
    invoke("input", "approve", "--yes", "--home", home.folder)
    assert home.sent(ReleaseEntry)


def test_fetch_writes_neither_file_if_the_cards_place_is_taken(study, monkeypatch):
    publish(study, "svm")
    study.join("analyst", Role.RESULTS)
    monkeypatch.chdir(study.folder)
    page = put("model.html", "<!doctype html><title>Model card: my notes</title>")
    with pytest.raises(InputError, match=r"model\.html exists"):
        invoke("results", "fetch", "--home", "analyst")
    assert not Path("model.inpp").exists()
    page.unlink()
    for _ in range(2):
        invoke("results", "fetch", "--home", "analyst")
    save(clinic(5), "new.csv")
    with pytest.raises(InputError, match="is not a table of predictions"):
        invoke("results", "predict", "new.csv", "--home", "analyst", "--out", "model.inpp")


@pytest.mark.parametrize(
    "command",
    [
        "predict svm.inpp north.csv --out north.csv",
        "predict svm.inpp north.csv --out link.csv",
        "predict svm.inpp link.csv --out north.csv",
        "predict svm.inpp north.csv --out new/../north.csv",
        "card svm.inpp --out svm.inpp",
        "results export network.onnx --out network.onnx",
        "schema merge schema.toml --out schema.toml",
        "input share-key --home south --out south.csv",
        "preview north.csv --schema report.json --preset balanced --out .",
    ],
)
def test_not_even_overwrite_replaces_an_input(stored, command):
    Path("link.csv").symlink_to("north.csv")
    shutil.copy("schema.toml", "report.json")
    shutil.copy("network.inpp", "network.onnx")
    with pytest.raises(InputError, match="one of the inputs"):
        invoke(*command.split(), "--overwrite")


def test_not_even_overwrite_replaces_any_file_of_a_home(study):
    publish(study, "svm")
    owner = study.owner("north", clinic(120))
    invoke("input", "approve", "--home", owner.folder, "--out", study.folder / "review")
    homes = (study.home.folder, owner.folder, *(STORED / n for n in ("compute", "north", "south")))
    kept = [path for home in homes for path in home.rglob("*") if path.is_file()]
    (link := study.folder / "link").symlink_to(study.home.folder / "ca.key")
    assert {"state.db", "membership.toml", "job1-model2.inpp"} <= {path.name for path in kept}
    for path in (*kept, link, study.home.models / "new.inpp"):
        with pytest.raises(InputError, match="belongs to the home"):
            check_outputs({path: kinds.MODEL}, overwrite=True)
    check_outputs({study.home.folder / "east.invite": kinds.INVITE}, overwrite=False)


def test_no_file_passes_for_an_output_of_another_kind(stored):
    ours = {"backup.tar": "BACKUP", "south.labelkey": "LABELLING_KEY", "schema.toml": "SCHEMA"}
    every = {name: kind for name, kind in vars(kinds).items() if isinstance(kind, kinds.Kind)}
    every |= {str(path): kind for path, kind in kinds.review_in(Path()).items()}
    every["predictions"] = kinds.predictions()
    for path in (path for path in Path().rglob("*") if path.is_file()):
        expected = "MODEL" if path.suffix == ".inpp" else ours.get(path.name)
        found = [name for name, kind in every.items() if kind.describes(path)]
        assert found == [expected] * bool(expected), path


@pytest.mark.parametrize(
    ("text", "is_ours"),
    [
        ("prediction,p_a,p_b\na,0.75,0.25\n", True),
        ("prediction,p_a,p_b,outcome\na,0.75,0.25,b\n", False),
        ("patient,prediction,p_a,p_b\n7,a,0.75,0.25\n", False),
        ("prediction,p_a,p_b\r\na,0.75,0.25\r\n", False),
        ("prediction,p_a,p_b\na,0.75,0.25\nchecked by me\n", False),
        ("prediction,p_a,p_b\na,0.75,0.75\n", False),
        ("prediction,p_value\nbenefit,0.03\n", False),
    ],
)
def test_a_table_that_only_looks_like_predictions_is_the_users(tmp_path, text, is_ours):
    assert kinds.predictions(()).describes(put(tmp_path / "p.csv", text)) == is_ours


def test_a_table_that_only_looks_like_boxes_is_the_users(tmp_path):
    def recognised():
        return [kind.describes(path) for path, kind in kinds.boxes_in(tmp_path).items()]

    put(tmp_path / "in.csv", "age_lo,age_hi,label,count\n40,49,flu,5\n")
    put(tmp_path / "en.csv", "word,label,count\nthe,article,5\n")
    assert recognised() == [False, False]
    put(tmp_path / "en.csv", "age_lo,age_hi,label,count\n40,59,flu,10\n")
    assert recognised() == [True, True]


def test_folders_and_pipes_are_refused_and_a_link_is_replaced_but_not_its_target(stored):
    predict = "predict", "svm.inpp", "north.csv", "--out"
    os.mkfifo("pipe")
    for out, cause in (("north", "a folder"), ("pipe", "regular"), ("sets.csv/p", "not a folder")):
        with pytest.raises(InputError, match=cause):
            invoke(*predict, out, "--overwrite")
    Path("link").symlink_to(put("mine.csv"))
    with pytest.raises(InputError, match="--overwrite"):
        invoke(*predict, "link")
    invoke(*predict, "link", "--overwrite")
    assert Path("mine.csv").read_text() == TABLE
    invoke(*predict, put("from mktemp", ""))
    assert Path("from mktemp").read_text() == Path("link").read_text()
