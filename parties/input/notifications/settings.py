"""`notifications.toml`. It is apart from the policy, which the ledger quotes, as it has secrets."""

from pathlib import Path
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, SecretStr, model_validator

from inpp.protocol.address import Address
from inpp.storage.toml_files import TomlFile
from inpp.storage.values import Value

SETTINGS_FILE = "notifications.toml"


def _checked_mailbox(text: str) -> str:
    name, _, domain = text.partition("@")
    if not (name and domain and text.isascii() and text.isprintable()) or {*text} & {*' ,;<>"'}:
        raise ValueError("write one address in ASCII, such as steward@hospital.example")
    return text


Mailbox = Annotated[str, AfterValidator(_checked_mailbox)]


class Email(Value):
    """An SMTP server, and whom it is to reach."""

    server: str
    sender: Mailbox = Field(alias="from")
    to: tuple[Mailbox, ...] = Field(min_length=1)
    security: Literal["starttls", "tls", "none"] = "starttls"
    ca_file: Path | None = None
    user: str = ""
    password: SecretStr = SecretStr("")

    @model_validator(mode="after")
    def _check(self) -> Self:
        Address.parse(self.server)
        if bool(self.user) != bool(self.password):
            raise ValueError("give both `user` and `password`, or neither")
        if self.user and self.security == "none":
            raise ValueError('a password is only sent over TLS, so leave out `security = "none"`')
        if not (self.user + self.password.get_secret_value()).isascii():
            raise ValueError("SMTP's login takes only ASCII in `user` and `password`")
        return self


class Settings(TomlFile):
    """How to reach the steward. Each message ends with the `footer`."""

    WHAT = "file of notification settings"

    email: Email | None = None
    command: tuple[str, ...] = ()
    footer: str = ""

    @classmethod
    def of(cls, home: Path) -> Self:
        """Read a home's settings. Without the file, nobody is told."""
        path = home / SETTINGS_FILE
        return cls.load(path) if path.exists() else cls()
