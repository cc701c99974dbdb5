"""Dates and durations in SPSS, Stata and SAS files: numbers that only a display format explains."""

import re
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from inpp.tables.reading.formats.arrow import as_text

_DAY = 86_400
_MICROSECONDS = 1e6
_FIRST_DAY, _LAST_DAY = np.datetime64("0001-01-01"), np.datetime64("9999-12-31")
_LONGEST = 1e12  # seconds, beyond which microseconds overflow


@dataclass(frozen=True)
class Display:
    """A stored 1 is so many `seconds`, counted from the `epoch` unless it is a duration.

    A date without `seconds`, such as a count of quarters, is spelled as it is stored.
    """

    is_date: bool
    seconds: float | None = None
    epoch: str | None = None

    def spell(self, stored: pa.ChunkedArray) -> pa.ChunkedArray:
        """Write each number as its date or duration. One that no calendar has stays a number."""
        if self.seconds is None:
            return as_text(stored)
        seconds = stored.cast(pa.float64(), safe=False).to_numpy() * self.seconds
        low, high = -_LONGEST, _LONGEST
        if self.epoch:
            epoch = np.datetime64(self.epoch, "us")
            low, high = ((day - epoch) / np.timedelta64(1, "s") for day in (_FIRST_DAY, _LAST_DAY))
        fits = (seconds >= low) & (seconds <= high)
        spans = np.round(np.where(fits, seconds, 0) * _MICROSECONDS).astype("timedelta64[us]")
        spelled = as_text(pa.chunked_array([epoch + spans if self.epoch else spans]))
        return pc.if_else(fits, spelled, as_text(stored))


_DURATION, _CLOCK = Display(False, 1), Display(True, 1)
_LANGUAGE = (
    "(EUR|AFR|CAT|CRO|CSY|DAN|DES|DEU|ENG|ESP|FIN|FRA|FRS|HUN|ITA|MAC|NLD|NOR|POL|PTG|RUS|SLO|SVE)"
)
# For each program, the first pattern that a format's name matches says what it shows.
_SPSS = {
    "[DM]?TIME": _DURATION,
    "[AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR": Display(True, 1, "1582-10-14"),
}
_SAS = {
    "TIME|HHMM|HOUR|MMSS": _DURATION,
    "TOD|TIMEAMPM|NLTIM(E|AP)|([BE]|IS)8601(TM|TZ|TX|LZ)": _CLOCK,
    rf"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|NLDATM\w*|{_LANGUAGE}DFDT"
    "|([BE]|IS)8601(DT|DN|DZ|DX|LX)": Display(True, 1, "1960-01-01"),
    rf"DATE|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|MONYY|YYMON|NLDATE\w*|{_LANGUAGE}DF\w+"
    "|(WORD|WEEK)DAT[EX]|(YY)?WEEK[UVW]|JULIAN|JULDAY|PDJUL[GI]|([BE]|IS)8601DA|HDATE|HEBDATE"
    "|MINGUO|NENGO|YEAR|QTRR?|MONTH|MONNAME|DAY|WEEKDAY|DOWNAME": Display(True, _DAY, "1960-01-01"),
}
_STATA = {
    r"%-?t[cC]([HhMSs:._]|[ap]\.?m\.?|AM)*[HhS]([HhMSs:._]|[ap]\.?m\.?|AM)*": Display(False, 0.001),
    "%-?t[cC].*": Display(True, 0.001, "1960-01-01"),
    "%-?t?d.*": Display(True, _DAY, "1960-01-01"),
    "%-?t[wmqhyb].*": Display(True),
}
_BY_KIND = {"sav": _SPSS, "por": _SPSS, "dta": _STATA, "sas7bdat": _SAS, "xport": _SAS}


def format_name(written: str) -> str:
    """Take the width and the decimals off a format of SPSS or SAS."""
    return re.sub(r"[\d.]*$", "", written.upper())


def display_of(kind: str, written: str | None) -> Display | None:
    """Look up a variable's display format, unless it shows a plain number.

    >>> display_of("dta", "%tdDD/NN/CCYY").seconds, display_of("xport", "ddmmyyp10.").seconds
    (86400, 86400)
    >>> display_of("sav", "DTIME11.2").is_date, display_of("sav", "F8.2")
    (False, None)
    """
    name = (written or "") if kind == "dta" else format_name(written or "")
    return next((how for form, how in _BY_KIND[kind].items() if re.fullmatch(form, name)), None)
