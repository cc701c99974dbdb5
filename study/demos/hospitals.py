"""Twelve hospitals of made-up patients train one model at the defaults."""

import io
from pathlib import Path

import numpy as np
from scipy.special import expit

from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import TalliesEntry
from inpp.privacy.noise.tallies import Counter
from inpp.rendering.figures import Grid
from inpp.rendering.text import Part
from inpp.study.demos.files import write_split
from inpp.study.options.local import Demo
from inpp.study.results import Notes, Result
from inpp.study.trial.inputs import prepare
from inpp.study.trial.run import Simulation
from inpp.tables import NumericColumn, Records
from inpp.tables.reading import InferOptions
from inpp.tables.tallies import STEPS, Tallies, TallyLayout
from inpp.tables.writing import format_numbers

_HOSPITALS, _PATIENTS, _TEST_PATIENTS = 12, 400, 300
_MADE_UP = "All the patients are made up, so the model says nothing about medicine."

# Each measurement's mean, standard deviation and decimals. Then the log odds that it adds for each
# deviation above the mean, and for each deviation to either side.
_MEASUREMENTS = {
    "age": (66, 11, 0, 0.7, 0),
    "temperature": (38, 0.9, 1, -0.1, 0.9),
    "systolic_bp": (130, 20, 0, -0.3, 0.7),
    "sodium": (138, 4, 0, 0, 0.8),
    "breaths": (22, 4, 0, 0.45, 0),
    "albumin": (35, 5, 1, -0.35, 0),
}
# Each finding's prevalence, and its log odds.
_FINDINGS = {
    "confusion": (0.15, 0.9),
    "heart_failure": (0.2, 0.6),
    "cancer": (0.1, 0.9),
    "kidney_disease": (0.15, 0.5),
    "diabetes": (0.25, 0.3),
    "smoker": (0.3, 0.2),
    "care_home": (0.12, 0.6),
    "vaccinated": (0.5, -0.4),
}


def run(out: Path, options: Demo) -> Result:
    trial, notes = Simulation(out, options.simulation(out, "died")), Notes(options.on_note)
    each = _PATIENTS + _TEST_PATIENTS
    is_test = np.arange(_HOSPITALS * each) % each >= _PATIENTS
    train, test = write_split(out / "made-up", _make_up(each), is_test, options.overwrite)
    drafting = InferOptions("died", seed=options.seed)
    inputs = prepare([train], drafting, test=test, owner_column="hospital", seed=options.seed)
    result = trial.run(inputs, notes)
    home = OwnerHome(Path(result.summary["homes"][0]))
    sent = _show_counts(home, inputs.owners[home.membership.name])
    return Result(result.summary | {"made_up": True}, [_MADE_UP, *sent, "", *result.parts], notes)


def _make_up(patients_each: int) -> dict[str, list[str]]:
    """Draw patients with pneumonia. Hospitals differ in how ill theirs are."""
    rng, hospital = np.random.default_rng(0), np.repeat(np.arange(_HOSPITALS), patients_each)
    columns = {"hospital": [f"hospital {chr(ord('a') + number)}" for number in hospital]}
    illness = rng.normal(0, 0.3, _HOSPITALS)[hospital] + rng.normal(size=len(hospital))
    log_odds = np.full(len(hospital), -3.8)
    for name, (mean, deviation, decimals, effect, curve) in _MEASUREMENTS.items():
        score = 0.3 * np.sign(effect) * illness + 0.95 * rng.normal(size=len(hospital))
        columns[name] = list(format_numbers((mean + deviation * score.clip(-3, 3)).round(decimals)))
        log_odds += effect * score + curve * np.abs(score)
    for name, (prevalence, effect) in _FINDINGS.items():
        has_it = rng.random(len(hospital)) < prevalence
        columns[name] = np.where(has_it, "yes", "no").tolist()
        log_odds += effect * has_it
    died = rng.random(len(hospital)) < expit(log_odds)
    return columns | {"died": np.where(died, "yes", "no").tolist()}


def _show_counts(home: OwnerHome, records: Records) -> list[Part]:
    """Set the true counts of the first column beside those that the ledger shows were sent."""
    schema = home.study.schema
    layout = TallyLayout(schema)
    sent = Tallies.read(io.BytesIO(home.ledger.attachment(home.sent(TalliesEntry)[-1])))
    died = schema.classes.index("yes")
    true, noisy = (
        counts.reshape(layout.shape)[:, died] / STEPS
        for counts in (Counter.of(records, layout).columns(), sent.counts[0])
    )
    column = schema.columns[0]
    assert isinstance(column, NumericColumn)
    first = layout.first_cells(column)
    grid = Grid([column.name.capitalize(), "Deaths", "What it sent"])
    for line, (start, stop) in enumerate(zip(first, [*first[1:], column.cells], strict=True)):
        ages = f"{column.starts[start]:g} to {column.ends[stop - 1]:g}"
        grid.add(ages, f"{true[line]:.0f}", f"{noisy[line]:.1f}")
    return ["", f"{home.membership.name} sent no record, only noisy counts such as these:", grid]
