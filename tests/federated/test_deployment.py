"""Real daemons, SuperLinks and SuperNodes. Those are slow to start, so the tests share them."""

import io
import os
import ssl
import zipfile
from types import SimpleNamespace

import httpx
import numpy as np
import psutil
import pytest

from inpp.federated.flower.bundle import app_bundle
from inpp.federated.server.checkpoint import Checkpoint
from inpp.federated.server.offers import OFFER_FILE, RunOffer
from inpp.home.owner import OwnerHome
from inpp.models.bundle.archive import Bundle
from inpp.models.bundle.card import Training
from inpp.models.bundle.federation import Federation
from inpp.parties.computation.federation import job as federated_job
from inpp.parties.computation.federation.sessions import CHECKPOINT_FILE
from inpp.parties.computation.store import catalogue
from inpp.privacy.ledger.entries import RunEntry
from inpp.protocol.channel import Denied, connect
from inpp.protocol.identity import Role
from inpp.protocol.v1.federation_pb2 import FleetRequest
from inpp.protocol.v1.federation_pb2_grpc import FederationServiceStub
from inpp.reports.card import write_card
from inpp.storage.errors import InppError
from tests.federated.local import accuracy
from tests.support.pages import Page
from tests.support.processes import Daemons, eventually, invoke
from tests.support.study import LocalStudy, set_policy
from tests.support.tables import clinic, clinic_schema

OWNERS = ("east", "north", "south", "west")
ROUNDS = 12  # enough that a quick machine does not finish before each fault has struck


class Deployment:
    def __init__(self, folder, daemons):
        self.study, self.daemons = LocalStudy(folder, clinic_schema(fine=False)), daemons
        self.home, self.operator = self.study.home, self.study.operator
        self.hooks, self._starts = folder / "hooks", 0  # for code that only the server has
        self.hooks.mkdir()
        self.serve()

    def serve(self):
        with pytest.MonkeyPatch.context() as patch:
            patch.setenv("PYTHONPATH", str(self.hooks), prepend=os.pathsep)
            self.daemons.start("compute", "compute", "serve", "--home", self.home.folder)
        self._starts += 1
        eventually(lambda: self.daemons.log("compute").count("Serving") == self._starts)

    def add(self, name, frame, **policy):
        policy = {"approval": "auto"} | policy
        home = self.study.owner(name, frame, federated=True, presets=[], **policy)
        self.daemons.start(name, "input", "serve", "--home", home.folder)

    def owner(self, name):
        return OwnerHome(self.study.folder / name)

    def submit(self, **settings):
        return self.operator.submit(Training(federation=Federation(local_epochs=1, **settings)))

    def finish(self, job):
        return self.operator.follow(job, lambda stage, share: None)

    def files(self, job):
        return self.home.jobs / str(job.id) / federated_job.FOLDER

    def rounds(self, job):
        path = self.files(job) / CHECKPOINT_FILE
        return Checkpoint.open(path, np.empty(0)).state.rounds

    def children(self, *names):
        parents = (self.daemons.running[name] for name in names or self.daemons.running)
        living = (psutil.Process(parent.pid) for parent in parents if parent.poll() is None)
        return [child for parent in living for child in parent.children(recursive=True)]


def have_ended(processes):
    try:
        return all(not p.is_running() or p.status() == psutil.STATUS_ZOMBIE for p in processes)
    except psutil.NoSuchProcess:
        return False


def fleet_call(membership, **fields):
    try:
        with connect(membership) as channel:
            return FederationServiceStub(channel).Fleet(iter([FleetRequest(**fields)]))
    except InppError as error:
        return error


def look_at_the_ports(deployment, job):
    offer = RunOffer.load(deployment.files(job) / OFFER_FILE)
    owner, analyst = deployment.owner("east").membership, deployment.study.join("a", Role.RESULTS)
    tls = ssl.create_default_context(cafile=deployment.files(job) / "authority.pem")
    try:
        with httpx.Client(verify=tls, trust_env=False) as stranger:
            direct = stranger.post(f"https://127.0.0.1:{offer.port}/v1/control/list-runs")
    except httpx.TransportError as error:
        direct = error
    processes = {name: deployment.children(name) for name in deployment.daemons.running}
    return SimpleNamespace(
        port=offer.port,
        direct=direct,
        control=[
            fleet_call(owner, session=offer.session, method=method)
            for method in ("start-run", "../control/start-run", "register-node", "")
        ],
        as_another_node=fleet_call(owner, session=offer.session, method="pull-messages"),
        as_analyst=fleet_call(analyst, session=offer.session, method="pull-messages"),
        listening={
            (name, *each.laddr)
            for name, children in processes.items()
            for child in children
            for each in child.net_connections()
            if each.status == psutil.CONN_LISTEN
        },
    )


