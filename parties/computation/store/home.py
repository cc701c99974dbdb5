"""The computation party's home folder: its settings, keys and state."""

import os
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta
from functools import cached_property
from pathlib import Path
from typing import Annotated, Literal, Self

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey
from filelock import FileLock
from pydantic import Field

from inpp.parties.computation.store import audit
from inpp.parties.computation.store.audit import signing_key
from inpp.parties.computation.store.keys import check_keys, check_signer
from inpp.parties.computation.store.limits import Limits
from inpp.parties.computation.store.state import check_state, create_state, open_state
from inpp.protocol import certificates
from inpp.protocol.address import Address
from inpp.protocol.certificates import Authority
from inpp.protocol.identity import Membership, Role
from inpp.protocol.messages import Study
from inpp.storage.errors import InputError, unless_disk_is_full
from inpp.storage.files import sync_folder, write_atomically
from inpp.storage.ownership import check_user
from inpp.storage.toml_files import TomlFile
from inpp.tables import Encoding, Schema

SETTINGS_FILE = "compute.toml"
OPERATOR = "operator"


class Settings(TomlFile):
    """The server binds `listen`. Invites send parties to `address`, whose host is among `names`."""

    WHAT = "settings file"

    listen: str
    names: Annotated[tuple[str, ...], Field(min_length=1)]
    address: str
    device: Literal["auto", "cpu", "cuda"] = "auto"
    limits: Limits = Limits()


class ComputeHome:
    def __init__(self, folder: Path) -> None:
        check_user(folder / SETTINGS_FILE)
        if not self.exists(folder):
            raise InputError(
                f"{folder} is not a computation party's home. Create one with `inpp compute "
                f"init --home {folder}`, or name the right folder with --home."
            )
        self.folder = folder
        self.settings = Settings.load(folder / SETTINGS_FILE)
        check_keys(folder)
        self.database = open_state(folder)
        self.releases, self.models, self.jobs = (folder / n for n in ("releases", "models", "jobs"))
        self.incoming, self.set_aside = folder / "incoming", folder / "set-aside"
        self._authority: Authority | None = None
        self._studies: dict[tuple[str, str], Study] = {}

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / SETTINGS_FILE).exists()

    @classmethod
    def create(
        cls,
        folder: Path,
        study: Study,
        *,
        listen: str,
        names: Sequence[str] = (),
        address: str | None = None,
        device: str = "auto",
    ) -> Self:
        """Make the authority, keys and state, whole or not at all. Port 0 picks a free one."""
        if len(study.schema.classes) < 2:
            raise InputError(
                "The schema has only one class, so there is nothing to learn. "
                "Add the others, or merge it with other owners' drafts."
            )
        if study.encoding.mechanism.needs_stable_schema:
            study.schema.check_for_budget()
        settings = _settings(Address.parse(listen), names, address, device)
        authority = Authority.create()
        server_key, operator_key = certificates.new_key(), certificates.new_key()
        operator = authority.issue_client(certificates.signing_request(operator_key), OPERATOR)
        files = {
            SETTINGS_FILE: settings.to_toml(),
            "ca.crt": authority.certificate,
            "ca.key": authority.key,
            "server.crt": authority.issue_server(
                certificates.signing_request(server_key), settings.names
            ),
            "server.key": server_key,
            "operator.crt": operator,
            "operator.key": operator_key,
            "signing.key": os.urandom(32).hex(),
        }

        with filling(folder) as staging:
            for name, content in files.items():
                write_atomically(staging / name, content, private=True)
            with create_state(staging).transaction() as connection:
                connection.execute(
                    "INSERT INTO study (name, schema, encoding) VALUES (?, ?, ?)",
                    (study.name, study.schema.to_toml(), study.encoding.model_dump_json()),
                )
                connection.execute(
                    "INSERT INTO parties (name, role, certificate, holder, state) "
                    "VALUES (?, ?, ?, ?, 'joined')",
                    (OPERATOR, Role.OPERATOR, operator, certificates.holder(operator)),
                )
                audit.record(connection, audit.local_user(), "created", f"the study {study.name}")
        return cls(folder)

    def check(self) -> None:
        """Raise if the database or the signing key is damaged, though both could be opened."""
        check_state(self.folder, self.database)
        check_signer(self.folder, self.database)

    def backup_lock(self) -> FileLock:
        return FileLock(self.folder / "backup.lock", mode=0o600)

    def read(self, name: str) -> str:
        return (self.folder / name).read_text()

    def certificate(self, of: Literal["server", "operator"]) -> str:
        """One of this home's own two certificates, renewed first if it is due."""
        certificate = self.read(f"{of}.crt")
        if certificates.is_due(certificate):
            lifetime = certificates.lifetime_to_outlast(certificate)
            certificate = self.authority.renew(certificate, lifetime)
            with unless_disk_is_full():  # it is then renewed again next time
                write_atomically(self.folder / f"{of}.crt", certificate, private=True)
                audit.note(self.database, audit.SERVER, "renewed", f"the {of}'s certificate")
        return certificate

    @property
    def party_lifetime(self) -> timedelta:
        """How long a party's certificate lasts: whatever the clock, no less than the server's."""
        return certificates.lifetime_to_outlast(self.read("server.crt"))

    def take_new_names(self) -> None:
        """Reissue the server's certificate if `names` in the settings have been edited."""
        request = certificates.signing_request(self.read("server.key"))
        wanted = self.authority.issue_server(request, self.settings.names)
        if certificates.host_names(wanted) != certificates.host_names(self.read("server.crt")):
            write_atomically(self.folder / "server.crt", wanted, private=True)

    @property
    def authority(self) -> Authority:
        """The authority, renewed if due. A renewal is not stored: the key can make another."""
        known = self._authority or Authority(self.read("ca.crt"), self.read("ca.key"))
        self._authority = known.renewed()
        return self._authority

    @cached_property
    def signing_key(self) -> Ed25519PrivateKey:
        return signing_key(self.folder)

    @property
    def signer(self) -> str:
        return self.signing_key.public_key().public_bytes_raw().hex()

    @cached_property
    def schema(self) -> Schema:
        return Schema.from_toml(
            self.database.query("SELECT schema FROM study")[0][0], "of the study"
        )

    @property
    def study(self) -> Study:
        name, encoding = self.database.query("SELECT name, encoding FROM study")[0]
        if (name, encoding) not in self._studies:  # each owner's stream asks twice a second
            asked = Encoding.model_validate_json(encoding)
            self._studies[name, encoding] = Study(name, self.schema, asked)
        return self._studies[name, encoding]

    def check_schema_for_budget(self) -> None:
        """Refuse to begin a budget on a fine schema. A study that has had one keeps its schema."""
        had_budget = self.study.encoding.mechanism.is_charged or self.database.query(
            "SELECT 1 FROM jobs WHERE json_extract(training, '$.federation.record_epsilon') NOTNULL"
        )
        if not had_budget:
            self.schema.check_for_budget()

    def set_encoding(self, encoding: Encoding, by: str) -> None:
        encoding.check_outcome(self.schema)
        if encoding.mechanism.needs_stable_schema:
            self.check_schema_for_budget()
        replace(self.study, encoding=encoding)  # which refuses what the schema is too large for
        with self.database.transaction() as connection:
            audit.record(connection, by, "requested", str(encoding))
            connection.execute("UPDATE study SET encoding = ?", (encoding.model_dump_json(),))

    def operator(self) -> Membership:
        """How commands on this machine call the server, whatever its public names resolve to."""
        return Membership(
            study=self.study.name,
            name=OPERATOR,
            role=Role.OPERATOR,
            address=str(Address.parse(self.settings.listen).from_same_machine()),
            server_name=self.settings.names[0],
            authority=self.authority.certificate,
            certificate=self.certificate("operator"),
            key=self.read("operator.key"),
            signer=self.signer,
        )


