"""Every value is a set: `Boxes` for features and `LabelSets` for classes."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from inpp.storage.errors import InputError, name_rows

Rows = np.ndarray | slice


@dataclass(frozen=True, eq=False, repr=False)
class ColumnValues:
    """One column of boxes. Row r has the ends `lo[which[r]]` and `hi[which[r]]`.

    Both have shape (values, features). Without `which`, each row has a value of its own.
    """

    lo: np.ndarray
    hi: np.ndarray
    which: np.ndarray | None = None

    def __len__(self) -> int:
        return len(self.lo if self.which is None else self.which)

    def __getitem__(self, rows: Rows) -> "ColumnValues":
        if self.which is not None:
            rows = self.which[rows]
            if len(rows) >= len(self.lo):
                return ColumnValues(self.lo, self.hi, rows)
        return ColumnValues(self.lo[rows], self.hi[rows])

    def of_rows(self, figures: np.ndarray, rows: slice = slice(None)) -> np.ndarray:
        """Given something for each value, give it for each row."""
        return figures[rows] if self.which is None else figures.take(self.which[rows], axis=0)


@dataclass(frozen=True, eq=False, repr=False)
class Boxes:
    """A closed range for each row and feature. `lo` and `hi` have shape (rows, features).

    An exact value has `lo == hi`, and a missing one spans the whole domain. A category column is
    one 0/1 feature for each category, `[0, 1]` where that category is one of several possible.

    >>> Boxes.exact(np.array([[1.0, 5.0], [3.0, 4.0]])).hulls(np.array([0, 0])).hi
    array([[3., 5.]])
    """

    lo: np.ndarray
    hi: np.ndarray

    def __post_init__(self) -> None:
        if self.lo.ndim != 2 or self.lo.shape != self.hi.shape:
            raise InputError(
                "lo and hi must both have shape (rows, features), "
                f"not {self.lo.shape} and {self.hi.shape}."
            )
        if not (np.isfinite(self.lo).all() and np.isfinite(self.hi).all()):
            raise InputError(
                "A range holds NaN or infinity. Give a missing value as the whole domain."
            )
        if (self.lo > self.hi).any():
            raise InputError("A range has lo above hi. Give the lower end first.")

    @classmethod
    def exact(cls, values: np.ndarray) -> Self:
        return cls(values, values)

    @classmethod
    def of_categories(cls, possible: np.ndarray) -> Self:
        """The features of one category column, from a (rows, categories) boolean array."""
        certain = possible & (possible.sum(axis=1, keepdims=True) == 1)
        return cls(certain.astype(np.float64), possible.astype(np.float64))

    @classmethod
    def concatenate(cls, parts: Sequence["Boxes"]) -> Self:
        return cls(np.concatenate([p.lo for p in parts]), np.concatenate([p.hi for p in parts]))

    def __len__(self) -> int:
        return len(self.lo)

    def __getitem__(self, rows: Rows) -> "Boxes":
        lo = self.lo[rows]
        return Boxes(lo, lo if self.hi is self.lo else self.hi[rows])

    def __repr__(self) -> str:
        return f"Boxes({len(self)} rows, {self.features} features)"

    @property
    def features(self) -> int:
        return int(self.lo.shape[1])

    def column(self, at: slice) -> ColumnValues:
        """Give the features that one column takes."""
        return ColumnValues(self.lo[:, at], self.hi[:, at])

    def contains(self, other: "Boxes") -> np.ndarray:
        """Whether each row holds the same row of `other`."""
        return np.asarray(((self.lo <= other.lo) & (other.hi <= self.hi)).all(axis=1))

    def hulls(self, group: np.ndarray) -> "Boxes":
        """The bounding box of each group, in rising order of the rows' group numbers."""
        if not len(self):
            return self
        order = np.argsort(group, kind="stable")
        starts = np.unique(group[order], return_index=True)[1]
        return Boxes(
            np.minimum.reduceat(self.lo[order], starts), np.maximum.reduceat(self.hi[order], starts)
        )


