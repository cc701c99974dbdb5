"""Bundles between versions. A later inpp is played by classes that have more than today's."""

import json
import subprocess
import zipfile

import numpy as np
import pytest

from inpp.models import Bundle
from inpp.models.bundle import archive
from inpp.models.bundle.card import Card, Contribution, FitReport, Training
from inpp.models.ensemble import Ensemble
from inpp.storage.formats import Format, unchanged
from inpp.tables import InputError
from tests.support.models import KEY, clinic_bundle

OPEN = """
import json, sys
from inpp.models import Bundle
bundle = Bundle.load(sys.argv[1])
shares = bundle.predict_proba(bundle.schema.domain()).tolist()
print(json.dumps({"card": bundle.card.model_dump(mode="json"), "shares": shares}))
"""


class LaterTraining(Training):
    learner: str


class LaterContribution(Contribution):
    staff: int = 7


class LaterFit(FitReport):
    remarks: tuple[str, ...] = ("new",)


class LaterCard(Card):
    training: LaterTraining
    contributions: tuple[LaterContribution, ...]
    fit: LaterFit
    purpose: str = "triage"


def later_bundle(learner, path):
    bundle = clinic_bundle("forest")
    fields = bundle.card.model_dump()
    fields["training"]["learner"] = learner
    path.write_bytes(Bundle(bundle.model, LaterCard(**fields)).seal(KEY))
    return bundle


def opened_by(installation, path):
    return subprocess.run([installation.python, "-c", OPEN, path], capture_output=True, text=True)


def test_the_first_release_opens_a_model_whose_card_has_fields_and_values_that_it_lacks(
    old, tmp_path
):
    bundle = later_bundle("unheard-of", path := tmp_path / "m.inpp")
    seen = json.loads(opened_by(old, path).stdout)
    np.testing.assert_allclose(seen["shares"], bundle.predict_proba(bundle.schema.domain()))
    assert seen["card"]["training"]["learner"] == "forest"
    assert seen["card"]["contributions"][0]["owner"] == "north"
    assert len(seen["card"]["fit"]["views"]) == len(bundle.card.fit.views)
    whole = json.loads(zipfile.ZipFile(path).read("whole-card.json"))
    assert (whole["training"]["learner"], whole["purpose"]) == ("unheard-of", "triage")
    assert (whole["contributions"][0]["staff"], whole["fit"]["remarks"]) == (7, ["new"])


def test_a_reader_gets_the_fields_that_it_knows_and_skips_the_rest(tmp_path, monkeypatch):
    bundle = later_bundle("forest", path := tmp_path / "m.inpp")
    assert Bundle.load(path).card == bundle.card
    later_bundle("unheard-of", path)
    assert Bundle.load(path).card.training.learner == "forest"
    monkeypatch.setattr(archive, "Card", LaterCard)
    assert Bundle.load(path).card.training.learner == "unheard-of"


def sealed_with(change, monkeypatch):
    bundle = clinic_bundle("forest")
    arrays, description = bundle.model.to_parts()
    change(arrays, description)
    with monkeypatch.context() as patch:
        patch.setattr(Ensemble, "to_parts", lambda model: (arrays, description))
        return bundle.seal(KEY)


@pytest.mark.parametrize(
    "change",
    [
        lambda arrays, description: description["members"][0].update(kind="unheard-of"),
        lambda arrays, description: description.update(shift=0.5),
        lambda arrays, description: arrays.update({"member0.shift": np.ones(1)}),
    ],
    ids=["kind", "setting", "array"],
)
def test_a_model_with_a_part_that_the_first_release_lacks_tells_it_to_upgrade(
    old, change, tmp_path, monkeypatch
):
    (path := tmp_path / "m.inpp").write_bytes(sealed_with(change, monkeypatch))
    assert archive.version_of(path) == 2
    assert "has format 2, but this inpp reads 1. Upgrade inpp." in opened_by(old, path).stderr


def test_a_bundle_of_a_later_format_asks_for_an_upgrade(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT", Format(unchanged, unchanged))
        content = sealed_with(lambda arrays, description: description.update(new=1), patch)
    with pytest.raises(InputError, match=r"has format 3, but this inpp reads 2\. Upgrade inpp"):
        Bundle.open(content)
