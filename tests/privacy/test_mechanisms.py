"""The contract of a way of releasing boxes. Each preset is held to what its mechanism declares."""

import subprocess
import sys

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from inpp.disclosures.boxes.owner.assessment import Assessor
from inpp.disclosures.boxes.wording.findings import what_is_sent
from inpp.models.mviiie.joint import train_jointly
from inpp.privacy.drafting import draft_release
from inpp.privacy.encoders import Safeguards, assemble, encode
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.ledger.matches import MatchedTable
from inpp.privacy.policy import Policy, Refusal
from inpp.privacy.randomness import Randomness
from inpp.privacy.risk.shape import cells_spanned
from inpp.tables import Boxes, Encoding, LabelSets, Preset, Records, Release, Schema
from tests.support.processes import invoke
from tests.support.tables import as_records, check_release, clinic, clinic_schema, release_of

OF_BOXES = [preset for preset in Preset if preset.mechanism.payload == "boxes"]
pytestmark = pytest.mark.parametrize("preset", OF_BOXES, ids=str)
draws = given(seed=st.integers(0, 999), k=st.integers(2, 12), q=st.floats(0.05, 1))
few = settings(max_examples=12)

CLINIC = clinic_schema()
LARGE = as_records(clinic(900).assign(age=lambda frame: 2 * frame["age"] - 40))  # some are clipped


def table(preset, seed=0, rows=None):
    """Rows that the preset takes: every kind of column, or only ranges."""
    rng, schema = np.random.default_rng(seed), CLINIC
    if preset.mechanism.measured:
        schema = Schema(label=CLINIC.label, classes=CLINIC.classes, columns=CLINIC.columns[3:4])
    records = LARGE[rng.permutation(len(LARGE))[: rows or rng.integers(40, 900)]]
    return Records(CLINIC.select(records.boxes, schema), records.labels), schema


def encoded(preset, seed, k, q, **options):
    (records, schema), encoding = table(preset, seed), Encoding.of(preset, k, q)
    batch = encode(records, schema, encoding, randomness=Randomness(seed), **options)
    return records, schema, batch, assemble([batch], schema, encoding)


def drafted(preset, cohorts=(), q=None):
    records, schema = table(preset, rows=300)
    matched = MatchedTable.of(records, schema, cohorts, b"secret")
    return draft_release(matched, schema, Encoding.of(preset, q=q), Safeguards())


@few
@draws
def test_each_released_record_lies_in_its_box_under_its_own_class(preset, seed, k, q):
    records, _, batch, release = encoded(preset, seed, k, q)
    own = release.finest()[batch.finest_rows(q)]
    assert own.boxes.contains(records.boxes[batch.released]).all()
    assert (own.labels.codes == records.labels.codes[batch.released]).all()


@pytest.mark.parametrize("hidden", [False, True])
@few
@draws
def test_the_computation_party_accepts_what_the_encoder_makes(preset, hidden, seed, k, q):
    _, schema, batch, release = encoded(preset, seed, k, q, terms=LabelTerms(hidden=hidden))
    assert batch.released.any() == bool(len(release.finest()))
    if batch.released.any():
        stored = Release.from_bytes(release.to_bytes())
        assert check_release(stored, schema).digest == release.digest()


@few
@draws
def test_a_release_says_nothing_of_the_files_order(preset, seed, k, q):
    records, schema, _, release = encoded(preset, seed, k, q)
    shuffled = records[np.random.default_rng(k).permutation(len(records))]
    assert release_of(shuffled, schema, release.encoding, seed).digest() == release.digest()


def test_hidden_labels_have_no_bearing_on_the_boxes(preset):
    records, schema = table(preset, rows=200)
    other = Records(records.boxes, LabelSets.exact(np.arange(200) % 3, 3))
    first, second = (
        release_of(rows, schema, Encoding.of(preset), terms=LabelTerms(hidden=True)).finest()
        for rows in (records, other)
    )
    np.testing.assert_array_equal(first.boxes.lo, second.boxes.lo)
    assert not first.labels.ruled_out.any()


