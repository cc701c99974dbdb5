import numpy as np
import pytest
from scipy.stats import binomtest

from inpp.privacy.encoders import Safeguards
from inpp.privacy.randomness import Randomness
from inpp.privacy.risk import describe_release, measure_risk
from inpp.tables import Encoding, Groups, Records
from inpp.tables.estimates import share
from tests.support.risk import attack, run_trial
from tests.support.tables import as_records, clinic, clinic_schema, release_of

SCHEMA = clinic_schema()
MEMBERS, CONTROLS = (as_records(clinic(300, seed).dropna()) for seed in (1, 2))


def attack_on(boxes):
    groups = Groups(boxes, MEMBERS.labels, np.ones(len(MEMBERS), int))
    population = Records.concatenate([MEMBERS, CONTROLS])
    return attack(
        groups,
        SCHEMA,
        MEMBERS,
        np.arange(len(MEMBERS)),
        CONTROLS,
        population,
        ~groups.labels.ruled_out,
    )


def risk_of(preset="balanced", **sizes):
    trial = run_trial(MEMBERS, SCHEMA, Encoding.of(preset, **sizes), Safeguards(), Randomness(0))
    return measure_risk(trial, SCHEMA)


def test_exact_rows_score_as_fully_exposed():
    risk = attack_on(MEMBERS.boxes)
    assert risk.linkage.value == risk.membership.value == risk.label.members.value == 1
    assert risk.controls_inside.value == 0
    assert {figure.value for figure in risk.figures().values()} == {risk.caught.value} == {1}
    assert all(cell.members.value == 1 and cell.controls.value < 0.5 for cell in risk.cells)


def test_whole_domain_ranges_score_as_not_exposed_at_all():
    risk = attack_on(SCHEMA.domain()[np.zeros(len(MEMBERS), int)])
    assert risk.linkage.value == pytest.approx(risk.linkage_by_chance)
    assert risk.membership.value == 0.5
    assert risk.class_certain.value == risk.singling_out.value == 0
    assert all(cell.members == cell.without_release for cell in risk.cells)
    assert risk.label.members.low < 1 / 3 + 0.05


def test_linkage_is_at_most_one_in_k_for_groups_and_far_higher_for_windows():
    assert risk_of(k=11, q=1).linkage.value <= 1 / 11 < risk_of(k=3, q=1).linkage.value <= 1 / 3
    assert risk_of(preset="paper", q=1).linkage.value > 0.9


def test_the_interval_is_wilsons():
    expected = binomtest(12, 80).proportion_ci(method="wilson")
    found = share(np.arange(80) < 12)
    assert (found.low, found.high) == pytest.approx(tuple(expected), abs=1e-6)


def test_too_few_rows_give_no_figure_instead_of_a_wrong_one():
    few = MEMBERS[np.arange(5)]
    assert run_trial(few, SCHEMA, Encoding.of("balanced"), Safeguards(), Randomness(0)) is None


def test_the_shape_accounts_for_every_record():
    release = release_of(MEMBERS, safeguards=Safeguards(never_release=("ward",)))
    shape = describe_release(release, SCHEMA)
    assert sum(size * boxes for size, boxes in shape.group_sizes.items()) == len(MEMBERS)
    assert shape.widths[-1].median_cells == shape.widths[-1].cells == 4
