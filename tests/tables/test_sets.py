import numpy as np
import pytest

from inpp.storage.errors import InputError
from inpp.tables import Boxes, LabelSets


@pytest.mark.parametrize(
    ("lo", "hi", "message"),
    [
        ([[2.0]], [[1.0]], "lo above hi"),
        ([[np.nan]], [[1.0]], "NaN or infinity"),
        ([[0.0]], [[np.inf]], "NaN or infinity"),
        ([[0.0]], [[1.0, 2.0]], "shape"),
    ],
)
def test_boxes_refuse_what_is_not_a_range(lo, hi, message):
    with pytest.raises(InputError, match=message):
        Boxes(np.array(lo), np.array(hi))


def test_the_hull_of_two_categories_leaves_both_possible():
    hull = Boxes.of_categories(np.eye(3, dtype=bool)[:2]).hulls(np.zeros(2, int))
    assert (hull.lo.tolist(), hull.hi.tolist()) == ([[0, 0, 0]], [[1, 1, 0]])


def test_only_a_set_with_one_class_open_is_an_exact_label():
    sets = LabelSets(np.array([[1, 0, 1], [1, 0, 0], [0, 0, 0]], bool))
    assert sets.codes.tolist() == [1, -1, -1]


def test_a_label_set_cannot_rule_everything_out():
    with pytest.raises(InputError, match="every class"):
        LabelSets(np.ones((1, 3), bool))


def test_printing_records_shows_no_value(records):
    assert str(records.boxes.lo[0, 1]) not in repr(records)
