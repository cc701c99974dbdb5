"""Bundles between versions. A later inpp is played by classes that have more than today's."""

import json
import zipfile
from pathlib import Path

import pytest

from inpp.models.bundle import archive
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Card, Contribution
from inpp.storage.errors import InputError
from inpp.storage.formats import Format, unchanged
from tests.support.models import KEY, clinic_bundle

STORED = Path(__file__).parents[1] / "fixtures/format-2"


class LaterContribution(Contribution):
    staff: int = 7


class LaterCard(Card):
    contributions: tuple[LaterContribution, ...]
    purpose: str = "triage"


def test_a_reader_gets_the_fields_that_it_knows_and_skips_the_rest():
    bundle = clinic_bundle("forest")
    later = Bundle(bundle.model, LaterCard(**bundle.card.model_dump()))
    assert Bundle.open(later.seal(KEY)).card == bundle.card


def test_of_a_stored_bundle_with_two_cards_the_whole_one_is_read():
    path = STORED / "compute/models/job1-model2.inpp"
    with zipfile.ZipFile(path) as stored:
        short, whole = (json.loads(stored.read(n)) for n in ("card.json", "whole-card.json"))
    assert "software" not in short
    assert Bundle.load(path).card.software == whole["software"] != {}


def test_a_bundle_of_a_later_format_asks_for_an_upgrade(monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(archive, "FORMAT", Format(*archive.FORMAT.upgrades, unchanged))
        content = clinic_bundle("forest").seal(KEY)
    with pytest.raises(InputError, match="Upgrade inpp"):
        Bundle.open(content)