def test_a_column_that_is_never_released_has_no_bearing_on_the_release(preset):
    records, schema = table(preset, rows=200)
    guards = Safeguards(never_release=(schema.names[0], schema.names[-1]))
    lo, hi = records.boxes.lo.copy(), records.boxes.hi.copy()
    for column, at in schema.layout():
        if column.name in guards.never_release:
            lo[:, at], hi[:, at] = lo[0, at], hi[0, at]
    first, second = (
        release_of(rows, schema, Encoding.of(preset), safeguards=guards)
        for rows in (records, Records(Boxes(lo, hi), records.labels))
    )
    assert first.digest() == second.digest()
    assert (first.coarse.boxes.hi[:, -1] == schema.domain().hi[0, -1]).all()


@few
@draws
def test_boxes_are_as_the_mechanism_declares(preset, seed, k, q):
    _, schema, batch, release = encoded(preset, seed, k, q)
    mechanism, finest = preset.mechanism, release.finest()
    members = np.bincount(batch.finest_rows(q), minlength=len(finest))
    assert ((members <= finest.counts) if mechanism.overlaps else (members == finest.counts)).all()
    assert ((release.parents >= 0) == mechanism.nests).all()
    if mechanism.is_k_anonymous:
        assert (members >= k).all()
    for boxes in (release.coarse.boxes, release.fine.boxes) if mechanism.on_grid else ():
        for column, at in schema.numeric():
            assert np.isin(boxes.lo[:, at], column.starts).all()
            assert np.isin(boxes.hi[:, at], column.ends).all()


@pytest.mark.parametrize(
    "setting", [{"min_width": 4}, {"sensitive": {"pulse": 3}}], ids=["width", "diversity"]
)
def test_a_policys_safeguard_is_kept_or_the_request_is_refused(preset, setting):
    (records, schema), encoding = table(preset, rows=300), Encoding.of(preset)
    policy = Policy(presets=(preset,), min_k=2, **setting)
    if not (
        preset.mechanism.keeps_diversity if policy.sensitive else preset.mechanism.keeps_widths
    ):
        with pytest.raises(Refusal, match=f"the preset {preset} cannot"):
            policy.check(encoding, schema)
        return
    policy.check(encoding, schema)
    batch = encode(records, schema, encoding, safeguards=policy.safeguards(schema, {}, []))
    pulse, home = schema.names.index("pulse"), batch.home[batch.released]
    if policy.sensitive:
        values = schema.middle_cells(schema.to_cells(records.boxes))[batch.released, pulse]
        assert min(len(set(values[home == box])) for box in set(home)) >= 3
    else:
        assert cells_spanned(batch.records(1).boxes, schema)[:, pulse].min() >= 4


def test_a_default_policy_allows_it_only_if_it_is_k_anonymous(preset):
    assert preset not in Policy().presets or preset.mechanism.is_k_anonymous


def test_asking_again_gives_the_same_bytes_and_a_higher_q_never_regroups(preset):
    first = drafted(preset)
    assert drafted(preset, [first.cohort]).release.digest() == first.release.digest()
    if preset.mechanism.nests:
        finer = drafted(preset, [first.cohort], q=1).release
        np.testing.assert_array_equal(finer.coarse.boxes.lo, first.release.coarse.boxes.lo)
    else:
        with pytest.raises(Refusal, match="q must stay"):
            drafted(preset, [first.cohort], q=1)


def test_a_model_learns_from_it(preset):
    records, schema = table(preset, rows=600)
    release = release_of(records, schema, Encoding.of(preset))
    options = {"learner": "forest", "search": "none", "settings": {"trees": 10}, "random_state": 0}
    *_, (model, _) = train_jointly([release], schema, **options)
    right = model.predict_proba(records.boxes).argmax(axis=1) == records.labels.codes
    assert right.mean() > 0.5  # of three equal classes


def test_the_steward_is_told_whether_there_is_anonymity(preset):
    (records, schema), draft = table(preset, rows=300), drafted(preset)
    assessment = Assessor(records, schema, Safeguards(), LabelTerms()).assess(draft, ())
    assert assessment.risk.members_inside.value == 1
    assert assessment.risk.membership.low > 0.5
    said = what_is_sent(assessment)
    assert ("no anonymity" in said.detail) != preset.mechanism.is_k_anonymous


def test_the_commands_offer_it(preset):
    assert preset in invoke("compute", "request", "--help").stdout


def test_the_computation_party_knows_it_without_loading_a_built_in_encoder(preset):
    script = (
        f"import sys, inpp.tables; inpp.tables.Preset('{preset}').mechanism; print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True)
    assert "inpp.tables.mechanisms" in loaded
    assert "inpp.privacy" not in loaded
