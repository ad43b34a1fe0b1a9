"""The log's tables. Any change is a new migration. One that a reader must know of raises `reader.FORMAT`."""

from pathlib import Path

from sqlite_utils import Database, Migrations

from .lookups import INDEXES
from .reader import APPLICATION_ID

migrations = Migrations("heragent")


@migrations()
def format_1(database: Database) -> None:
    db = database.conn
    db.execute(
        """CREATE TABLE events (
            position INTEGER PRIMARY KEY,
            run_id TEXT NOT NULL,
            seq INTEGER NOT NULL,
            type TEXT NOT NULL,
            version INTEGER NOT NULL,
            cause INTEGER,
            at TEXT NOT NULL,
            payload TEXT NOT NULL,
            hash TEXT NOT NULL,
            UNIQUE (run_id, seq)
        )"""
    )
    # This index lets a batch's runs be listed, and the finished ones passed over, without reading them.
    db.execute("CREATE INDEX run_starts ON events (position) WHERE type = 'run.started'")
    db.execute("CREATE INDEX run_ends ON events (run_id) WHERE type = 'run.finished'")
    db.execute("CREATE TABLE blobs (hash TEXT PRIMARY KEY, codec TEXT NOT NULL, data BLOB NOT NULL)")
    for table in ("events", "blobs"):
        for verb in ("UPDATE", "DELETE"):
            db.execute(
                f"CREATE TRIGGER {table}_no_{verb.lower()} BEFORE {verb} ON {table} "
                "BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END"
            )
    # INSERT OR REPLACE deletes without firing the triggers above.
    db.execute(
        """CREATE TRIGGER events_no_replace BEFORE INSERT ON events
        WHEN EXISTS (SELECT 1 FROM events WHERE run_id = NEW.run_id AND seq = NEW.seq)
          OR EXISTS (SELECT 1 FROM events WHERE position = NEW.position)
        BEGIN SELECT RAISE(ABORT, 'the log is append-only'); END"""
    )
    db.execute(
        """CREATE TRIGGER blobs_no_replace BEFORE INSERT ON blobs
        WHEN EXISTS (SELECT 1 FROM blobs WHERE hash = NEW.hash OR rowid = NEW.rowid)
        BEGIN SELECT RAISE(IGNORE); END"""
    )
    for statement in Path(__file__).with_name("views.sql").read_text("utf-8").split(";\n\n"):
        db.execute(statement)
    db.execute(f"PRAGMA application_id = {APPLICATION_ID}")
    db.execute("PRAGMA user_version = 1")


@migrations()
def lookups(database: Database) -> None:
    for statement in INDEXES:
        database.conn.execute(statement)
