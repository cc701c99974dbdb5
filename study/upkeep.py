"""The operator's calls that work on the computation party's home itself, and so on its machine."""

from datetime import timedelta
from pathlib import Path

from inpp.disclosures.tallies.drowning import drowning
from inpp.parties.computation.jobs.queue import check_device
from inpp.parties.computation.store import backup, members
from inpp.parties.computation.store.home import ComputeHome
from inpp.protocol.identity import Role
from inpp.protocol.messages import Study
from inpp.study import audit_log
from inpp.study.arguments import public, takes
from inpp.study.destinations import check_outputs, kinds
from inpp.study.homes import home_at
from inpp.study.options.operator import (
    Audit,
    Backup,
    Confirm,
    Init,
    Invite,
    Restore,
    Revoke,
)
from inpp.study.results import Notes, Result
from inpp.tables import Schema
from inpp.tables.guarantee import cautions
from inpp.tables.options import AnyPath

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

    @takes(Init)
    def init(self, options: Init) -> Result:
        """Create a study in this home: its certificate authority, keys and state."""
        study, encoding = options.study, options.request()
        check_device(options.device)
        schema = Schema.load(Path(options.schema_file))
        encoding.check_outcome(schema)
        created = ComputeHome.create(
            self.home,
            Study(study, schema, encoding),
            listen=options.listen,
            names=options.name,
            address=options.address,
            device=options.device,
        )
        settings = created.settings
        lines = [
            f"Created the study {study!r} in {self.home}. It asks owners for {encoding}.",
            f"It will listen on {settings.listen}; parties dial {settings.address}.",
            f"Next: `inpp compute serve --home {self.home}`.",
        ]
        fields = settings.model_dump() | {"study": study, "signer": created.signer}
        notes = cautions(encoding.record_epsilon)
        if encoding.mechanism.is_charged:
            notes += drowning(schema, encoding.cost)
        return Result(fields, lines, notes)

    @takes(Invite)
    def invite(self, options: Invite) -> Result:
        """Write a single-use invite for a party, by default NAME.invite. The file is a secret."""
        name, role, hours = options.name, options.role, options.hours
        out = Path(options.out or f"{name}.invite")
        check_outputs({out: kinds.INVITE}, overwrite=options.overwrite)
        invite = members.invite(ComputeHome(self.home), name, Role(role), timedelta(hours=hours))
        invite.save(out, private=True)
        said = (
            f"Wrote {out}. Whoever holds it can join as {name!r} once, within {hours:g} hours, "
            "so send it privately."
        )
        return Result({"invite": str(out), "name": name, "role": role, "hours": hours}, [said], ())

    @takes(Revoke)
    def revoke(self, options: Revoke) -> Result:
        """Shut a party out from its next call, and delete what it handed in."""
        members.revoke(ComputeHome(self.home), options.name)
        return Result({"revoked": options.name}, [f"Revoked {options.name!r}."], ())

    @takes(Audit)
    def audit(self, options: Audit) -> Result:
        """List who did what, and when. Or verify the log, or an exported `file`; `out` exports."""
        return audit_log.audit(self.home, options)

    @takes(Backup)
    def backup(self, options: Backup) -> Result:
        """Save the study in one file, even while it serves. The file is a secret."""
        out, overwrite = Path(options.out), options.overwrite
        check_outputs({out: kinds.BACKUP}, overwrite=overwrite)
        files, warnings = backup.back_up(ComputeHome(self.home), out, overwrite=overwrite)
        secret = "It holds the study's keys and every release, so guard it like the home."
        return Result(
            {"backup": str(out), "files": files, "warnings": warnings},
            [f"Wrote {out}. {secret}"],
            [f"Warning: {warning} The backup lacks it." for warning in warnings],
        )

    @takes(Restore)
    def restore(self, options: Restore) -> Result:
        """Make this home from a backup. Its parties stay shut out unless `yes` or `ask` say so."""
        restored, notes = backup.restore(Path(options.archive), self.home), Notes(options.on_note)
        study, confirmed = restored.study.name, []
        notes.add(f"Restored {study!r}. Confirm only parties not revoked since the backup.")
        for name, role in members.unconfirmed(restored).items():
            if options.yes or (options.ask and options.ask(f"Is {name!r} ({role}) still a party?")):
                members.confirm(restored, [name])
                confirmed.append(name)
        waiting = list(members.unconfirmed(restored))
        lines = [f"Open invites are void. {_AFTER_A_RESTORE}"]
        if waiting:
            lines.append(
                f"Shut out until `inpp compute confirm` or `revoke`: {', '.join(waiting)}."
            )
        lines.append(f"Next: `inpp compute serve --home {self.home}`.")
        return Result(
            {"study": study, "confirmed": confirmed, "unconfirmed": waiting}, lines, notes
        )

    @takes(Confirm)
    def confirm(self, options: Confirm) -> Result:
        """Let parties of a restored study back in."""
        names = list(options.names)
        members.confirm(ComputeHome(self.home), names)
        said = f"Confirmed {', '.join(names)}. {_AFTER_A_RESTORE}"
        return Result({"confirmed": names}, [said], ())
