"""Proxies, names that do not resolve, ports that cannot be bound, and slow links."""

import base64
import errno
import os
import socket
from contextlib import closing

import grpc
import pytest

from inpp.cli.checks import connection, examine
from inpp.models.nn.gpu import Gpu
from inpp.parties.computation.operator_client import OperatorClient
from inpp.protocol.address import Address
from inpp.protocol.channel import Unreachable, connect
from inpp.protocol.client import get_study
from inpp.protocol.failures import why_unreachable
from inpp.protocol.identity import MEMBERSHIP_FILE, Role
from inpp.protocol.proxies import proxy_for
from inpp.storage.errors import InppError
from inpp.tables import Encoding
from tests.support.network import HttpProxy, resolver_without_names
from tests.support.proxy import Proxy
from tests.support.study import LocalStudy
from tests.support.tables import clinic_records, release_of

NAME = "compute.study.test"


@pytest.fixture(autouse=True)
def queries(monkeypatch):
    for variable in [name for name in os.environ if name.lower().endswith("_proxy")]:
        monkeypatch.delenv(variable)
    monkeypatch.setattr("inpp.cli.checks.machine.try_gpu_in_child", Gpu)
    with resolver_without_names(monkeypatch) as asked:
        yield asked


@pytest.fixture
def proxy(study):
    with closing(HttpProxy()) as standing_in:
        standing_in.target_port = Address.parse(study.home.settings.listen).port
        yield standing_in


@pytest.fixture
def far(study):
    """A party that knows the server by a name which only the proxy resolves."""
    near = study.join("far", Role.RESULTS)
    far = near.model_copy(update={"address": f"{NAME}:7443", "server_name": "127.0.0.1"})
    far.save(study.folder / "far" / MEMBERSHIP_FILE, private=True)
    return far


def call(membership):
    with connect(membership) as opened:
        return get_study(opened).name


def problems(folder):
    return {c.subject: f"{c.found} {c.fix}" for c in examine(folder) if c.verdict == "problem"}


def test_a_proxy_is_used_however_its_variable_is_written(study, far, proxy, queries, monkeypatch):
    for variable in ("https_proxy", "HTTPS_PROXY", "http_proxy", "HTTP_PROXY", "grpc_proxy"):
        for form in ("http://{}", "{}", " HTTP://{}/ "):
            with monkeypatch.context() as patch:
                patch.setenv(variable, form.format(proxy.address))
                assert call(far) == "test"
    assert {each.split("\r")[0][:-9] for each in proxy.requests} == {f"CONNECT {NAME}:7443"}

    monkeypatch.setenv("HTTPS_PROXY", f"ward%5Cnurse:p@ss/#w%25rd@{proxy.address}")
    monkeypatch.setenv("no_proxy", "fd00::/8,[::1]")
    checks = list(examine(study.folder / "far"))
    assert {check.verdict for check in checks} == {"ok"}
    assert proxy.address in str(checks)
    assert "nurse" not in str(checks)
    assert base64.b64encode(rb"ward\nurse:p@ss/#w%rd").decode() in proxy.requests[-1]
    assert not queries


@pytest.mark.parametrize(
    ("exceptions", "direct", "proxied"),
    [
        ("*", [NAME, "10.1.2.3"], []),
        ("localhost, .STUDY.test", [NAME, "study.test"], ["casestudy.test"]),
        ("*.study.test other.test", [NAME, "other.test"], ["test"]),
        (f"{NAME}:7443,other.test:443", [NAME], ["other.test"]),
        ("10.0.0.0/8,2.3", ["10.1.2.3"], ["11.1.1.1", NAME]),
        ("fd00::/8,[fc00::1],[fc00::2]:7443", ["fd00::9", "fc00::1", "fc00::2"], ["fc00::3"]),
        ("", ["127.0.0.1", "localhost", "::1"], [NAME]),
    ],
)
@pytest.mark.parametrize("variable", ["no_proxy", "NO_PROXY"])
def test_no_proxy_names_what_is_dialled_directly(
    variable, exceptions, direct, proxied, monkeypatch
):
    monkeypatch.setenv("https_proxy", "127.0.0.1:3128")
    monkeypatch.setenv(variable, exceptions)
    assert [host for host in direct + proxied if proxy_for(Address(host, 7443))] == proxied


