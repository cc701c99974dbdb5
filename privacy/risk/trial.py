"""A trial release, which never leaves, with control rows kept out of it."""

from dataclasses import dataclass

import numpy as np

from inpp.privacy.encoders import Safeguards, assemble, encode, shuffled
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.randomness import Randomness
from inpp.privacy.risk.attacks import Risk, attack
from inpp.privacy.risk.labels import box_posteriors, infer_labels
from inpp.tables import Encoding, LabelSets, Records, Release, Schema

_CONTROL_SHARE = 0.2
_TARGETS = 500
_MOST_ROWS = 20_000
_MOST_CELLS = 3_000_000


@dataclass(frozen=True, eq=False)
class Trial:
    """`home` gives each of `members` its row in `release.finest()`, and `drawn` its set."""

    release: Release
    members: Records
    home: np.ndarray
    drawn: LabelSets
    controls: Records


def run_trial(
    records: Records,
    schema: Schema,
    encoding: Encoding,
    safeguards: Safeguards,
    randomness: Randomness,
    terms: LabelTerms | None = None,
) -> Trial | None:
    """None if there are too few rows. A large table is sampled, so that time stays bounded."""
    most = min(_MOST_ROWS, max(_MOST_CELLS // schema.features, 2_000))
    sample = records[shuffled(records, randomness)[:most]]
    is_control = np.arange(len(sample)) < _CONTROL_SHARE * len(sample)
    members, controls = sample[~is_control], sample[is_control]
    if not len(members):
        return None
    batch = encode(
        members, schema, encoding, safeguards=safeguards, terms=terms, randomness=randomness
    )
    # A control of a class that was withheld would be told from the members for the wrong reason.
    if not (terms and terms.hidden):
        controls = controls[np.isin(controls.labels.codes, members.labels.codes[batch.released])]
    if not len(controls) or not batch.released.any():
        return None
    release = assemble([batch], schema, encoding)
    drawn, home = batch.labels[batch.released], batch.finest_rows(encoding.q)
    return Trial(release, members[batch.released], home, drawn, controls)


def measure_risk(trial: Trial, schema: Schema) -> Risk:
    def first(records: Records) -> np.ndarray:
        return np.arange(min(len(records), _TARGETS))  # the rows are in random order

    members, controls = first(trial.members), first(trial.controls)
    groups, population = (
        trial.release.finest(),
        Records.concatenate([trial.members, trial.controls]),
    )
    posteriors = box_posteriors(groups, trial.release.sets, schema)
    risk = attack(
        groups,
        schema,
        trial.members[members],
        trial.home[members],
        trial.controls[controls],
        population,
        posteriors.with_neighbours,
    )
    inference = infer_labels(groups, posteriors, trial.home, trial.drawn, trial.members.labels)
    return risk.model_copy(update={"label_inference": inference})
