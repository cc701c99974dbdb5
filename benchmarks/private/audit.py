"""An audit: plant a worst-case person, and bound ε from below by telling the two tables apart.

The attacker knows every other row, and so the sums without noise. It projects what leaves on the
person's effect, and says "took part" above a threshold, which it chooses on other draws. Any
(ε, δ)-private release has e^ε ≥ (hits − δ) / false alarms, here at their 99% limits.
"""

import sys
import tempfile
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import beta

from benchmarks.harness import arguments, print_table
from inpp.disclosures.validation.owner import outcomes, score_tallies
from inpp.federated.plan import PrivateTerms, RunPlan
from inpp.federated.private.model import PrivateModel
from inpp.federated.private.noise import noise_of
from inpp.federated.private.sums import PrivateRows, sum_before_noise
from inpp.privacy.noise.cost import rho_of
from inpp.privacy.noise.gaussian import Gaussian
from inpp.privacy.noise.tallies import Counter, noise_for
from inpp.study.tally_preview import trial_fit
from inpp.tables import Encoding, Records, Schema
from inpp.tables.axes import MeasuredAxis, TimeAxis
from inpp.tables.guarantee import Guarantee
from inpp.tables.reading import ReadOptions, bind, read_table
from inpp.tables.tallies import STEPS, TallyLayout

CLAIM = Guarantee(epsilon=3)
SCHEMA = Schema.model_validate(
    {
        "label": "y",
        "classes": ["no", "yes"],
        "columns": [{"name": name, "kind": "number", "grid": [0, 1, 2, 9]} for name in "ab"],
    }
)
THREE_CLASSES = SCHEMA.model_copy(update={"classes": ("no", "yes", "maybe")})
_NUMBER = {"name": "t", "kind": "number", "grid": [0, 1, 2, 3]}
TIME = SCHEMA.on_axis(TimeAxis(statuses=SCHEMA.classes, column=_NUMBER))
MEASURED = SCHEMA.model_copy(update={"label": "t"}).on_axis(MeasuredAxis(column=_NUMBER))
_DOUBT = 0.005  # for each of the two limits

_CLIENTS = 3  # the fewest over which the run's sums may be opened

# The noise of each party that adds to one sum, and what the planted person adds to it.
Effect = tuple[list[Gaussian], np.ndarray]


def tables(schema: Schema) -> Iterator[Records]:
    """Without and with a person whose 64 rows are all far beyond the schema's ends.

    The person's event is at time 0, and their measurement is far beyond its ends too.
    """
    rng = np.random.default_rng(0)
    others = pd.DataFrame(rng.uniform(0, 2, (200, 2)), columns=[*"ab"]).round(2)
    labels = schema.classes if not schema.axis else SCHEMA.classes
    others = others.assign(y=rng.choice(labels, 200), patient=range(200))
    others["t"] = rng.uniform(0, 4, 200).round(2)
    planted = pd.DataFrame({"a": [1e9] * 64, "b": 1e9, "y": "yes", "patient": 999})
    planted["t"] = 0 if schema.time else 1e9
    options = ReadOptions(person_column="patient")
    with tempfile.TemporaryDirectory() as folder:
        for frame in (others, pd.concat([others, planted])):
            frame.to_csv(path := Path(folder) / "table.csv", index=False)
            yield bind(read_table(path, schema, options, row_by_row=True), schema, options)


def of_tallies(schema: Schema, without: Records, within: Records) -> list[Effect]:
    """Both uploads, under the question that a larger study would ask, so that it has every part."""
    layout = TallyLayout(schema)
    question = trial_fit([without], schema, Encoding.of("private"), 0, thinning=10)[0].question
    before, after = (Counter.of(records, layout) for records in (without, within))
    moved = after.columns() - before.columns(), after.sums(question) - before.sums(question)
    assert all(part.any() for part in question.parts(moved[1]))
    return [([noise], each) for noise, each in zip(noise_for(CLAIM, layout), moved, strict=True)]


