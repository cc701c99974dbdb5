"""Scores in words: the owners' counts, and models side by side."""

import re

import numpy as np
import pytest
from statsmodels.stats.proportion import proportion_confint

from inpp.models.bundle.privacy import FROM_TALLIES, TallyReport
from inpp.models.evaluation.joining import Judge
from inpp.parties.input.steward.personalisation import Personalised
from inpp.protocol.v1.models_pb2 import ClassScore, Model, Score
from inpp.rendering.text import lines_of
from inpp.reports.card import write_card
from inpp.reports.scores.comparisons import describe_loss, describe_rival
from inpp.reports.status import describe_models, describe_scores, model_fields
from tests.support.models import clinic_bundle
from tests.support.pages import Page

CLASSES = [ClassScore(name="well", rows=93, correct=92), ClassScore(name="flu", rows=7, correct=1)]
MODEL = Model(
    id="job1-model2",
    stage=2,
    owners=["east", "north", "south", "west"],
    withdrawn=["west"],
    scores=[
        Score(owner="north", rows=100, correct=93, classes=CLASSES),
        Score(owner="south", declined="The owner holds no rows out."),
    ],
)


def test_a_score_comes_with_its_rows_an_interval_guessing_and_who_is_missing(tmp_path):
    write_card(tmp_path / "card.html", clinic_bundle("svm"), MODEL)
    trained = "\n".join(lines_of(describe_scores(MODEL)))
    listed = "\n".join(lines_of(describe_models([MODEL])))
    for text in (trained, listed, Page(tmp_path / "card.html").text):
        assert re.search(r"100\s*93.0% \(86.3 to 96.6\)\s*93.0%", text)
        assert "Not scored by east. It has not answered." in text
        assert "Not scored by south. The owner holds no rows out." in text
        assert "Not scored by west. It withdrew." in text
    assert "discrimination and calibration" in trained.splitlines()[0]
    assert "told apart" not in trained
    assert "Of the 7 rows reported as 'flu', it found 14.3%" in trained
    fields = model_fields(MODEL)
    assert (fields["holdout_accuracy"], fields["holdout"]["rows"]) == (0.93, 100)


def test_a_model_of_tallies_leads_with_its_auroc():
    tallies = TallyReport(people=900, noise=9, in_sample_auroc=0.764)
    said = describe_scores(Model(id="job1-model2", learner=FROM_TALLIES), tallies)
    assert said[0].startswith("AUROC about 0.76")
    assert "`inpp compute validate job1-model2`" in said[1]


def test_the_cards_own_score_has_its_boxes_an_interval_and_guessing(tmp_path):
    bundle = clinic_bundle("svm")
    write_card(tmp_path / "card.html", bundle)
    said = r"On (\d+) held-out boxes: (.+?)% \((.+?) to (.+?)\)\. Guessing .*? get (.+?)%"
    boxes, value, low, high, guessing = map(
        float, re.search(said, Page(tmp_path / "card.html").text).groups()
    )
    expected = proportion_confint(value / 100 * boxes, boxes, method="wilson")
    assert (low / 100, high / 100) == pytest.approx(expected, abs=0.002)
    assert 100 / 3 <= guessing < 45


def scores_with(wrong):
    """Of 200 rows, of which the first `wrong` get the other class."""
    codes = np.arange(200) % 2
    return Judge(codes, "ab", 1).scores(np.eye(2)[codes ^ (np.arange(200) < wrong)] * 0.8 + 0.1)


@pytest.mark.parametrize(
    ("wrong", "rival", "advice"),
    [
        (10, "is worse than it", None),
        (40, "cannot be told apart", None),
        (44, "cannot be told apart", "cannot be told apart"),
        (80, "is better than it", "Use the joint model"),
    ],
)
def test_models_are_told_apart_only_if_no_interval_covers_both(wrong, rival, advice):
    joint, other = scores_with(40), scores_with(wrong)
    assert rival in describe_rival(joint, other, "it")[0]
    result = Personalised(None, {"joint": joint, "personalised": other}, ())
    said = "".join(describe_loss(other, joint, result.worse_by))
    assert result.summary["worse_than_joint"] == ("is worse than the joint" in said) == bool(advice)
    assert (advice or "") in said
