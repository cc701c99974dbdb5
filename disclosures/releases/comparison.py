"""What a request adds to the last that the steward approved for this study. It stays at home."""

import json
from collections import Counter
from typing import TypeVar

import numpy as np

from inpp.disclosures.boxes.owner.proposals import Proposal
from inpp.disclosures.boxes.owner.reviews import recorded_review
from inpp.disclosures.tallies.owner.proposals import TallyProposal
from inpp.home.owner import OwnerHome
from inpp.home.population import Adding, Counted
from inpp.privacy.ledger.entries import (
    Entry,
    ReleaseEntry,
    TalliesEntry,
    WithdrawalEntry,
)
from inpp.privacy.risk import Risk
from inpp.protocol.messages import Study
from inpp.storage.values import Value
from inpp.tables import Groups, Release

T = TypeVar("T")


class Difference(Value):
    same: int
    new: int
    gone: int


class Comparison(Value):
    """With the ledger's `entry`. Each of `settings` has what it was, and what it is.

    `new_rows` leave for the first time, and `recounted_rows` are charged again. `parts` are D_EN
    and D_IN, or the batches of tallies. `risk` is as it was measured then, if it was.
    """

    entry: int
    time: str
    digest: str
    was_withdrawn: bool
    settings: dict[str, tuple[str, str]]
    new_rows: int
    recounted_rows: int = 0
    parts: dict[str, Difference]
    risk: Risk | None = None


def of_boxes(home: OwnerHome, proposal: Proposal) -> Comparison | None:
    """None before the first approval."""
    if (last := _last_approved(home)) is None:
        return None
    settings, release = _settings(last, proposal.study), proposal.draft.release
    parts, risk, new_rows = {}, None, proposal.draft.census.released
    if isinstance(last, ReleaseEntry):
        earlier = Release.from_bytes(home.ledger.attachment(last))
        if earlier.schema_hash == release.schema_hash:
            parts["boxes of D_EN"] = _difference(_boxes(earlier.coarse), _boxes(release.coarse))
            parts["boxes of D_IN"] = _difference(_boxes(earlier.fine), _boxes(release.fine))
        # A federated run may have grouped rows since, which are no less new to the study.
        had = home.standing([*proposal.matched.cohorts]).families_at(last).all()
        of_rows = proposal.matched.families.of_rows
        is_new = (of_rows >= 0) & ~np.isin(of_rows, [*had, *proposal.left_out])
        new_rows = proposal.draft.census.new + int(is_new.sum())
        if review := recorded_review(home.ledger, last.digest):
            risk, was = review.assessment.risk, dict(review.assessment.policy)
            settings |= {
                f"the policy's `{name}`": (_spelled(was[name]), _spelled(value))
                for name, value in proposal.policy
                if was[name] != value
            }
    return _since(home, last, settings=settings, new_rows=new_rows, parts=parts, risk=risk)


def of_tallies(
    home: OwnerHome, proposal: TallyProposal, counted: Counted | None
) -> Comparison | None:
    if (last := _last_approved(home)) is None:
        return None
    is_added = counted and counted.new and counted.new.adding != Adding.EVERYONE
    new_rows = len(counted.new.keys) if counted and counted.new and is_added else 0
    had = Counter(last.draws if isinstance(last, TalliesEntry) else ())
    draws = Counter([*proposal.standing, *[-1] * bool(counted)])
    return _since(
        home,
        last,
        settings=_settings(last, proposal.study),
        new_rows=new_rows,
        recounted_rows=len(counted.records) - new_rows if counted else 0,
        parts={"draws of noisy counts": _difference(had, draws)},
    )


def _last_approved(home: OwnerHome) -> ReleaseEntry | TalliesEntry | None:
    approved = [e for e in home.sent(Entry) if isinstance(e, ReleaseEntry | TalliesEntry)]
    return approved[-1] if approved else None


def _since(home: OwnerHome, last: ReleaseEntry | TalliesEntry, **found: object) -> Comparison:
    was_withdrawn = any(entry.number > last.number for entry in home.sent(WithdrawalEntry))
    about = {"entry": last.number, "time": last.time, "digest": last.digest}
    return Comparison.model_validate(about | found | {"was_withdrawn": was_withdrawn})


def _settings(last: ReleaseEntry | TalliesEntry, study: Study) -> dict[str, tuple[str, str]]:
    pairs = {
        "the request": (str(last.encoding), str(study.encoding)),
        "the schema": (last.study_schema.hash[:12], study.schema.hash[:12]),
    }
    return {name: pair for name, pair in pairs.items() if pair[0] != pair[1]}


def _spelled(value: object) -> str:
    """As in policy.toml."""
    return "unset" if value is None else json.dumps(value, ensure_ascii=False)


def _boxes(groups: Groups) -> Counter[bytes]:
    parts = groups.boxes.lo, groups.boxes.hi, groups.labels.ruled_out, groups.counts
    return Counter(row.tobytes() for row in np.column_stack(parts).astype(float))


def _difference(before: Counter[T], after: Counter[T]) -> Difference:
    same = (before & after).total()
    return Difference(same=same, new=after.total() - same, gone=before.total() - same)
