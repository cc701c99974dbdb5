"""From a file's bytes, one person moves a validation's counts only as far as is charged."""

import hashlib

import numpy as np
import pandas as pd
import pytest
from hypothesis import example, given, settings
from hypothesis import strategies as st

from inpp.disclosures.kind import Asked
from inpp.disclosures.validation.owner.kind import VALIDATION
from inpp.parties.computation.store import catalogue
from inpp.privacy.noise.gaussian import Gaussian
from inpp.tables import NumericColumn
from inpp.tables.answers import Question, Subgroup
from tests.study.exports.samples import of_outcome
from tests.support.evidence import noisy_clinic, release
from tests.support.outcomes import MEASUREMENTS, TIMES, followed
from tests.support.study import LocalStudy
from tests.support.tables import PEOPLE, clinic_schema

SCORES = {
    "points": ("integer", tuple(map(float, range(12)))),
    "risk": ("number", (0, 0.5, 1)),
    "level": ("number", tuple(map(float, range(0, 60, 2)))),
}
CELLS = ["1", "0.5", "0,5", "1.100", "", "NA", "-3", "1e9", "2-4", "6+", "5 mg", "7%", "0", "Łódź"]
SUBGROUPS = [
    Subgroup.of("old", {"age": {"min": 60}}),
    Subgroup.of("east", {"ward": "east", "points": {"max": 5}}),
]
rows = st.tuples(
    st.sampled_from(["70", "30", "65+", ""]),
    st.sampled_from(["east", "east|west", "x"]),
    st.sampled_from(CELLS),
    st.sampled_from(["flu", "well", ""]),
)


class Counted(Exception):
    pass


@pytest.fixture(scope="module")
def trained(tmp_path_factory, forked):
    outcomes = [NumericColumn(name=n, kind=kind, grid=grid) for n, (kind, grid) in SCORES.items()]
    schema = clinic_schema(fine=False).model_copy(update={"outcomes": tuple(outcomes)})
    with LocalStudy(tmp_path_factory.mktemp("study"), schema) as study:
        release(study.owner("teacher", noisy_clinic(200, 0)))
        model = study.train(learner="linear").models[-1]
        yield study, catalogue.bundle_path(study.home, model).read_bytes()


@pytest.fixture
def counts(monkeypatch):
    """Gives the sums that an owner of a table would add noise to, and their sensitivity."""

    def stop_before_the_noise(noise, exact, seed=None):
        raise Counted(exact, noise.sensitivity)

    def count(home, frame, bundle, **terms):
        frame.to_csv(home.table_path, index=False)
        home.quiet_seconds, digest = 0, hashlib.sha256(bundle).hexdigest()
        question = Question(id="1" * 32, kind="validate", model="m", bundle=digest, **terms)
        with pytest.raises(Counted) as caught:
            VALIDATION.propose(home, Asked(question, bundle)).commit("auto")
        return caught.value.args

    monkeypatch.setattr(Gaussian, "add", stop_before_the_noise)
    return count


@pytest.mark.parametrize("score", SCORES)
def test_one_person_with_odd_rows_moves_the_counts_within_the_sensitivity(trained, score, counts):
    study, bundle = trained
    others = noisy_clinic(40, 1).assign(patient=np.arange(40) % 17, points=np.arange(40) % 9)
    others = others.assign(risk=np.linspace(0.05, 0.9, 40).round(2), level=np.arange(40))
    home = study.new_owner(score, others, PEOPLE, approval="auto", record_epsilon=3.0)
    asked = {"bundle": bundle, "positive": "flu", "compare": score, "subgroups": SUBGROUPS}
    (without, bound), moved = counts(home, others, **asked), []

    @settings(max_examples=12)
    @example(own=[("70", "east", "1", "flu")], times=1)
    @given(own=st.lists(rows, min_size=1, max_size=3), times=st.sampled_from([1, 7, 60]))
    def check(own, times):
        person = others.iloc[[0] * len(own) * times].assign(patient="Q")
        age, ward, cell, label = zip(*own * times, strict=True)
        person = person.assign(age=age, ward=ward, diagnosis=label, **dict.fromkeys(SCORES, cell))
        within, _ = counts(home, pd.concat([others[:9], person, others[9:]]), **asked)
        moved.append(np.linalg.norm(within - without))
        assert moved[-1] <= bound * (1 + 1e-12)

    check()
    assert max(moved) == pytest.approx(bound)


@pytest.mark.parametrize(("schema", "reached"), [(TIMES, 0.999), (MEASUREMENTS, 0.95)])
def test_the_same_holds_for_a_time_and_for_a_measurement(tmp_path, schema, reached, counts):
    others = followed(40).assign(patient=np.arange(40) % 17)
    cells = st.sampled_from([*CELLS, "12", "480"])
    odd_rows = st.tuples(st.sampled_from(["70", "30", "65+", ""]), cells, st.sampled_from("01 "))
    with LocalStudy(tmp_path, schema) as study:
        home = study.new_owner("north", others, PEOPLE, approval="auto", record_epsilon=3.0)
        bundle = of_outcome(schema)(tmp_path).seal(study.home.signing_key)
    (without, bound), moved = counts(home, others, bundle), []

    @settings(max_examples=12)
    @example(own=[("70", "0", "1")], times=1)
    @given(own=st.lists(odd_rows, min_size=1, max_size=3), times=st.sampled_from([1, 7, 60]))
    def check(own, times):
        age, cell, died = zip(*own * times, strict=True)
        person = others.iloc[[0] * len(age)].assign(patient="Q", age=age, died=died)
        table = pd.concat([others[:9], person.assign(months=cell, dose=cell), others[9:]])
        moved.append(np.linalg.norm(counts(home, table, bundle)[0] - without))
        assert moved[-1] <= bound

    check()
    assert max(moved) >= reached * bound
