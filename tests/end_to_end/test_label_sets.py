"""Two owners, two labellers and a results party, each a process, run as the guide says."""

import io
import re

import numpy as np
import pandas as pd
import pytest

from inpp.models.bundle.archive import Bundle
from inpp.privacy.pseudonyms import LabellingKey
from inpp.protocol.arrays import receive_arrays
from inpp.protocol.identity import Role
from inpp.protocol.v1.labels_pb2 import SubmitRequest
from inpp.protocol.v1.models_pb2 import Score
from inpp.tables.reading import ReadOptions
from inpp.tables.submission import ARRAY_TYPES
from tests.support.guides import commands
from tests.support.processes import eventually, inpp, invoke, invoke_json
from tests.support.study import LocalStudy, releases_in
from tests.support.tables import infer, save

pytestmark = pytest.mark.usefixtures("forked")

PETS = np.array(["cat", "dog", "fish", "hen", "newt"])


def pets(rows, seed):
    rng = np.random.default_rng(seed)
    codes = rng.integers(5, size=rows)
    return pd.DataFrame(
        {
            "id": [f"REC-{seed}-{number}" for number in range(rows)],
            "mass": np.round(10 * codes + rng.normal(0, 1.5, rows), 1),
            "speed": np.round(5 * (codes % 2) + rng.normal(0, 1, rows), 1),
            "pet": PETS[codes],
        }
    )


def opinions(frame, seed):
    rng = np.random.default_rng(seed)
    sets = ["|".join(rng.choice(np.setdiff1d(PETS, pet), 2, replace=False)) for pet in frame["pet"]]
    return pd.DataFrame({"id": frame["id"], "not_label": sets})


def test_a_model_is_trained_though_no_message_carries_an_exact_label(tmp_path, daemons):
    north, south, new = pets(300, 1), pets(300, 2), pets(200, 3)
    schema, _ = infer(save(pets(500, 0), tmp_path / "all.csv"), "pet")
    save(new.drop(columns="pet"), tmp_path / "new.csv")
    save(opinions(north, 1), tmp_path / "ann.csv")
    save(opinions(pd.concat([north, pets(7, 9)]), 2), tmp_path / "bo.csv")

    with LocalStudy(tmp_path, schema) as study:
        # North has no labels at all, and south hides its own by epsilon.
        ids, usual = ReadOptions(id_column="id"), {"approval": "auto", "holdout_share": 0.0}
        study.owner("north", north.assign(pet=""), ids, pseudonyms=True, **usual)
        study.owner("south", south, labels="hidden", epsilon=2.0, **usual)
        study.join("analyst", Role.RESULTS)
        study.join("bo", Role.LABELLER)
        for name in ("north", "south"):  # in turn, so that the wiretap hears one upload at a time
            daemons.start(name, "input", "serve", "--home", name)
            study.await_state(name, "released")

        said = [invoke(*words, cwd=tmp_path).stdout for words in commands("guides/labeller.md")]
        assert "Submitted 300 sets" in said[-1]
        submit = ("labels", "submit", "bo.csv", "--key", "north.labelkey", "--home", "bo")
        assert invoke_json(*submit, cwd=tmp_path)["unmatched"] == 7
        assert (
            "--learner"
            in inpp(
                "compute", "train", "--learner=svm", "--home=compute", cwd=tmp_path, code=2
            ).stderr
        )
        job = study.train()
        eventually(lambda: len(study.operator.status().models[-1].scores) == 2)
        invoke("results", "fetch", "--home", "analyst", cwd=tmp_path)

    predicted = invoke("predict", "model.inpp", "new.csv", cwd=tmp_path).stdout
    assert (pd.read_csv(io.StringIO(predicted))["prediction"] == new["pet"]).mean() > 0.9
    summary = Bundle.load(tmp_path / "model.inpp").card.labels
    assert (summary.records, summary.matched, summary.randomised) == (600, 300, 300)
    assert (summary.unmatched, summary.labellers) == (7, ("ann", "bo"))
    assert 30 < summary.narrowed == job.labels.narrowed < 100
    assert re.search(r"Merging narrowed \d+ to one class", (tmp_path / "model.html").read_text())

    uploads = releases_in(study.wiretap, schema)
    assert len(uploads) == 2
    for release in uploads:
        for labels in (release.coarse.labels, release.fine.labels, release.sets.labels):
            assert (labels.codes == -1).all()
    parts = [SubmitRequest.FromString(part) for part in study.wiretap.of("LabelService/Submit")]
    for first, rest in zip(parts[::2], parts[1::2], strict=True):
        arrays = receive_arrays(first.header.arrays, [rest.chunk], ARRAY_TYPES)
        assert set(arrays["ruled_out"].sum(axis=1)) == {2}
    assert len(parts) == 4
    assert [Score.FromString(score).rows for score in study.wiretap.of("ReportScore")] == [0, 0]

    key = LabellingKey.load(tmp_path / "north.labelkey").key
    seen = [content for _, content in study.wiretap.received]
    seen += [path.read_bytes() for path in study.home.folder.rglob("*") if path.is_file()]
    for secret in (key.encode(), bytes.fromhex(key), b"REC-"):
        assert not any(secret in content for content in seen)
