"""Three owners train on groups of scikit-learn's bundled 8 × 8 images of handwritten digits."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import ReleaseEntry
from inpp.study.demos.files import write_split
from inpp.study.options.local import Demo
from inpp.study.results import Notes, Result
from inpp.study.trial.inputs import prepare
from inpp.study.trial.run import Simulation
from inpp.tables import Release
from inpp.tables.reading import InferOptions
from inpp.tables.writing import format_numbers

_SIDE = 8
_TEST_SHARE = 0.2


def run(out: Path, options: Demo) -> Result:
    simulated = options.simulation(
        out, "digit", preset="balanced", keep_tables=True, baselines=False
    )
    trial, notes = Simulation(out, simulated), Notes(options.on_note)
    digits, seed = load_digits(), options.seed
    values = map(format_numbers, (*digits.data.T, digits.target))
    columns = dict(zip([*digits.feature_names, "digit"], map(list, values), strict=True))
    is_test = np.random.default_rng(seed).random(len(digits.target)) < _TEST_SHARE
    train, test = write_split(out / "digits", columns, is_test, options.overwrite)
    inputs = prepare([train], InferOptions("digit", fine=True), test=test, seed=seed)
    result = trial.run(inputs, notes)
    lines = _show_one_record(Path(result.summary["homes"][0]))
    return Result(result.summary, [*lines, "", *result.parts], notes)


def _show_one_record(home: Path) -> list[str]:
    """Show one of an owner's records beside its finest box in the ledger's release."""
    owner = OwnerHome(home)
    schema, (cohort,) = owner.study.schema, owner.cohorts()
    matched, _ = owner.read_matched(schema, owner.policy, [cohort])
    sent = Release.from_bytes(owner.ledger.attachment(owner.sent(ReleaseEntry)[-1]))
    key = cohort.keys[cohort.batch.released].content[0]
    record = matched.records[matched.keys.content == key]
    box = sent.finest()[cohort.batch.finest_rows(sent.encoding.q)[:1]]

    pixels, lo, hi = (
        a.reshape(_SIDE, _SIDE) for a in (record.boxes.lo, box.boxes.lo, box.boxes.hi)
    )
    digit = schema.classes[record.labels.codes[0]]
    lines = ["", f"{f'A record of {owner.membership.name}':<28}What was sent for it"]
    for values, lows, highs in zip(pixels, lo, hi, strict=True):
        left = "".join(f"{value:3g}" if value else "  ." for value in values)
        right = " ".join(f"{a:2g}-{b:<2g}" for a, b in zip(lows, highs, strict=True))
        lines.append(f"{left}    {right}".rstrip())
    return [
        *lines,
        f"{f'digit {digit}':<28}digit {digit}; one box for {box.counts[0]} records",
    ]
