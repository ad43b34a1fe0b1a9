"""Writing a log: one process, one thread, and one durable commit for all that is waiting."""

import asyncio
import contextlib
import itertools
import os
import queue
import sqlite3
import threading
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple, Self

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


class LogFailed(InfrastructureError):
    """Nothing more can be written. What was committed is safe."""


class _Append(NamedTuple):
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
        """Store all of it or none, in the order of the calls. Returns once it is on disk."""
        loop = asyncio.get_running_loop()
        if not self._gathered:
            loop.call_soon(self._hand_over)
        done = loop.create_future()
        self._gathered.append(_Append(rows, blobs, done))
        await done

    def _hand_over(self) -> None:
        """Once a turn of the loop. Woken sooner, the thread would only fight the loop for the GIL."""
        gathered, self._gathered = self._gathered, []
        self._waiting.put(gathered)

    def close(self) -> None:
        self._hand_over()
        self._waiting.put(None)
        self._thread.join()
        # Leave one file that is whole by itself, so that it can be copied or put on read-only media.
        self._db.execute("PRAGMA busy_timeout = 1000")
        for statement in ("PRAGMA wal_checkpoint(TRUNCATE)", "PRAGMA journal_mode = DELETE"):
            with contextlib.suppress(sqlite3.Error):
                self._db.execute(statement)
        self._db.close()
        os.close(self._lock)

    def _write(self) -> None:
        """Under load, two groups take turns: the loop works on one while the other goes to the disk."""
        held: list[_Append] = []  # On disk, but not yet told so.
        closing = False
        while not closing:
            taken = self._take(_HOLD_SECONDS if held else None)
            closing = None in taken
            group = [append for gathered in taken for append in gathered or ()]
            # Inserting needs the GIL and committing does not, so the loop is woken between the two.
            self._attempt(self._stage, group)
            _tell(held, None)
            self._attempt(self._commit, group)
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

    def _attempt(self, action: Callable[[list[_Append]], None], group: list[_Append]) -> None:
        try:
            if group and not self._failure:  # After one failure, a later commit would leave a gap.
                action(group)
        except sqlite3.Error as error:
            with contextlib.suppress(sqlite3.Error):
                self._db.rollback()
            self._failure = f"cannot write to {self.path}: {error}"

    def _stage(self, group: list[_Append]) -> None:
        self._db.execute("BEGIN IMMEDIATE")
        self._insert("blobs", [blob for append in group for blob in append.blobs])
        self._insert("events", [row for append in group for row in append.rows])

    def _commit(self, _: list[_Append]) -> None:
        self._db.commit()

    def _insert(self, table: str, rows: Sequence[tuple[object, ...]]) -> None:
        """Many rows a statement: after each statement this thread must win the GIL back from the loop."""
        for start in range(0, len(rows), _ROWS_AT_ONCE):
            some = rows[start : start + _ROWS_AT_ONCE]
            values = ",".join([f"({','.join('?' * len(some[0]))})"] * len(some))
            self._db.execute(f"INSERT INTO {table} VALUES {values}", [*itertools.chain.from_iterable(some)])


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
    except sqlite3.OperationalError as error:
        raise LogFailed(f"cannot write to {path}: {error}") from error
    except sqlite3.Error as error:
        raise BadInput(f"{path} cannot be read as a log: {error}") from error
    return db
