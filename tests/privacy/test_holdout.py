import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from inpp.privacy.holdout import choose_held_out, tally
from inpp.privacy.randomness import Randomness
from tests.support.tables import as_records, clinic


def test_a_share_of_each_class_is_held_out_but_never_the_rows_that_make_up_k():
    records = as_records(
        clinic(155).assign(diagnosis=["asthma"] * 100 + ["flu"] * 50 + ["well"] * 5)
    )
    held = choose_held_out(records, 0.2, 5, Randomness(0))
    assert np.bincount(records.labels.codes[held], minlength=3).tolist() == [20, 10, 0]


@given(st.lists(st.integers(0, 9), min_size=4, max_size=4))
def test_no_count_or_difference_of_counts_covers_fewer_than_k_rows(sizes):
    codes = np.repeat(np.arange(4), sizes)
    score = tally(codes, np.zeros_like(codes), tuple("abcd"), 5)
    if sum(sizes) < 5:
        assert score is None
        return
    assert set(score.classes) == {name for name, n in zip("abcd", sizes, strict=True) if n >= 5}
    rest = score.rows - sum(each.rows for each in score.classes.values())
    assert rest == 0 or rest >= 5
    assert score.correct == (sizes[0] if rest or "a" in score.classes else 0)
