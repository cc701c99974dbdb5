"""The computation party's database."""

from pathlib import Path

from inpp.tables.storage import Database

FORMAT = 1

_TABLES = """
CREATE TABLE IF NOT EXISTS study (
    name TEXT NOT NULL, schema TEXT NOT NULL, encoding TEXT NOT NULL
) STRICT;

-- Fingerprints identify callers. `certificate` is kept to repeat an enrolment's answer.
CREATE TABLE IF NOT EXISTS parties (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL,
    invite_fingerprint TEXT UNIQUE, certificate TEXT, fingerprint TEXT UNIQUE,
    state TEXT NOT NULL, reason TEXT NOT NULL DEFAULT '', revoked TEXT
) STRICT;
CREATE UNIQUE INDEX IF NOT EXISTS one_party_to_a_name ON parties (name) WHERE revoked IS NULL;

-- The release in use from each owner. `file` is in releases/.
CREATE TABLE IF NOT EXISTS releases (
    owner TEXT PRIMARY KEY, file TEXT NOT NULL, contribution TEXT NOT NULL, received TEXT NOT NULL
) STRICT;

CREATE TABLE IF NOT EXISTS jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, training TEXT NOT NULL, submitted TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued', attempts INTEGER NOT NULL DEFAULT 0,
    stage TEXT NOT NULL DEFAULT '', progress REAL NOT NULL DEFAULT 0,
    reason TEXT NOT NULL DEFAULT ''
) STRICT;

CREATE TABLE IF NOT EXISTS contributions (
    job INTEGER NOT NULL, owner TEXT NOT NULL, withdrawn INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (job, owner)
) STRICT;

-- A model's bundle is models/ID.inpp, unless it is `deleted`.
CREATE TABLE IF NOT EXISTS models (
    id TEXT PRIMARY KEY, job INTEGER NOT NULL, stage INTEGER NOT NULL, learner TEXT NOT NULL,
    created TEXT NOT NULL, contains_boxes INTEGER NOT NULL, deleted INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE IF NOT EXISTS scores (
    model TEXT NOT NULL, owner TEXT NOT NULL, score BLOB NOT NULL, PRIMARY KEY (model, owner)
) STRICT;
"""


def open_state(folder: Path) -> Database:
    return Database(folder / "state.db", _TABLES, FORMAT)
