"""The computation party's database."""

from pathlib import Path

from inpp.storage.database import Database

FORMAT = 1
STATE_FILE = "state.db"

_TABLES = """
CREATE TABLE IF NOT EXISTS study (
    name TEXT NOT NULL, schema TEXT NOT NULL, encoding TEXT NOT NULL
) STRICT;

-- A caller is known by the `holder` of its certificate, or of its invite's. `certificate` is kept
-- to repeat an enrolment's answer. After a restore, a party is not `confirmed` until the operator
-- says so, and an owner or labeller is `awaited` until it has had the chance to withdraw again.
CREATE TABLE IF NOT EXISTS parties (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL,
    invite_holder TEXT UNIQUE, certificate TEXT, holder TEXT UNIQUE,
    state TEXT NOT NULL, reason TEXT NOT NULL DEFAULT '', revoked TEXT,
    confirmed INTEGER NOT NULL DEFAULT 1, awaited INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE UNIQUE INDEX IF NOT EXISTS one_party_to_a_name ON parties (name) WHERE revoked IS NULL;

-- The release in use from each owner. `file` is in releases/.
CREATE TABLE IF NOT EXISTS releases (
    owner TEXT PRIMARY KEY, file TEXT NOT NULL, contribution TEXT NOT NULL, received TEXT NOT NULL
) STRICT;

-- Labellers' sets. `file` is in releases/.
CREATE TABLE IF NOT EXISTS submissions (
    labeller TEXT NOT NULL, digest TEXT NOT NULL, owner TEXT NOT NULL, file TEXT NOT NULL,
    records INTEGER NOT NULL, received TEXT NOT NULL, PRIMARY KEY (labeller, digest)
) STRICT;

-- Each owner's last withdrawal, by its hash in its ledger, and each labeller's last retraction.
CREATE TABLE IF NOT EXISTS withdrawals (owner TEXT PRIMARY KEY, entry TEXT NOT NULL) STRICT;

-- A job that has `started` has its snapshot and checkpoints in jobs/ID. `attempts` counts its
-- starts since it last got beyond `furthest`.
CREATE TABLE IF NOT EXISTS jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, training TEXT NOT NULL, submitted TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued', started INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0, furthest REAL NOT NULL DEFAULT 0,
    stage TEXT NOT NULL DEFAULT '', progress REAL NOT NULL DEFAULT 0,
    reason TEXT NOT NULL DEFAULT '', labels TEXT
) STRICT;

-- Whose data a job learns from. `owner` names a labeller where `is_labeller`.
CREATE TABLE IF NOT EXISTS contributions (
    job INTEGER NOT NULL, owner TEXT NOT NULL, withdrawn INTEGER NOT NULL DEFAULT 0,
    is_labeller INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (job, owner)
) STRICT;

-- A model's bundle is models/ID.inpp, unless it is `deleted`.
CREATE TABLE IF NOT EXISTS models (
    id TEXT PRIMARY KEY, job INTEGER NOT NULL, stage INTEGER NOT NULL, learner TEXT NOT NULL,
    created TEXT NOT NULL, contains_boxes INTEGER NOT NULL, deleted INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE IF NOT EXISTS scores (
    model TEXT NOT NULL, owner TEXT NOT NULL, score BLOB NOT NULL, PRIMARY KEY (model, owner)
) STRICT;

CREATE TABLE IF NOT EXISTS audit (
    number INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL, who TEXT NOT NULL,
    action TEXT NOT NULL, detail TEXT NOT NULL
) STRICT;
CREATE INDEX IF NOT EXISTS audit_by_actor ON audit (who, action, time);

-- The parties whose data may be used now.
CREATE VIEW IF NOT EXISTS usable AS
    SELECT name FROM parties WHERE revoked IS NULL AND confirmed AND NOT awaited;
"""


def open_state(folder: Path) -> Database:
    return Database(folder / STATE_FILE, _TABLES, FORMAT, keep_open=True)
