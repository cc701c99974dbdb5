"""What owners sent, by the classes of docs/reference/outbound.md."""

import re
from collections import defaultdict

from google.protobuf import descriptor_pool, message_factory

from inpp.parties.computation.server.access import ALLOWED
from inpp.protocol.identity import Role
from tests.support.guides import DOCS

PAGE = DOCS / "reference" / "outbound.md"
ROWS = re.findall(r"^\| `(\w+)` \| (.+?) \| (\w+) \|", PAGE.read_text("utf-8"), re.MULTILINE)
CLASSES = {
    f"{message}.{field}": kind
    for message, fields, kind in ROWS
    for field in re.findall(r"`(\w+)`", fields)
}


def request_type(method):
    return descriptor_pool.Default().FindMethodByName(method[1:].replace("/", ".")).input_type


def values_in(message):
    for field, value in message.ListFields():
        if (name := f"{message.DESCRIPTOR.name}.{field.name}") in CLASSES:
            yield name, str(value)
        else:
            for part in [value] if hasattr(value, "ListFields") else value:
                yield from values_in(part)


def sent_by_class(study):
    """Each value, in order, by class and field."""
    sent = defaultdict(lambda: defaultdict(list))
    for method, content in study.wiretap.received:
        if Role.INPUT in ALLOWED[method]:
            message = message_factory.GetMessageClass(request_type(method)).FromString(content)
            for name, value in values_in(message):
                sent[CLASSES[name]][name].append(value)
    return sent


def in_the_open(study):
    """All that the noise does not hide: the calls, and their public fields."""
    sent = sent_by_class(study)
    assert "exact" not in sent
    sent["public"].pop("SendAnswerRequest.question", None)  # the server drew it
    calls = [method for method, _ in study.wiretap.received if Role.INPUT in ALLOWED[method]]
    return calls, dict(sent["public"])