@pytest.fixture(scope="module")
def deployment(tmp_path_factory):
    folder = tmp_path_factory.mktemp("federation")
    with Daemons(folder) as daemons, pytest.MonkeyPatch.context() as patch:
        patch.setenv("no_proxy", "fd00::/8,[::1]")  # which httpx cannot parse
        running = Deployment(folder, daemons)
        running.add("east", clinic(200, 1), federated_rows="exact", plain_updates=True)
        running.add("north", clinic(200, 2), federated_rows="intervals", plain_updates=True)
        running.add("south", clinic(200, 3), federated_rows="exact", labels="hidden")
        running.add(
            "west",
            clinic(80, 4, classes=("flu", "well")),
            federated_rows="exact",
            approval="manual",
        )
        running.study.join("absent")
        for name in OWNERS:
            running.study.await_state(name, "federated-only")
        yield running


@pytest.fixture(scope="module")
def eventful(deployment):
    """One secure run, which awaits a steward, and loses an owner, a node and then its server."""
    job, seen = deployment.submit(rounds=ROUNDS), SimpleNamespace()
    eventually(lambda: "the steward of 'west'" in deployment.operator.status().jobs[0].stage)
    assert not deployment.rounds(job)
    invoke("input", "approve", "--yes", "--home", deployment.owner("west").folder)
    eventually(lambda: deployment.rounds(job))
    (west,), (south,) = deployment.children("west"), deployment.children("south")
    west.suspend()  # which holds the run in the middle of a round
    seen.ports = look_at_the_ports(deployment, job)
    deployment.daemons.running["west"].kill()
    west.resume()
    seen.orphans = [west]

    eventually(lambda: "west" not in deployment.rounds(job)[-1].clients)
    south.kill()
    eventually(lambda: deployment.daemons.log("south").count("Taking part") >= 2)
    done = len(deployment.rounds(job))  # two cannot go on, so the next round has its new node
    eventually(lambda: len(deployment.rounds(job)) > done)

    seen.orphans += deployment.children()
    deployment.daemons.running["compute"].kill()
    eventually(lambda: have_ended(seen.orphans))
    seen.before_restart = deployment.rounds(job)
    deployment.serve()
    seen.job = deployment.finish(job)
    seen.record = deployment.operator.await_scores(seen.job.models[1], 120)
    first, last = (catalogue.bundle_path(deployment.home, name) for name in seen.job.models)
    seen.first, seen.model = (Bundle.load(path, deployment.home.signer) for path in (first, last))
    seen.report = seen.model.card.federation
    return seen


def test_a_secure_run_ends_in_a_signed_model_that_has_learned(eventful, tmp_path):
    assert eventful.report.secure
    assert eventful.report.clients == tuple(eventful.record.owners) == OWNERS
    assert accuracy(eventful.model) > 0.85
    assert eventful.report.counts[1] > 0  # south's sets, beside the others' exact labels
    assert any(score.rows for score in eventful.record.scores)
    write_card(tmp_path / "card.html", eventful.model, eventful.record)
    assert "Under secure aggregation" in (tmp_path / "card.html").read_text()


def test_a_client_killed_mid_round_is_left_out_and_one_that_returns_is_taken_back(
    eventful, deployment
):
    rounds = eventful.report.rounds
    assert len(rounds) == ROUNDS
    assert rounds[0].clients == OWNERS
    assert rounds[-1].clients == eventful.before_restart[-1].clients == OWNERS[:3]
    assert max(each.attempts for each in rounds) <= 2
    assert deployment.daemons.log("south").count("Taking part") >= 3


def test_a_killed_server_resumes_from_its_checkpoint(eventful):
    done = len(eventful.before_restart)
    assert 3 <= done < ROUNDS
    assert eventful.report.rounds[:done] == eventful.before_restart


def test_each_owner_s_ledger_has_the_run_once(eventful, deployment):
    for name in OWNERS:
        runs = [e for e in deployment.owner(name).ledger.entries(RunEntry) if not e.awaits_approval]
        (entry,) = (each for each in runs if each.job == eventful.job.id)
        assert "masked, in secure sums" in entry.summary


def test_only_fleet_calls_of_an_owner_s_own_node_get_through(eventful):
    ports = eventful.ports
    assert all(isinstance(e, Denied) and "Only Flower's Fleet" in str(e) for e in ports.control)
    assert "only as its own node" in str(ports.as_another_node)
    assert "is for input" in str(ports.as_analyst)


