"""What keeps a log of thousands of runs quick to use: its index, a parallel audit and a lazy resume."""

import json
import shutil
import sqlite3

import pytest
from heragent.agents.kinds import built_in
from heragent.events.errors import BadInput, InfrastructureError
from heragent.events.reader import LogReader
from heragent.replay import audit as auditing
from heragent.replay import index
from heragent.runtime.batch import batch as batches
from support.histories import first_row, tamper
from support.scripted import Scenario, healthy, play

NAMES = [f"project{number}" for number in range(index.LEAST_RUNS + 1)]


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """All but one of its runs are finished."""
    folder, faults = tmp_path_factory.mktemp("large") / "batch", [InfrastructureError("the disk is full")]

    def behave(call):
        if "do-unit" in call.text and faults:
            raise faults.pop()
        return healthy(call)

    play(folder, Scenario(behave=behave), names=NAMES)
    return folder


@pytest.fixture
def batch(recorded, tmp_path):
    folder = tmp_path / "batch"
    folder.mkdir()
    for name in ("events.db", "index.db", "project_results.json"):
        shutil.copy(recorded / name, folder)
    return folder


def audited(batch, processes):
    with LogReader(batch) as log:
        return auditing.audit(log, built_in(), processes=processes)


def test_status_folds_only_the_runs_that_the_index_lacks(cli, batch, monkeypatch):
    folded, fold = [], index.state_of
    monkeypatch.setattr(index, "state_of", lambda records: folded.append(1) or fold(records))
    assert cli("status", "batch", "--json").data == json.loads((batch / "project_results.json").read_text())
    assert len(folded) == 1


@pytest.mark.parametrize("content", [None, b"", b"not a database, but long enough to have been one" * 9])
def test_a_lost_or_damaged_index_changes_no_answer_and_is_made_again(cli, batch, content):
    before = cli("status", "batch", "--json").data
    (batch / "index.db").unlink() if content is None else (batch / "index.db").write_bytes(content)
    assert [cli("status", "batch", "--json").data for _ in range(2)] == [before] * 2
    with LogReader(batch) as log:
        assert len(index.read_index(log)) == len(NAMES) - 1


def test_an_entry_does_not_outlast_its_runs_next_event(cli, batch):
    play(batch, Scenario())
    assert {result["outcome"] for result in cli("status", "batch", "--json").data.values()} == {"finished"}


def test_an_audit_finds_a_false_entry(batch):
    with sqlite3.connect(batch / "index.db") as db:
        forged = """CAST(json_set(CAST(result AS TEXT), '$.tests.passed', 50) AS BLOB)"""
        db.execute(f"UPDATE results SET result = {forged} WHERE rowid = (SELECT max(rowid) FROM results)")
    [finding] = audited(batch, 1).findings
    assert (finding.kind, finding.difference.field) == ("altered", "tests.passed")
    assert "index.db" in finding.message


@pytest.mark.parametrize(
    "change",
    [None, "UPDATE events SET at = '' WHERE position = ?", "DELETE FROM events WHERE position = ?"],
    ids=["honest", "edited", "removed"],
)
def test_an_audit_on_several_cores_says_what_one_core_says(batch, change):
    if change:
        tamper(batch, change, first_row(batch, "command.finished").position)
    found = audited(batch, 2)
    assert found == audited(batch, 1)
    assert (found.ok, found.runs) == (not change, len(NAMES))


def test_a_long_logs_finished_runs_are_checked_before_they_are_published_again(batch, monkeypatch):
    monkeypatch.setattr(batches, "CHECKED_AT_ONCE", 0)
    play(batch, Scenario())
    with LogReader(batch) as log:
        *_, last = log.rows(log.run_ids()[-1])
    tamper(batch, "UPDATE events SET at = '2001-01-01T00:00:00.000Z' WHERE position = ?", last.position)
    published = (batch / "project_results.json").read_bytes()
    with pytest.raises(ExceptionGroup) as raised:
        play(batch, Scenario())
    assert raised.group_contains(BadInput, match=f"was altered: {NAMES[-1]}")
    assert (batch / "project_results.json").read_bytes() == published
