import contextlib
import sqlite3
from typing import Any

import anyio
import pytest
from heragent.events import wire
from heragent.events.base import Blob, Input
from heragent.events.blobs import pack
from heragent.events.chain import Chain
from heragent.events.errors import BadInput
from heragent.events.folder_lock import is_being_written
from heragent.events.masking import Masker
from heragent.events.reader import LogReader
from heragent.events.run import RunSuspended
from heragent.events.writer import LogFailed, LogWriter

pytestmark = pytest.mark.anyio
KEY = "sk-very/secret+0123456789"


async def write(path, *reasons, masker=None, blobs=()):
    chain = Chain("r", masker or Masker())
    records = [chain.seal(RunSuspended(reason=reason), None) for reason in reasons]
    with LogWriter(path) as writer:
        await writer.append(chain.take(), blobs)
    return records


@pytest.fixture
def path(tmp_path):
    return tmp_path / "events.db"


async def test_events_come_back_as_they_were_sealed_and_chained(path):
    sealed = await write(path, "plain", "ünï\0code", "not utf-8: \udcff")
    with LogReader(path) as log:
        assert [record.event for record in log.records()] == [record.event for record in sealed]
        rows = list(log.rows("r"))
    assert all(row.follows(head) for row, head in zip(rows, ["", rows[0].hash, rows[1].hash], strict=True))
    assert not rows[1]._replace(payload='{"reason":"other"}').follows(rows[0].hash)


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET payload = '{}'",
        "DELETE FROM events",
        "REPLACE INTO events SELECT * FROM events",
        "REPLACE INTO events SELECT position, 'x', seq, type, version, cause, at, payload, hash FROM events",
        "UPDATE blobs SET data = x'00'",
        "DELETE FROM blobs",
    ],
)
async def test_the_log_is_append_only(path, statement):
    await write(path, "one", blobs=[pack(b"kept")[1]])
    with pytest.raises(sqlite3.IntegrityError, match="append-only"):
        sqlite3.connect(path).execute(statement)


async def test_equal_content_is_stored_once_and_compressed(path):
    blob, packed = pack(b"line\n" * 10_000)
    await write(path, "one", blobs=[packed, packed])
    ((count, size),) = sqlite3.connect(path).execute("SELECT count(*), sum(length(data)) FROM blobs")
    assert count == 1
    assert size < 1000
    with LogReader(path) as log:
        assert log.load(blob) == b"line\n" * 10_000
        with pytest.raises(BadInput, match="missing"):
            log.load(Blob(blob="0" * 64, size=1))


async def test_a_secret_is_masked_in_the_log_and_in_the_folded_event(path):
    masker = Masker({"API_KEY": KEY, "SHORT": "password"})
    (record,) = await write(path, f"{KEY} sk-very%2Fsecret%2B0123456789 password", masker=masker)
    assert record.event.reason == "[API_KEY] [API_KEY] password"
    assert b"0123456789" not in path.read_bytes()


async def test_a_second_writer_is_refused_while_readers_are_not(path):
    await write(path, "one")
    with LogWriter(path):
        assert is_being_written(path.parent)
        with pytest.raises(BadInput, match="another process"):
            LogWriter(path)
        with LogReader(path) as log:
            assert len(list(log.rows())) == 1
    assert not is_being_written(path.parent)
    assert [file.name for file in path.parent.iterdir()] == ["events.db"]


async def test_concurrent_appends_are_all_stored_in_each_streams_order(path):
    async def stream(writer, name):
        chain = Chain(name, Masker())
        for number in range(20):
            chain.seal(RunSuspended(reason=str(number)), None)
            await writer.append(chain.take())

    with LogWriter(path) as writer:
        async with anyio.create_task_group() as tasks:
            for name in "abcdefgh":
                tasks.start_soon(stream, writer, name)
    with LogReader(path) as log:
        assert [row.seq for row in log.rows() if row.run_id == "c"] == list(range(1, 21))
        assert len(list(log.rows())) == 160


@pytest.mark.parametrize("spoiled", [False, True])
async def test_in_a_crowd_an_append_returns_if_and_only_if_it_is_on_disk(path, spoiled):
    told = set()

    async def stream(writer, db, name):
        chain = Chain(name, Masker())
        with contextlib.suppress(LogFailed):
            for seq in range(1, 6):
                chain.seal(RunSuspended(reason="one"), None)
                await writer.append(chain.take() * (2 if spoiled and (name, seq) == ("7", 3) else 1))
                assert db.execute("SELECT 1 FROM events WHERE run_id = ? AND seq = ?", (name, seq)).fetchall()
                told.add((name, seq))

    with LogWriter(path) as writer, contextlib.closing(sqlite3.connect(path)) as db:
        async with anyio.create_task_group() as tasks:
            for number in range(100):
                tasks.start_soon(stream, writer, db, str(number))
        assert set(db.execute("SELECT run_id, seq FROM events")) == told
    assert 100 <= len(told) < 500 if spoiled else len(told) == 500


@pytest.mark.parametrize("count", [1, 1000], ids=["one statement", "several"])
async def test_a_failed_commit_stores_nothing_and_nothing_follows_it(path, count):
    chain, (blob, packed) = Chain("r", Masker()), pack(b"output")
    for _ in range(count):
        chain.seal(RunSuspended(reason="one"), None)
    rows = chain.take()
    with LogWriter(path) as writer:
        for attempt in ([*rows, rows[0]], rows):
            with pytest.raises(LogFailed):
                await writer.append(attempt, [packed])
    with LogReader(path) as log, pytest.raises(BadInput, match="missing"):
        assert list(log.rows()) == []
        log.load(blob)


async def test_a_newer_format_is_refused_by_name(path):
    await write(path, "one")
    sqlite3.connect(path).execute("PRAGMA user_version = 99")
    for opener in (LogReader, LogWriter):
        with pytest.raises(BadInput, match="format 99"):
            opener(path)


@pytest.mark.parametrize("content", [b"", b"not a database, but long enough to be taken for one" * 9])
def test_a_file_that_is_no_log_is_named(path, content):
    path.write_bytes(content)
    with pytest.raises(BadInput, match=r"events\.db"):
        LogReader(path)


def test_old_versions_are_upcast_newer_ones_refused_and_strangers_kept():
    @wire.named("test.renamed", version=2)
    class Renamed(Input, frozen=True, kw_only=True):
        new: int

    @wire.upcasts("test.renamed", 1)
    def rename(fields: dict[str, Any]):
        return {"new": fields["old"]}

    try:
        assert wire.decode("test.renamed", 1, '{"old": 7}') == Renamed(new=7)
        with pytest.raises(BadInput, match="version 3"):
            wire.decode("test.renamed", 3, "{}")
    finally:
        del wire.kinds()["test.renamed"]
    assert wire.decode("their.event", 1, '{"a": 1}') == wire.Foreign(name="their.event", payload={"a": 1})
