"""The units in which sites commonly record one quantity, and the option that converts them."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import permutations

import numpy as np

from inpp.tables.spelling import fold_unit
from inpp.tables.wording import option

# Words that name a quantity, and its units. Each is given as so many of the smallest.
_QUANTITIES: dict[str, dict[str, float]] = {
    r"weigh|mass|\bwt\b": {"kg": 1000, "lb": 453.59237, "g": 1},
    r"height|length|waist|hip|circumf|size|diam|\bht\b": {"cm": 10, "in": 25.4, "m": 1000, "mm": 1},
    r"pressure|bp|systol|diastol|pa?c?o2": {"mmHg": 1, "kPa": 7.50062},
    r"\bage\b": {"years": 365.25, "months": 30.4375, "weeks": 7, "days": 1},
    r"hour|day|week|minute|time|duration|stay|delay": {
        "days": 86_400,
        "hours": 3_600,
        "minutes": 60,
        "weeks": 604_800,
        "seconds": 1,
    },
    r"gluc|sugar|glyc|\b(glu|fpg|fbs)\b": {"mg/dL": 1, "mmol/L": 18},
    r"chol|[hl]dl": {"mg/dL": 1, "mmol/L": 38.67},
    r"trigl|\b(tg|trig)\b": {"mg/dL": 1, "mmol/L": 88.57},
    r"crea|\bs?cr\b": {"µmol/L": 1, "mg/dL": 88.4},
    r"bili": {"µmol/L": 1, "mg/dL": 17.1},
    r"calcium": {"mg/dL": 1, "mmol/L": 4.008},
    r"ha?emoglobin|\bhg?b\b|\balb|protein": {"g/L": 1, "g/dL": 10},
    r"crp|reactive": {"mg/L": 1, "mg/dL": 10},
    r"percent|pct|fraction|saturation|ha?ematocrit|\b(spo2|fio2|lvef|hct)\b": {
        "%": 1,
        "fractions of 1": 100,
    },
}
_ALSO_WRITTEN = {
    "kg": "kgs kilo kilos kilogram kilograms",
    "lb": "lbs pound pounds",
    "g": "gram grams",
    "cm": "centimetres centimeters",
    "m": "metres meters",
    "in": "inch inches",
    "years": "y yr yrs year",
    "months": "mo month",
    "weeks": "wk week",
    "days": "d day",
    "hours": "h hr hrs hour",
    "minutes": "mins minute",
    "seconds": "sec second",
    "%": "percent",
    "c": "celsius degc",
    "f": "fahrenheit degf",
}
_USUAL = {word: unit for unit, words in _ALSO_WRITTEN.items() for word in words.split()}
_KNOWN = {fold_unit(unit) for units in _QUANTITIES.values() for unit in units} | {"c", "f", "bpm"}
_IN_BRACKETS = re.compile(r"[(\[](?:in )?([^()\[\]]{1,20})[)\]][\s:?]*$")
_RATIO = re.compile(r"[\w^*]{0,7}(/[\w.^]{1,7}){1,2}")
_DIVISORS = {"mg", "g", "kg", "l", "dl", "ml", "ul", "min", "h", "d", "day", "m2", "mm3", "mol"}


@dataclass(frozen=True)
class Conversion:
    """A value in `source`, times `factor` and plus `offset`, is the value in `target`."""

    source: str
    target: str
    factor: float
    offset: float = 0

    def apply(self, values: np.ndarray) -> np.ndarray:
        return values * self.factor + self.offset

    def option(self, column: str) -> str:
        """Write the option that applies it to a column.

        >>> Conversion("µmol/L", "mg/dL", 1 / 88.4).option("creatinine")
        '--scale creatinine=1/88.4'
        """
        spellings = f"{self.factor:.10g}", f"1/{1 / self.factor:.10g}"
        factor = min(spellings, key=len) + (f"{self.offset:+.10g}" if self.offset else "")
        return option("scale", f"{column}={factor}")


_TEMPERATURES = Conversion("°F", "°C", 5 / 9, -160 / 9), Conversion("°C", "°F", 1.8, 32)


def usual_unit(text: str) -> str:
    """One spelling for each unit.

    >>> usual_unit("Kilograms"), usual_unit("µmol / L"), usual_unit("°C") == usual_unit("Celsius")
    ('kg', 'umol/l', True)
    """
    folded = fold_unit(text)
    return _USUAL.get(folded, folded)


def is_unit(text: str) -> bool:
    unit = usual_unit(text)
    return unit in _KNOWN or bool(_RATIO.fullmatch(unit) and unit.rpartition("/")[2] in _DIVISORS)


def unit_in(text: str) -> str:
    """The unit in the brackets that end a description, if they hold one.

    >>> unit_in("Creatinine (mg/dL)"), unit_in("Eats out (dinner/lunch)")
    ('mg/dL', '')
    """
    found = _IN_BRACKETS.search(text)
    return found[1].strip() if found and is_unit(found[1]) else ""


def conversions(about: str, target: str = "") -> Iterator[Conversion]:
    """List the usual conversions of the quantity that `about` names, into `target` if known."""
    words = re.sub(r"(?<=[a-z])(?=[A-Z])|[\W_]+", " ", about).lower()
    if usual_unit(target) == "%":
        words += " percent"
    found = [*_TEMPERATURES] if "temp" in words or usual_unit(target) in ("c", "f") else []
    for pattern, units in _QUANTITIES.items():
        if re.search(pattern, words):
            found += _between(units)
    return (each for each in found if not target or usual_unit(each.target) == usual_unit(target))


def advise_conversion(column: str, source: str, target: str) -> str:
    """The option that turns a column's `source` into `target`, with the factor if that is known."""
    if found := find_conversion(column, source, target):
        return found.option(column)
    return f"{option('scale', f'{column}=FACTOR')} (the factor is 1 if they are the same)"


def find_conversion(column: str, source: str, target: str) -> Conversion | None:
    certain = [
        conversion
        for units in _QUANTITIES.values()
        if not any("mol" in unit for unit in units)  # there the factor depends on the substance
        for conversion in _between(units)
    ]
    wanted = usual_unit(source), usual_unit(target)
    for each in (*conversions(column, target), *certain):
        if (usual_unit(each.source), usual_unit(each.target)) == wanted:
            return each
    return None


def _between(units: dict[str, float]) -> list[Conversion]:
    return [
        Conversion(one, other, units[one] / units[other]) for one, other in permutations(units, 2)
    ]
