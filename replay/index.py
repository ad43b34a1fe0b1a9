"""`index.db` holds each run's result beside a log, so that `status` need not fold thousands of runs.

An entry counts only for the very event and code that it was made from. The file may be deleted at any
time, and a fault in it costs only time.
"""

import contextlib
import sqlite3
from collections.abc import Iterable
from pathlib import Path

import msgspec

from ..events.reader import LogReader
from ..projections.kinds import state_of
from ..projections.results import Json, result_of
from ..projections.state import RunState
from .release import fingerprint

INDEX_NAME = "index.db"
LEAST_RUNS = 100  # A smaller batch is read in no time, and gets no index.
_TABLE = (
    "CREATE TABLE IF NOT EXISTS results (head TEXT PRIMARY KEY, code TEXT NOT NULL, result BLOB NOT NULL)"
)
_decode = msgspec.json.Decoder(Json).decode


def is_indexed(run: RunState) -> bool:
    """Tells whether a run belongs in the index. A run at work would soon outdate its entry."""
    return bool(run.finished) or not (run.admitted or run.suspended)


def read_index(log: LogReader, heads: Iterable[str] | None = None) -> dict[str, Json]:
    """Returns the indexed results by the hash of their run's last event."""
    found: dict[str, Json] = {}
    address = f"{_path(log).resolve().as_uri()}?mode=ro"
    with contextlib.suppress(sqlite3.Error), contextlib.closing(sqlite3.connect(address, uri=True)) as db:
        query, code = "SELECT head, result FROM results WHERE code = ?", fingerprint()
        rows = (
            db.execute(query, [code])
            if heads is None
            else (row for head in heads for row in db.execute(f"{query} AND head = ?", [code, head]))
        )
        for head, result in rows:
            with contextlib.suppress(msgspec.DecodeError, TypeError):
                found[head] = _decode(result)
    return found


def add_to_index(log: LogReader, results: dict[str, Json]) -> None:
    """Adds results to the index. They are keyed by the hash of their run's last event."""
    if not results or _path(log).is_symlink():  # A stranger's batch must not choose where we write.
        return
    rows = ((head, fingerprint(), msgspec.json.encode(result)) for head, result in results.items())
    with contextlib.suppress(sqlite3.Error, OSError):
        try:
            with contextlib.closing(sqlite3.connect(_path(log), timeout=0.2)) as db, db:
                db.execute("PRAGMA synchronous = OFF")
                db.execute(_TABLE)
                db.executemany("INSERT OR REPLACE INTO results VALUES (?, ?, ?)", rows)
        except sqlite3.DatabaseError as error:
            if error.sqlite_errorcode in (sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_CORRUPT):
                _path(log).unlink()


def current_results(log: LogReader) -> list[tuple[Json, RunState | None]]:
    """Returns every run's result, with the run itself if it is at work or suspended.

    It adds what the index lacks.
    """
    heads, known = log.heads(), read_index(log)
    found: list[tuple[Json, RunState | None]] = []
    new: dict[str, Json] = {}
    for run_id, head in heads.items():
        if (result := known.get(head)) and result.get("run_id") == run_id:
            found.append((result, None))
            continue
        run = state_of(log.records(run_id))
        found.append((result := result_of(run), None if is_indexed(run) else run))
        if is_indexed(run) and len(heads) >= LEAST_RUNS:
            new[run.head] = result
    add_to_index(log, new)
    return found


def _path(log: LogReader) -> Path:
    return log.path.with_name(INDEX_NAME)
