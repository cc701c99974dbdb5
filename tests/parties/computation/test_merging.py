from dataclasses import replace

import numpy as np
import pytest

from inpp.parties.computation.jobs.merging import bias, merge
from inpp.privacy.label_sets import LabelTerms, uniform_sets
from inpp.privacy.randomness import Randomness
from inpp.storage.errors import InputError
from inpp.tables import LabelSets
from inpp.tables.submission import Submission
from tests.support.tables import clinic_records, clinic_schema, release_of

SCHEMA = clinic_schema()
BLIND = release_of(clinic_records(20), terms=LabelTerms(hidden=True))


def names(*numbers):
    return np.array([[number] * 16 for number in numbers], np.uint8)


def sets(*texts, epsilon=None):
    return LabelSets(np.array([[c in text for c in "abc"] for text in texts]), epsilon)


def north(*texts, epsilon=0.0):
    """Records 1, 2, … have these sets, and the others none."""
    texts = [*texts, *[""] * (20 - len(texts))]
    labels = sets(*texts, epsilon=np.array([epsilon * bool(text) for text in texts]))
    own = replace(BLIND.sets, labels=labels, pseudonyms=names(*range(1, 21)))
    return {"north": replace(BLIND, sets=own)}


def said(labeller, owner="north", **by_record):
    numbers = [int(name[1:]) for name in by_record]
    return labeller, Submission(SCHEMA.hash, owner, names(*numbers), sets(*by_record.values()))


def test_sets_merge_by_union_and_the_summary_counts_what_came_of_it():
    submissions = [
        said("ann", r1="a", r2="b", r3="b", r4="c", r99="a"),
        said("bo", r3="c", r99="b"),
        said("bo", "south", r1="b"),
    ]
    _, finest, summary = merge(north("a", "a", "a"), submissions, SCHEMA)
    ruled_out = np.isinf(finest.log_likelihood[:5])
    assert (ruled_out == sets("a", "ab", "", "c", "").ruled_out).all()
    assert summary.model_dump(exclude={"warnings"}) == {
        "records": 20,
        "unlabelled": 17,
        "randomised": 0,
        "matched": 4,
        "unmatched": 2,
        "contradictions": 1,
        "narrowed": 1,
        "labellers": ("ann", "bo"),
    }
    twice = merge(north("a", "a", "a"), submissions * 2, SCHEMA)
    assert (twice.finest.log_likelihood == finest.log_likelihood).all()
    assert twice.summary == summary


def test_a_randomised_set_multiplies_likelihoods_and_never_contradicts():
    submissions = [said("ann", r1="c", r2="a")]
    _, finest, summary = merge(north("ab", "ab", epsilon=2.0), submissions, SCHEMA)
    assert finest.log_likelihood[:2].tolist() == [[0, 0, -np.inf], [-np.inf, -2, 0]]
    assert (summary.contradictions, summary.narrowed, summary.randomised) == (0, 0, 2)


def test_an_owner_with_exact_labels_joins_in_by_the_weight_of_its_boxes():
    south = release_of(clinic_records(90, seed=1))
    coarse, finest, _ = merge(north("a") | {"south": south}, [], SCHEMA)
    assert coarse.weights.sum() == finest.weights.sum() == 110
    assert len(coarse.boxes) == len(BLIND.coarse) + len(south.coarse)
    assert coarse.boxes[coarse.box_of[:20]].contains(finest.boxes[finest.box_of[:20]]).all()


def test_no_label_information_at_all_is_an_error():
    with pytest.raises(InputError, match="None of the 20 records has any label information"):
        merge(north(), [], SCHEMA)


def test_only_sets_that_no_mix_of_classes_could_explain_are_called_biased():
    schema, rng = SCHEMA.model_copy(update={"classes": tuple("abcdef")}), np.random.default_rng(0)
    for codes in (rng.integers(6, size=5_000), np.zeros(5_000, int), rng.integers(6, size=12)):
        sizes = rng.integers(1, 5, len(codes))
        assert not bias(
            "ann", uniform_sets(LabelSets.exact(codes, 6), sizes, Randomness(0)), schema
        )

    favourite = LabelSets(np.eye(6, dtype=bool)[rng.choice(6, 600, p=[0.5, *[0.1] * 5])])
    assert "rule out 'a', where" in bias("ann", favourite, schema)
    in_pairs = LabelSets(np.eye(3, dtype=bool).repeat(2, axis=1)[rng.integers(3, size=600)])
    assert " with " in bias("ann", in_pairs, schema)
