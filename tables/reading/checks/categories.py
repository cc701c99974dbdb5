"""Whether a site's categories are those that a schema lists."""

from collections.abc import Iterator, Mapping, Sequence

from inpp.storage.errors import quoted
from inpp.tables.columns import CategoryColumn
from inpp.tables.limits import ALWAYS_NAMED
from inpp.tables.reading.checks.missing import means_missing
from inpp.tables.schema import Schema
from inpp.tables.spelling import Vocabulary, fold, likely_meant, natural_order
from inpp.tables.wording import option, share, value_options

_FEWEST_ROWS = 5  # a rarer spelling is a slip, and may be one person's own
_FEW_CATEGORIES = 6
_MOST_NAMED = 12
_CODE_PAGES = ("cp1250", "cp1251", "cp1253", "cp1254", "cp1257", "iso8859-2", "cp850", "mac-roman")


def check_categories(
    column: CategoryColumn,
    known: Mapping[str, int],
    unknown: Mapping[str, int],
    unused: Sequence[str],
    schema: Schema,
    encoding: str | None,
) -> Iterator[str]:
    """Say what is wrong with a column's categories. No row has an `unused` one.

    An inferred schema names no rare category, so some unknown ones are to be expected.
    `encoding` is the file's, if that is not Unicode.
    """
    if encoding and (page := _code_page(column, unknown, encoding)):
        yield (
            "Its letters come out wrong, and would spell the schema's categories in another "
            f"encoding. Pass {option('encoding', page)}."
        )
        return
    filled, strange = sum(known.values()) + sum(unknown.values()), sum(unknown.values())
    least = min(_FEWEST_ROWS, filled / 2)
    unused = [name for name in unused if name != column.other]
    common = natural_order(text for text, rows in unknown.items() if rows >= _FEWEST_ROWS)
    guesses = {text: likely_meant(text, unused) for text in common[:100]}
    # As many spellings as categories, of which one is unknown and one is not found: 1, 2 for 0, 1.
    is_swap = len(known) + len(unknown) <= column.cells <= _FEW_CATEGORIES and not column.other
    is_recoded = any(guesses.values()) or bool(unused and is_swap and strange >= min(3, least))
    is_coarse = schema.drafted == "coarse"
    if column.other:
        enough = max(ALWAYS_NAMED if is_coarse else _FEWEST_ROWS, filled / 50)
        is_many = sum(rows for rows in unknown.values() if rows >= enough) >= filled / 10
    else:
        enough = ALWAYS_NAMED if is_coarse else least
        is_many = strange >= max(enough, filled * (0.01 if schema.declared else 0.05))
    is_many |= strange > 0.6 * filled and (bool(unused) or not is_coarse)
    if not strange or not (is_many or is_recoded):
        return

    named = common if len(common) <= _MOST_NAMED else []
    fixes = [_fix(column.name, text, guesses[text]) for text in named]
    fixes = fixes or [value_options(column.name)]
    fate = repr(column.other) if column.other else "missing"
    said = [
        f"{share(strange / filled)} of its cells hold {quoted(named, _MOST_NAMED) or 'values'}, "
        f"which the schema does not list, and are read as {fate}.",
        f"It lists {_listing(column)}.",
    ]
    if is_recoded or not known:
        said.append("That is likely another coding of the same thing.")
    if unused and any(fold(text).isdigit() for text in known):
        said.append("The numbers that do match may mean something else here, so map them too.")
    said.append(f"Say what each means with {' '.join(fixes)}, or ask the operator to list it.")
    yield " ".join(said)


def _code_page(column: CategoryColumn, unknown: Mapping[str, int], encoding: str) -> str | None:
    """Find the code page in which the most unknown spellings are categories, if any is."""
    listed = Vocabulary(column.categories)
    saved = [text.encode(encoding, "replace") for text in unknown if not text.isascii()][:100]

    def found(page: str) -> int:
        return sum(bool(listed.matches(each.decode(page, "replace"))) for each in saved)

    best = max(_CODE_PAGES, key=found)
    return best if found(best) else None


def _fix(column: str, text: str, guess: str | None) -> str:
    if not guess and means_missing(text):
        return option("missing", f"{column}={text}")
    return option("map-value", f"{column}:{text}={guess or 'THEIRS'}")


def _listing(column: CategoryColumn) -> str:
    codes = {name: code for code, name in reversed(column.codes.items()) if code.isdigit()}
    shown = [
        repr(name) + (f" ({codes[name]})" if name in codes else "") for name in column.categories
    ]
    more = len(shown) - _MOST_NAMED
    return ", ".join(shown[:_MOST_NAMED]) + (f" and {more} more" if more > 0 else "")
