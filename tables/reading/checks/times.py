"""Whether a site's times to an event are in the study's unit, and reach its horizon."""

from collections.abc import Iterator

import numpy as np

from inpp.tables.axes import OTHER_UNIT, STILL_FOLLOWED, TimeAxis
from inpp.tables.reading.checks.missing import is_written_as_code, likely_missing
from inpp.tables.reading.checks.numbers import describe_codes
from inpp.tables.wording import option

_FEWEST_FOLLOWED = 5


def check_times(axis: TimeAxis, times: np.ndarray, fewest: int) -> Iterator[str]:
    """Judge one time of each person. A code for missing counts if the `fewest` people have it.

    A draft knows the study's follow-up. A dictionary has only the horizon, and perhaps a range.
    """
    column, expected = axis.column, axis.follow_up or axis.horizon
    # The end of a study stands apart too, but is not written like a code.
    codes = [*filter(is_written_as_code, likely_missing(times, (-np.inf, np.inf)))]
    yield from describe_codes(column.name, codes, times, fewest)
    usual = np.quantile(times, 1 - STILL_FOLLOWED)
    is_longer = usual > (column.range[1] if column.range else OTHER_UNIT * expected)
    if is_longer or usual < expected / OTHER_UNIT:
        yield (
            f"The follow-up is far {'longer' if is_longer else 'shorter'} than the study's "
            f"{'usual one' if axis.follow_up else 'horizon'}, {expected:g}, as when the unit is "
            "days at one site and months at another. Convert it with "
            f"{option('scale', f'{column.name}=FACTOR')}: 30.4375 turns months into days, and "
            "0.032854 days into months."
        )
    elif not axis.follow_up and (times > axis.middles[-1]).sum() < _FEWEST_FOLLOWED:
        yield (
            f"The horizon, {axis.horizon:g}, is beyond the follow-up of nearly everyone here. "
            "Unless other sites reach it, the risks by then would be too low. Ask the operator "
            "for a shorter --horizon."
        )
