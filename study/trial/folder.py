"""A simulation's folder, in which a later simulation deletes only what an earlier one wrote."""

import json
import os
import sqlite3
from collections.abc import Iterable, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from inpp.home.source import Source
from inpp.parties.computation.store.home import OPERATOR, ComputeHome
from inpp.parties.lifetime import has_daemon
from inpp.protocol.identity import Membership
from inpp.storage.errors import InputError, quoted
from inpp.storage.files import write_atomically
from inpp.study.destinations import check_outputs
from inpp.study.destinations.home_files import MARKS, is_home, is_home_file
from inpp.study.destinations.kinds import Kind
from inpp.study.trial.marker import MARKER

STUDY = "trial"
TABLE_FILE = "table.parquet"


@dataclass(frozen=True)
class TrialFolder:
    """A simulation's folder. It writes `outputs` in `out`, and reads `inputs`."""

    out: Path
    outputs: Mapping[str, Kind]
    inputs: Sequence[Path | None]
    overwrite: bool

    @property
    def homes(self) -> Path:
        return self.out / "parties"

    def check(self) -> list[Path]:
        """Raise unless a simulation may run here. Returns the files of an earlier one's parties."""
        outputs = {self.out / name: kind for name, kind in self.outputs.items()}
        outputs[self.homes / MARKER] = Kind("a simulation's mark", Path.is_file)
        check_outputs(outputs, overwrite=self.overwrite, inputs=self.inputs)
        for path in filter(None, self.inputs):
            if path.resolve().is_relative_to(self.homes.resolve()):
                raise _refusal(
                    "input-in-the-way",
                    f"The input {path} lies in {self.homes}, which a simulation clears",
                )

        files, is_marked = self._files(), (self.homes / MARKER).exists()
        homes = sorted({path.parent for path in files if path.name in MARKS})
        for home in homes:
            if has_daemon(home):
                raise InputError(
                    f"A daemon is using {home}. Stop it, or choose another --out.",
                    code="home-in-use",
                )
            if not is_marked or home.parent != self.homes or not self._served_only_a_trial(home):
                raise _refusal(
                    "real-home", f"The home {home} has served more than a simulation, so it is kept"
                )

        names = {home.name for home in homes}
        earlier = [p for p in files if is_marked and not p.is_symlink() and self._writes(p, names)]
        if not self.overwrite:
            if others := sorted(set(files) - set(earlier)):
                raise InputError(
                    f"{self.homes} holds files that no simulation wrote: "
                    f"{quoted(map(str, others))}. "
                    "Choose another --out, or add --overwrite to run beside them.",
                    code="foreign-files",
                )
            if any((self.out / name).exists() for name in ("model.inpp", "result.json")):
                raise InputError(
                    f"{self.out} holds an earlier simulation. "
                    "Choose another --out, or --overwrite.",
                    code="earlier-simulation",
                )
        return earlier

    def clear(self, parties: Iterable[str]) -> None:
        """Make room for the homes of `parties`."""
        earlier, names = self.check(), set(parties)
        for path in sorted(set(self._files()) - set(earlier)):
            top, *below = path.relative_to(self.homes).parts
            blocks_a_folder = not below and top in {*names, "logs"}
            # The computation party's home is made only in an empty folder.
            if top == "compute" or blocks_a_folder or self._writes(path, names):
                raise _refusal(
                    "file-in-the-way", f"No simulation wrote {path}, and it is in this one's way"
                )
        write_atomically(self.homes / MARKER, "", private=True)
        # Marks go last, so that what an interruption leaves is still known for a simulation's.
        for path in sorted(earlier, key=lambda path: path.name in MARKS):
            if path.name != MARKER:
                path.unlink(missing_ok=True)
        for name in {*names, *(path.relative_to(self.homes).parts[0] for path in earlier)}:
            for folder, _, _ in os.walk(self.homes / name, topdown=False):
                with suppress(OSError):  # it holds a user's file
                    Path(folder).rmdir()

    def remove_tables(self, owners: Iterable[str]) -> None:
        """Delete the owners' raw rows, and the labellers' sets for them."""
        for owner in owners:
            for path in (
                self.homes / owner / TABLE_FILE,
                *self.homes.glob(f"labeller-*/{owner}.csv"),
            ):
                path.unlink(missing_ok=True)

    def _files(self) -> list[Path]:
        """List the files of the parties. Links are listed, and not followed."""
        return [path for path in self.homes.rglob("*") if path.is_symlink() or not path.is_dir()]

    def _writes(self, path: Path, parties: set[str]) -> bool:
        """Whether a simulation among `parties` writes a file of this name."""
        top, _, below = path.relative_to(self.homes).as_posix().partition("/")
        if top == "logs":
            return below in {f"{name}.log" for name in parties}
        if top not in parties:
            return not below and top in (MARKER, "schema.toml")
        if top.startswith("labeller-") and below in {
            f"{name}.{ending}" for name in parties for ending in ("csv", "labelkey")
        }:
            return True
        return below == TABLE_FILE or is_home_file(self.homes / top, path)

    def _served_only_a_trial(self, home: Path) -> bool:
        """Whether a home may be deleted. A ledger of another table or study must be kept."""
        try:
            if ComputeHome.exists(home):
                invited = _query(home / "state.db", "SELECT p.name, s.name FROM parties p, study s")
                return all(study == STUDY and self._took_part(name) for name, study in invited)
            membership, authority = Membership.of(home), self.homes / "compute" / "ca.crt"
            table = home / "table.toml"
            entries = _query(home / "ledger" / "entries.db", "SELECT kind, body FROM entries")
            return (
                membership.study == STUDY
                and (not authority.exists() or authority.read_text() == membership.authority)
                and (not table.exists() or Path(Source.load(table).path).match(_table_in(home)))
                and all(json.loads(body)["recipient"] == membership.study_id for _, body in entries)
                and sum(kind == "batch" for kind, _ in entries) <= 1
            )
        except (InputError, sqlite3.Error):
            return False

    def _took_part(self, party: str) -> bool:
        log = self.homes / "logs" / f"{party}.log"
        return party in (OPERATOR, "analyst") or log.exists() or is_home(self.homes / party)


def _table_in(home: Path) -> str:
    """Name a home's table without the folders above, since the simulation may have been moved."""
    return f"{home.name}/{TABLE_FILE}"


def _query(database: Path, statement: str) -> list[tuple[str, ...]]:
    """Read a database directly, since its home's class may migrate what is not ours to touch."""
    if not database.exists():
        return []
    with closing(sqlite3.connect(database)) as connection:
        return connection.execute(statement).fetchall()


def _refusal(code: str, cause: str) -> InputError:
    return InputError(f"{cause}. Move it away, or choose another --out.", code=code)
