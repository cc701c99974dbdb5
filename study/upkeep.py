"""The operator's calls that work on the computation party's home itself, and so on its machine."""

from collections.abc import Callable
from datetime import timedelta
from pathlib import Path
from typing import Annotated, Unpack

from pydantic import AfterValidator, Field

from inpp.parties.computation.jobs.queue import check_device
from inpp.parties.computation.store import audit, backup, members
from inpp.parties.computation.store.audit_log import AuditLog
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.identity import Role
from inpp.protocol.messages import Study
from inpp.storage.errors import InputError
from inpp.study import audit_log
from inpp.study.arguments import AnyPath, Names, path_or_none, public
from inpp.study.destinations import check_outputs, kinds
from inpp.study.homes import home_at
from inpp.study.options import EncodingKeywords, encoding_of
from inpp.study.results import Notes, OnNote, Result
from inpp.tables import Schema
from inpp.tables.guarantee import cautions

_AFTER_A_RESTORE = (
    "An owner's data stays unused until its daemon connects, and a labeller's until it submits any "
    "file again. Parties that joined after the backup need new invites."
)


class Upkeep:
    @public
    def __init__(self, home: AnyPath | None = None) -> None:
        self.home = home_at(home)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.home)!r})"

    @public
    def init(
        self,
        *,
        schema: AnyPath,
        study: str = "study",
        listen: str = "127.0.0.1:7443",
        name: Names | None = None,
        address: str | None = None,
        device: str = "auto",
        **options: Unpack[EncodingKeywords],
    ) -> Result:
        """Create a study in this home: its certificate authority, keys and state."""
        encoding = encoding_of(options)
        check_device(device)
        planned = Study(study, Schema.load(Path(schema)), encoding)
        created = ComputeHome.create(
            self.home, planned, listen=listen, names=name or (), address=address, device=device
        )
        settings = created.settings
        lines = [
            f"Created the study {study!r} in {self.home}. It asks owners for {encoding}.",
            f"It will listen on {settings.listen}; parties dial {settings.address}.",
            f"Next: `inpp compute serve --home {self.home}`.",
        ]
        fields = settings.model_dump() | {"study": study, "signer": created.signer}
        return Result(fields, lines, cautions(encoding.record_epsilon))

    @public
    def invite(
        self,
        name: str,
        *,
        role: Annotated[str, AfterValidator(Role)] = "input",
        out: AnyPath | None = None,
        hours: Annotated[float, Field(ge=0, le=720)] = 48,
        overwrite: bool = False,
    ) -> Result:
        """Write a single-use invite for a party, by default NAME.invite. The file is a secret."""
        out = Path(out or f"{name}.invite")
        check_outputs({out: kinds.INVITE}, overwrite=overwrite)
        invite = members.invite(ComputeHome(self.home), name, Role(role), timedelta(hours=hours))
        invite.save(out, private=True)
        said = (
            f"Wrote {out}. Whoever holds it can join as {name!r} once, within {hours:g} hours, "
            "so send it privately."
        )
        return Result(
            {"invite": str(out), "name": name, "role": str(role), "hours": hours}, [said], ()
        )

    @public
    def revoke(self, name: str) -> Result:
        """Shut a party out from its next call, and delete what it handed in."""
        members.revoke(ComputeHome(self.home), name)
        return Result({"revoked": name}, [f"Revoked {name!r}."], ())

    @public
    def audit(
        self,
        *,
        party: str | None = None,
        last: Annotated[int, Field(ge=1)] | None = None,
        verify: bool = False,
        out: AnyPath | None = None,
        file: AnyPath | None = None,
        head: str | None = None,
        signer: str | None = None,
        overwrite: bool = False,
    ) -> Result:
        """Who did what, and when. Or else verify the log, or the exported `file`; `out` exports."""
        if not (verify or out or file or head or signer):
            return audit_log.listed(
                audit.events(ComputeHome(self.home).database, who=party, last=last)
            )
        if party or last:
            raise InputError(
                "Only the whole log is verified or exported. Leave out --party and --last."
            )
        head, signer = audit_log.hex_of(head, "--head"), audit_log.hex_of(signer, "--signer")
        if out:
            check_outputs(
                audit_log.outputs_in(Path(out)), overwrite=overwrite, inputs=[path_or_none(file)]
            )
        log = AuditLog.load(Path(file)) if file else AuditLog.of(ComputeHome(self.home))
        files = audit_log.exported(log, Path(out)) if out else []
        return audit_log.verified(log, head=head, signer=signer, is_export=bool(file), files=files)

    @public
    def backup(self, *, out: AnyPath, overwrite: bool = False) -> Result:
        """Save the study in one file, even while it serves. The file is a secret."""
        check_outputs({Path(out): kinds.BACKUP}, overwrite=overwrite)
        files, warnings = backup.back_up(ComputeHome(self.home), Path(out), overwrite=overwrite)
        secret = "It holds the study's keys and every release, so guard it like the home."
        return Result(
            {"backup": str(out), "files": files, "warnings": warnings},
            [f"Wrote {out}. {secret}"],
            [f"Warning: {warning} The backup lacks it." for warning in warnings],
        )

    @public
    def restore(
        self,
        archive: AnyPath,
        *,
        yes: bool = False,
        ask: Callable[[str], bool | None] | None = None,
        on_note: OnNote | None = None,
    ) -> Result:
        """Make this home from a backup. Its parties stay shut out unless `yes` or `ask` say so."""
        restored, notes = backup.restore(Path(archive), self.home), Notes(on_note)
        study, confirmed = restored.study.name, []
        notes.add(f"Restored {study!r}. Confirm only parties not revoked since the backup.")
        for name, role in members.unconfirmed(restored).items():
            if yes or (ask and ask(f"Is {name!r} ({role}) still a party?")):
                members.confirm(restored, [name])
                confirmed.append(name)
        waiting = list(members.unconfirmed(restored))
        lines = [
            f"Open invites are void. {_AFTER_A_RESTORE}",
            *[f"Shut out until `inpp compute confirm` or `revoke`: {', '.join(waiting)}."]
            * bool(waiting),
            f"Next: `inpp compute serve --home {self.home}`.",
        ]
        return Result(
            {"study": study, "confirmed": confirmed, "unconfirmed": waiting}, lines, notes
        )

    @public
    def confirm(self, names: Names) -> Result:
        """Let parties of a restored study back in."""
        members.confirm(ComputeHome(self.home), list(names))
        said = f"Confirmed {', '.join(names)}. {_AFTER_A_RESTORE}"
        return Result({"confirmed": list(names)}, [said], ())
