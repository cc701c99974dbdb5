"""The computation party's database."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from inpp.parties.computation.store.audit import AuditedDatabase
from inpp.storage.database import Database, NoDatabase
from inpp.storage.errors import InppError, is_damaged_database

STATE_FILE = "state.db"
# Among the files that are `discarded`, it stands for all traces of deleted rows.
STATE_LOG = f"{STATE_FILE}-wal"

_FORMAT_1 = """
CREATE TABLE study (
    name TEXT NOT NULL, schema TEXT NOT NULL, encoding TEXT NOT NULL
) STRICT;

-- A caller is known by the `holder` of its certificate, or of its invite's. `certificate` is kept
-- to repeat an enrolment's answer. After a restore, a party is not `confirmed` until the operator
-- says so, and an owner or labeller is `awaited` until it has had the chance to withdraw again.
CREATE TABLE parties (
    id INTEGER PRIMARY KEY, name TEXT NOT NULL, role TEXT NOT NULL,
    invite_holder TEXT UNIQUE, certificate TEXT, holder TEXT UNIQUE,
    state TEXT NOT NULL, reason TEXT NOT NULL DEFAULT '', revoked TEXT,
    confirmed INTEGER NOT NULL DEFAULT 1, awaited INTEGER NOT NULL DEFAULT 0
) STRICT;
CREATE UNIQUE INDEX one_party_to_a_name ON parties (name) WHERE revoked IS NULL;

-- The release in use from each owner. `file` is in releases/.
CREATE TABLE releases (
    owner TEXT PRIMARY KEY, file TEXT NOT NULL, contribution TEXT NOT NULL, received TEXT NOT NULL
) STRICT;

-- Labellers' sets. `file` is in releases/.
CREATE TABLE submissions (
    labeller TEXT NOT NULL, digest TEXT NOT NULL, owner TEXT NOT NULL, file TEXT NOT NULL,
    records INTEGER NOT NULL, received TEXT NOT NULL, PRIMARY KEY (labeller, digest)
) STRICT;

-- Each owner's last withdrawal, by its hash in its ledger, and each labeller's last retraction.
CREATE TABLE withdrawals (owner TEXT PRIMARY KEY, entry TEXT NOT NULL) STRICT;

-- A job that has `started` has its snapshot and checkpoints in jobs/ID. `attempts` counts its
-- starts since it last got beyond `furthest`.
CREATE TABLE jobs (
    id INTEGER PRIMARY KEY AUTOINCREMENT, training TEXT NOT NULL, submitted TEXT NOT NULL,
    state TEXT NOT NULL DEFAULT 'queued', started INTEGER NOT NULL DEFAULT 0,
    attempts INTEGER NOT NULL DEFAULT 0, furthest REAL NOT NULL DEFAULT 0,
    stage TEXT NOT NULL DEFAULT '', progress REAL NOT NULL DEFAULT 0,
    reason TEXT NOT NULL DEFAULT '', labels TEXT
) STRICT;

-- Whose data a job learns from. `owner` names a labeller where `is_labeller`.
CREATE TABLE contributions (
    job INTEGER NOT NULL, owner TEXT NOT NULL, withdrawn INTEGER NOT NULL DEFAULT 0,
    is_labeller INTEGER NOT NULL DEFAULT 0, PRIMARY KEY (job, owner)
) STRICT;

-- A model's bundle is models/ID.inpp, unless it is `deleted`.
CREATE TABLE models (
    id TEXT PRIMARY KEY, job INTEGER NOT NULL, stage INTEGER NOT NULL, learner TEXT NOT NULL,
    created TEXT NOT NULL, contains_boxes INTEGER NOT NULL, deleted INTEGER NOT NULL DEFAULT 0
) STRICT;

CREATE TABLE scores (
    model TEXT NOT NULL, owner TEXT NOT NULL, score BLOB NOT NULL, PRIMARY KEY (model, owner)
) STRICT;

CREATE TABLE audit (
    number INTEGER PRIMARY KEY AUTOINCREMENT, time TEXT NOT NULL, who TEXT NOT NULL,
    action TEXT NOT NULL, detail TEXT NOT NULL
) STRICT;
CREATE INDEX audit_by_actor ON audit (who, action, time);

-- The parties whose data may be used now.
CREATE VIEW usable AS
    SELECT name FROM parties WHERE revoked IS NULL AND confirmed AND NOT awaited;
"""

_FORMAT_2 = """
-- That of the party's last call.
ALTER TABLE parties ADD COLUMN protocol INTEGER NOT NULL DEFAULT 1;

-- All that was ever held from a party, so that it can tell if its own records are behind.
-- `mark` is a release's digest, the mark of a withdrawal, retraction or erasure, or a run's job.
CREATE TABLE history (
    party TEXT NOT NULL, kind TEXT NOT NULL, mark TEXT NOT NULL, PRIMARY KEY (party, kind, mark)
) STRICT;
INSERT INTO history
    SELECT who, 'release', detail FROM audit WHERE action = 'released'
    UNION SELECT owner, 'withdrawal', entry FROM withdrawals
    UNION SELECT owner, 'run', CAST(job AS TEXT) FROM contributions JOIN jobs ON id = job
        WHERE json_type(training, '$.federation') = 'object'
        AND json_extract(training, '$.federation.start_from') IS NULL;

