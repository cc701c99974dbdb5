"""A stand-in for a hospital's SMTP server, on loopback."""

import base64
import email
import email.policy
import socketserver
import ssl
import threading
from contextlib import contextmanager, suppress

from inpp.protocol.certificates import Authority, new_key, signing_request

USER, PASSWORD = "inpp", "correct horse"


class _Conversation(socketserver.BaseRequestHandler):
    def handle(self):
        with suppress(OSError):
            self.lines = self.request.makefile("rb")
            if self.server.security == "tls":
                self.secure()
            self.say("220 stand-in")
            while line := self.lines.readline():
                self.server.heard.append(line)
                self.answer(*line.decode().split())

    def answer(self, verb, *words):
        server = self.server
        match verb.upper():
            case "EHLO":
                offer = "250-STARTTLS\r\n" if server.security == "starttls" else ""
                self.say(f"250-stand-in\r\n{offer}250 AUTH PLAIN")
            case "STARTTLS":
                self.say("220 go ahead")
                self.secure()
            case "AUTH":
                is_known = base64.b64decode(words[-1]) == f"\0{USER}\0{PASSWORD}".encode()
                self.say("235 welcome" if is_known else "535 who?")
            case "RCPT" if server.is_failing or "nobody@" in words[0]:
                self.say("450 not now")
            case "DATA":
                self.say("354 go ahead")
                content = b"".join(iter(self.lines.readline, b".\r\n"))
                server.mails.append(email.message_from_bytes(content, policy=email.policy.default))
                self.say("250 taken")
            case "QUIT":
                self.say("221 bye")
            case _:
                self.say("250 fine")

    def secure(self):
        self.request = self.server.tls.wrap_socket(self.request, server_side=True)
        self.lines = self.request.makefile("rb")

    def say(self, text):
        self.request.sendall(f"{text}\r\n".encode())


@contextmanager
def mail_server(folder, security="none"):
    """It keeps its `mails`, and takes none while it `is_failing`. Its authority is in `ca_file`."""
    with socketserver.ThreadingTCPServer(("127.0.0.1", 0), _Conversation) as server:
        server.daemon_threads, server.security, server.is_failing = True, security, False
        server.mails, server.heard = [], []
        server.address, server.ca_file = f"127.0.0.1:{server.server_address[1]}", folder / "ca.crt"
        if security != "none":
            server.tls = _tls(folder / "mail.pem", server.ca_file)
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        yield server
        server.shutdown()


def _tls(file, ca_file):
    authority, key = Authority.create(), new_key()
    ca_file.write_text(authority.certificate)
    file.write_text(authority.issue_server(signing_request(key), ["127.0.0.1"]) + key)
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_cert_chain(file)
    return context
