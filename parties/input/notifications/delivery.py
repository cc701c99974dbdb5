"""The two ways to a steward. Text from a study is only ever in a message's body."""

import os
import smtplib
import socket
import ssl
import subprocess
from collections.abc import Callable, Sequence
from contextlib import closing, suppress
from email.message import EmailMessage
from email.utils import formatdate, make_msgid
from functools import partial
from pathlib import Path
from typing import NamedTuple, Self

from inpp.parties.input.notifications.events import SUBJECTS, TEST, Event
from inpp.parties.input.notifications.settings import SETTINGS_FILE, Email, Settings
from inpp.protocol.address import Address
from inpp.storage.errors import InppError, InputError
from inpp.storage.printable import plain

_SECONDS = 30
_FIXES: dict[type[OSError], str] = {
    ssl.SSLCertVerificationError: "Check `server`, or name its authority as `ca_file`",
    smtplib.SMTPAuthenticationError: "Check `user` and `password`",
    smtplib.SMTPSenderRefused: "Check `from`, `user` and `password`",
    smtplib.SMTPRecipientsRefused: "Check `to`",
    FileNotFoundError: "Check `ca_file`",
    OSError: "Check `server` and `security`",
}


class Message(NamedTuple):
    kinds: tuple[str, ...]
    body: str

    @classmethod
    def of(cls, events: Sequence[Event], footer: str) -> Self:
        source = f"Sent by inpp on {socket.gethostname()}. It holds nothing from the table's rows."
        paragraphs = [*(event.text for event in events), footer, source]
        kinds = tuple(dict.fromkeys(event.kind for event in events))
        return cls(kinds, plain("\n\n".join(filter(None, paragraphs))) + "\n")

    @property
    def subject(self) -> str:
        return "inpp: " + ". ".join(SUBJECTS[kind] for kind in self.kinds)


def recipients(settings: Settings) -> dict[str, Callable[[Message], None]]:
    """Give the way to each recipient, by its name. One that fails raises `InppError`."""
    found: dict[str, Callable[[Message], None]] = {}
    if email := settings.email:
        found |= {mailbox: partial(_send_mail, email, mailbox) for mailbox in email.to}
    if settings.command:
        found[f"the command {settings.command[0]}"] = partial(_run_command, settings.command)
    return found


def send_test(home: Path) -> list[str]:
    """Send every recipient a test message, and name them. Raises if any cannot be reached."""
    settings, problems = Settings.of(home), []
    if not (found := recipients(settings)):
        raise InputError(
            f"Nobody is to be told. Write an `[email]` table or a `command` in "
            f"{home / SETTINGS_FILE}, as docs/sites.md shows.",
            code="not-configured",
        )
    for deliver in found.values():
        try:
            deliver(Message.of([TEST], settings.footer))
        except InppError as error:
            problems.append(str(error))
    if problems:
        raise InppError("\n".join(problems), code="not-delivered")
    return [*found]


def _send_mail(email: Email, mailbox: str, message: Message) -> None:
    mail = EmailMessage()
    mail["From"], mail["To"], mail["Subject"] = email.sender, mailbox, message.subject
    mail["Date"] = formatdate(localtime=True)
    mail["Message-ID"] = make_msgid(domain=email.sender.partition("@")[2])
    mail["Auto-Submitted"] = "auto-generated"
    mail.set_content(message.body, cte="quoted-printable")
    try:
        _hand_over(email, mail)
    except OSError as error:
        fix = next(fix for kind, fix in _FIXES.items() if isinstance(error, kind))
        raise InppError(
            f"Cannot send mail to {mailbox} through {email.server}: {str(error).rstrip('.')}. "
            f"{fix} in {SETTINGS_FILE}."
        ) from None


def _hand_over(email: Email, mail: EmailMessage) -> None:
    host, port = Address.parse(email.server)
    tls = ssl.create_default_context(cafile=email.ca_file)
    connect = partial(smtplib.SMTP_SSL, context=tls) if email.security == "tls" else smtplib.SMTP
    with closing(connect(host, port, socket.gethostname(), timeout=_SECONDS)) as server:
        if email.security == "starttls":
            server.starttls(context=tls)
        if email.user:
            server.login(email.user, email.password.get_secret_value())
        server.send_message(mail)
        with suppress(OSError):  # it has taken the mail, which must not be sent again
            server.quit()


def _run_command(command: Sequence[str], message: Message) -> None:
    """Run it without a shell, with the body on its standard input."""
    about = {"INPP_EVENTS": " ".join(message.kinds), "INPP_SUBJECT": message.subject}
    try:
        subprocess.run(
            command,
            input=message.body.encode(),
            stdout=subprocess.DEVNULL,
            env=os.environ | about,
            timeout=_SECONDS,
            check=True,
        )
        return
    except subprocess.CalledProcessError as error:  # its text has the arguments, maybe a token
        cause = f"it ended with code {error.returncode}"
    except subprocess.TimeoutExpired:
        cause = f"it took over {_SECONDS} s"
    except OSError as error:
        cause = str(error.strerror)
    raise InppError(f"The command {command[0]} failed: {cause}. Check it in {SETTINGS_FILE}.")
