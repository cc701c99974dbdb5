"""What Flower's own in-memory state holds after a node has died, or has sent too much."""

from types import SimpleNamespace
from unittest.mock import Mock

import pytest
from fastapi import HTTPException

from inpp.federated.flower import housekeeping


@pytest.fixture
def state():
    from flwr.server.superlink.linkstate.in_memory_linkstate import InMemoryLinkState
    from flwr.supercore.object_store.in_memory_object_store import InMemoryObjectStore

    return InMemoryLinkState(Mock(), InMemoryObjectStore())


def tree(*numbers):
    """Each object is the parent of the next."""
    from flwr.proto.message_pb2 import ObjectTree

    children = [tree(*numbers[1:])] if numbers[1:] else []
    return ObjectTree(object_id=f"{numbers[0]:064x}", children=children)


def hold(state, objects, reply_to=None):
    state.preregister_object_tree(objects, state.start_session(1))
    (state.message_res_store if reply_to else state.message_ins_store)[objects.object_id] = Mock()
    if reply_to:
        state.message_ins_id_to_message_res_id[reply_to] = objects.object_id
    return objects.object_id


def test_a_message_that_nobody_awaits_goes_with_its_reply_and_spares_what_it_shares(state):
    awaited, abandoned = hold(state, tree(1, 9)), hold(state, tree(2, 9))
    hold(state, tree(3, 4), reply_to=awaited), hold(state, tree(5, 6), reply_to=abandoned)
    state.start_session(1)  # as for a reply that Flower did not store

    housekeeping.keep_only(state, [awaited])
    assert {int(identity, 16) for identity in state.object_store.store} == {1, 9, 3, 4}
    assert (state.num_message_ins(), state.num_message_res()) == (1, 1)
    housekeeping.keep_only(state, [])
    assert (len(state.object_store), state._object_push_sessions) == (0, {})


def test_a_node_may_push_one_reply_of_one_record(state):
    def push(objects, identity=None):
        metadata = SimpleNamespace(
            message_id=identity or objects.object_id, reply_to_message_id="1"
        )
        messages = [SimpleNamespace(metadata=metadata)]
        pushed = SimpleNamespace(messages_list=messages, message_object_trees=[objects])
        housekeeping.check_reply(state, pushed)

    push(tree(2, 3, 4))
    hold(state, tree(2, 3, 4), reply_to="1")
    for refused in ((tree(2, 5, 6),), (tree(5, 6, 7, 8),), (tree(5), "another")):
        with pytest.raises(HTTPException):
            push(*refused)
