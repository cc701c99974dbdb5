"""The largest tables that inpp reads."""

from inpp.storage.errors import InputError

MAX_ROWS = 10_000_000
MAX_COLUMNS = 2_000
MAX_CLASSES = 1_000
MAX_CATEGORIES = 1_000
MAX_CELLS = 10_000
MAX_TALLIES = 25_000
MAX_EPSILON = 20  # beyond it a randomised label is all but certain to be true

# A coarse schema names what this many people hold. Up to so many more are drawn for each name.
FEWEST_NAMED, NAMING_SPREAD = 10, 4
ALWAYS_NAMED = FEWEST_NAMED + NAMING_SPREAD

# An interval column takes two of a file's columns, and labels and ids take a few more.
MAX_FILE_COLUMNS = 2 * MAX_COLUMNS + 100
# Titles, the header and empty lines are not rows.
MAX_FILE_LINES = MAX_ROWS + 1_000

_HELD = {
    "columns": (MAX_COLUMNS, "Leave out those that the study does not need, as with --drop."),
    "categories": (MAX_CATEGORIES, "Join them into broader ones, or leave it out with --drop."),
    "classes": (MAX_CLASSES, "Join them into broader ones, or name another label."),
    "codes for missing": (MAX_CATEGORIES, "List only those that the tables use."),
    "codes": (10 * MAX_CATEGORIES, "List only those that the tables use."),
}


def check_size(source: str, *, lines: int = 0, columns: int = 0) -> None:
    """Refuse an oversized file, from counts that are known before it is parsed."""
    if lines > MAX_FILE_LINES:
        raise InputError(
            f"{source} has more than the {MAX_ROWS:,} rows that inpp reads. "
            "Use a sample, or split it between several input parties."
        )
    if columns > MAX_FILE_COLUMNS:
        raise InputError(
            f"{source} has {columns:,} columns, and inpp reads {MAX_COLUMNS:,} features. "
            "Export only the columns that the study needs."
        )


def check_count(subject: str, count: int, things: str) -> None:
    """Refuse more columns, categories or classes than a schema holds."""
    most, fix = _HELD[things]
    if count > most:
        raise InputError(f"{subject} has {count:,} {things}, and a schema holds {most:,}. {fix}")
