"""A steward's yes to a plan, as a yes given ahead to each request that the plan announces."""

from collections import Counter
from typing import NamedTuple

from inpp.home.owner import OwnerHome
from inpp.privacy.ledger.entries import Entry, PlanEntry, WithdrawalEntry


class Grant(NamedTuple):
    """The `key` of a request that a plan announced, and who approved that plan."""

    key: str
    by: str


def plans_in_force(home: OwnerHome) -> list[PlanEntry]:
    """Give the plans that were agreed to, since any withdrawal."""
    withdrawn = max((each.number for each in home.sent(WithdrawalEntry)), default=0)
    return [each for each in home.sent(PlanEntry) if each.number > withdrawn]


def announced(home: OwnerHome) -> Counter[str]:
    """Count the requests of each key that were agreed to, by the steward or by the policy."""
    return Counter(key for plan in plans_in_force(home) for key in plan.grants)


def unused(home: OwnerHome, key: str) -> Grant | None:
    """Find a steward's yes to a request with this key. Each serves once."""
    plans = [plan for plan in plans_in_force(home) if plan.by and key in plan.grants]
    if not plans:
        return None
    used = sum(each.under == key and each.number > plans[0].number for each in home.sent(Entry))
    is_left = used < sum(plan.grants.count(key) for plan in plans)
    return Grant(key, plans[-1].by) if is_left else None
