"""Stand-ins on loopback for a hospital's HTTP proxy and its resolver."""

import socket
import threading
from contextlib import contextmanager

import grpc

from tests.support.proxy import Proxy


class HttpProxy(Proxy):
    """Answers CONNECT with `code`. Whatever host is asked for, it leads to `target_port`."""

    def __init__(self):
        self.code, self.requests = 200, []
        super().__init__()

    def _carry(self, client):
        self.requests.append(client.recv(8_192).decode())
        client.sendall(b"HTTP/1.1 %d Said\r\n\r\n" % self.code)
        if self.code == 200:
            super()._carry(client)
        client.close()


@contextmanager
def resolver_without_names(monkeypatch):
    """Takes the look-ups of gRPC and of Python, so that none leaves. Yields gRPC's queries."""
    queries, server = [], socket.socket(type=socket.SOCK_DGRAM)
    server.bind(("127.0.0.1", 0))
    ours = f"dns://127.0.0.1:{server.getsockname()[1]}/"
    secure_channel, getaddrinfo = grpc.secure_channel, socket.getaddrinfo

    def answer():
        while True:
            query, sender = server.recvfrom(512)
            if not query:
                return
            queries.append(query)
            server.sendto(query[:2] + b"\x81\x83" + query[4:], sender)  # NXDOMAIN

    def only_numbers(host, port, family=0, type=0, proto=0, flags=0):
        return getaddrinfo(host, port, family, type, proto, flags | socket.AI_NUMERICHOST)

    monkeypatch.setattr(socket, "getaddrinfo", only_numbers)
    monkeypatch.setattr(
        grpc, "secure_channel", lambda to, *how: secure_channel(to.replace("dns:///", ours), *how)
    )
    (thread := threading.Thread(target=answer, daemon=True)).start()
    with server:
        try:
            yield queries
        finally:
            server.sendto(b"", server.getsockname())
            thread.join()
