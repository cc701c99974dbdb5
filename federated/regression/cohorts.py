"""Whose sums would follow from regressions over different sets of clients."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from inpp.models.bundle.federation import FEWEST_SECURE


def exposed_by(cohorts: Sequence[Collection[str]]) -> list[str]:
    """Name the clients whose sums these cohorts would give away.

    No adding and subtracting of sums can part clients who were in the very same runs.

    So it is enough that each such group is as large as a secure sum must be.

    >>> exposed_by(["abcd", "abc"]), exposed_by(["abcdef", "abc"])
    (['d'], [])
    """
    groups = defaultdict[tuple[bool, ...], list[str]](list)
    for name in {name for cohort in cohorts for name in cohort}:
        groups[tuple(name in cohort for cohort in cohorts)].append(name)
    return sorted(name for group in groups.values() if len(group) < FEWEST_SECURE for name in group)
