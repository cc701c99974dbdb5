"""Given a seed, today's code releases the very bytes that the first release does."""

import re
from unittest.mock import patch

import pytest

from tests.support.processes import invoke
from tests.support.tables import clinic, infer, save

CASES = {
    "balanced": "mixed --preset balanced",
    "strict": "mixed --preset strict --q 1",
    "paper": "mixed --preset paper",
    "as-is": "ranges --preset as-is",
    "label sets": "mixed --labels sets",
    "randomised sets": "mixed --preset strict --labels sets --epsilon 1",
    "label sets, paper": "mixed --preset paper --labels sets",
    "label sets, as-is": "ranges --preset as-is --labels sets --set-size 1",
}
# The attacks and the charts come after the digest, and take most of a preview's time.
DIGEST_ONLY = """
from inpp.parties.input.assessment import Assessor
from matplotlib.figure import Figure
Assessor._trial = Figure.savefig = lambda *given, **named: None
"""


@pytest.fixture(scope="module")
def digests(old, tmp_path_factory):
    folder, frame = tmp_path_factory.mktemp("previews"), clinic(400, seed=4)
    for name, table in (("mixed", frame), ("ranges", frame[["pulse_lo", "pulse_hi", "diagnosis"]])):
        infer(save(table, folder / f"{name}.csv"))[0].save(folder / f"{name}.toml")

    lines = [
        f"preview {table}.csv --schema {table}.toml {options} --seed 7 --out {at} --json"
        for at, (table, options) in enumerate(case.split(" ", 1) for case in CASES.values())
    ]
    first = old.run_all(lines, folder, prelude=DIGEST_ONLY)
    with patch("matplotlib.figure.Figure.savefig"):
        today = "".join(invoke(*line.split(), "--overwrite", cwd=folder).stdout for line in lines)
    return [
        dict(zip(CASES, re.findall(r'"digest": "([0-9a-f]{64})"', printed), strict=True))
        for printed in (first, today)
    ]


@pytest.mark.parametrize("case", CASES)
def test_a_seeded_release_has_the_digest_that_the_first_release_gives_it(digests, case):
    first, today = digests
    assert today[case] == first[case]
    assert [*first.values()].count(first[case]) == 1
