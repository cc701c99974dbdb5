"""Sites' noisy and exact figures of times and of measurements, beside those of their raw rows."""

from functools import cache

import numpy as np
import pytest

from inpp.disclosures.validation.moments import moments_of
from inpp.disclosures.validation.owner import outcomes
from inpp.disclosures.validation.owner.score_tallies import TIMED, count_follow_up, score_spans
from inpp.disclosures.validation.server.validation import Validation, site_figures
from inpp.models.evaluation.forecasts import forecast_of
from inpp.parties.input.steward.performance import performance
from inpp.privacy.ledger.entries import AnswerEntry
from inpp.privacy.policy import Refusal
from inpp.tables.answers import Answer, ClassTally, NoisyCounts, Question, ScoreTally
from inpp.tables.tallies import STEPS
from tests.federated.regression.fitting import regress
from tests.support.outcomes import MEASUREMENTS, TIMES, followed
from tests.support.study import LocalStudy
from tests.support.tables import as_records

NOISE = 4.5  # people, as at ε = 1
QUESTION = Question(id="0" * 32, kind="validate")


@pytest.fixture(scope="module")
def model_of(tmp_path_factory):
    """Of few rows, and so not quite calibrated."""
    folder = tmp_path_factory.mktemp("fits")
    return cache(lambda schema: regress(folder, followed(150, apart=0), schema).fitted)


def noisy_answer(model, rows, rng, noise):
    if model.space.schema.measured:
        scales = outcomes.typical_scales(model)
        sums = outcomes.moments_by_row(model, rows, scales).sum(axis=0) + rng.normal(0, noise, 6)
        return Answer(counts=NoisyCounts(noise=noise, values=[*sums], vector=[*scales[1:]]))
    (span,), noise = score_spans(model, [0]), noise * TIMED**0.5
    counts = count_follow_up(outcomes.follow_up(model, rows), np.full(len(rows), STEPS), span)
    lines = (counts / STEPS + rng.normal(0, noise, counts.shape)).tolist()
    named = dict(zip(("positives", "negatives", "timings"), lines, strict=True))
    return Answer(
        tally=ScoreTally(noise=noise, classes=[ClassTally(low=span[0], high=span[1], **named)])
    )


def pooled(answers):
    return Validation.of(
        {str(n): (QUESTION, each) for n, each in enumerate(answers)}, {}, model="m"
    )


def truths(model, rows):
    found = forecast_of(model, rows)
    measures = (found.until_horizon() if model.space.schema.time else found).measures()
    return {n: each.estimate.value for n, each in measures.items() if n in Validation.model_fields}


@cache
def everyone(schema):
    return as_records(followed(20_000, seed=1, apart=0), schema)


@pytest.mark.parametrize("schema", [TIMES, MEASUREMENTS])
def test_sums_and_exact_figures_give_what_the_raw_rows_do(model_of, schema):
    model, rows, rng = model_of(schema), everyone(schema), np.random.default_rng(0)
    parts = [rows[start::4] for start in range(4)]
    noisy = [noisy_answer(model, part, rng, 0.01) for part in parts]
    exact = [Answer(performance=outcomes.exact_figures(model, part, 5)) for part in parts]
    for answers in (noisy, exact, [*noisy[:2], *exact[2:]]):
        found = pooled(answers)
        assert found.auroc is None
        for name, truth in truths(model, rows).items():
            within = {"c_index": 0.015, "calibration_slope": 0.07}.get(name, 0.03)
            assert getattr(found, name).value == pytest.approx(truth, rel=within), name


@pytest.mark.parametrize("schema", [TIMES, MEASUREMENTS])
def test_pooled_intervals_allow_for_the_noise(model_of, schema):
    model, rows, rng = model_of(schema), everyone(schema), np.random.default_rng(0)
    found = [
        pooled(noisy_answer(model, rows[rng.choice(len(rows), 400)], rng, NOISE) for _ in range(6))
        for _ in range(20)
    ]
    for name, truth in truths(model, rows).items():
        figures = [getattr(each, name) for each in found]
        assert sum(each.low <= truth <= each.high for each in figures) >= 17, name


def test_no_row_adds_more_than_the_noise_is_set_for(model_of):
    extremes = np.array([0, 1, -2.4, 3.5, -50, 1e300, np.inf, np.nan])
    moments = moments_of(*(each.ravel() for each in np.meshgrid(extremes, extremes)))
    assert np.linalg.norm(moments, axis=1).max() <= 1

    frame = followed(60)
    frame.loc[:5, "months"], frame.loc[:5, "died"] = [0, 0, 12, 12, 1e6, 1e6], [0, 1] * 3
    model, rows = model_of(TIMES), as_records(frame, TIMES)

    def count(rows):
        return count_follow_up(outcomes.follow_up(model, rows), np.full(len(rows), STEPS), [-3, 3])

    for row in range(12):
        change = count(rows) - count(rows[np.arange(len(rows)) != row])
        assert np.square(change / STEPS).sum() <= TIMED


def test_without_noise_few_people_or_few_events_give_no_figure(model_of):
    with pytest.raises(Refusal, match="10 people or fewer"):
        outcomes.exact_figures(model_of(MEASUREMENTS), everyone(MEASUREMENTS)[:10], 5)
    frame = followed(200).assign(died=np.arange(200) < 3).astype({"died": int})
    found = outcomes.exact_figures(model_of(TIMES), as_records(frame, TIMES), 5)
    assert (found.too_few, found.events, found.c_index, found.brier) == ("events", None, None, None)


@pytest.mark.parametrize(
    ("schema", "figure", "said"),
    [(TIMES, "c_index", "a higher risk {:.0%}"), (MEASUREMENTS, "r2", "R² here is {:.2f}")],
)
def test_a_steward_sees_the_sites_own_figure(model_of, tmp_path, schema, figure, said):
    model, rows = model_of(schema), everyone(schema)[:4_000]
    noisy = noisy_answer(model, rows, np.random.default_rng(0), 0.01)
    exact = Answer(performance=outcomes.exact_figures(model, rows, 5))
    with LocalStudy(tmp_path, schema) as study:
        home = study.new_owner("north", followed(30))
    for answer in (noisy, exact):
        own = getattr(site_figures("north", QUESTION, answer), figure).value
        assert own == pytest.approx(truths(model, rows)[figure], abs=0.015)
        home.record(AnswerEntry(topic="validate", model="m", answer=answer))
        assert said.format(own) in performance(home)[0].sentences[0]
