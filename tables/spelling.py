"""When two spellings are the same name."""

import difflib
import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from decimal import Context, Decimal

END_SUFFIXES = (("_lo", "_hi"), ("_min", "_max"))
SET_COLUMN = "not_label"  # holds the classes that a record is not, such as `cat|dog`

GAP_PATTERN = (
    r"|\?|na|n/a|nan|null|<na>|\(null\)|\\n"  # as R, pandas and databases write a gap
    r"|\.[a-z_]"  # Stata's and SAS's
    # A spreadsheet's errors in any language, such as #DIV/0!
    r"|#[¡¿]?[^\s\d#!?][^\s#!?]{2,7}[!?]|#(n/[abd]|nv|i/t|н/д|getting_data)|err:5\d\d"
)

TRANSPORT_ZERO = r"-?5[.,](39\d*|40*)e-0?79"  # 16^-65, to any number of digits

_GAP = re.compile(GAP_PATTERN)
_STARTS_NO_GAP = re.compile(r"[0-9a-df-mo-zA-DF-MO-Z]")  # spares folding a million ids
_NUMBER = re.compile(r"[+-]?(\d{1,30}\.?\d{0,30}|\.\d{1,30})(e[+-]?\d\d?)?")
_TIME = re.compile(r"0?(\d\d?:\d\d)(:00)?")  # a titre of 1:20 becomes 01:20:00
_AS_TEXT = re.compile(r"""'(.+)|="(.+)\"""")
_YES = "yes y true t 1 checked ja oui si sí sì wahr vrai verdadero vero"
_NO = "no n false f 0 unchecked nein nee non falsch faux falso"
_TRUTHS = dict.fromkeys(_YES.split(), True) | dict.fromkeys(_NO.split(), False)
_NUMERAL = re.compile(r"[ivx]+")
_WHOLE_NUMBER = re.compile(r"(-?\d+)[.,]0+")
_DECIMAL_COMMA = re.compile(r"-?\d+,\d+")
_INVISIBLE = dict.fromkeys(map(ord, "\u200b\u200e\u200f\u2060\ufeff"))


def fold(text: str) -> str:
    """Drop what varies between typists: case, spacing, a final full stop, `1.0` for `1`.

    >>> fold(" Iris  Setosa."), fold("2.0")
    ('iris setosa', '2')
    """
    text = " ".join(unicodedata.normalize("NFKC", text).translate(_INVISIBLE).casefold().split())
    text = text.replace("\u2212", "-").replace("\u2019", "'")
    if text[:2] in ("'=", "'+", "'-", "'@"):
        text = text[1:]  # a spreadsheet's mark for "this is text"
    if whole := _WHOLE_NUMBER.fullmatch(text):
        return whole[1]
    if _DECIMAL_COMMA.fullmatch(text):
        return text.replace(",", ".")
    return text.removesuffix(".") or text


def unmarked(text: str) -> str:
    """Strip the marks that tell a spreadsheet to keep leading zeros: `'007` or `="007"`."""
    marked = _AS_TEXT.fullmatch(text)
    return (marked[1] or marked[2]) if marked else text


def fold_code(text: str) -> str:
    """Fold as `fold` does, and make a number the same however a spreadsheet saved it.

    >>> fold_code("008.450"), fold_code("0E-10"), fold_code("1e+05")
    ('8.45', '0', '100000')
    """
    text = fold(unmarked(text))
    if time := _TIME.fullmatch(text):
        return time[1]
    if re.fullmatch(TRANSPORT_ZERO, text):
        return "0"
    if not _NUMBER.fullmatch(text):
        return text
    return f"{Decimal(text).normalize(Context(prec=60)):zf}"


def fold_header(text: str) -> str:
    """Fold as `fold` does, and make `Petal Length`, `petal_length` and `petal-length` one."""
    return re.sub(r"(?<=\w)[ _-]+(?=[\w(])", "_", fold(text))


