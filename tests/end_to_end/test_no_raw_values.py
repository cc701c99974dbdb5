import struct
import zipfile

import numpy as np
import pytest

from inpp.parties.computation.store import members
from inpp.protocol.identity import Role
from inpp.tables.reading import ReadOptions
from tests.support.processes import eventually, invoke
from tests.support.study import LocalStudy
from tests.support.tables import clinic, infer, save

pytestmark = pytest.mark.usefixtures("forked")

NUMBERS = {"temperature (C)": [37.31415927, 44.27182818], "weight": [81.16180339, 3.14142135]}
INCOMES = [48_271_933, 1_357_911]
WORDS = ["Zaphod-Beeblebrox", "quarantine-annex", "MRN-99-XQZ"]


def spellings(number):
    """As text, and as every binary type in which it could travel."""
    forms = [str(number).encode(), struct.pack("<d", number), struct.pack(">d", number)]
    return [*forms, struct.pack("<q", number)] if isinstance(number, int) else forms


def test_planted_values_reach_no_message_file_or_log_of_the_computation_party(
    tmp_path, daemons, caplog
):
    frame = clinic(300).assign(
        income=np.random.default_rng(0).integers(2_000_000, 9_000_000, 300),
        name=[f"person {n}" for n in range(300)],
        mrn=[f"MRN-{n}" for n in range(300)],
    )
    for column, values in (NUMBERS | {"income": INCOMES}).items():
        frame.loc[[7, 8], column] = values  # one is ordinary, and one the column's extreme
    frame.loc[7, ["name", "ward", "mrn"]] = WORDS
    planted = [word.encode() for word in WORDS]
    planted += [
        form for values in (*NUMBERS.values(), INCOMES) for v in values for form in spellings(v)
    ]
    schema, _ = infer(save(frame, tmp_path / "all.csv"))

    caplog.set_level("DEBUG", "inpp")
    with LocalStudy(tmp_path, schema) as study:
        home = study.owner("north", frame, ReadOptions(id_column="mrn"), approval="auto")
        daemons.start("north", "input", "serve", "--home", home.folder)
        study.await_state("north", "released")
        study.train(learner="svm")
        eventually(lambda: any(score.rows for score in study.operator.status().models[-1].scores))
        study.join("analyst", Role.RESULTS)
        invoke("results", "predict", "all.csv", "--remote", "--home", "analyst", cwd=tmp_path)

        broken = frame.astype(object)
        broken.loc[9, "age"], broken.loc[10, "diagnosis"] = WORDS[:2]
        save(broken, tmp_path / "north.csv")
        study.await_state("north", "blocked")
        members.revoke(study.home, "analyst")

    calls = {method.rpartition("/")[2] for method, _ in study.wiretap.received}
    assert {"Upload", "ReportScore", "ReportState", "Predict"} <= calls
    files = [path for path in study.home.folder.rglob("*") if path.is_file()]
    bundles = [zipfile.ZipFile(path) for path in files if path.suffix == ".inpp"]
    seen = [
        *(content for _, content in study.wiretap.received),
        *(path.read_bytes() for path in files),
        *(bundle.read(name) for bundle in bundles for name in bundle.namelist()),
        caplog.text.encode(),
        daemons.log("north").encode(),
    ]
    assert len(bundles) == 2
    assert "north: released" in caplog.text
    assert [value for value in planted if any(value in content for content in seen)] == []
    # The search does find what really left.
    edge = struct.pack("<d", schema.columns[1].grid[0])
    assert any(edge in content for content in study.wiretap.of("Upload"))
