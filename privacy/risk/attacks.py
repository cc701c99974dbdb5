"""Running every attack, and keeping the strongest figure for each risk.

Each runs on members, people who are in the release, and on controls, other people who are not.
What works on controls too is knowledge of the population, not a leak about a person.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np
from pydantic import Field

from inpp.privacy.risk.attacker import Attacker
from inpp.privacy.risk.guesses import Guessing, guess
from inpp.privacy.risk.labels import LabelInference
from inpp.privacy.risk.search import Search, class_is_certain, search
from inpp.storage.values import Value
from inpp.tables import Records, Schema
from inpp.tables.estimates import Estimate, share, wilson, win_rate

FALSE_ALARMS = 0.05

_NOT_MEASURED = Estimate(value=1, low=0, high=1)  # in a report of the first release


class Risk(Value):
    """What the attacks achieve, as shares of people, or of rows without a person column.

    `membership` is how often a member looks more like one than a control does, by the best of
    `membership_by_attack`: 0.5 is a coin toss. `caught` is the share of members who are recognised
    when 5% of controls are taken for members. `box_found` is the chance of naming a member's box,
    and `linkage` of picking out a row of theirs; `linkage_by_chance`, blindly. `class_certain` is
    the share for whom every box that fits has their class. `singling_out` is the share of boxes
    that yield a description of exactly one member. `members_inside` and `controls_inside` fit some
    box of their class, or of none. `label` is None if no record has a known class.
    """

    members: int
    controls: int
    linkage: Estimate
    linkage_by_chance: float
    membership: Estimate
    members_inside: Estimate
    controls_inside: Estimate
    label: Guessing | None
    cells: tuple[Guessing, ...]
    label_inference: LabelInference | None = None
    membership_by_attack: dict[str, Estimate] = Field(default_factory=dict)
    caught: Estimate = _NOT_MEASURED
    box_found: Estimate = _NOT_MEASURED
    class_certain: Estimate = _NOT_MEASURED
    class_certain_controls: Estimate = _NOT_MEASURED
    singling_out: Estimate = _NOT_MEASURED
    singling_out_controls: Estimate = _NOT_MEASURED

    def figures(self) -> dict[str, Estimate]:
        """Give the figures that a policy can cap. Only label sets have `label_inferred`."""
        names = ("membership", "box_found", "class_certain", "singling_out")
        inferred = {"label_inferred": self.label_inference.best} if self.label_inference else {}
        return {name: getattr(self, name) for name in names} | inferred


@dataclass(frozen=True, eq=False)
class Outcomes:
    """What the attacks on one release made of each person."""

    is_member: np.ndarray
    searches: dict[str, Search]
    is_certain: np.ndarray
    by_chance: np.ndarray
    guessed: np.ndarray
    blind: np.ndarray


def attack_people(
    attacker: Attacker, members: Records, home: np.ndarray, controls: Records
) -> Outcomes:
    targets = Records.concatenate([members, controls])
    home = np.concatenate([home, np.full(len(controls), -1)])
    _, first, rows = np.unique(targets.person_numbers(), return_index=True, return_counts=True)
    fits = attacker.misses(targets.boxes) == 0
    candidates = attacker.may_hold(targets.labels.codes[first, None], slice(None))
    return Outcomes(
        home[first] >= 0,
        search(attacker, targets, home, fits),
        class_is_certain(attacker, targets, fits),
        np.minimum(rows / np.maximum(candidates @ attacker.groups.counts, 1), 1),
        *guess(attacker, targets[first]),
    )


def summarise(
    outcomes: Sequence[Outcomes], singled_out: tuple[Estimate, Estimate], schema: Schema
) -> Risk:
    """Pools releases in which no one was attacked twice as a member, or twice as a control."""

    def pooled(field: str, parts: Sequence[object] = outcomes) -> np.ndarray:
        return np.concatenate([getattr(part, field) for part in parts])

    def by_attack(field: str) -> dict[str, np.ndarray]:
        names = outcomes[0].searches
        return {name: pooled(field, [each.searches[name] for each in outcomes]) for name in names}

    def best_share(field: str) -> Estimate:
        return _strongest(share(values[member]) for values in by_attack(field).values())

    member, scores, is_certain = pooled("is_member"), by_attack("score"), pooled("is_certain")
    wins = {name: win_rate(each[member], each[~member]) for name, each in scores.items()}
    is_inside = np.isfinite(scores["smallest_box"])

    guessing, guessed, blind = {}, pooled("guessed"), pooled("blind")
    for position, name in enumerate([*schema.names, schema.label]):
        tries = [
            right[~np.isnan(right[:, position]), position]
            for right in (guessed[member], guessed[~member], blind[member])
        ]
        if all(map(len, tries)):
            found, control, without = map(share, tries)
            guessing[name] = Guessing(
                column=name, members=found, controls=control, without_release=without
            )

    return Risk(
        members=int(member.sum()),
        controls=int((~member).sum()),
        linkage=best_share("linked"),
        linkage_by_chance=float(pooled("by_chance")[member].mean()),
        membership=_strongest(wins.values()),
        membership_by_attack=wins,
        caught=_strongest(share_caught(each[member], each[~member]) for each in scores.values()),
        box_found=best_share("found"),
        class_certain=share(is_certain[member]),
        class_certain_controls=share(is_certain[~member]),
        singling_out=singled_out[0],
        singling_out_controls=singled_out[1],
        members_inside=share(is_inside[member]),
        controls_inside=share(is_inside[~member]),
        label=guessing.pop(schema.label, None),
        cells=tuple(guessing.values()),
    )


def share_caught(members: np.ndarray, controls: np.ndarray) -> Estimate:
    """The share of members above the score that 5% of controls pass, with ties drawn by lot.

    Its interval adds, in squares, the errors of that share and of the threshold.
    """
    ranked = np.sort(controls)[::-1]

    def at(alarms: float) -> float:
        threshold = ranked[min(int(alarms * len(ranked)), len(ranked) - 1)]
        of_ties = (alarms - np.mean(controls > threshold)) / np.mean(controls == threshold)
        return float(np.mean(members > threshold) + of_ties * np.mean(members == threshold))

    value = min(max(at(FALSE_ALARMS), 0), 1)
    own, alarms = wilson(value, len(members)), wilson(FALSE_ALARMS, len(controls))
    least = at(max(alarms.low - 1 / len(controls), 0))  # the control on the threshold counts too
    return Estimate(
        value=value,
        low=max(value - float(np.hypot(value - own.low, value - least)), 0),
        high=min(value + float(np.hypot(own.high - value, at(alarms.high) - value)), 1),
    )


def _strongest(estimates: Iterable[Estimate]) -> Estimate:
    return max(estimates, key=lambda estimate: estimate.value)
