"""Trial releases, which never leave, with some people kept out of them as controls."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from inpp.privacy.encoders import Safeguards, assemble, encode, shuffled
from inpp.privacy.label_sets import LabelTerms
from inpp.privacy.randomness import Randomness
from inpp.privacy.risk.attacker import Attacker
from inpp.privacy.risk.attacks import Risk, attack_people, summarise
from inpp.privacy.risk.labels import box_posteriors, infer_labels
from inpp.privacy.risk.singling_out import single_out
from inpp.tables import Encoding, LabelSets, Records, Release, Schema
from inpp.tables.sets import rank_among_equals

FOLDS = 5

_TARGETS = 500
_ENOUGH_CONTROLS = 300
_MOST_ROWS = 20_000
_MOST_CELLS = 3_000_000
_MOST_ROWS_EACH = 50
_MOST_ROWS_ATTACKED = 3_000


@dataclass(frozen=True, eq=False)
class Trial:
    """A trial release. `home` has each member's row in `release.finest()`, and `drawn` its set."""

    release: Release
    members: Records
    home: np.ndarray
    drawn: LabelSets
    controls: Records
    safeguards: Safeguards = field(default_factory=Safeguards)


def run_trials(
    records: Records,
    schema: Schema,
    encoding: Encoding,
    safeguards: Safeguards,
    randomness: Randomness,
    terms: LabelTerms | None = None,
    *,
    by_rows: bool = False,
    most: int = FOLDS,
) -> list[Trial]:
    """Make trial releases, each without another fifth of the people, until controls are enough.

    With `by_rows`, groups count rows, as if the encoder had not been told whose they are.
    """
    sample = _sample(records, schema, randomness)
    person, people = sample.person_numbers(), sample.count_people()
    fold = person * FOLDS // max(people, 1)

    def trial(number: int) -> Trial | None:
        # The next fifth comes first, so that each trial attacks other members.
        order = np.argsort((fold - number) % FOLDS, kind="stable")
        is_control = fold[order] == number
        members, controls = sample[order[~is_control]], sample[order[is_control]]
        if not len(members) or not len(controls):
            return None
        seen = replace(members, people=None) if by_rows else members
        batch = encode(
            seen, schema, encoding, safeguards=safeguards, terms=terms, randomness=randomness
        )
        members = members[batch.released]
        # A control of a withheld class would be told from the members for the wrong reason.
        if not (terms and terms.hidden):
            controls = controls[np.isin(controls.labels.codes, members.labels.codes)]
        if not len(members) or not len(controls):
            return None
        release, home = assemble([batch], schema, encoding), batch.finest_rows(encoding.q)
        return Trial(release, members, home, batch.labels[batch.released], controls, safeguards)

    wanted = min(math.ceil(_ENOUGH_CONTROLS * FOLDS / max(people, 1)), most)
    return list(islice(filter(None, map(trial, range(FOLDS))), wanted))


def measure_risk(
    trial: Trial | Sequence[Trial], schema: Schema, known: Collection[str] | None = None
) -> Risk:
    """Attack the trials. `known` are the attacker's columns, with the label; by default, all."""
    trials = [trial] if isinstance(trial, Trial) else trial
    outcomes = []
    for each in trials:
        groups, mechanism = each.release.finest(), each.release.encoding.mechanism
        posteriors = box_posteriors(groups, each.release.sets, schema)
        population = Records.concatenate([each.members, each.controls])
        mixes = posteriors.with_neighbours
        attacker = Attacker(groups, schema, population, mixes, mechanism, each.safeguards, known)
        members = _first(each.members, each.controls.count_people() if trials[1:] else _TARGETS)
        controls = each.controls[_first(each.controls, _TARGETS)]
        outcomes.append(
            attack_people(attacker, each.members[members], each.home[members], controls)
        )
        if each is trials[0]:  # these two cover all the members, whom a second trial would repeat
            singled_out = single_out(attacker, each.members, each.controls)
            inference = infer_labels(groups, posteriors, each.home, each.drawn, each.members)
    risk = summarise(outcomes, singled_out, schema)
    return risk.model_copy(update={"label_inference": inference})


def _sample(records: Records, schema: Schema, randomness: Randomness) -> Records:
    """Sample whole people in random order, but for the rows of one who has very many."""
    most = min(_MOST_ROWS, max(_MOST_CELLS // schema.features, 2_000))
    if records.people is None:
        if len(records) > most:  # sorting by one weighted sum is far quicker than by whole rows
            weights = randomness.uniform(schema.features)
            sums = np.einsum("ij,j->i", records.boxes.lo, weights) + records.labels.codes
            records = records[np.argsort(sums)[randomness.permutation(len(records))[:most]]]
        return records[shuffled(records, randomness)]
    _, person, rows = np.unique(records.people, return_inverse=True, return_counts=True)
    order = randomness.permutation(len(rows))
    chosen = order[np.cumsum(np.minimum(rows[order], _MOST_ROWS_EACH)) <= most]
    kept = np.flatnonzero(np.isin(person, chosen))
    kept = kept[shuffled(records[kept], randomness)]
    kept = kept[rank_among_equals(person[kept]) < _MOST_ROWS_EACH]
    return records[kept[np.argsort(np.argsort(order)[person[kept]], kind="stable")]]


def _first(records: Records, people: int) -> np.ndarray:
    """The rows of the first so many people, or of fewer if they have very many."""
    person = records.person_numbers()
    is_affordable = np.cumsum(np.bincount(person)) <= _MOST_ROWS_ATTACKED
    return np.flatnonzero(person < min(people, max(is_affordable.sum(), 1)))