def fold_unit(text: str) -> str:
    """Fold as `fold` does, and drop the spellings of a unit that keyboards force on people.

    >>> fold_unit("µmol / L"), fold_unit("kg/m^2") == fold_unit("kg/m²")
    ('umol/l', True)
    """
    return re.sub(r"[ ^°]", "", fold(text)).replace("\u03bc", "u").replace("mcg", "ug")


def as_name(label: object) -> str:
    """A DataFrame's name for a column or a class, as text.

    >>> as_name(7), as_name(("pressure", "mean"))
    ('7', 'pressure mean')
    """
    return " ".join(map(str, label if isinstance(label, tuple) else [label])).strip()


def spellings_of(name: str) -> list[str]:
    """Every header under which a file may hold the column `name`."""
    return [name, *(name + suffix for pair in END_SUFFIXES for suffix in pair)]


def interval_name(header: str) -> str | None:
    """`NAME`, if the header is one end of it, such as `NAME_lo` or `NAME_max`."""
    for suffix in spellings_of("")[1:]:
        if fold_header(header).endswith(suffix):
            return header[: -len(suffix)].rstrip(" _-") or None
    return None


def truth(text: str) -> bool | None:
    """Whether it is a way of writing yes or no, and which."""
    return _TRUTHS.get(fold(text))


def likely_meant(text: str, names: Sequence[str]) -> str | None:
    """The one name that `text` shortens, lengthens or misspells. It is only fit to suggest.

    >>> likely_meant("F", ["female", "male"]), likely_meant("Nroth", ["north", "south"])
    ('female', 'north')
    >>> likely_meant("II", ["I", "IV"]), likely_meant("type 1", ["type 2"])
    (None, None)
    """
    own = re.sub(r"[\W_]", "", fold(text))
    found = []
    for name in names:
        other = re.sub(r"[\W_]", "", fold(name))
        short, long = sorted((own, other), key=len)
        same_digits = re.sub(r"\D", "", own) == re.sub(r"\D", "", other)
        if not short or _NUMERAL.fullmatch(long) or not same_digits:
            continue
        is_slip = len(short) > 3 and len(long) - len(short) < 2 and short[0] == long[0]
        if (long.startswith(short) and not short.isdigit()) or (
            is_slip and difflib.SequenceMatcher(None, own, other).ratio() >= 0.8
        ):
            found.append(name)
    return found[0] if len(found) == 1 else None


def is_gap(text: str) -> bool:
    return not _STARTS_NO_GAP.match(text) and bool(_GAP.fullmatch(fold(text)))


class Vocabulary:
    """Finds a spelling among names: as written if it is there, or else folded.

    Among `codes`, it is then sought as a number, so that `8.45` finds `008.45`.
    """

    def __init__(self, names: Iterable[str], *, headers: bool = False, codes: bool = False) -> None:
        folds: list[Callable[[str], str]] = [str, fold_header if headers else fold]
        if codes:
            folds.append(fold_code)
        self._by_fold: dict[Callable[[str], str], dict[str, list[int]]] = {f: {} for f in folds}
        for position, name in enumerate(names):
            for spell, positions in self._by_fold.items():
                positions.setdefault(spell(name), []).append(position)
        self.has_bar = any("|" in name for name in self._by_fold[str])

    def matches(self, text: str) -> list[int]:
        for spell, positions in self._by_fold.items():
            if positions and (found := positions.get(spell(text))):
                return found
        return []

    def find(self, text: str) -> int | None:
        """The position of the one name that `text` spells, if there is just one."""
        found = self.matches(text)
        return found[0] if len(found) == 1 else None


def natural_order(names: Iterable[str]) -> list[str]:
    """Sort as a person would: 2 before 10, whatever the case."""

    def key(name: str) -> list[tuple[str, int]]:
        parts = re.findall(r"(\D*)(\d{0,18})", fold(name))
        return [(text, int(digits or -1)) for text, digits in parts]

    return sorted(sorted(names), key=key)
