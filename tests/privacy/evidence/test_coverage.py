from collections import Counter

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from inpp.privacy.differencing import choose_people

K = 4
CHANGES = st.tuples(st.integers(0, 6), st.sets(st.integers(0, 45), max_size=6))


@given(st.lists(CHANGES, max_size=6))
def test_however_a_table_changes_no_sum_of_answers_is_about_fewer_than_k_people(changes):
    order, answers, size, gone = np.random.default_rng(0).permutation(100), [], 30, set()
    for added, deleted in [(0, set()), *changes]:
        size, gone = size + added, deleted  # those who were deleted before come back
        present = order[[person for person in range(size) if person not in gone]]
        answers.append(choose_people(present, answers, [], K))
        assert set(answers[-1]) <= set(present)
    patterns = Counter(tuple(person in each for each in answers) for person in range(100))
    assert min(people for pattern, people in patterns.items() if any(pattern)) >= K


def test_an_unchanged_table_is_covered_whole_and_newcomers_once_they_are_k():
    first = choose_people(np.arange(20), [], [], K)
    assert len(first) == 20
    assert len(choose_people(np.arange(23), [first], [], K)) == 20
    assert len(choose_people(np.arange(24), [first], [], K)) == 24


def test_a_few_people_beside_those_in_boxes_are_left_out():
    boxed, held_out = np.arange(20), np.arange(20, 26)
    assert choose_people(np.arange(28), [], [boxed, held_out], K).tolist() == list(range(26))


def test_when_everyone_is_edited_k_stay_out_so_that_one_who_left_does_not_show():
    before, edited = np.arange(20), 100 + np.arange(19)
    second = choose_people(edited, [before], [], K)
    assert len(second) == 19 - K
    assert (choose_people(edited, [before, second], [], K) == second).all()
