"""What a ledger ought to know. A ledger that is lost, or an older copy, cannot tell that itself.

Each thing that left has a mark, whose first word is its kind. The home keeps the marks outside the
ledger's folder, and adds those that a computation party remembers.
"""

from collections import Counter
from collections.abc import Iterable

from inpp.storage.errors import plural
from inpp.storage.toml_files import TomlFile

_NOUNS = {
    "answer": ("answer to a question", "answers to questions"),
    "batch": ("batch of grouped rows", "batches of grouped rows"),
    "charge": ("charge to the budget", "charges to the budget"),
    "cost": ("cost that the study was told", "costs that the study was told"),
    "erasure": ("erasure", "erasures"),
    "release": ("release", "releases"),
    "run": ("federated run", "federated runs"),
    "withdrawal": ("withdrawal", "withdrawals"),
}


class Expected(TomlFile):
    """That the file exists says that the home has had a ledger."""

    WHAT = "list of what the ledger must know"

    marks: tuple[str, ...] = ()


def answer_mark(mark: str) -> str:
    return f"answer {mark}"


def batch_mark(file: str) -> str:
    return f"batch {file}"


def charge_mark(mark: str, rho: float) -> str:
    return f"charge {mark} {rho!r}"


def cost_in(mark: str) -> float:
    """Give a mark's ρ, so that losing a ledger does not fill the budget again.

    >>> cost_in(charge_mark("ab", 0.25)), cost_in(release_mark("cd"))
    (0.25, 0.0)
    """
    return float(mark.split()[2]) if mark.startswith("charge ") else 0.0


def cost_mark(epsilon: float, delta: float) -> str:
    """Mark the total that a study was told. A ledger accounts for it by having spent as much."""
    return f"cost {epsilon!r} {delta!r}"


def told_in(mark: str) -> tuple[float, float] | None:
    """Give the ε and δ of a `cost_mark`, or None for any other mark."""
    kind, *numbers = mark.split()
    return (float(numbers[0]), float(numbers[1])) if kind == "cost" else None


def erasure_mark(mark: str) -> str:
    return f"erasure {mark}"


def release_mark(digest: str) -> str:
    return f"release {digest}"


def run_mark(job: int | None, study: str) -> str:
    return f"run {job} {study}"


def withdrawal_mark(mark: str) -> str:
    return f"withdrawal {mark}"


def name_marks(marks: Iterable[str]) -> str:
    """
    >>> name_marks([release_mark("ab"), run_mark(1, "s"), release_mark("cd")])
    '2 releases and 1 federated run'
    """
    kinds = Counter(mark.partition(" ")[0] for mark in marks)
    return " and ".join(plural(n, *_NOUNS.get(kind, (kind,))) for kind, n in kinds.items())