@contextmanager
def filling(folder: Path) -> Iterator[Path]:
    """A place to build a home in, whose content becomes that of `folder` if the block succeeds."""
    if folder.exists() and (not folder.is_dir() or any(folder.iterdir())):
        raise InputError(f"{folder} is not empty. Give the study a new --home.")
    folder.parent.mkdir(parents=True, exist_ok=True)
    staging = Path(
        tempfile.mkdtemp(prefix=".init-", dir=folder if folder.exists() else folder.parent)
    )
    try:
        yield staging
        # The folder may be a mount point, so it is filled and not replaced. Settings go last.
        folder.mkdir(exist_ok=True)
        folder.chmod(0o700)
        for path in sorted(staging.iterdir(), key=lambda path: path.name == SETTINGS_FILE):
            path.rename(folder / path.name)
        sync_folder(folder)
    finally:
        shutil.rmtree(staging, ignore_errors=True)


def _settings(listen: Address, names: Sequence[str], address: str | None, device: str) -> Settings:
    if listen.port == 0:
        listen = listen.probe()
    if not names and address:
        names = [Address.parse(address).host]
    if not names:
        if listen.from_same_machine() != listen:
            raise InputError(
                f"Parties cannot dial {listen.host}. Give this machine's DNS name or IP address "
                "with --name."
            )
        names = [listen.host]
    public = Address.parse(address) if address else Address(names[0], listen.port)
    if public.host not in names:
        raise InputError(f"The certificate would not name {public.host}. Add --name {public.host}.")
    fields = {"listen": str(listen), "names": names, "address": str(public), "device": device}
    return Settings.parse(fields, "The choice of settings")
