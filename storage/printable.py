"""Text from a file or a peer, made safe to show."""

import unicodedata

_SPELLING = "\u00ad\u200c\u200d"  # the soft hyphen, and the joiners that Persian and emoji need
_STEERING = ("Cc", "Cf", "Cs", "Zl", "Zp")  # controls, formats, surrogates and separators


def plain(text: str) -> str:
    """Replace each character that could steer a terminal, or reorder or hide text, with U+FFFD.

    Line feeds stay, and so do spaces of all kinds.
    """
    steering = filter(_steers, set(text))
    return text.translate(dict.fromkeys(map(ord, steering), "\ufffd"))


def _steers(character: str) -> bool:
    is_kept = character == "\n" or character in _SPELLING
    return not is_kept and unicodedata.category(character) in _STEERING
