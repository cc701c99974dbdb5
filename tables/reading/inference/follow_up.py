"""Knowing the time to an event or to censoring, which is an outcome and no predictor."""

import re

import numpy as np

from inpp.tables.limits import FEWEST_NAMED
from inpp.tables.wording import option

_MANY_TIMES = 12
_TIME = "time|duration|length|period|days?|weeks?|months?|years?|hours?|mos?|yrs?|wks?|hrs?|[tdmy]"
_FILLER = (
    "in|of|at|the|total|overall|since|from|baseline|randomi[sz]ation|enrol+ment|entry|diagnosis"
)
_EVENT = (
    "death|died|dead|event|censor(ed|ing)?|cens|relapse|recurrence|progression|failure|outcome"
    "|endpoint|readmission|mortality"
)
_WATCH = "(last ?)?(follow(ed)? ?up|fup?|contact)"
# What is left of a name without its words for time. The first needs none of those beside it.
_ALONE = re.compile(r"follow ?up|tte|futime|survtime|stime|persontime|pyears|pyrs|survival")
_WITH_TIME = re.compile(
    r"(last ?)?(follow(ed)? ?up|fup?)|surv(ival|ived)?|os|[pdre]fs|dss|[dp]fi|tte|person|risk"
    r"|observ(ed|ation)|(event|disease|progression|relapse|recurrence) free( survival)?"
    rf"|(to|until) ({_EVENT}|{_WATCH})( or)?( ({_EVENT}|{_WATCH}))?"
    r"|alive|death|event|censor(ed|ing)?"
)
_RUN_TOGETHER = re.compile(
    r"^(follow_?up|fup?|surv(?:ival)?|os|event)(time|days|months|years)$|^(time|days)(to)(\w+)$"
)
_STATUS = re.compile(rf"\b({_EVENT}|status|deceased|delta|surv\w*|alive|vital)\b")


def names_follow_up(text: str, label: str) -> bool:
    """Whether a column's name or description says that it is one.

    >>> [names_follow_up(name, "died") for name in ("FU_days", "Time to death (months)", "time")]
    [True, True, True]
    >>> [names_follow_up(name, "died") for name in ("time_to_needle", "followup_sbp", "days")]
    [False, False, False]
    """
    words, outcome = _words(text), " ".join(_words(label))
    timed = [word for word in words if re.fullmatch(_TIME, word)]
    rest = " ".join(w for w in words if w not in timed and not re.fullmatch(_FILLER, w))
    if not timed:
        return bool(_ALONE.fullmatch(rest))
    if not rest:
        return "time" in timed and "since" not in words and bool(_STATUS.search(outcome))
    return bool(_WITH_TIME.fullmatch(rest)) or rest in (f"to {outcome}", f"until {outcome}")


def names_time(name: str) -> bool:
    return any(re.fullmatch(_TIME, word) for word in _words(name))


def looks_censored(name: str, times: np.ndarray, classes: np.ndarray) -> bool:
    """Whether a column of times goes with two classes as follow-up does, whatever its name.

    Either one class stops early while the other runs to a common end, or the name is only a word
    for time and one class has far shorter ones.
    """
    common = np.flatnonzero(np.bincount(classes) >= FEWEST_NAMED)
    if len(common) != 2 or len(np.unique(times)) < _MANY_TIMES:
        return False
    parts = (times[classes == each] for each in common)
    short, long = sorted(parts, key=lambda part: float(np.median(part)))
    end = np.median(long)
    if (long == end).mean() >= 0.6 and (short < end).mean() >= 0.9:
        return True
    is_bare = all(re.fullmatch(_TIME, word) and len(word) > 1 for word in _words(name))
    return (is_bare or name == "t") and bool((short < end).mean() >= 0.8)


def describe_follow_up(name: str) -> str:
    return (
        "it looks like the time to the event or to censoring, and as a predictor it would give the "
        f"label away. To model the time to the event, pass {option('time', name)}. If the column "
        f"is known when a prediction is made, pass {option('keep', name)}."
    )


def _words(text: str) -> list[str]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", text).lower()
    words = re.findall(r"[^\W\d_]+", spaced)
    if len(words) == 1 and (joined := _RUN_TOGETHER.match(words[0])):
        return [word for word in joined.groups() if word]
    return words
