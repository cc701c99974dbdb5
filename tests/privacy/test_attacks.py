from itertools import product

import numpy as np
import pytest
from sklearn.metrics import roc_curve

from inpp.privacy.encoders import Safeguards
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.randomness import Randomness
from inpp.privacy.risk import measure_risk, run_trials
from inpp.privacy.risk.attacker import Attacker
from inpp.privacy.risk.attacks import share_caught
from inpp.privacy.risk.likelihood import ColumnModel
from inpp.tables import (
    Boxes,
    CategoryColumn,
    Encoding,
    Groups,
    LabelSets,
    NumericColumn,
    Preset,
    Records,
    Schema,
)
from tests.support.risk import attack
from tests.support.tables import PEOPLE, as_records, clinic, clinic_schema, visits

CLINIC = clinic_schema()
NUMBER = NumericColumn(name="x", kind="integer", grid=tuple(range(6)))
CATEGORY = CategoryColumn(name="x", categories=tuple("abcde"))
VALUES = [{0}, {1}, {2}, {3}, {4}, {0, 1, 2, 3, 4}]  # the last is a gap
COUNTS = np.array([8, 3, 5, 1, 2, 1])


def schema_of(column):
    return Schema(label="y", classes=("a", "b"), columns=(column,))


def boxes_of(column, sets):
    if column is CATEGORY:
        return Boxes.of_categories(np.array([[cell in s for cell in range(5)] for s in sets]))
    return Boxes(*(np.array([[float(end(s))] for s in sets]) for end in (min, max)))


def records_of(sets, codes, column=NUMBER):
    return Records(boxes_of(column, sets), LabelSets.exact(np.array(codes), 2))


def trials_of(records, encoding=None, schema=CLINIC, **options):
    encoding = encoding or Encoding.of("balanced")
    return run_trials(records, schema, encoding, Safeguards(), Randomness(0), **options)


@pytest.mark.parametrize(
    ("column", "box"),
    [(NUMBER, {1, 2, 3}), (NUMBER, {0, 1, 2, 3, 4}), (CATEGORY, {0, 2, 3}), (CATEGORY, {1})],
)
def test_the_likelihood_ratio_is_what_listing_every_possible_group_gives(column, box):
    def chance(*fixed):
        total = 0
        for others in product(range(len(VALUES)), repeat=4 - len(fixed)):
            held = set().union(*fixed, *(VALUES[each] for each in others))
            hull = held if column is CATEGORY else set(range(min(held), max(held) + 1))
            total += (hull == box) * np.prod(COUNTS[list(others)] / COUNTS.sum())
        return total

    schema, targets = schema_of(column), [value for value in VALUES if value <= box]
    everyone = records_of(np.repeat(VALUES, COUNTS), [0] * COUNTS.sum(), column)
    groups = Groups(boxes_of(column, [box]), everyone.labels[:1], np.array([4]))
    attacker = Attacker(groups, schema, everyone, None, Preset.BALANCED.mechanism, Safeguards())
    at, cells = slice(0, column.features), schema.to_cells(everyone.boxes)
    model = ColumnModel(attacker, column, at, cells, everyone.labels.codes)
    rows = np.arange(len(targets))
    found = model.log_ratios(
        schema.to_cells(boxes_of(column, targets)), groups.counts, rows, 0 * rows
    )
    assert np.exp(found) == pytest.approx([chance(target) / chance() for target in targets])


@pytest.mark.parametrize("decimals", [0, 3])
def test_the_share_caught_is_the_roc_curve_at_five_percent_with_or_without_ties(decimals):
    members, controls = np.random.default_rng(0).normal([[1], [0]], 1, (2, 333)).round(decimals)
    alarms, caught, _ = roc_curve(np.repeat([1, 0], 333), np.r_[members, controls])
    found = share_caught(members, controls)
    assert found.value == pytest.approx(np.interp(0.05, alarms, caught))
    assert found.low < found.value < found.high


def test_the_interval_of_the_share_caught_allows_for_an_uncertain_threshold():
    truth, rng = 0.2595, np.random.default_rng(0)  # Φ(1 − 1.645)
    found = [share_caught(rng.normal(1, 1, 500), rng.normal(0, 1, 100)) for _ in range(300)]
    assert np.mean([each.low <= truth <= each.high for each in found]) > 0.92


