"""The one spelling of a value that a file stores with its type, whatever the format."""

import datetime
from decimal import Context, Decimal

_EXACT = 2**53  # beyond it, a float's last digits are no longer the number's


def spell(value: object) -> str:
    """Write a stored value as a CSV file would hold it.

    >>> [spell(each) for each in (198001011234.0, Decimal("0E-10"), b"ok", 1.5e-7, None)]
    ['198001011234', '0', 'ok', '1.5e-07', '']
    >>> spell(datetime.datetime(2024, 3, 1)), spell(datetime.timedelta(hours=36))
    ('2024-03-01', '129600 seconds')
    """
    match value:
        case str():
            return value
        case float() if value.is_integer() and abs(value) <= _EXACT:
            return str(int(value))
        case float():
            return "" if value != value else repr(value)
        case None:
            return ""
        case Decimal():
            return f"{value.normalize(Context(prec=80)):zf}"
        case bytes():
            return _decode(value)
        case datetime.datetime():
            return str(value).removesuffix(" 00:00:00")
        case datetime.timedelta():
            return f"{spell(value.total_seconds())} seconds"
    return str(value)


def _decode(content: bytes) -> str:
    try:
        text = content.decode()
    except UnicodeDecodeError:
        return content.hex()
    return text if text.isprintable() else content.hex()
