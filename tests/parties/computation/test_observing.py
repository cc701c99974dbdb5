"""The audit log, structured logs, health, metrics, `status --watch` and `doctor`."""

import json
import re
import socket
import time
import urllib.request

import psutil
import pytest
from grpc_health.v1 import health_pb2, health_pb2_grpc

from inpp.cli.checks import connection, examine
from inpp.models.nn.gpu import Gpu
from inpp.parties.computation.operator_client import OperatorClient
from inpp.parties.computation.store import audit, members, releases
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.channel import Denied, connect
from inpp.protocol.client import download_bundle
from inpp.protocol.identity import MEMBERSHIP_FILE, Role
from inpp.protocol.v1.releases_pb2 import ReportStateRequest
from inpp.tables import Encoding
from tests.support.models import publish
from tests.support.processes import eventually, inpp, invoke
from tests.support.study import LocalStudy, set_policy
from tests.support.tables import clinic, release_of, save


def test_the_audit_log_says_who_did_what_and_repeats_do_not_flood_it(study, records):
    north = study.join("north")
    study.upload(north, release_of(records))
    model = publish(study, "svm", ["north"])
    study.operator.request(Encoding.of("balanced", q=1))
    for _ in range(20):
        with pytest.raises(Denied):
            OperatorClient(north).status()
    with connect(north) as channel:
        download_bundle(channel)
    releases.withdraw(study.home, "north")
    members.revoke(study.home, "north")

    events = [(e.who, e.action) for e in audit.events(study.home.database) if e.who != audit.SERVER]
    user = audit.local_user()
    assert list(dict.fromkeys(events)) == [
        (user, "created"),
        (user, "invited"),
        ("north", "joined"),
        ("north", "released"),
        ("operator", "requested"),
        ("north", "was refused"),
        ("north", "fetched"),
        ("north", "withdrew"),
        (user, "revoked"),
    ]
    assert events.count(("north", "was refused")) <= 2  # a minute may have ended in between
    shown = invoke("compute", "audit", "--home", study.home.folder, "--party", "north", "--last", 2)
    assert re.search(f"fetched +{model}\n.*withdrew +deleting", shown.stdout)


def test_a_server_logs_json_answers_health_checks_and_has_metrics_on_loopback(tmp_path, daemons):
    study = LocalStudy(tmp_path)
    home = f"--home={study.home.folder}"
    watcher = daemons.start("watch", "compute", "status", "--watch", home)
    eventually(lambda: "Cannot reach" in daemons.log("watch"))
    server = daemons.start(
        "server", "compute", "serve", home, "--log-format=json", "--metrics-port=0"
    )
    eventually(lambda: "Serving" in daemons.log("server"))

    with connect(north := study.join("north")) as channel:
        reply = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest())
    assert reply.status == reply.SERVING
    owner = members.identify(study.home, north.certificate.encode())
    members.report_state(study.home, owner, ReportStateRequest(state="awaiting-approval"))
    eventually(lambda: "Waiting for their stewards to approve: north" in daemons.log("watch"))

    address = re.search(r"http://127\.0\.0\.1:\d+/metrics", daemons.log("server"))[0]
    metrics = urllib.request.build_opener(urllib.request.ProxyHandler({})).open(address).read()
    assert b'inpp_parties{role="input",state="awaiting-approval"} 1.0' in metrics
    assert b'inpp_calls_total{code="OK",method="/inpp.v1.EnrolmentService/Enrol"} 1.0' in metrics
    listening = [c.laddr.ip for c in psutil.Process(server.pid).net_connections() if not c.raddr]
    assert [ip.removeprefix("::ffff:") for ip in listening] == ["127.0.0.1"] * 2

    assert [daemons.stop("watch"), daemons.stop("server"), watcher.poll()] == [0, 0, 0]
    lines = [json.loads(line) for line in daemons.log("server").splitlines()]
    assert any(line.get("party") == "north" and line.get("action") == "joined" for line in lines)
    assert lines[-1]["message"] == "Stopped."


class TestDoctor:
    @pytest.fixture(autouse=True)
    def without_a_gpu(self, monkeypatch):
        monkeypatch.setattr("inpp.cli.checks.machine.try_gpu_in_child", Gpu)

    @staticmethod
    def problems(folder):
        checks = list(examine(folder))
        assert all(bool(check.fix) == (check.verdict != "ok") for check in checks)
        return {check.subject: check for check in checks if check.verdict == "problem"}

    def test_sound_homes_have_no_problem(self, study):
        assert self.problems(study.owner("north", clinic(50)).folder) == {}
        assert self.problems(study.home.folder) == {}
        study.join("analyst", Role.RESULTS)
        assert "ok       clock" in invoke("doctor", "--home", study.folder / "analyst").stdout
        study.close()
        assert (
            "Fix: Check that" in inpp("doctor", "--home", study.folder / "analyst", code=1).stdout
        )

    def test_it_names_what_is_wrong_at_an_owner(self, study, monkeypatch):
        home = study.owner("north", clinic(50))
        save(clinic(50).assign(diagnosis="gout"), study.folder / "north.csv")
        set_policy(home, min_k=9)
        home.folder.chmod(0o755)
        ahead = type("Clock", (), {"time": staticmethod(lambda: time.time() + 600)})
        monkeypatch.setattr(connection, "time", ahead)
        problems = self.problems(home.folder)
        assert list(problems) == ["permissions", "clock", "schema match"]
        assert "ahead of" in problems["clock"].found
        assert "a class that the schema lacks" in problems["schema match"].found
        members.revoke(study.home, "north")
        assert "was revoked" in self.problems(home.folder)["study"].found

    def test_it_tells_a_wrong_name_from_a_wrong_server_and_a_closed_port(self, study, tmp_path):
        north, folder = study.join("north", Role.RESULTS), tmp_path / "north"

        def dialling(address):
            north.model_copy(update={"address": address}).save(
                folder / MEMBERSHIP_FILE, private=True
            )
            return self.problems(folder)

        by_name = north.address.replace("127.0.0.1", "localhost")
        assert "names only 127.0.0.1" in dialling(by_name)["server's names"].found
        settings = study.home.settings.model_copy(
            update={"names": ("127.0.0.1", "localhost"), "device": "cuda"}
        )
        study.home.settings = settings.model_copy(update={"device": "cpu"})
        study.restart()
        assert dialling(by_name) == {}

        with LocalStudy(tmp_path / "other") as other:
            assert (
                "another study" in dialling(other.home.settings.address)["server certificate"].found
            )
        with socket.socket() as unused:
            unused.bind(("127.0.0.1", 0))
            assert "reachability" in dialling(f"127.0.0.1:{unused.getsockname()[1]}")
        settings.save(study.home.folder / "compute.toml", private=True)
        assert list(self.problems(ComputeHome(study.home.folder).folder)) == ["GPU"]
