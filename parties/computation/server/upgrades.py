"""Who must upgrade, and for what. docs/reference/formats.md has the cases."""

import logging
import sqlite3
from contextlib import suppress

import grpc

from inpp.models.bundle.archive import version_of
from inpp.parties.computation.store.catalogue import bundle_path
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.members import Caller
from inpp.protocol import versions
from inpp.protocol.identity import Role
from inpp.protocol.messages import Study
from inpp.protocol.v1.models_pb2 import Model, Score
from inpp.protocol.v1.study_pb2 import Status
from inpp.storage.errors import describe

log = logging.getLogger(__name__)

_CANNOT_SCORE = "It must upgrade inpp to open this model, and will then score it."


def protocol_of(context: grpc.ServicerContext) -> int:
    return versions.protocol_in(str(dict(context.invocation_metadata()).get("user-agent")))


def remember(home: ComputeHome, caller: Caller, protocol: int) -> None:
    """So that `status` knows it while the party is away."""
    if protocol == caller.protocol:
        return
    try:
        with home.database.transaction() as connection:
            update = "UPDATE parties SET protocol = ? WHERE id = ?"
            connection.execute(update, (protocol, caller.party))
    except sqlite3.Error as error:  # a full disk should not stop models from being fetched
        log.error("Cannot note the protocol of %r. %s", caller.name, describe(error))


def check_caller(context: grpc.ServicerContext, study: Study) -> None:
    """An older party would take what it does not know for a mistake, or silently skip it."""
    if lacked := versions.lacking(protocol_of(context), study.encoding, study.schema):
        raise versions.caller_lacks(lacked)


def point_out(home: ComputeHome, status: Status) -> None:
    """In the fields that the first release prints too: a party's reason, and a declined score."""
    older = [party for party in status.parties if 0 < party.protocol < versions.PROTOCOL]
    if not older:
        return
    study, models = home.study, [(model, _version(home, model)) for model in status.models]
    for party in older:
        closed = [
            model
            for model, version in models
            if party.role != Role.LABELLER and not versions.opens_bundle(party.protocol, version)
        ]
        lacked = versions.lacking(party.protocol, study.encoding, study.schema)
        if lacked or closed:
            why = f"lacks {lacked}" if lacked else f"cannot open {closed[-1].id}"
            party.reason = f"{party.reason} It must upgrade inpp: its version {why}.".lstrip()
        for model in closed:
            answered = {*model.withdrawn, *(score.owner for score in model.scores)}
            if model.stage == 2 and party.name in {*model.owners} - answered:
                model.scores.append(Score(model=model.id, owner=party.name, declined=_CANNOT_SCORE))


def _version(home: ComputeHome, model: Model) -> int:
    with suppress(Exception):  # zipfile raises a dozen kinds. A lost model keeps nobody out.
        return version_of(bundle_path(home, model.id))
    return 1
