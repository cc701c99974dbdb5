"""Which protocol a party speaks, and what each protocol knows.

The number rises once in a release that can ask or make something that the one before cannot. A
caller gives its own in gRPC's user agent, and the server in `Study` and `Status`. The first release
gives none, and is 1.
"""

import re

from inpp.tables import Encoding, InppError, Schema

PROTOCOL = 2
USER_AGENT = f"inpp-protocol/{PROTOCOL}"

_FIRST_PRESETS = ("balanced", "strict", "paper", "as-is")


class MustUpgrade(InppError):
    """One end runs an inpp that lacks what the other asks for. The message says which."""


def protocol_in(user_agent: str) -> int:
    found = re.search(r"\binpp-protocol/([1-9][0-9]{0,3})\b", user_agent)
    return int(found[1]) if found else 1


def opens_bundle(protocol: int, version: int) -> bool:
    return protocol > 1 or version == 1


def lacking(protocol: int, encoding: Encoding, schema: Schema | None = None) -> str:
    """What a party does not know of a request, in words. It is empty if the party knows all."""
    if protocol > 1:
        return ""
    if encoding.preset not in _FIRST_PRESETS:
        return f"the preset {encoding.preset}"
    lacked = [f"the setting {name}" for name in sorted(encoding.later_fields())]
    if schema and (fields := schema.later_fields()):
        lacked.append(f"a schema with {', '.join(sorted(fields))}")
    return ", ".join(lacked)


def server_lacks(what: str) -> MustUpgrade:
    return MustUpgrade(
        f"The computation party runs an older inpp, which lacks {what}. "
        "Its operator must upgrade inpp there."
    )


def caller_lacks(what: str) -> MustUpgrade:
    return MustUpgrade(
        f"The study uses {what}, which this party's inpp lacks. Upgrade inpp on this machine."
    )
