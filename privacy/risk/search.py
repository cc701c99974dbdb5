"""Looking for people in a release: how well each seems to be in it, and in which box."""

from dataclasses import dataclass

import numpy as np

from inpp.privacy.risk.attacker import Attacker
from inpp.privacy.risk.likelihood import log_ratios
from inpp.tables import Records
from inpp.tables.sets import number_in_order

_DECIMALS = 6  # scores that differ by less are tied


@dataclass(frozen=True, eq=False)
class Search:
    """What one attack made of each person.

    `score` is minus infinity if a row of theirs fits no box. `found` is the chance that the box
    ranked first holds them, and `linked` that a row picked from it at random is theirs.
    """

    score: np.ndarray
    found: np.ndarray
    linked: np.ndarray


def search(
    attacker: Attacker, targets: Records, home: np.ndarray, fits: np.ndarray
) -> dict[str, Search]:
    """Run every attack. `home` is each row's box, or -1, and `fits` is (rows, boxes)."""
    person = targets.person_numbers()
    which = number_in_order(person * (len(attacker.groups) + 1) + home)
    in_home = np.bincount(which)[which]
    found = _search(attacker, attacker.population, targets, home, in_home, fits)
    if targets.people is not None:
        # A person's rows of one class share a box, so that box must fit them all.
        merged, first = _merged(attacker, targets)
        population, fits = _merged(attacker, attacker.population)[0], attacker.misses(merged.boxes)
        together = _search(attacker, population, merged, home[first], in_home[first], fits == 0)
        found |= {f"{name}_together": each for name, each in together.items()}
    return found


def class_is_certain(attacker: Attacker, targets: Records, fits: np.ndarray) -> np.ndarray:
    """For each person, whether for some row of theirs every box that fits has that row's class."""
    if attacker.mechanism.overlaps:  # bins fit nearly anyone, and tell nothing beside a window
        in_window = fits & (attacker.groups.counts == 1)
        fits = np.where(in_window.any(axis=1, keepdims=True), in_window, fits)
    codes, (rows, boxes) = targets.labels.codes, np.nonzero(fits)
    differs = attacker.codes[boxes] != codes[rows]
    is_certain = (codes >= 0) & fits.any(axis=1)
    is_certain[rows[differs]] = False
    return np.bincount(targets.person_numbers(), is_certain) > 0


def _search(
    attacker: Attacker,
    population: Records,
    targets: Records,
    home: np.ndarray,
    in_home: np.ndarray,
    fits: np.ndarray,
) -> dict[str, Search]:
    rows, boxes = np.nonzero(fits)
    possible = attacker.may_hold(targets.labels.codes[rows], boxes)
    rows, boxes = rows[possible], boxes[possible]
    person, counts = targets.person_numbers(), attacker.groups.counts
    is_own = boxes == home[rows]
    if attacker.mechanism.overlaps:  # a record is counted in each of its class's bins that it fits
        is_own |= (home[rows] >= 0) & (counts[home[rows]] > 1) & (counts[boxes] > 1)

    def by_row(values: np.ndarray) -> np.ndarray:
        return np.bincount(rows, values, len(targets))

    def outcome(scores: np.ndarray, *, summed: bool) -> Search:
        best = _largest(rows, scores, len(targets))
        is_first = scores >= best[rows] - 0.1**_DECIMALS
        hits = by_row(is_first & is_own)
        if summed:
            best += np.log(np.maximum(by_row(np.exp(scores - best[rows])), 1))
        found = hits / np.maximum(by_row(is_first), 1)
        linked = hits * in_home / np.maximum(by_row(is_first * counts[boxes]), 1)
        people = person.max() + 1
        return Search(
            np.bincount(person, best).round(_DECIMALS),
            _largest(person, found, people),
            np.minimum(_largest(person, linked, people), 1),
        )

    ratios = log_ratios(attacker, population, targets, rows, boxes)
    return {
        "likelihood_ratio": outcome(ratios, summed=True),
        "smallest_box": outcome(-attacker.log_spans.sum(axis=1)[boxes], summed=False),
    }


def _merged(attacker: Attacker, records: Records) -> tuple[Records, np.ndarray]:
    """The hull of each person's rows of one class, as far as boxes show it, and its first row."""
    codes = attacker.known_codes(records)
    codes = np.where(np.isin(codes, attacker.codes), codes, -1)
    unit = number_in_order(records.person_numbers() * (records.labels.classes + 1) + codes)
    first = np.unique(unit, return_index=True)[1]
    one = records[first]
    return Records(records.boxes.hulls(unit), one.labels, people=one.people), first


def _largest(index: np.ndarray, values: np.ndarray, length: int) -> np.ndarray:
    largest = np.full(length, -np.inf)
    np.maximum.at(largest, index, values)
    return largest
