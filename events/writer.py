"""Writing a log: one process, one thread, and one durable commit for all that is waiting."""

import asyncio
import contextlib
import itertools
import os
import queue
import sqlite3
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Self

import msgspec
from sqlite_utils import Database

from .blobs import Packed
from .chain import Row
from .errors import BadInput, InfrastructureError
from .folder_lock import lock_folder
from .reader import LogReader, check_format, lacks_wal
from .schema import migrations

_ROWS_AT_ONCE = 256
_SPLIT_FROM = 32  # Fewer appends take the loop less time than a second sync would cost.
_HOLD_SECONDS = 0.001
# Through this view, which only the writer's connection has, one statement fills both tables.
_INCOMING = """
CREATE TEMP VIEW incoming (a, b, c, d, e, f, g, h, hash) AS SELECT 0, 0, 0, 0, 0, 0, 0, 0, 0;
CREATE TEMP TRIGGER incoming_event INSTEAD OF INSERT ON incoming WHEN NEW.hash IS NOT NULL BEGIN
    INSERT INTO events VALUES (NEW.a, NEW.b, NEW.c, NEW.d, NEW.e, NEW.f, NEW.g, NEW.h, NEW.hash);
END;
CREATE TEMP TRIGGER incoming_blob INSTEAD OF INSERT ON incoming WHEN NEW.hash IS NULL BEGIN
    INSERT OR IGNORE INTO blobs VALUES (NEW.a, NEW.b, NEW.c);
END;
"""
_ROW_PLACES, _BLOB_PLACES = "(?,?,?,?,?,?,?,?,?)", "(?,?,?,0,0,0,0,0,NULL)"


class LogFailed(InfrastructureError):
    """Nothing more can be written. What was committed is safe."""


class _Append(msgspec.Struct, frozen=True):
    rows: Sequence[Row]
    blobs: Sequence[Packed]
    done: asyncio.Future[None]


class LogWriter:
    def __init__(self, path: Path) -> None:
        self.path = path
        if lacks_wal(path):
            LogReader(path).close()  # Half a log must not be taken for a new one, and written over.
        self._lock = lock_folder(path.parent)
        try:
            self._db = _connect(path)
        except BaseException:
            os.close(self._lock)
            raise
        self._failure: str | None = None
        self._gathered: list[_Append] = []
        self._waiting: queue.SimpleQueue[list[_Append] | None] = queue.SimpleQueue()
        self._thread = threading.Thread(target=self._write, name="log writer", daemon=True)
        self._thread.start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    async def append(self, rows: Sequence[Row], blobs: Sequence[Packed] = ()) -> None:
        """Stores all the rows and blobs or none, in the order of the calls. Returns once they are on disk."""
        loop = asyncio.get_running_loop()
        if not self._gathered:
            loop.call_soon(self._hand_over)
        done = loop.create_future()
        self._gathered.append(_Append(rows, blobs, done))
        await done

    def _hand_over(self) -> None:
        """Wakes the writing thread, once in a turn of the loop.

        If it woke sooner, it would only fight the loop for the GIL.
        """
        gathered, self._gathered = self._gathered, []
        self._waiting.put(gathered)

    def close(self) -> None:
        self._hand_over()
        self._waiting.put(None)
        self._thread.join()
        # The log is left as one whole file, so that it can be copied or put on read-only media.
        self._db.execute("PRAGMA busy_timeout = 1000")
        for statement in ("PRAGMA wal_checkpoint(TRUNCATE)", "PRAGMA journal_mode = DELETE"):
            with contextlib.suppress(sqlite3.Error):
                self._db.execute(statement)
        self._db.close()
        os.close(self._lock)

    def _write(self) -> None:
        """Writes the appends in groups.

        Under load two groups take turns: the loop works on one while the other goes to the disk.
        """
        held: list[_Append] = []  # These are on disk, but their callers have not yet been told.
        closing = False
        while not closing:
            taken = self._take(_HOLD_SECONDS if held else None)
            closing = None in taken
            group = [append for gathered in taken for append in gathered or ()]
            self._store(group, held)
            at_once = len(group)
            if not (closing or self._failure) and (held or at_once >= _SPLIT_FROM):
                at_once = 0 if held else at_once // 2
            _tell(group[:at_once], self._failure)
            held = group[at_once:]

    def _take(self, seconds: float | None) -> list[list[_Append] | None]:
        taken: list[list[_Append] | None] = []
        with contextlib.suppress(queue.Empty):
            taken.append(self._waiting.get(timeout=seconds))
        while not self._waiting.empty():
            taken.append(self._waiting.get())
        return taken

    def _store(self, group: list[_Append], held: list[_Append]) -> None:
        """Stores a group.

        It wakes the loop for `held` just before SQLite lets go of the GIL, so that both work at once.
        """
        statements = [] if self._failure else _statements(group)  # A later commit would leave a gap.
        if len(statements) > 1:
            statements.insert(0, ("BEGIN IMMEDIATE", []))
            statements.append(("COMMIT", []))
        _tell(held, None)
        try:
            for sql, values in statements:
                self._db.execute(sql, values)
        except sqlite3.Error as error:
            with contextlib.suppress(sqlite3.Error):
                self._db.rollback()
            self._failure = f"cannot write to {self.path}: {error}"


def _statements(group: list[_Append]) -> list[tuple[str, list[object]]]:
    """Returns the statements that store a group.

    As a rule there is only one, which commits by itself, because this thread must win the GIL back after
    each.
    """
    blobs = [blob for append in group for blob in append.blobs]
    rows = [row for append in group for row in append.rows]
    found: list[tuple[str, list[object]]] = []
    for start in range(0, max(len(blobs), len(rows)), _ROWS_AT_ONCE):
        some_blobs, some_rows = blobs[start : start + _ROWS_AT_ONCE], rows[start : start + _ROWS_AT_ONCE]
        places = [_BLOB_PLACES] * len(some_blobs) + [_ROW_PLACES] * len(some_rows)
        values: list[object] = [*itertools.chain(*some_blobs, *some_rows)]
        found.append((f"INSERT INTO incoming VALUES {','.join(places)}", values))
    return found


def _tell(group: list[_Append], failure: str | None) -> None:
    if group:
        with contextlib.suppress(RuntimeError):  # The loop has closed, so nobody is waiting.
            group[0].done.get_loop().call_soon_threadsafe(_wake, group, failure)


def _wake(group: list[_Append], failure: str | None) -> None:
    for append in group:
        if append.done.cancelled():
            continue
        if failure is None:
            append.done.set_result(None)
        else:
            append.done.set_exception(LogFailed(failure))


def _connect(path: Path) -> sqlite3.Connection:
    try:
        db = sqlite3.connect(path, isolation_level=None, check_same_thread=False, timeout=30)
        if db.execute("SELECT 1 FROM sqlite_master WHERE name = 'events'").fetchone():
            check_format(db, path)
        db.execute("PRAGMA page_size = 16384")
        db.execute("PRAGMA journal_mode = WAL")
        db.execute("PRAGMA synchronous = FULL")
        # A short WAL is soon written over in place, which syncs faster than a file that grows.
        db.execute("PRAGMA wal_autocheckpoint = 128")
        db.execute("PRAGMA temp_store = MEMORY")
        migrations.apply(Database(db))
        db.commit()
        db.executescript(_INCOMING)
    except sqlite3.OperationalError as error:
        raise LogFailed(f"cannot write to {path}: {error}") from error
    except sqlite3.Error as error:
        raise BadInput(f"{path} cannot be read as a log: {error}") from error
    return db
