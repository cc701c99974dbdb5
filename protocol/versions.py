"""The protocol number, which the parties of a study must share.

It rises once in each release that changes the wire. A caller gives its own in gRPC's user agent,
and the server in `Study` and `Status`. Release 0.1 gives none, and is 1.
"""

import re

from inpp.storage.errors import InppError

PROTOCOL = 3
USER_AGENT = f"inpp-protocol/{PROTOCOL}"


def protocol_in(user_agent: str) -> int:
    found = re.search(r"\binpp-protocol/([1-9][0-9]{0,3})\b", user_agent)
    return int(found[1]) if found else 1


def check_protocol(*, caller: int = PROTOCOL, server: int = PROTOCOL) -> None:
    """Refuse a peer of another protocol, which would skip the settings that it does not know."""
    if caller < server:
        raise InppError(
            "This party runs an older inpp than the computation party, and must upgrade. Until "
            "then it can only withdraw and erase."
        )
    if caller > server:
        raise InppError(
            "The computation party runs an older inpp than this party. Its operator must upgrade "
            "inpp there. Until then an owner can only withdraw and erase."
        )