def test_a_small_release_gives_the_figures_that_can_be_worked_out_by_hand():
    # Class a's box is 0 to 2, and b's 2 to 4. Each end of a's has one holder, and of b's two.
    members = records_of([{0}, {1}, {1}, {2}, {2}, {2}, {4}, {4}], [0] * 4 + [1] * 4)
    controls, home = records_of([{3}, {3}], [0, 1]), np.repeat([0, 1], 4)
    groups = Groups(members.boxes.hulls(home), members.labels[[0, 4]], np.array([4, 4]))
    everyone = Records.concatenate([members, controls])
    risk = attack(groups, schema_of(NUMBER), members, home, controls, everyone, np.eye(2))
    assert (risk.box_found.value, risk.linkage.value) == (1, 1 / 4)
    assert (risk.class_certain.value, risk.class_certain_controls.value) == (5 / 8, 1 / 2)
    assert risk.singling_out.value == risk.controls_inside.value == 1 / 2


def test_the_strongest_attack_is_reported_and_knowing_less_achieves_less():
    trials = trials_of(as_records(clinic(800)))
    risk, limited = measure_risk(trials, CLINIC), measure_risk(trials, CLINIC, ["age", "ward"])
    attacks = risk.membership_by_attack
    assert risk.membership == attacks["likelihood_ratio"]
    assert risk.membership.value > attacks["smallest_box"].value + 0.02
    for name, figure in risk.figures().items():
        assert limited.figures()[name].high < figure.low, name


def test_people_who_are_in_neither_release_cannot_be_told_apart():
    records = as_records(clinic(1200))
    trial = trials_of(records[np.arange(400)])[0]
    groups, (left, right) = trial.release.finest(), np.split(np.arange(400, 1200), 2)
    mixes, home = ~groups.labels.ruled_out, np.zeros(400, int)
    risk = attack(groups, CLINIC, records[left], home, records[right], records, mixes)
    assert risk.membership.low < 0.5 < risk.membership.high
    assert risk.caught.low < 0.05 < risk.caught.high


def test_each_person_is_a_control_once_with_all_their_rows_and_never_also_a_member():
    records = as_records(visits(60, each=[150, *[3] * 59]), options=PEOPLE)
    trials = trials_of(records)
    for trial in trials:
        assert not set(trial.members.people) & set(trial.controls.people)
    assert sum(trial.controls.count_people() for trial in trials) == 60
    risk = measure_risk(trials, CLINIC)
    assert risk.members == risk.controls == 60


def test_a_large_table_gives_the_same_sample_in_any_order(monkeypatch):
    monkeypatch.setattr("inpp.privacy.risk.trial._MOST_ROWS", 50)
    records = as_records(clinic(300))
    (first,), (second,) = (trials_of(records[np.arange(300)[::by]], most=1) for by in (1, -1))
    assert len(first.members) + len(first.controls) == 50
    assert first.release.digest() == second.release.digest()


def test_groups_that_count_rows_give_people_with_several_rows_away():
    records = as_records(visits(300, each=6), options=PEOPLE)
    people, rows = (measure_risk(trials_of(records, by_rows=by), CLINIC) for by in (False, True))
    assert rows.membership.low > people.membership.high > 0.7
    assert rows.linkage.low > 0.5 > people.linkage.high


def test_ranges_that_leave_as_they_are_give_everyone_away_however_they_overlap():
    lo, width = np.random.default_rng(0).uniform([[[0]], [[1]]], [[[1]], [[4]]], (2, 200, 1))
    records = Records(Boxes(lo, lo + width), LabelSets.exact(np.arange(200) % 2, 2))
    schema = schema_of(NumericColumn(name="x", kind="interval", grid=(0, 1, 5)))
    risk = measure_risk(trials_of(records, Encoding.of("as-is"), schema), schema)
    assert {figure.value for figure in risk.figures().values()} == {1}


def test_the_papers_wide_bins_do_not_hide_what_its_windows_give_away():
    risk = measure_risk(trials_of(as_records(clinic(800)), Encoding.of("paper", q=0.3)), CLINIC)
    assert min(risk.class_certain.high, risk.caught.high, risk.linkage.high) > 0.3


def test_hidden_labels_make_no_class_certain_and_do_not_hide_who_took_part():
    records = as_records(visits(300, each=2), options=PEOPLE)
    risk = measure_risk(trials_of(records, terms=LabelTerms(hidden=True), most=2), CLINIC)
    assert risk.class_certain.value == 0
    assert risk.membership.low > 0.7
    assert risk.label_inference.records == 240  # people, and not their rows
