"""The demo's data: scikit-learn's bundled 8 × 8 images of handwritten digits."""

from pathlib import Path

import numpy as np
from sklearn.datasets import load_digits

from inpp.parties.input.home import OwnerHome
from inpp.privacy.ledger.entries import ReleaseEntry
from inpp.storage.files import write_atomically
from inpp.study.destinations import check_outputs, kinds
from inpp.study.trial.inputs import TrialInputs, prepare
from inpp.tables import Release
from inpp.tables.reading import InferOptions
from inpp.tables.writing import format_numbers, to_csv

_SIDE = 8
_TEST_SHARE = 0.2


def prepare_digits(out: Path, seed: int | None, overwrite: bool = False) -> TrialInputs:
    """Write the images as two CSV files, and read them as any user's files are read."""
    digits = load_digits()
    is_test = np.random.default_rng(seed).random(len(digits.target)) < _TEST_SHARE
    train, test = out / "digits-train.csv", out / "digits-test.csv"
    names = [*digits.feature_names, "digit"]
    header = to_csv(dict.fromkeys(names, ())).encode()
    kind = kinds.Kind("a table of digits", lambda path: kinds.head(path).startswith(header))
    check_outputs({train: kind, test: kind}, overwrite=overwrite)
    for path, rows in ((train, ~is_test), (test, is_test)):
        values = (*digits.data[rows].T, digits.target[rows])
        columns = zip(names, map(format_numbers, values), strict=True)
        write_atomically(path, to_csv(dict(columns)))
    return prepare([train], InferOptions("digit"), test=test, seed=seed)


def show_one_record(home: Path) -> list[str]:
    """One of an owner's records, beside its finest box in the release that the ledger holds."""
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
    lines = ["", f"{f'A record of {owner.membership.name}':<28}What left for it"]
    for values, lows, highs in zip(pixels, lo, hi, strict=True):
        left = "".join(f"{value:3g}" if value else "  ." for value in values)
        right = " ".join(f"{a:2g}-{b:<2g}" for a, b in zip(lows, highs, strict=True))
        lines.append(f"{left}    {right}".rstrip())
    return [
        *lines,
        f"{f'digit {digit}':<28}digit {digit}; one box for {box.counts[0]} records",
    ]
