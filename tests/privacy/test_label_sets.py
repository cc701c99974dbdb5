import hmac
import math
from dataclasses import replace

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.stats import chisquare

from inpp.privacy.encoders import Safeguards, assemble, encode
from inpp.privacy.label_sets import (
    LabelTerms,
    candidates,
    paper_sizes,
    select_subsets,
    uniform_sets,
)
from inpp.privacy.policy import Policy, Refusal
from inpp.privacy.pseudonyms import LabellingKey
from inpp.privacy.randomness import Randomness
from inpp.privacy.risk import measure_risk
from inpp.storage.errors import InputError
from inpp.tables import Encoding, LabelSets, Records
from inpp.tables.writing import release_columns
from tests.support.risk import run_trial
from tests.support.tables import check_release, clinic_records, clinic_schema, release_of

HIDDEN = LabelTerms(hidden=True)


def frequencies(sets):
    found, counts = np.unique(sets.ruled_out, axis=0, return_counts=True)
    return dict(zip(map(bytes, found), counts, strict=True))


def all_of_class(code, classes, rows=30_000):
    return LabelSets.exact(np.full(rows, code), classes)


def test_every_set_of_a_size_that_spares_the_label_is_equally_likely():
    sets = uniform_sets(all_of_class(2, 6), np.full(30_000, 3), Randomness(0))
    assert not sets.ruled_out[:, 2].any()
    assert len(counts := list(frequencies(sets).values())) == math.comb(5, 3)
    assert chisquare(counts).pvalue > 0.001


@pytest.mark.parametrize("classes", [3, 10, 1_000])
def test_the_usual_sizes_follow_the_paper_and_leave_two_classes_open(classes):
    sizes = paper_sizes(20_000, classes, classes - 2, Randomness(0))
    assert 1 <= sizes.min() <= sizes.max() <= classes - 2
    if classes > 3:
        assert np.mean(sizes == classes // 2) == pytest.approx(1 / 1.7726, abs=0.01)


@pytest.mark.parametrize(("classes", "epsilon"), [(2, 1.0), (6, 0.5), (6, 2.0)])
def test_a_randomised_set_is_at_most_exp_epsilon_times_as_likely_under_one_label(classes, epsilon):
    drawn = [select_subsets(all_of_class(c, classes), epsilon, Randomness(c)) for c in (0, 1)]
    first, second = map(frequencies, drawn)
    assert len(first) == len(second) == math.comb(classes, candidates(classes, epsilon))
    for ruled_out, count in first.items():
        likelihood = LabelSets(np.frombuffer(ruled_out, bool)[None], np.array([epsilon]))
        expected = np.subtract(*likelihood.log_likelihood()[0, :2])
        assert math.log(count / second[ruled_out]) == pytest.approx(expected, abs=0.15)
    assert (drawn[0].codes == -1).all()


def test_a_given_set_is_only_ever_thinned_and_an_unlabelled_row_stays_so():
    given = LabelSets(np.array([[1, 1, 1, 0, 0], [1, 0, 0, 0, 0], [0, 0, 0, 0, 0]], bool))
    drawn = LabelTerms(hidden=True, set_size=2).draw(given, Randomness())
    assert drawn.sizes.tolist() == [2, 1, 0]
    assert not (drawn.ruled_out & ~given.ruled_out).any()
    assert select_subsets(given, 1.0, Randomness()).epsilon.tolist() == [1, 1, 0]


@given(st.sampled_from(["balanced", "paper"]), st.floats(0, 1), st.integers(0, 99))
def test_hidden_labels_have_no_bearing_on_the_boxes_and_each_record_has_one_set(preset, q, seed):
    schema, records, encoding = clinic_schema(), RECORDS, Encoding.of(preset, q=q)
    relabelled = replace(records, labels=records.labels[np.arange(len(records))[::-1]])
    batch, other = (
        encode(each, schema, encoding, terms=HIDDEN, randomness=Randomness(seed))
        for each in (records, relabelled)
    )
    assert (batch.home == other.home).all()
    release, twin = (assemble([each], schema, encoding) for each in (batch, other))
    assert (release.finest().boxes.lo == twin.finest().boxes.lo).all()
    assert not release.finest().labels.ruled_out.any()
    assert check_release(release, schema).label_sets == batch.released.sum()
    assert (release.sets.labels.sizes == 1).all()

    left = batch.records(q)
    assert left.boxes.contains(records.boxes[batch.released]).all()
    assert not (left.labels.ruled_out & ~records.labels.ruled_out[batch.released]).any()


RECORDS = clinic_records(90)


def test_known_classes_keep_their_own_groups_beside_rows_that_have_only_sets(schema, records):
    ruled_out = records.labels.ruled_out.copy()
    ruled_out[:60] = uniform_sets(records.labels[:60], np.ones(60, int), Randomness(0)).ruled_out
    ruled_out[60:80] = False
    release = release_of(Records(records.boxes, LabelSets(ruled_out)))
    check_release(release, schema)
    assert np.bincount(release.sets.labels.sizes).tolist() == [20, 60]
    assert release.coarse.counts[release.coarse.labels.codes >= 0].sum() == 220
    lines = release_columns(release, schema)[0]
    assert ("label" in lines, "count" in lines, len(lines["not_label"])) == (False, False, 300)


def test_two_classes_can_be_hidden_only_by_epsilon(schema):
    binary = schema.model_copy(update={"classes": ("flu", "well")})
    with pytest.raises(Refusal, match=r"a truthful set is the label.*`epsilon`"):
        Policy(labels="hidden").check(Encoding.of("balanced"), binary)
    Policy(labels="hidden", epsilon=1.0).check(Encoding.of("balanced"), binary)
    with pytest.raises(InputError, match='labels = "hidden" too'):
        Policy.from_toml("format = 1\nepsilon = 2", "policy.toml")


def test_the_risk_report_sees_groups_give_labels_away_and_epsilon_hold_them_back(schema):
    def inferred(terms):
        trial = run_trial(
            clinic_records(600), schema, Encoding.of("balanced"), Safeguards(), Randomness(0), terms
        )
        return measure_risk(trial, schema).label_inference

    truthful, randomised = inferred(HIDDEN), inferred(LabelTerms(hidden=True, epsilon=0.1))
    assert 0.45 < truthful.own_set.value < 0.6  # one of two open classes
    assert truthful.with_group.low > truthful.own_set.high
    assert truthful.best.value > 0.8
    assert randomised.best.value < 0.5
    assert inferred(LabelTerms()) is None


def test_a_pseudonym_is_an_hmac_that_differs_by_key_study_and_owner():
    key = LabellingKey(study="s", owner="north", key="ab" * 32)
    expected = hmac.digest(b"\xab" * 32, b'["s","north"]7', "sha256")[:16]
    assert key.pseudonyms(["7"]).tobytes() == expected
    for change in ({"study": "t"}, {"owner": "south"}, {"key": "cd" * 32}):
        assert key.model_copy(update=change).pseudonyms(["7"]).tobytes() != expected
    assert key.key not in repr(key)