def test_the_superlink_alone_listens_on_loopback_and_wants_a_certificate(eventful):
    assert eventful.ports.listening == {("compute", "127.0.0.1", eventful.ports.port)}
    assert isinstance(eventful.ports.direct, httpx.TransportError)


def test_a_foreign_app_is_refused_and_never_run(eventful, deployment, tmp_path):
    marker, out = tmp_path / "ran", io.BytesIO()
    manifest = zipfile.ZipFile(io.BytesIO(app_bundle())).read("pyproject.toml").decode()
    with zipfile.ZipFile(out, "w") as foreign:
        foreign.writestr("pyproject.toml", manifest.replace("inpp.federated.client_app", "other"))
        foreign.writestr("other.py", f"open({str(marker)!r}, 'w')")
    (hook := deployment.hooks / "sitecustomize.py").write_text(
        f"from inpp.federated.flower import bundle\nbundle.app_bundle = lambda: {out.getvalue()}"
    )
    try:
        with pytest.raises(InppError, match="'east' is missing: The run's app is not the inpp"):
            deployment.finish(deployment.submit(secure=False, clients=("east",)))
    finally:
        hook.unlink()
    assert not marker.exists()
    assert not list(deployment.study.folder.rglob("other.py"))


def test_too_few_clients_fail_the_job_by_its_deadline_with_their_names(eventful, deployment):
    asked = ("absent", "south", "west")
    job = deployment.submit(secure=False, clients=asked, wait_seconds=3)
    with pytest.raises(InppError, match="The run needs 1 client, and has 0 after") as end:
        deployment.finish(job)
    assert "'absent' is missing: Its daemon is not running" in str(end.value)
    assert "'south' is missing: The run would show the server each update" in str(end.value)
    assert "declined" in deployment.owner("south").ledger.entries(RunEntry)[-1].summary


def test_a_run_outlasts_a_stall_a_refusal_and_its_superlink_until_cancelled(eventful, deployment):
    settings = {"rounds": 1_000, "round_seconds": 4, "start_from": eventful.job.models[1]}
    job = deployment.submit(secure=False, clients=("east", "north"), **settings)

    def await_rounds(*clients):
        eventually(lambda: [r.clients for r in deployment.rounds(job)[-2:]] == [clients] * 2)

    await_rounds("east", "north")
    assert deployment.rounds(job)[0].loss < eventful.report.rounds[0].loss
    (north,) = deployment.children("north")
    north.suspend()
    await_rounds("east")
    north.resume()
    await_rounds("east", "north")
    set_policy(deployment.owner("north"), plain_updates=False)
    eventually(lambda: have_ended([north]))

    worker, superlink = deployment.children("compute")
    superlink.kill()
    done = len(deployment.rounds(job)) + 1
    eventually(lambda: len(deployment.rounds(job)) > done)

    processes = deployment.children()
    assert len(processes) == 3  # the worker, a SuperLink and east's node
    assert worker in processes
    deployment.operator.cancel(job.id)
    eventually(lambda: have_ended(processes) and not deployment.children())
    eventually(lambda: not deployment.files(job).exists())


def test_a_private_run_is_charged_and_the_operator_s_seed_is_no_owner_s(
    eventful, deployment, tmp_path
):
    for name in OWNERS[:3]:
        set_policy(deployment.owner(name), record_epsilon=3.0)
    settings = Federation(record_epsilon=2, rounds=1, clients=OWNERS[:3])
    job = deployment.operator.submit(Training(learner="linear", seed=0, federation=settings))
    path = catalogue.bundle_path(deployment.home, deployment.finish(job).models[1])
    bundle = Bundle.load(path, deployment.home.signer)
    assert tuple(bundle.card.privacy) == OWNERS[:3]
    for spent in bundle.card.privacy.values():
        assert (spent.epsilon, spent.cap, spent.seeded) == (pytest.approx(2, abs=1e-3), 3, False)
        assert "federated updates" in spent.outside  # of the earlier runs

    write_card(card := tmp_path / "card.html", bundle)
    assert "differential privacy with ε = 2 and δ = 10⁻⁶" in Page(card).text
    seeded = {"east": bundle.card.privacy["east"].model_copy(update={"seeded": True})}
    write_card(card, Bundle(bundle.model, bundle.card.model_copy(update={"privacy": seeded})))
    assert "no guarantee holds" in Page(card).text
    assert "differential privacy with ε" not in Page(card).text
