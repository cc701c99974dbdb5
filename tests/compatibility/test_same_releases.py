"""Given a seed, today's code releases the very bytes that release 0.1 did.

Groups are left out: which rows share one is the search's choice, and a stored group is never
searched for again.
"""

import json
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.support.processes import invoke_json

STORED = Path(__file__).parents[1] / "fixtures/release-0.1/previews"
DIGESTS = json.loads((STORED / "digests.json").read_text())
UNGROUPED = [case for case in DIGESTS if "paper" in case or "as-is" in case]


@pytest.mark.parametrize("case", UNGROUPED)
def test_a_seeded_release_has_the_digest_that_it_had(case, tmp_path):
    table, *flags = case.split()
    options = dict(zip(flags[::2], flags[1::2], strict=True))
    preset = options.pop("--preset")
    policy = ["format = 1", f'presets = ["{preset}"]', "holdout_share = 0.0"]
    if options.pop("--labels", None):
        policy.append('labels = "hidden"')
    if size := options.pop("--set-size", None):
        policy.append(f"set_size = {size}")
    (tmp_path / "policy.toml").write_text("\n".join(policy))

    with patch("matplotlib.figure.Figure.savefig"):
        found = invoke_json(
            *("preview", STORED / f"{table}.csv", f"--schema={STORED / table}.toml"),
            *(f"--preset={preset}", "--policy=policy.toml", "--seed=7", "--out=out"),
            *map("=".join, options.items()),
            cwd=tmp_path,
        )
    assert found["digest"] == DIGESTS[case]