def of_a_run(schema: Schema, without: Records, within: Records) -> list[Effect]:
    """A private run of the network in one round, whose server sends what suits the attack.

    The planted person lies far out for the moments. Then the model is sure of the wrong class.
    An outcome with many ranges has a linear model, whose fewer weights are quicker to draw for.
    """
    learner = "linear" if schema.axis else "network"
    terms = PrivateTerms(**CLAIM.model_dump(), learner=learner, least_clients=_CLIENTS)
    sizes = {"rounds": 1, "local_epochs": 1, "parameters": 6, "private": terms}
    plan = RunPlan(run="0" * 32, job=0, schema_hash=schema.hash, loss="log", secure=True, **sizes)
    before, after = (PrivateRows.of(schema, records) for records in (without, within))
    new = PrivateModel.new(schema, learner, np.random.default_rng(0))
    aimed = replace(new, centre=after.inputs[-1, : len(new.centre)])
    aimed = aimed.calibrated(1, 20 if schema.time else -20)
    far = replace(new, scale=new.scale / 100)
    sums = [(kind, far) for kind in ("means", "spreads", "products")[: 1 if schema.axis else 3]]
    effects = []
    for kind, model in [*sums, ("gradient", aimed), *[("scores", aimed)] * 2]:
        moved = sum_before_noise(kind, after, model) - sum_before_noise(kind, before, model)
        effects.append(([noise_of(plan, kind, len(moved))] * _CLIENTS, moved))
    return effects


def of_a_validation(schema: Schema, without: Records, within: Records) -> list[Effect]:
    """The sums that validate a model of a time or of a measurement."""
    model = PrivateModel.new(schema, "linear", np.random.default_rng(0)).as_ensemble(schema)

    def sums(rows: Records) -> np.ndarray:
        if schema.measured:
            return score_tallies.sum_moments(model, rows, outcomes.typical_scales(model))
        given = outcomes.follow_up(model, rows), score_tallies.row_weights(rows)
        return score_tallies.count_follow_up(*given, score_tallies.score_spans(model, [0])[0])

    sensitivity = STEPS * (score_tallies.TIMED if schema.time else 1) ** 0.5
    return [([Gaussian.costing(rho_of(CLAIM), sensitivity)], sums(within) - sums(without))]


def variance(shares: list[Gaussian]) -> float:
    return sum(noise.scale**2 for noise in shares)


def statistics(effects: list[Effect], draws: int, share: float, took_part: bool) -> np.ndarray:
    """The log likelihood ratio. Sums that the person does not move are not drawn."""
    total = np.zeros(draws)
    for shares, effect in effects:
        effect, used = effect[effect != 0], [replace(n, scale=share * n.scale) for n in shares]
        sums = np.tile(effect * took_part, (draws, 1))
        for noise in used:
            sums = noise.add(sums)
        total += sums @ (effect / variance(used))
    return total


def lower_bound(outside: np.ndarray, inside: np.ndarray) -> float:
    def at(threshold: float, part: slice) -> float:
        hits, alarms = ((each[part] > threshold).sum() for each in (inside, outside))
        count = len(inside[part])
        least = beta.ppf(_DOUBT, max(hits, 1e-9), count - hits + 1)
        most = beta.ppf(1 - _DOUBT, alarms + 1, max(count - alarms, 1e-9))
        return float(np.log(max(least - CLAIM.delta, 1e-300) / most))

    choosing, testing = slice(len(inside) // 4), slice(len(inside) // 4, None)
    thresholds = np.quantile(outside[choosing], 1 - np.geomspace(1e-4, 0.5, 30))
    return max(at(max(thresholds, key=lambda each: at(each, choosing)), testing), 0)


def main() -> None:
    parser = arguments(__doc__)
    cases = {
        "tallies": ("Tallies of two classes", of_tallies, SCHEMA),
        "classes": ("Tallies of three classes", of_tallies, THREE_CLASSES),
        "run": ("A federated run", of_a_run, SCHEMA),
        "time": ("Tallies of a time", of_tallies, TIME),
        "measured": ("Tallies of a measurement", of_tallies, MEASURED),
        "time-run": ("A federated run of a time", of_a_run, TIME),
        "measured-run": ("A federated run of a measurement", of_a_run, MEASURED),
        "time-validation": ("Validating a time", of_a_validation, TIME),
        "measured-validation": ("Validating a measurement", of_a_validation, MEASURED),
    }
    parser.add_argument("--draws", type=int, default=20_000)
    parser.add_argument("--only", choices=cases, nargs="+", default=cases)
    options, rows = parser.parse_args(), []
    for title, effects_of, schema in map(cases.get, options.only):
        effects, draws = effects_of(schema, *tables(schema)), options.draws
        reached = sum((effect**2.0).sum() / variance(shares) / 2 for shares, effect in effects)
        bounds = [
            lower_bound(*(statistics(effects, draws, share, each) for each in (False, True)))
            for share in (1, 0.25)
        ]
        rows.append((title, f"{reached:.3f}", *(f"{bound:.2f}" for bound in bounds)))
        if not bounds[0] <= CLAIM.epsilon < bounds[1]:
            sys.exit(f"The audit fails: {rows[-1]}")
    headers = "Release", "The planted person's ρ", "ε is at least", "With a quarter of the noise"
    print_table(headers, rows)


if __name__ == "__main__":
    main()
