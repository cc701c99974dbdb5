"""The audit log: who did what, hash-chained and signed with the study's key."""

from inpp.parties.computation.store.audit.entries import (
    SERVER,
    Event,
    events,
    local_user,
    note,
    record,
)

__all__ = ["SERVER", "Event", "events", "local_user", "note", "record"]