@dataclass(frozen=True, eq=False, repr=False)
class LabelSets:
    """The classes that each row is not. `ruled_out` is boolean, with shape (rows, classes).

    An exact label rules out all classes but one, and an unlabelled row rules out none. A set that
    was randomised may rule out the true class, and has its ε in `epsilon`, of shape (rows,).
    A truthful set has 0 there, and None stands for all zeros.

    >>> LabelSets.exact(np.array([2, -1]), classes=3).ruled_out
    array([[ True,  True, False],
           [False, False, False]])
    """

    ruled_out: np.ndarray
    epsilon: np.ndarray | None = None

    def __post_init__(self) -> None:
        if self.ruled_out.ndim != 2 or self.ruled_out.dtype != np.bool_:
            raise InputError("Label sets must be a boolean array of shape (rows, classes).")
        is_void, epsilon = self.ruled_out.all(axis=1), self.epsilon
        if is_void.any():
            raise InputError(
                f"The label set of {name_rows(np.flatnonzero(is_void))} (counted from 0) rules out "
                "every class. Leave at least one open."
            )
        if epsilon is not None and not (
            epsilon.shape == (len(self),) and np.isfinite(epsilon).all() and (epsilon >= 0).all()
        ):
            raise InputError("epsilon must hold a finite number of 0 or more for each label set.")

    @classmethod
    def exact(cls, codes: np.ndarray, classes: int) -> Self:
        """Make exact labels from class numbers, where -1 is an unlabelled row."""
        return cls((codes[:, None] != np.arange(classes)) & (codes[:, None] >= 0))

    @classmethod
    def unlabelled(cls, rows: int, classes: int) -> Self:
        return cls(np.zeros((rows, classes), bool))

    @classmethod
    def concatenate(cls, parts: Sequence["LabelSets"]) -> Self:
        epsilon = np.concatenate([part.epsilons for part in parts])
        ruled_out = np.concatenate([part.ruled_out for part in parts])
        return cls(ruled_out, epsilon if epsilon.any() else None)

    def __len__(self) -> int:
        return len(self.ruled_out)

    def __getitem__(self, rows: Rows) -> "LabelSets":
        return LabelSets(self.ruled_out[rows], None if self.epsilon is None else self.epsilon[rows])

    def __repr__(self) -> str:
        return f"LabelSets({len(self)} rows, {self.classes} classes)"

    @property
    def classes(self) -> int:
        return int(self.ruled_out.shape[1])

    @property
    def epsilons(self) -> np.ndarray:
        return np.zeros(len(self)) if self.epsilon is None else self.epsilon

    @property
    def sizes(self) -> np.ndarray:
        """How many classes each row rules out."""
        return np.asarray(np.einsum("rc->r", self.ruled_out, dtype=np.int64))  # `sum` is slow here

    @property
    def codes(self) -> np.ndarray:
        """Each row's class number, or -1 where the class is not certain."""
        is_exact = (self.sizes == self.classes - 1) & (self.epsilons == 0)
        return np.where(is_exact, self.ruled_out.argmin(axis=1), -1)

    def log_likelihood(self) -> np.ndarray:
        """log P(set | class) up to a constant for each row, as float32 (rows, classes).

        It is 0 for an open class. For one that is ruled out it is −ε, or −∞ if the set is
        truthful. Independent sets about one record merge by adding these.

        >>> LabelSets(np.array([[True, False]] * 2), np.array([0, 2.0])).log_likelihood().tolist()
        [[-inf, 0.0], [-2.0, 0.0]]
        """
        penalty = np.where(self.epsilons > 0, -self.epsilons, -np.inf).astype(np.float32)
        return np.where(self.ruled_out, penalty[:, None], np.float32(0))


def slices_of(rows: int, size: int) -> Iterator[slice]:
    """Cut a number of rows into slices. No rows give one empty slice."""
    return (slice(start, start + size) for start in range(0, max(rows, 1), size))


