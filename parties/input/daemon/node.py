"""The SuperNode's process. It ends with the pipe through which the daemon says what to do."""

import logging
import os
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, NoReturn

import grpc

from inpp.disclosures.kind import Asked, Kind, P
from inpp.disclosures.runs.owner.private import PAYMENT
from inpp.disclosures.runs.owner.regression import FIRST_SUM
from inpp.federated.plan import RunPlan
from inpp.federated.private.noise import NoisySums
from inpp.federated.private.sums import PrivateRows
from inpp.federated.regression.sums import RegressionSums
from inpp.home.owner import RUN_FOLDER, OwnerHome
from inpp.parties.input.gate.admission import admit
from inpp.parties.input.gate.dispatch import Gate
from inpp.parties.lifetime import when_stdin_closes
from inpp.parties.loading import long_imports
from inpp.privacy.policy import Refusal
from inpp.protocol.channel import connect
from inpp.storage.arrays import Arrays, pack_arrays, unpack_arrays
from inpp.storage.errors import InputError, describe
from inpp.storage.values import Value
from inpp.tables import Boxes, LabelSets, Records, Schema

if TYPE_CHECKING:
    from flwr.clientapp import ClientApp

log = logging.getLogger(__name__)


class NodeConfig(Value):
    """What a node needs beside its rows. `hides_points` says that those are privacy ranges."""

    home: Path
    study_folder: Path
    session: str
    plan: RunPlan
    schema_toml: str
    hides_points: bool
    seed: int | None

    @property
    def folder(self) -> Path:
        return self.study_folder / RUN_FOLDER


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
        env={"OMP_NUM_THREADS": "1"} | environment | {"FLWR_HOME": str(config.folder)},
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
    return client_app(config.plan, schema, local, config.folder, config.seed)


def app_at_home(
    home: OwnerHome, channel: grpc.Channel, schema: Schema, plan: RunPlan, seed: int | None
) -> "ClientApp":
    """Make the app of a private run or a regression. Its first sum passes the gate again."""
    from inpp.federated.client.handler import summing_app

    def pay() -> PrivateRows:
        payment = begin(home, PAYMENT, Asked(plan, seed=seed))
        # The study hears of the charge before any sum, so no card can be signed without it.
        Gate(home, channel).report_spending()
        return payment.paid_rows()

    def count() -> Records:
        rows = begin(home, FIRST_SUM, Asked(plan, seed=seed)).part.rows
        Gate(home, channel).report_spending()  # which now names sums outside the guarantee
        return rows

    folder = home.run_folder
    sums = (
        NoisySums(plan, schema, folder, pay, seed)
        if plan.private
        else RegressionSums(schema, plan, count)
    )
    return summing_app(plan, folder, sums)


def begin(home: OwnerHome, kind: Kind[RunPlan, P], asked: Asked[RunPlan]) -> P:
    verdict = admit(home, kind, asked)
    if verdict.reasons:
        raise InputError(" ".join(verdict.reasons))
    if verdict.waits:
        raise Refusal("The owner's steward has not approved this run.")
    return verdict.proposal


def _serve(config: NodeConfig, arrays: Arrays) -> None:
    schema = Schema.from_toml(config.schema_toml, "of the study")
    with long_imports():
        from inpp.federated.flower.supernode import run_supernode

        app = _training_app(config, schema, arrays) if arrays else None
    home = OwnerHome(config.home, config.study_folder)
    with connect(home.membership) as channel:
        app = app or app_at_home(home, channel, schema, config.plan, config.seed)
        run_supernode(app, *Gate(home, channel).join_run(config.plan.run, config.session, _give_up))


def _give_up(reason: str) -> NoReturn:
    """End the process. There is no reason when the run is simply over."""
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
