"""What `inpp doctor` looks at."""

from collections.abc import Iterator
from pathlib import Path

from inpp.cli.checks import audit, connection, machine, owner, stored
from inpp.cli.checks.check import Check
from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.keys import LostKey
from inpp.parties.computation.store.state import LostState
from inpp.protocol.identity import Membership, Role, study_folders

__all__ = ["Check", "examine"]


def examine(folder: Path) -> Iterator[Check]:
    if problem := machine.users(folder) or machine.sqlite(folder):
        yield problem
        return
    try:
        compute = ComputeHome(folder) if ComputeHome.exists(folder) else None
        if compute:
            compute.check()
    except (LostKey, LostState) as error:
        subject = "keys" if isinstance(error, LostKey) else "database"
        yield Check("problem", subject, error.cause, error.FIX)
        return
    membership = compute.operator() if compute else Membership.of(folder)
    yield from (machine.privacy(folder), machine.disk(folder))
    yield from machine.keeping(folder)
    yield connection.validity("own certificate", membership.certificate)
    yield connection.authority(membership.authority)
    if compute:
        yield audit.examine(compute)
        yield from stored.examine(compute)
        yield connection.names(compute.read("server.crt"), compute.settings.address)
        yield from connection.public_name(compute.settings.address)
    study = yield from connection.reach(membership)
    if compute and study is None:
        yield from connection.port(compute.settings.listen)
    if membership.role == Role.INPUT:
        yield from owner.examine(folder, folder, study)
        for further in study_folders(folder)[1:]:
            yield from _further_study(folder, further)
        yield from owner.notifications(folder)
    if compute or membership.role == Role.INPUT:
        yield machine.gpu(compute.settings.device if compute else "auto")


def _further_study(folder: Path, study_folder: Path) -> Iterator[Check]:
    membership = Membership.of(study_folder)
    yield Check("ok", "further study", f"The next checks are of the study {membership.study!r}.")
    yield connection.validity("own certificate", membership.certificate)
    yield connection.authority(membership.authority)
    study = yield from connection.reach(membership)
    yield from owner.examine(folder, study_folder, study)
