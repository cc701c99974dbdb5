"""Single trial releases, and attacks on boxes that no encoder made."""

import numpy as np

from inpp.privacy.encoders import Safeguards
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.randomness import Randomness
from inpp.privacy.risk import Risk, Trial, run_trials
from inpp.privacy.risk.attacker import Attacker
from inpp.privacy.risk.attacks import attack_people, summarise
from inpp.privacy.risk.singling_out import single_out
from inpp.tables import Encoding, Groups, Preset, Records, Schema


def run_trial(
    records: Records,
    schema: Schema,
    encoding: Encoding,
    safeguards: Safeguards,
    randomness: Randomness,
    terms: LabelTerms | None = None,
) -> Trial | None:
    """Make one trial release, or give None if there are too few people."""
    trials = run_trials(records, schema, encoding, safeguards, randomness, terms, most=1)
    return trials[0] if trials else None


def attack(
    groups: Groups,
    schema: Schema,
    members: Records,
    home: np.ndarray,
    controls: Records,
    population: Records,
    mixes: np.ndarray,
) -> Risk:
    """Attack `groups`. `home` is each member's row of them, and `mixes` their shares of classes."""
    attacker = Attacker(groups, schema, population, mixes, Preset.BALANCED.mechanism, Safeguards())
    outcomes = attack_people(attacker, members, home, controls)
    return summarise([outcomes], single_out(attacker, members, controls), schema)
