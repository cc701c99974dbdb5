"""Keeping each person on one side of a simulation's test."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from inpp.privacy.holdout import choose_held_out
from inpp.privacy.policy import Policy
from inpp.privacy.randomness import Randomness
from inpp.storage.errors import InputError, name_rows, plural
from inpp.tables import Records
from inpp.tables.reading import RawTable


class HeldOut(NamedTuple):
    """What each owner keeps, the rows to test on, and which of those are each owner's."""

    owners: dict[str, Records]
    test: Records
    test_rows: dict[str, np.ndarray]


def strangers(table: RawTable, test: Records, training: Records, notes: list[str]) -> np.ndarray:
    """Mark the test rows whose people have no training row."""
    person = Records.concatenate([training, test]).person_numbers()
    is_known = person[len(training) :] < training.count_people()
    own_ids = "If the files number different people alike, give one file's ids a prefix."
    if is_known.all():
        raise InputError(
            f"{table.source}: every person here also has rows to train on, so none can test the "
            f"model. Leave out --test, and whole people are held out. {own_ids}"
        )
    if is_known.any():
        notes.append(
            f"{table.source}: left out {plural(int(is_known.sum()), 'row')} of "
            f"{plural(test[is_known].count_people(), 'person', 'people')} who also have rows to "
            f"train on ({name_rows(table.rows[is_known])}). {own_ids}"
        )
    return ~is_known


def count_shared(owners: dict[str, Records]) -> int:
    """Count the people who have rows at several owners."""
    each = [np.unique(own.people) for own in owners.values() if own.people is not None]
    return int((np.unique(np.concatenate(each), return_counts=True)[1] > 1).sum()) if each else 0


def hold_out_together(owners: dict[str, Records], k: int, seed: int | None) -> HeldOut:
    """Hold the same people out at all owners, or one would test on those whom another trains on."""
    everyone = Records.concatenate(list(owners.values()))
    owner = np.repeat(np.arange(len(owners)), [len(own) for own in owners.values()])
    person = everyone.person_numbers()
    held = choose_held_out(everyone, Policy().holdout_share, k, Randomness(seed))
    for number in range(len(owners)):  # so that nobody is left without a row
        if held[owner == number].all():
            held &= ~np.isin(person, person[owner == number])
    tested = held & everyone.is_labelled
    if not tested.any():
        raise InputError("Too few people have labels to hold any out. Give --test FILE.")
    return HeldOut(
        {name: everyone[~held & (owner == number)] for number, name in enumerate(owners)},
        everyone[tested],
        {name: np.flatnonzero(owner[tested] == number) for number, name in enumerate(owners)},
    )


def renumbered(owners: dict[str, Records]) -> dict[str, Records]:
    """Replace the ids with numbers, so that the folder holds none of the user's."""
    everyone = Records.concatenate(list(owners.values()))
    if everyone.people is None:
        return owners
    ids = (everyone.person_numbers() + 1).astype(bytes)
    parts = np.split(ids, np.cumsum([len(own) for own in owners.values()])[:-1])
    return {
        name: replace(owners[name], people=part) for name, part in zip(owners, parts, strict=True)
    }