-- Whether the owner has erased people since.
ALTER TABLE contributions ADD erased INTEGER NOT NULL DEFAULT 0;

-- What the owner last said of its budget for differential privacy.
ALTER TABLE parties ADD spending TEXT;

-- The question about Model 1 that an owner's tallies are yet to answer, as float64. It stays open
-- after its job, so that a late answer serves the next.
CREATE TABLE score_questions (owner TEXT PRIMARY KEY, question BLOB NOT NULL) STRICT;
CREATE TRIGGER close_question AFTER DELETE ON releases
    BEGIN DELETE FROM score_questions WHERE owner = old.owner; END;

-- What a job validates, if it does not train.
ALTER TABLE jobs ADD validation TEXT;

-- When the operator last asked for summaries, or for a `model` to be validated.
CREATE TABLE inquiries (
    kind TEXT NOT NULL, model TEXT NOT NULL, asked TEXT NOT NULL, positive TEXT NOT NULL,
    notes TEXT NOT NULL, PRIMARY KEY (kind, model)
) STRICT;

-- The latest such question to each owner, its answer, and the last summary that it gave, as JSON.
-- `basis` is a digest of all that a validation's bundle was made from, by `job`.
CREATE TABLE questions (
    kind TEXT NOT NULL, model TEXT NOT NULL, owner TEXT NOT NULL, question TEXT NOT NULL,
    is_open INTEGER NOT NULL, basis TEXT NOT NULL, job INTEGER NOT NULL, answer TEXT, summary TEXT,
    PRIMARY KEY (owner, kind, model)
) STRICT;

-- The bundles that open questions ask about. `sources` lists the parties that each learned from.
CREATE TABLE folds (digest TEXT PRIMARY KEY, sources TEXT NOT NULL, bundle BLOB NOT NULL) STRICT;

-- The audit log's chain. Earlier entries are signed when the next one is added.
ALTER TABLE audit ADD hash TEXT NOT NULL DEFAULT '';
ALTER TABLE audit ADD signature TEXT NOT NULL DEFAULT '';

-- The SHA-256 of a submission's file once an erasure has cut it, or empty if that found it damaged.
ALTER TABLE submissions ADD content TEXT;

-- Every stored file, relative to the home, and how each was found when it was last read.
CREATE VIEW stored (name, kind, whose, digest) AS
    SELECT 'releases/' || file, 'release', owner, json_extract(contribution, '$.digest')
        FROM releases
    UNION ALL SELECT 'releases/' || file, 'submission', labeller, coalesce(content, digest)
        FROM submissions
    UNION ALL SELECT 'models/' || id || '.inpp', 'model', id, '' FROM models WHERE NOT deleted;
CREATE TABLE checks (name TEXT PRIMARY KEY, stamp TEXT NOT NULL, fault TEXT NOT NULL) STRICT;

-- The stored files that are to be deleted, relative to the home. No other ever is.
CREATE TABLE discarded (file TEXT NOT NULL) STRICT;
INSERT INTO discarded SELECT 'models/' || id || '.inpp' FROM models WHERE deleted;
CREATE TRIGGER discard_release AFTER DELETE ON releases
    BEGIN INSERT INTO discarded VALUES ('releases/' || old.file); END;
CREATE TRIGGER discard_submission AFTER DELETE ON submissions
    BEGIN INSERT INTO discarded VALUES ('releases/' || old.file); END;
CREATE TRIGGER discard_model AFTER UPDATE OF deleted ON models WHEN new.deleted
    BEGIN INSERT INTO discarded VALUES ('models/' || new.id || '.inpp'); END;
"""

_FORMAT_3 = """
-- The plan that the owners were last sent, and the model or analysis that the operator has chosen.
ALTER TABLE study ADD plan TEXT NOT NULL DEFAULT '';
ALTER TABLE study ADD chosen TEXT NOT NULL DEFAULT '';

-- Whether the owner's policy keeps its boxes out of SVMs.
ALTER TABLE parties ADD refuses_svm INTEGER NOT NULL DEFAULT 0;

-- Every cost that an owner has reported is history too. Its mark is the owner's `spending`.
INSERT OR IGNORE INTO history SELECT name, 'cost', spending FROM parties WHERE spending NOTNULL;

-- Earlier versions left what was erased in the write-ahead log, and in free pages.
INSERT INTO discarded VALUES ('state.db-wal');

-- Each way of asking has an inquiry of its own. Its `terms` are the options that it was asked with.
ALTER TABLE inquiries RENAME TO inquiries_2;
CREATE TABLE inquiries (
    kind TEXT NOT NULL, model TEXT NOT NULL, terms TEXT NOT NULL, asked TEXT NOT NULL,
    positive TEXT NOT NULL, notes TEXT NOT NULL, turn INTEGER NOT NULL,
    PRIMARY KEY (kind, model, terms)
) STRICT;
INSERT INTO inquiries SELECT kind, model, 'unknown', asked, positive, notes, 0 FROM inquiries_2;
DROP TABLE inquiries_2;

