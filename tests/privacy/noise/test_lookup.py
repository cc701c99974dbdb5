"""Keys are found by all their bits, wherever they stand."""

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from inpp.privacy.noise import lookup

# (1, 0) and (0, _ODD) are reduced to the same word.
keys = st.lists(st.tuples(st.integers(0, 2), st.sampled_from([0, 1, int(lookup._ODD)])), max_size=9)


def packed(pairs):
    return np.array(pairs, np.uint64).reshape(-1, 2).view("V16").ravel()


@given(keys, keys)
def test_a_key_is_found_if_and_only_if_it_is_there(own, among):
    found = lookup.find(lookup.words_of(packed(own)), lookup.words_of(packed(among)))
    expected = [key if key in among else None for key in own]
    assert [among[at] if at >= 0 else None for at in found] == expected
