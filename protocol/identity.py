"""Who a party is: its invite, and the membership that it keeps in its home folder."""

from enum import StrEnum
from pathlib import Path
from typing import Self

from pydantic import Field, model_validator

from inpp.protocol import certificates
from inpp.protocol.address import Address
from inpp.storage.errors import InputError
from inpp.storage.ownership import check_user
from inpp.storage.toml_files import TomlFile

MEMBERSHIP_FILE = "membership.toml"
STUDIES_FOLDER = "studies"


class Role(StrEnum):
    OPERATOR = "operator"
    INPUT = "input"
    LABELLER = "labeller"
    RESULTS = "results"


class Credentials(TomlFile):
    """All that it takes to call one computation party. The file is a secret."""

    study: str
    name: str
    role: Role
    address: str
    authority: str
    certificate: str
    key: str = Field(repr=False)
    # The name to expect in the server's certificate, where that is not the host dialled.
    server_name: str | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        Address.parse(self.address)
        try:
            certificates.check_credentials(self.authority, self.certificate, self.key)
        except ValueError:
            raise ValueError("its certificates or key are damaged; ask for a new invite") from None
        return self

    @property
    def study_id(self) -> str:
        """A study's name can be reused, and its authority cannot."""
        return certificates.fingerprint(self.authority)[:32]


class Invite(Credentials):
    """A short-lived certificate and a throwaway key, which can enrol once and do nothing else."""

    WHAT = "invite"


class Membership(Credentials):
    """A party's place in a study. `signer` signs its models, and `invite` was spent on it."""

    WHAT = "membership"

    signer: str
    invite: str | None = None

    @classmethod
    def of(cls, home: Path, *roles: Role) -> Self:
        """Load the membership kept in `home`, which must have one of `roles` if any are given."""
        check_user(home / MEMBERSHIP_FILE)
        if not (home / MEMBERSHIP_FILE).exists():
            raise InputError(
                f"{home} has not joined a study. Run `inpp join INVITE --home {home}`, "
                "or name the right folder with --home."
            )
        membership = cls.load(home / MEMBERSHIP_FILE)
        if roles and membership.role not in roles:
            raise InputError(
                f"{home} has the role {membership.role}, and this needs the role "
                f"{' or '.join(roles)}. Use another home, or ask the operator for an invite."
            )
        return membership


def study_folders(home: Path) -> list[Path]:
    """Give the folder of each of a home's memberships. The first is the home itself."""
    return [
        home,
        *sorted(file.parent for file in home.glob(f"{STUDIES_FOLDER}/*/{MEMBERSHIP_FILE}")),
    ]
