"""The files in deploy/: checked by their own tools, and their very commands run."""

import configparser
import json
import re
import shlex
import shutil
import subprocess
import sys

import pytest

from inpp.models.bundle.archive import Bundle
from tests.support.compose import DEPLOY, WORKDIR, Compose
from tests.support.guides import blocks
from tests.support.namespaces import can_make_hosts, hosts
from tests.support.processes import INPP, eventually, inpp
from tests.support.study import LocalStudy
from tests.support.tables import clinic, clinic_records

UNITS = sorted((DEPLOY / "systemd").iterdir())
ADDRESSES = {
    name: f"10.7.0.{n}" for n, name in enumerate(("compute", "north", "south", "analyst"), 1)
}


def follow_the_manual(compose):
    assert "no model yet" in compose.up()
    for line in blocks("deploying.md", "sh")[0].splitlines():
        if found := re.fullmatch(r"docker compose (?:exec|run --rm) (\w+) (inpp .*)", line):
            compose.run(found[1], *shlex.split(found[2]))
            if "approve" in line:
                eventually(lambda owner=found[1]: "Released" in compose.daemons.log(owner))
    bundle, unseen = Bundle.load(compose.volumes / "analyst-out/model.inpp"), clinic_records(200, 9)
    assert [each.owner for each in bundle.card.contributions] == ["north", "south"]
    assert (bundle.predict_proba(unseen.boxes).argmax(axis=1) == unseen.labels.codes).mean() > 0.9


@pytest.mark.skipif(can_make_hosts(), reason="the trial between namespaces runs the same commands")
def test_the_compose_files_commands_train_a_model_on_loopback(daemons):
    follow_the_manual(Compose(daemons, {"INPP_LISTEN": "127.0.0.1:0", "INPP_NAME": "127.0.0.1"}))


@pytest.mark.skipif(not can_make_hosts(), reason="it needs root, iproute2 and nftables")
def test_the_compose_files_commands_train_a_model_between_hosts_that_accept_nothing(daemons):
    with hosts(ADDRESSES, closed=("north", "south", "analyst")) as enter:
        compose = Compose(daemons, {"INPP_LISTEN": "0.0.0.0:7443", "INPP_NAME": "10.7.0.1"}, enter)
        follow_the_manual(compose)
        listening = {name: compose.run(name, "ss", "-Hlntu").count("\n") for name in ADDRESSES}
        assert listening == {"compute": 1, "north": 0, "south": 0, "analyst": 0}

        # Even a port that an owner did open could not be reached.
        listen = (
            "import socket, time; s = socket.create_server(('', 9)); print('up'); time.sleep(99)"
        )
        daemons.start_any("bait", args=[*enter("north"), sys.executable, "-uc", listen])
        eventually(lambda: "up" in daemons.log("bait"))
        dial = "import socket; print(socket.socket().connect_ex(('10.7.0.2', 9)) == 0)"
        reached = [compose.run(name, sys.executable, "-c", dial) for name in ("north", "compute")]
        assert reached == ["True\n", "False\n"]


def test_the_compose_files_are_valid_and_open_no_port():
    if subprocess.run("docker compose version", shell=True, capture_output=True).returncode:
        pytest.skip("docker compose is not here")
    files = ["-f", DEPLOY / "compose.yaml", "-f", DEPLOY / "compose.cuda.yaml"]
    command = ["docker", "compose", *files, "config", "--format", "json"]
    services = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)[
        "services"
    ]
    assert services["compute"]["build"]["args"] == {"DEVICE": "cuda", "TORCH_INDEX": ""}
    assert all(each["read_only"] and "ports" not in each for each in services.values())


def test_no_two_services_build_one_tag_and_owners_build_the_light_stage(daemons):
    services = Compose(daemons, {}).services
    assert not any("image" in each for each in services.values())
    stages = re.findall(r"^FROM .* AS (\S+)", (DEPLOY / "Dockerfile").read_text(), re.MULTILINE)
    assert stages[-2:] == ["owner", "whole"]
    assert services["north"]["build"]["target"] == "${OWNER_IMAGE:-owner}"


def test_the_image_is_not_root_and_owns_each_folder_that_gets_a_volume(daemons):
    dockerfile = (DEPLOY / "Dockerfile").read_text()
    assert re.findall(r"^(USER|WORKDIR) (.*)", dockerfile, re.MULTILINE) == [
        ("USER", "10001"),
        ("WORKDIR", WORKDIR.rstrip("/")),
    ]
    volumes = [
        v.split(":") for each in Compose(daemons, {}).services.values() for v in each["volumes"]
    ]
    assert {target for source, target, *_ in volumes if "/" not in source} <= {*dockerfile.split()}


@pytest.mark.skipif(not shutil.which("systemd-analyze"), reason="systemd is not here")
def test_systemd_finds_no_fault_in_the_units(tmp_path):
    for unit in UNITS:
        (tmp_path / unit.name).write_text(unit.read_text().replace("/opt/inpp/bin/inpp", INPP))
    command = ["systemd-analyze", "verify", *tmp_path.iterdir()]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, [line for line in done.stderr.splitlines() if "inpp" in line]) == (
        0,
        [],
    )


def test_the_units_commands_serve_back_up_and_stop_cleanly(tmp_path, daemons):
    def command(name):
        unit = configparser.ConfigParser(interpolation=None, strict=False)
        unit.read(DEPLOY / "systemd" / f"inpp-{name}.service")
        program, *words = shlex.split(unit["Service"]["ExecStart"])
        assert program == "/opt/inpp/bin/inpp"
        return [word.replace("/var/lib/inpp-", f"{tmp_path}/") for word in words]

    with LocalStudy(tmp_path) as study:
        study.owner("input", clinic(99), approval="auto")
    for name in ("compute", "input"):
        daemons.start(name, *command(name))
    eventually(lambda: "Released" in daemons.log("input"))
    daemons.start("console", *command("console"), "--listen=127.0.0.1:0")
    eventually(lambda: "http://127.0.0.1" in daemons.log("console"))
    assert "token" not in daemons.log("console")
    inpp(*command("backup"))
    assert (tmp_path / "backup" / "study.tar").exists()
    assert [daemons.stop(name) for name in ("console", "compute", "input")] == [0, 0, 0]