@pytest.mark.parametrize(
    ("code", "login", "said"),
    [
        (403, "", f"forbids the connection. Ask its administrator to allow CONNECT to {NAME}:7443"),
        (407, "", "wants a password"),
        (407, "nurse:secret@", "refused the user name and password"),
        (503, "", "cannot reach it"),
    ],
)
def test_a_proxys_refusal_is_named(code, login, said, study, far, proxy, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", login + proxy.address)
    proxy.code = code
    with pytest.raises(Unreachable, match=rf"{code}, .*\(from HTTPS_PROXY\) {said}") as failure:
        call(far)
    assert "secret" not in str(failure.value)
    assert said in problems(study.folder / "far")["study"]


def test_a_proxy_that_is_down_or_of_another_kind_is_named(study, far, monkeypatch):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        monkeypatch.setenv("https_proxy", f"127.0.0.1:{unused.getsockname()[1]}")
        with pytest.raises(Unreachable, match="no connection through the proxy"):
            call(far)
    for url in ("socks5://nurse:secret@127.0.0.1:1080", "127.0.0.1:99999", "http://"):
        monkeypatch.setenv("https_proxy", url)
        said = problems(study.folder / "far")["proxy"]
        assert "https_proxy does not name a plain HTTP proxy" in said
        assert "secret" not in said

    monkeypatch.setenv("https_proxy", "proxy.test:3128")
    details, address = "errors resolving proxy.test:3128: [field:hostname", Address(NAME, 7443)
    said = why_unreachable(details, address, proxy_for(address))
    assert "proxy proxy.test:3128 (from https_proxy) does not resolve" in said


@pytest.mark.parametrize("between", [Proxy, HttpProxy], ids=["forwarded port", "HTTP proxy"])
def test_a_server_that_is_down_behind_a_relay_is_not_called_a_bad_certificate(
    between, study, far, monkeypatch
):
    with closing(between()) as relay, socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        relay.target_port = unused.getsockname()[1]
        if between is HttpProxy:
            monkeypatch.setenv("https_proxy", relay.address)
        else:
            far = far.model_copy(update={"address": relay.address})
            far.save(study.folder / "far" / MEMBERSHIP_FILE, private=True)
        with pytest.raises(Unreachable, match="`inpp compute serve` is running") as failure:
            call(far)
        assert "certificate" not in f"{failure.value} {problems(study.folder / 'far')}"


def test_the_operator_calls_its_own_server_directly(study, proxy, queries, monkeypatch):
    monkeypatch.setenv("https_proxy", f"http://{proxy.address}")
    study.home.settings = study.home.settings.model_copy(update={"listen": f"{NAME}:7443"})
    with pytest.raises(Unreachable, match="does not resolve"):
        OperatorClient(study.home.operator()).status()
    assert queries
    assert not proxy.requests


def test_a_name_that_does_not_resolve_is_not_called_a_bad_certificate(study, far, queries):
    said = f"The name {NAME} does not resolve"
    with pytest.raises(Unreachable, match=said):
        call(far)
    assert b"\x07compute\x05study\x04test" in queries[0]
    assert said in problems(study.folder / "far")["reachability"]
    assert [check.verdict for check in connection.public_name(f"{NAME}:7443")] == ["warning"]


def test_a_port_that_cannot_be_bound_is_refused_with_the_cause(tmp_path, monkeypatch):
    study = LocalStudy(tmp_path)
    with socket.create_server(Address.parse(study.home.settings.listen)):
        with pytest.raises(InppError, match="is taken"):
            study.restart()

        def forbidden(*_, **__):
            raise PermissionError(errno.EACCES, "Permission denied")

        monkeypatch.setattr(socket, "create_server", forbidden)
        with pytest.raises(InppError, match=r"no right to bind.*CAP_NET_BIND_SERVICE"):
            study.restart()
    assert "no right to bind" in problems(study.home.folder)["port"]


def test_pings_may_wait_for_all_that_a_slow_uplink_has_queued(tmp_path, monkeypatch):
    """A real wait takes minutes, and is a benchmark. This shows that gRPC obeys our limit."""
    encoding = Encoding.of("paper")
    with LocalStudy(tmp_path, encoding=encoding) as study, closing(Proxy()) as link:
        link.target_port = Address.parse(study.home.settings.listen).port
        north = study.join("north").model_copy(update={"address": link.address})
        release = release_of(clinic_records(6_000), encoding=encoding)

        def hasty(target, tls, options, dial=grpc.secure_channel):
            given = dict(options)
            for limit in ("grpc.http2.ping_timeout_ms", "grpc.http2.settings_timeout"):
                assert given[limit] / 1_000 > (6 << 20) / 32_000  # 6 MiB at 32 kB/s
                given[limit] = 100
            return dial(target, tls, list((given | {"grpc.keepalive_time_ms": 100}).items()))

        with monkeypatch.context() as patch:
            patch.setattr(grpc, "secure_channel", hasty)
            with pytest.raises(Unreachable, match="stopped answering"):
                study.upload(north, release)
        assert study.upload(north, release).digest == release.digest()
