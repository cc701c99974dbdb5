"""The SuperNode's process. It ends with the pipe through which the daemon says what to do."""

import logging
import os
import subprocess
import sys
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import grpc

from inpp.disclosures.runs.owner import private, regression
from inpp.federated.plan import RunPlan
from inpp.federated.private.noising import NoisySums
from inpp.federated.regression.sums import RegressionSums
from inpp.home.owner import OwnerHome
from inpp.parties.input.outbox import Outbox
from inpp.parties.lifetime import when_stdin_closes
from inpp.parties.loading import long_imports
from inpp.privacy.ledger.entries import NoticeEntry
from inpp.protocol.channel import CALL_SECONDS, connect
from inpp.protocol.identity import Membership
from inpp.protocol.messages import OwnerState
from inpp.protocol.v1.federation_pb2 import OfferReply
from inpp.protocol.v1.federation_pb2_grpc import FederationServiceStub
from inpp.storage.arrays import Arrays, pack_arrays, unpack_arrays
from inpp.storage.errors import describe
from inpp.storage.values import Value
from inpp.tables import Boxes, LabelSets, Records, Schema

if TYPE_CHECKING:
    from flwr.clientapp import ClientApp

log = logging.getLogger(__name__)

FOLDER = "federation"


class NodeConfig(Value):
    """What a node needs beside its rows. `hides_points` says that those are privacy ranges."""

    home: Path
    session: str
    plan: RunPlan
    schema_toml: str
    hides_points: bool
    seed: int | None


def start_node(config: NodeConfig, rows: Records | None) -> subprocess.Popen[bytes]:
    arrays = {}
    if rows is not None:
        arrays = {"lo": rows.boxes.lo, "hi": rows.boxes.hi, "ruled_out": rows.labels.ruled_out}
        arrays["epsilon"] = rows.labels.epsilons
        if rows.people is not None:
            arrays["people"] = rows.person_numbers()
    content = pack_arrays(arrays, config.model_dump(mode="json"))
    environment = {n: value for n, value in os.environ.items() if not n.startswith("FLWR_")}
    node = subprocess.Popen(
        [sys.executable, "-P", "-m", __name__, str(len(content))],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        # The network is too small to gain from threads, and the machine is the owner's.
        env={"OMP_NUM_THREADS": "1"} | environment | {"FLWR_HOME": str(config.home / FOLDER)},
        start_new_session=True,
    )
    assert node.stdin
    with suppress(BrokenPipeError):  # the caller finds that it has ended
        node.stdin.write(content)
        node.stdin.flush()
    return node


def _training_app(config: NodeConfig, schema: Schema, arrays: Arrays) -> "ClientApp":
    import torch

    from inpp.federated.client.batches import LocalRows
    from inpp.federated.client_app import client_app

    torch.set_flush_denormal(True)  # a well-fitted row's gradient is tiny, and those are slow
    labels = LabelSets(arrays["ruled_out"], arrays["epsilon"])
    people = arrays["people"].astype(bytes) if "people" in arrays else None
    rows = Records(Boxes(arrays["lo"], arrays["hi"]), labels, people=people)
    local = LocalRows(rows, config.hides_points)
    return client_app(config.plan, schema, local, config.home / FOLDER, config.seed)


def app_at_home(
    home: OwnerHome, channel: grpc.Channel, schema: Schema, plan: RunPlan, seed: int | None
) -> "ClientApp":
    """For a private run or a regression. It reads the table when the first sum is asked for."""
    from inpp.federated.client.handler import summing_app

    folder = home.folder / FOLDER
    if plan.private:

        def tell() -> None:
            for notice in home.sent(NoticeEntry)[-1:]:
                Outbox(home, channel).notify(OwnerState(notice.state), notice.reason)

        pay = partial(private.pay, home, tell, schema, plan, seeded=seed is not None)
        return summing_app(plan, folder, NoisySums(plan, schema, folder, pay, seed))
    disclose = partial(regression.disclose, home, replace(home.study, schema=schema), plan)
    return summing_app(plan, folder, RegressionSums(schema, disclose))


def _serve(config: NodeConfig, arrays: Arrays) -> None:
    schema = Schema.from_toml(config.schema_toml, "of the study")
    with long_imports():
        from inpp.federated.flower.supernode import run_supernode
        from inpp.federated.tunnel import Tunnel

        app = _training_app(config, schema, arrays) if arrays else None
    with connect(Membership.of(config.home)) as channel:
        app = app or app_at_home(OwnerHome(config.home), channel, schema, config.plan, config.seed)

        def announce(key: bytes) -> None:
            reply = OfferReply(session=config.session, node_key=key)
            FederationServiceStub(channel).Reply(reply, timeout=CALL_SECONDS)

        run_supernode(app, Tunnel(channel, config.session, _give_up), announce)


def _give_up(reason: str) -> NoReturn:
    """There is no reason when the run is simply over."""
    if reason:
        log.warning("The federated node stops. %s", reason)
    os._exit(bool(reason))


def main() -> None:
    logging.basicConfig(format="%(asctime)s %(levelname)s %(message)s", datefmt="%F %T")
    content = sys.stdin.buffer.read(int(sys.argv[1]))
    when_stdin_closes(lambda: os._exit(1))
    try:
        arrays, header = unpack_arrays(content, "The node's rows")
        del content
        _serve(NodeConfig.model_validate(header), arrays)
    except Exception as error:
        _give_up(describe(error))
    _give_up("Flower ended its connection.")


if __name__ == "__main__":
    main()
