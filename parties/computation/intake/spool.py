"""Uploads on their way in. They go straight to disk, and survive a lost connection or a crash."""

import errno
import hashlib
import os
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path

from inpp.parties.computation.store.home import ComputeHome
from inpp.parties.computation.store.limits import MEGABYTE
from inpp.parties.computation.store.members import Caller
from inpp.protocol.arrays import CHUNK_BYTES, Truncated, checked
from inpp.protocol.v1.arrays_pb2 import Chunk, Transfer
from inpp.storage.errors import InppError, InputError
from inpp.storage.packing import Layout
from inpp.storage.space import lacks_room

_FLUSH_BYTES = 32 * MEGABYTE


class Spool:
    """A party has at most one partial file, which is named for it and for the digest."""

    def __init__(self, home: ComputeHome) -> None:
        self._home = home
        self._guard = threading.Lock()
        self._turns: defaultdict[int, threading.Lock] = defaultdict(threading.Lock)
        self._ways_to_stop: dict[int, Callable[[], object]] = {}

    @contextmanager
    def turn(self, party: Caller, stop: Callable[[], object] = lambda: None) -> Iterator[None]:
        """Wait for the party's turn, and stop its last transfer, whose connection may be dead."""
        with self._guard:
            turn = self._turns[party.party]
            self._ways_to_stop.pop(party.party, lambda: None)()
            self._ways_to_stop[party.party] = stop
        try:
            with turn:
                yield
        finally:
            with self._guard:
                if self._ways_to_stop.get(party.party) is stop:
                    del self._ways_to_stop[party.party]

    def offset(self, party: Caller, digest: str) -> int:
        """How much of the payload is here."""
        try:
            with self._path(party, digest).open("rb") as file:
                preamble = 8 + int.from_bytes(file.read(8), "little")
                return max(file.seek(0, os.SEEK_END) - preamble, 0)
        except FileNotFoundError:
            return 0

    @contextmanager
    def receive(
        self, party: Caller, layout: Layout, transfer: Transfer, chunks: Iterable[Chunk]
    ) -> Iterator[Path]:
        """Spool the whole file, and delete it unless the block moves it. Hold the party's turn."""
        path = self._path(party, transfer.digest)
        if transfer.offset > self.offset(party, transfer.digest):
            raise InppError("The upload cannot go on from that byte. Ask again where it stands.")
        self._check_room(party, layout.size, layout.size - transfer.offset)
        for earlier in self._home.incoming.glob(f"{party.party}-*"):
            if earlier != path:
                earlier.unlink(missing_ok=True)
        try:
            self._write(path, layout, transfer, chunks)
        except Truncated:
            raise
        except (InputError, OSError):
            path.unlink(missing_ok=True)
            raise
        try:
            yield path
        finally:
            path.unlink(missing_ok=True)

    def _path(self, party: Caller, digest: str) -> Path:
        if not re.fullmatch("[0-9a-f]{64}", digest):
            raise InputError("The transfer has no digest. Give the file's SHA-256, in hex.")
        return self._home.incoming / f"{party.party}-{digest}"

    def _check_room(self, party: Caller, size: int, missing: int) -> None:
        home, limits = self._home, self._home.settings.limits
        files = home.database.query(
            "SELECT file FROM releases WHERE owner = ?1 "
            "UNION SELECT file FROM submissions WHERE labeller = ?1",
            party.name,
        )
        if len(files) >= limits.submissions:
            raise InputError(
                f"This party has made the {limits.submissions:,} `submissions` that the study "
                "allows. Retract them, and submit them as one file."
            )
        paths = (home.releases / row[0] for row in files)
        stored = sum(path.stat().st_size for path in paths if path.exists())
        for setting, wanted in (("upload_megabytes", size), ("storage_megabytes", stored + size)):
            if wanted > getattr(limits, setting) * MEGABYTE:
                raise InputError(
                    f"The upload needs {wanted / MEGABYTE:,.1f} MB, and this study's `{setting}` "
                    f"is {getattr(limits, setting):,}. Send less, or ask the operator to raise it."
                )
        if lacks_room(home.folder, missing):
            raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    @staticmethod
    def _write(path: Path, layout: Layout, transfer: Transfer, chunks: Iterable[Chunk]) -> None:
        path.parent.mkdir(mode=0o700, exist_ok=True)
        preamble = layout.preamble()
        digest = hashlib.sha256(preamble)
        with (
            os.fdopen(os.open(path, os.O_RDWR | os.O_CREAT, 0o600), "r+b") as file,
            ThreadPoolExecutor(1) as disk,
        ):
            flushing, flushed = disk.submit(os.fsync, file.fileno()), transfer.offset
            file.write(preamble)
            file.truncate(len(preamble) + transfer.offset)
            while earlier := file.read(CHUNK_BYTES):
                digest.update(earlier)
            for data in checked(chunks, transfer.offset, layout.size):
                digest.update(data)
                file.write(data)
                # So that the disk works while the network does.
                if file.tell() > flushed + _FLUSH_BYTES and flushing.done():
                    flushing.result()
                    flushing, flushed = disk.submit(os.fsync, file.fileno()), file.tell()
            if digest.hexdigest() != transfer.digest:
                path.unlink()  # a power cut may have damaged the part that was here already
                kind = InppError if transfer.offset else InputError
                raise kind("The upload does not match its digest. Send it from the start.")
            flushing.result()
            file.flush()
            os.fsync(file.fileno())
