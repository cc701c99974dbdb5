"""The files that inpp keeps in a home. A user's own may lie beside them."""

from fnmatch import fnmatchcase
from pathlib import Path

# By the file that marks each kind of home. A star also matches across folders.
_KEPT = {
    "compute.toml": (
        *("ca.crt", "ca.key", "server.crt", "server.key", "operator.crt", "operator.key"),
        *("signing.key", "window.key", "state.db*", "audit.head", "daemon.lock", "backup.lock"),
        *("releases/*.release", "releases/*.sets", "models/job*-model?.inpp"),
        *("jobs/*", "incoming/*", "set-aside/*", ".backup-*"),
    ),
    "membership.toml": (
        *("policy.toml", "table.toml", "request-*.toml", "joining.key", "window.key"),
        *("offered-*.toml", "daemon.lock", "decisions.lock", "ledger.toml"),
        *("ledger/entries.db*", "ledger/head", "ledger/secret.key", "ledger/files/*"),
        *("pending/batch", "pending/release", "pending/basis.json"),
        f"pending/{'[0-9a-f]' * 64}.report",
        *("pending/asked-to-*.question", "pending/asked-to-*.bundle"),
        *("notifications.toml", "notified.toml"),
        *("reading.toml", "connected.lock", "console/*"),
        "federation/*.toml",
    ),
}
MARKS = tuple(_KEPT)


def is_home(folder: Path) -> bool:
    return bool(_patterns(folder))


def is_home_file(home: Path, path: Path) -> bool:
    """Whether inpp writes a file of this name in `home`, or half wrote it before a crash."""
    name = path.relative_to(home).as_posix()
    return any(fnmatchcase(name, each) for each in _patterns(home)) or path.match(".*.partial")


def home_that_keeps(path: Path) -> Path | None:
    """Find the home in which `path` is one of inpp's own files, or lies in one of its folders."""
    for home in path.parents:
        top = path.relative_to(home).parts[0]
        if any(fnmatchcase(top, each.partition("/")[0]) for each in _patterns(home)):
            return home
    return None


def _patterns(folder: Path) -> list[str]:
    return [
        each for mark, kept in _KEPT.items() if (folder / mark).is_file() for each in (mark, *kept)
    ]
