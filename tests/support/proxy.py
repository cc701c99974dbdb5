"""A TCP proxy on loopback, whose connections can be cut."""

import socket
import threading
import time
from contextlib import suppress


class Proxy:
    """It is slow on purpose, so that a fault can land in the middle of an upload."""

    def __init__(self, bytes_a_second=500_000):
        self._rate, self.is_dead = bytes_a_second, False
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._open = set()
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        self.target_port = None
        self.bytes_sent = 0
        threading.Thread(target=self._accept, daemon=True).start()

    def cut(self):
        for end in list(self._open):
            self._shut(end)

    def close(self):
        self._shut(self._listener)
        self._listener.close()
        self.cut()

    def _accept(self):
        with suppress(OSError):
            while True:
                client, _ = self._listener.accept()
                threading.Thread(target=self._carry, args=(client,), daemon=True).start()

    def _carry(self, client):
        with (
            client,
            suppress(OSError),
            socket.create_connection(("127.0.0.1", self.target_port)) as server,
        ):
            self._open |= {client, server}
            replies = threading.Thread(target=self._pump, args=(server, client, False), daemon=True)
            replies.start()
            self._pump(client, server, True)
            replies.join()
            self._open -= {client, server}

    def _pump(self, source, sink, is_upstream):
        with suppress(OSError):
            while data := source.recv(8_192):
                if self.is_dead:
                    continue
                sink.sendall(data)
                if is_upstream:
                    self.bytes_sent += len(data)
                    time.sleep(len(data) / self._rate)
        self._shut(source)
        self._shut(sink)

    @staticmethod
    def _shut(end):
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
