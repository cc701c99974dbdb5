"""docs/reference/outbound.md classes all that an owner can send, and a capped one keeps to it."""

import pytest

from inpp.parties.computation.server.access import ALLOWED
from inpp.protocol.identity import Role
from inpp.tables import Encoding
from tests.support.evidence import describe
from tests.support.study import LocalStudy
from tests.support.tables import PEOPLE, save, visits
from tests.support.tallies import settle, steward
from tests.support.wire import CLASSES, request_type, sent_by_class

pytestmark = pytest.mark.usefixtures("forked")


def fields_of(message):
    """A field that is classed stands for all that is inside it."""
    for field in message.fields:
        if (name := f"{message.name}.{field.name}") in CLASSES or not field.message_type:
            yield name
        else:
            yield from fields_of(field.message_type)


def test_every_field_that_an_owner_can_send_is_classed():
    methods = [name for name, roles in ALLOWED.items() if {Role.INPUT, None} & {*roles}]
    assert {name for each in methods for name in fields_of(request_type(each))} == {*CLASSES}
    assert {*CLASSES.values()} == {"public", "random", "charged", "exact"}


def all_sent(folder, frame):
    """By class and field, over the life of a study."""
    with LocalStudy(folder, encoding=Encoding.of("private")) as study:
        home = study.owner("north", frame, PEOPLE, approval="auto", record_epsilon=6.0)
        settle(home)
        study.train(wait_seconds=0)
        settle(home)
        describe(study, home)
        save(frame[frame["patient"] != frame["patient"].iloc[0]], home.table_path)
        steward(home, "erase", "--yes")
        study.operator.request(Encoding.of("balanced"))
        settle(home)
        steward(home, "withdraw", "--yes")
    return sent_by_class(study)


def test_under_a_cap_only_the_charged_fields_depend_on_the_table(tmp_path):
    odd = visits(9, each=1, first=700).assign(diagnosis=visits(1)["diagnosis"].iloc[0])
    one, other = all_sent(tmp_path / "a", visits(150, each=3)), all_sent(tmp_path / "b", odd)
    assert "exact" not in {*one, *other}
    assert {"Chunk.data", "Histogram.counts"} <= {*one["charged"]}
    assert {"ReportStateRequest.reason", "Summary.settings"} <= {*one["public"]}
    for sent in (one, other):
        del sent["public"]["SendAnswerRequest.question"]  # the server drew it
    assert one["public"] == other["public"]
