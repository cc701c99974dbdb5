"""Given a seed, today's code releases the very bytes that release 0.1 did."""

import json
from pathlib import Path
from unittest.mock import patch

import pytest

from tests.support.processes import invoke_json

STORED = Path(__file__).parents[1] / "fixtures/release-0.1/previews"
DIGESTS = json.loads((STORED / "digests.json").read_text())


@pytest.mark.parametrize("case", DIGESTS)
def test_a_seeded_release_has_the_digest_that_it_had(case, tmp_path):
    table, *flags = case.split()
    options = dict(zip(flags[::2], flags[1::2], strict=True))
    preset = options.pop("--preset", "balanced")
    policy = ["format = 1", f'presets = ["{preset}"]', "holdout_share = 0.0"]
    if options.pop("--labels", None):
        policy.append('labels = "hidden"')
    for flag, setting in (("--set-size", "set_size"), ("--epsilon", "epsilon")):
        if flag in options:
            policy.append(f"{setting} = {options.pop(flag)}")
    (tmp_path / "policy.toml").write_text("\n".join(policy))

    with patch("matplotlib.figure.Figure.savefig"):
        found = invoke_json(
            *("preview", STORED / f"{table}.csv", f"--schema={STORED / table}.toml"),
            *(f"--preset={preset}", "--policy=policy.toml", "--seed=7", "--out=out"),
            *map("=".join, options.items()),
            cwd=tmp_path,
        )
    assert found["digest"] == DIGESTS[case]
