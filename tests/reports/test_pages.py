"""What holds of every page. `Page` checks each real one that a test opens."""

import re

import pytest

from inpp.protocol.v1.models_pb2 import Model, Score
from inpp.rendering.html import prose
from inpp.reports.card import write_card
from tests.support.models import clinic_bundle
from tests.support.pages import SCRIPT, Page
from tests.support.sources import FOLDERS, ROOT


def test_no_page_is_rendered_in_another_way():
    sources = (p for folder in FOLDERS for p in (ROOT / folder).rglob("*.py"))
    users = [path for path in sources if re.search(r"\b(Environment|Template)\(", path.read_text())]
    assert users == [ROOT / "rendering/html.py"]


@pytest.mark.parametrize(
    ("written", "shown"),
    [
        ("Set `k`, or (`--q`).", "Set <code>k</code>, or (<code>--q</code>)."),
        (f"`{SCRIPT}`", "<code>&lt;script&gt;alert(1)&lt;/script&gt;</code>"),
        ("patient`s age, mother`s age", None),
    ],
)
def test_only_backticks_around_words_become_code(written, shown):
    assert prose(written) == (shown or written)


def test_a_card_that_nobody_scored_has_no_table_of_scores_and_sets_their_reasons(tmp_path):
    declined = Score(owner="north", declined="The policy sets `holdout_scoring = false`.")
    write_card(
        tmp_path / "card.html", clinic_bundle("svm"), Model(id="job1-model2", scores=[declined])
    )
    assert "Held out by" not in Page(tmp_path / "card.html").text
    assert "<code>holdout_scoring = false</code>" in (tmp_path / "card.html").read_text()