def index_type(values: int) -> np.dtype[np.signedinteger]:
    """Give the narrowest signed type that can number so many values."""
    return np.min_scalar_type(-values - 1)


def row_bytes(*parts: np.ndarray) -> np.ndarray:
    """Each row of the stacked parts as one opaque value, to sort, compare or hash whole rows."""
    stacked = np.ascontiguousarray(np.column_stack(parts))
    if stacked.dtype.kind == "f":
        stacked += 0.0  # -0.0 and 0.0 are one value
    return stacked.view(f"V{stacked.shape[1] * stacked.itemsize}").ravel()


def rank_among_equals(values: np.ndarray) -> np.ndarray:
    """How many equal values come before each one.

    >>> rank_among_equals(np.array([7, 3, 7, 7]))
    array([0, 0, 1, 2])
    """
    rank, is_first = np.zeros(len(values), np.int64), _starts_run(np.sort(values))
    if not is_first.all():
        places = np.arange(len(values))
        places -= np.maximum.accumulate(places * is_first)
        rank[np.argsort(values, kind="stable")] = places
    return rank


def locate(values: np.ndarray, among: np.ndarray) -> np.ndarray:
    """Each value's position in `among`, or -1.

    >>> locate(np.array([3, 9]), np.array([7, 3]))
    array([ 1, -1])
    """
    if not len(among):
        return np.full(len(values), -1)
    order = np.argsort(among, kind="stable")
    found = order[np.minimum(np.searchsorted(among[order], values), len(among) - 1)]
    return np.where(among[found] == values, found, -1)


def number_in_order(values: np.ndarray) -> np.ndarray:
    """A number for each distinct value, from 0 in the order of their first appearance.

    >>> number_in_order(np.array([7, 3, 7, 9]))
    array([0, 1, 0, 2])
    """
    # Bytes sort many times faster as whole numbers, eight at a time.
    words = _words(values) if values.dtype.kind == "S" else [values]
    order = np.lexsort(words).astype(index_type(len(values)))
    del words
    is_first = _starts_run(values[order])
    appears = np.zeros(len(values), bool)
    appears[order[is_first]] = True
    of_run = np.cumsum(appears, dtype=order.dtype)[order[is_first]] - 1
    numbers = np.empty(len(values), np.int64)
    numbers[order] = of_run[np.cumsum(is_first, dtype=order.dtype) - 1]
    return numbers


def _words(texts: np.ndarray) -> list[np.ndarray]:
    width = -(-texts.itemsize // 8)
    return list(np.ascontiguousarray(texts, f"S{8 * width}").view(np.uint64).reshape(-1, width).T)


def count_distinct(groups: np.ndarray, members: np.ndarray, least: int = 0) -> np.ndarray:
    """How many distinct members each of at `least` so many groups has. Both are numbered from 0.

    >>> count_distinct(np.array([0, 0, 0, 2]), np.array([5, 5, 1, 5]))
    array([2, 0, 1])
    """
    span = int(members.max(initial=0)) + 1
    pairs = np.sort(groups.astype(np.int64) * span + members)
    return np.bincount(pairs[_starts_run(pairs)] // span, minlength=least)


def count_different(values: np.ndarray) -> int:
    """Count the distinct values. For many numbers, sorting is far quicker than `np.unique`."""
    return int(np.count_nonzero(_starts_run(np.sort(values))))


def _starts_run(ordered: np.ndarray) -> np.ndarray:
    is_first = np.ones(len(ordered), bool)
    is_first[1:] = ordered[1:] != ordered[:-1]
    return is_first


def first_of_pairs(values: np.ndarray, people: np.ndarray) -> np.ndarray:
    """Where each person, numbered from 0, first has each of their values; in the values' order.

    >>> first_of_pairs(np.array([2.5, 2.5, 1.0, 2.5]), np.array([0, 0, 0, 1]))
    array([2, 0, 3])
    """
    ranks = np.unique(values, return_inverse=True)[1]
    return np.unique(ranks * (people.max(initial=0) + 1) + people, return_index=True)[1]