-- An inquiry's latest question to each owner, and what it said. The last figures that it gave stay
-- beside them: its `summary`, or what it `scored`, which is a question with its answer. `turn`
-- puts the questions in order, and `answered` is when the figures last came.
ALTER TABLE questions RENAME TO questions_2;
CREATE TABLE questions (
    kind TEXT NOT NULL, model TEXT NOT NULL, terms TEXT NOT NULL, owner TEXT NOT NULL,
    question TEXT NOT NULL, turn INTEGER NOT NULL, is_open INTEGER NOT NULL, basis TEXT NOT NULL,
    job INTEGER NOT NULL, answer TEXT, summary TEXT, scored TEXT, answered TEXT,
    PRIMARY KEY (owner, kind, model, terms)
) STRICT;
INSERT INTO questions SELECT
    kind, model, iif(kind = 'leave-out', '', 'unknown'), owner, question, 0, is_open, basis, job,
    answer, summary,
    CASE WHEN coalesce(json_extract(answer, '$.performance'), json_extract(answer, '$.tally'))
        NOTNULL THEN '{"question":' || question || ',"answer":' || answer || '}' END,
    (SELECT max(time) FROM audit
        WHERE who = owner AND action = 'answered' AND detail = trim(kind || ' ' || model))
    FROM questions_2;
DROP TABLE questions_2;

-- That an owner once gave figures, which a withdrawal does not undo. `how` is 'exact' or 'noisy',
-- or empty if they were deleted before this was kept.
CREATE TABLE answers_given (
    owner TEXT NOT NULL, kind TEXT NOT NULL, model TEXT NOT NULL, how TEXT NOT NULL,
    PRIMARY KEY (owner, kind, model, how)
) STRICT;
INSERT INTO answers_given SELECT owner, kind, model,
    iif(json_extract(summary, '$.noise') > 0 OR json_extract(scored, '$.answer.tally') NOTNULL,
        'noisy', 'exact')
    FROM questions WHERE coalesce(summary, scored) NOTNULL;
INSERT INTO answers_given SELECT DISTINCT who, substr(detail, 1, 8), substr(detail, 10), ''
    FROM audit WHERE action = 'answered' AND substr(detail, 1, 8) IN ('describe', 'validate')
    AND (who, substr(detail, 1, 8), substr(detail, 10))
        NOT IN (SELECT owner, kind, model FROM answers_given);

-- A regression's pooled Hessian, until one of its clients withdraws or erases someone.
CREATE TABLE hessians (job INTEGER PRIMARY KEY, content BLOB NOT NULL) STRICT;
CREATE TRIGGER discard_hessian AFTER UPDATE ON contributions WHEN new.withdrawn OR new.erased
    BEGIN DELETE FROM hessians WHERE job = new.job; END;
"""
MIGRATIONS = (_FORMAT_1, _FORMAT_2, _FORMAT_3)
_JSON_COLUMNS = (
    *(("study", "encoding"), ("releases", "contribution")),
    *(("jobs", "training"), ("questions", "question")),
)


class LostState(InppError):
    FIX = (
        f"Put {STATE_FILE} back, with {STATE_FILE}-wal if there is one, or make a new home from a "
        "backup with `inpp compute restore ARCHIVE --home NEW`."
    )

    def __init__(self, folder: Path, problem: str) -> None:
        self.cause = f"The study's database in {folder} cannot be used: {problem}."
        super().__init__(f"{self.cause} No release or model was touched. {self.FIX}")


def create_state(folder: Path) -> Database:
    Database.create(folder / STATE_FILE, MIGRATIONS)
    return AuditedDatabase(folder / STATE_FILE, MIGRATIONS)


def check_state(folder: Path, database: Database) -> None:
    """Read all of it. Opening it finds damage only in the pages that it happens to need."""
    with _naming_damage(folder):
        is_sound = database.query("PRAGMA integrity_check")[0][0] == "ok" and not any(
            database.query(f"SELECT 1 FROM {table} WHERE NOT json_valid({column})")
            for table, column in _JSON_COLUMNS
        )
    if not is_sound:
        raise LostState(folder, f"{STATE_FILE} is damaged")


def open_state(folder: Path) -> Database:
    with _naming_damage(folder):
        database = AuditedDatabase(folder / STATE_FILE, MIGRATIONS, keep_open=True)
        has_study = database.query("SELECT 1 FROM study")
    if not has_study:
        database.close()
        raise LostState(folder, f"{STATE_FILE} holds no study")
    return database


@contextmanager
def _naming_damage(folder: Path) -> Iterator[None]:
    try:
        yield
    except NoDatabase as error:
        raise LostState(folder, str(error)) from None
    except sqlite3.DatabaseError as error:
        if not is_damaged_database(error):
            raise
        raise LostState(folder, f"{STATE_FILE} is damaged") from None
