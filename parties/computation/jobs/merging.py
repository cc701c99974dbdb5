"""Merging all that owners and labellers say of each record's class."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from inpp.models.bundle.card import LabelSummary
from inpp.models.mcul.rows import SetRows
from inpp.storage.errors import InputError
from inpp.tables import Boxes, Groups, LabelSets, Release, Schema
from inpp.tables.sets import locate
from inpp.tables.submission import Submission, as_keys

_PLAINLY = 5.0  # standard deviations, since a thousand classes make half a million pairs
_MATERIALLY = 1.1


class Merged(NamedTuple):
    """`finest` is None if D_IN adds nothing."""

    coarse: SetRows
    finest: SetRows | None
    summary: LabelSummary


def merge(
    releases: Mapping[str, Release], submissions: Sequence[tuple[str, Submission]], schema: Schema
) -> Merged:
    """`releases` are by owner, and each submission comes with its labeller's name.

    Truthful sets merge by union. A randomised one may be wrong, so it only weighs the classes
    that are left: in both cases, log-likelihoods add.
    """
    counts = dict.fromkeys(("unlabelled", "matched", "contradictions", "narrowed"), 0)
    unmatched = {
        (each.owner, key)
        for _, each in submissions
        if each.owner not in releases
        for key in as_keys(each.pseudonyms)
    }
    evidence = {}
    for owner, release in releases.items():
        own = release.sets.labels
        names, added = as_keys(release.sets.pseudonyms), np.zeros_like(own.ruled_out)
        for submission in (each for _, each in submissions if each.owner == owner):
            keys = as_keys(submission.pseudonyms)
            rows = np.where(keys == b"", -1, locate(keys, names))
            np.logical_or.at(added, rows[rows >= 0], submission.labels.ruled_out[rows >= 0])
            unmatched |= {(owner, key) for key in keys[rows < 0]}

        merged = np.where(added, np.float32(-np.inf), own.log_likelihood())
        left = np.isfinite(merged).sum(axis=1)
        merged[left == 0] = 0
        merged -= merged.max(axis=1, keepdims=True)
        evidence[owner] = merged
        counts["matched"] += int(added.any(axis=1).sum())
        counts["contradictions"] += int((left == 0).sum())
        counts["narrowed"] += int(((left == 1) & (own.codes < 0)).sum())
        counts["unlabelled"] += int((~merged.any(axis=1)).sum())

    sources = {owner: [release.sets.labels] for owner, release in releases.items()}
    for labeller, submission in submissions:
        sources.setdefault(labeller, []).append(submission.labels)
    warnings = (bias(name, LabelSets.concatenate(sets), schema) for name, sets in sources.items())
    summary = LabelSummary(
        **counts,
        records=sum(len(release.sets) for release in releases.values()),
        randomised=sum(int((r.sets.labels.epsilons > 0).sum()) for r in releases.values()),
        unmatched=len(unmatched),
        labellers=tuple(sorted({labeller for labeller, _ in submissions})),
        warnings=tuple(filter(None, warnings)),
    )
    pairs = [(release, evidence[owner]) for owner, release in releases.items()]
    finest = _rows([(r.finest(), r.sets.boxes, merged) for r, merged in pairs])
    if not finest.log_likelihood.any():
        raise InputError(
            f"None of the {summary.records:,} records has any label information. Have labellers "
            "submit sets for them, or add an owner that has labels."
        )
    coarse = _rows([(r.coarse, r.coarse_rows()[r.sets.boxes], merged) for r, merged in pairs])
    if not coarse.log_likelihood.any():  # under the preset paper, D_IN may hold all that is known
        return Merged(finest, None, summary)
    adds_detail = any(len(r.fine) and not r.encoding.mechanism.measured for r, _ in pairs)
    return Merged(coarse, finest if adds_detail else None, summary)


def bias(source: str, sets: LabelSets, schema: Schema) -> str | None:
    """A warning, if some class or pair of classes is ruled out more than uniform sets could.

    Whatever the true classes, a uniform set of size c holds a given class with a chance of at
    most c / (K − 1), and a given pair with at most c(c − 1) / ((K − 1)(K − 2)).
    """
    classes, sets = sets.classes, sets[(sets.epsilons == 0) & (sets.codes < 0)]
    if classes < 3 or not sets.ruled_out.any():
        return None
    single = sets.sizes / (classes - 1)
    pair = single * (sets.sizes - 1) / (classes - 2)
    ruled_out = sets.ruled_out.astype(np.float32)
    together = ruled_out.T @ ruled_out
    for found, chances in ((np.diag(np.diag(together)), single), (np.triu(together, 1), pair)):
        most = chances.sum()
        if found.max() > _MATERIALLY * most + _PLAINLY * np.sqrt(most + 1):
            worst = dict.fromkeys(np.unravel_index(found.argmax(), found.shape))
            names = " with ".join(repr(schema.classes[code]) for code in worst)
            return (
                f"The sets of {source!r} are not uniform: {found.max():,.0f} rule out {names}, "
                f"where uniform sets would give at most about {most:,.0f}. The model may be "
                "biased, above all under the unbiased loss. Have the classes drawn at random."
            )
    return None


def _rows(parts: Sequence[tuple[Groups, np.ndarray, np.ndarray]]) -> SetRows:
    """Each part is boxes, each set's row among them or -1, and each set's evidence."""
    box_of, evidence, weights, offset = [], [], [], 0
    for groups, rows, merged in parts:
        classed = np.flatnonzero(groups.labels.codes >= 0)
        box_of += [offset + classed, offset + rows[rows >= 0]]
        evidence += [groups.labels[classed].log_likelihood(), merged[rows >= 0]]
        weights += [groups.counts[classed], np.ones((rows >= 0).sum())]
        offset += len(groups)
    used, box_rows = np.unique(np.concatenate(box_of), return_inverse=True)
    boxes = Boxes.concatenate([groups.boxes for groups, _, _ in parts])[used]
    return SetRows(boxes, box_rows, np.concatenate(evidence), np.concatenate(weights))
