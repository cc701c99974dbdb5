"""Following a message as a user would: by pasting the options that it spells out."""

import re
import shlex

_OPTION = re.compile(r"(--(?:scale|missing|map-value|map-column|encoding)) ('[^']*'|\S*[^\s.,;])")


def options_in(message):
    found = [[flag, *shlex.split(value)] for flag, value in _OPTION.findall(message)]
    complete = [pair for pair in found if not re.search("YOURS|THEIRS|FACTOR|CODE|WORD", pair[1])]
    return [word for pair in complete for word in pair]
