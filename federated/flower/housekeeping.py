"""Bounding the SuperLink's memory: it holds the messages that are awaited, and one reply to each.

Flower keeps a message to a node that has died until the run ends, and lets a node register any
number of objects. The relay bounds the size of each.
"""

from collections.abc import Collection
from typing import Any

from fastapi import HTTPException, status
from flwr.supercore.inflatable.inflatable_object import iterate_object_tree

_MOST_OBJECTS = 3  # a message, its records, and the one record that it has


def check_reply(state: Any, pushed: Any) -> None:
    """Refuse all but one reply of one record, or Flower would register objects without end."""
    metadata, tree = pushed.messages_list[0].metadata, pushed.message_object_trees[0]
    if (
        tree.object_id != metadata.message_id
        or len([*iterate_object_tree(tree)]) > _MOST_OBJECTS
        or metadata.message_id in state.message_res_store
        or not metadata.reply_to_message_id
    ):
        raise HTTPException(status.HTTP_400_BAD_REQUEST, "A message has one reply, of one record.")


def keep_only(state: Any, awaited: Collection[str]) -> None:
    """Delete every message but the `awaited`.

    Call it only when the ServerApp is about to pull, and so is fetching no earlier reply.
    """
    state.delete_messages({*state.message_ins_store} - {*awaited})
    held = {*state.message_ins_store, *state.message_res_store}
    for identity in {*state.object_store.store} - held:
        state.object_store.delete(identity)  # which spares any that a message still refers to
    for name, session in [*state._object_push_sessions.items()]:
        if not session.root_object_ids & held:
            state._cleanup_push_session(name, cleanup_messages=False)
