"""What earlier releases left unfinished, the tasks that they made, and the programs of their manuals."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
from heragent.events.base import Outcome
from heragent.events.reader import LOG_NAME, LogReader
from heragent.events.run import RunRestarted
from heragent.events.wire import kinds
from heragent.runtime import api
from heragent.runtime.adapters.docker.docker import open_sandbox
from support import tasks
from support.cli import EXAMPLES, OFFLINE, environment, heragent
from support.docker import shared_options
from support.histories import aside, first_row, forge, query, rows_of, tamper
from support.scripted import Scenario, events_in, repaired

RECORDED = Path(__file__).with_name("recorded")
full = pytest.mark.full


def audited(batch):
    found = api.audit(batch)
    return found.ok, {finding.kind for finding in found.findings}


@pytest.mark.parametrize(
    "alter",
    [
        lambda batch: tamper(batch, "UPDATE blobs SET codec = 'raw', data = x'00' WHERE rowid = 1"),
        lambda batch: forge(batch, first_row(batch, "index.finished"), '"files":6', '"files":7'),
    ],
    ids=["a blob", "a chain that no longer ends in the published head"],
)
def test_an_old_logs_blobs_and_published_head_are_still_checked(tmp_path, alter):
    alter(batch := shutil.copytree(RECORDED / "0.1.0/c-make", tmp_path / "batch"))
    assert [finding.kind for finding in api.audit(batch).findings] == ["altered"]


def cuts_of(recorded):
    """The position of the first event of each transaction that an outcome opens."""
    with LogReader(RECORDED / recorded) as log:
        return [row.position for row in log.rows() if issubclass(kinds().get(row.type, object), Outcome)]


def killed_at(folder, recorded, position):
    """The batch as a kill would have left it, just before that event was committed."""
    (batch := folder / "batch").mkdir(parents=True)
    shutil.copy(RECORDED / recorded / LOG_NAME, batch)
    triggers = query(batch, "SELECT sql FROM sqlite_master WHERE type = 'trigger'")
    tamper(batch, "DELETE FROM events WHERE position >= ?", position)
    for trigger in triggers:
        query(batch, trigger["sql"])
    return batch


@pytest.mark.parametrize("recorded", ["0.1.0/python-cli", "0.2.0/release"])
def test_a_set_up_that_was_killed_anywhere_starts_again_with_its_files(cli, stage, tmp_path, recorded):
    stage(repaired())
    for position in cuts_of(recorded)[1::3]:
        batch = killed_at(tmp_path / str(position), recorded, position)
        before = rows_of(batch)
        with pytest.MonkeyPatch.context() as patched:
            patched.setattr("heragent.runtime.operations.pending.lost_checkouts", nothing_is_lost)
            assert cli("resume", batch, "--json").data["python-cli"]["level"] == "runnable"
        after = [row.type for row in rows_of(batch)]
        assert rows_of(batch)[: len(before)] == before and after[len(before)] == "run.restarted"
        assert after.count("checkout.finished") == 1 and audited(batch)[0]


async def nothing_is_lost(runs, sources):
    return {}


def test_a_fork_of_an_old_run_starts_again_and_takes_the_users_script(cli, stage, tmp_path, monkeypatch):
    stage(Scenario())
    (tmp_path / "mine.sh").write_text("echo my own step\n")
    done = cli("fork", RECORDED / "0.2.0/release", "--script", "mine.sh", "--out", "child", "--json")
    assert done.data["python-cli"]["level"] == "runnable"
    assert "echo my own step" in (tmp_path / "child/python-cli/prometheus_setup.sh").read_text()
    assert len(events_in(tmp_path / "child", RunRestarted)) == 1 and audited(tmp_path / "child")[0]


@pytest.fixture(scope="module")
def image():
    async def default():
        async with open_sandbox(shared_options()) as sandbox:
            return await sandbox.prepare(None, None)

    return aside(anyio.run, default)


def with_the_recorded_sources(folder):
    """The recorded folder is gone, but its files are found by their hash, and `plan` stores them."""
    subprocess.run([EXAMPLES / "make-history", folder / "slugs"], check=True)
    for commit in ("6f47f417f7~", "c722d82d6a~", "0f02f77113~"):
        ref = subprocess.check_output(["git", "-C", folder / "slugs", "rev-parse", commit], text=True).strip()
        assert heragent(folder, "plan", f"./slugs@{ref}").returncode == 0


@pytest.mark.docker
@pytest.mark.parametrize(
    ("recorded", "name"),
    [
        pytest.param("0.1.0/reproduce", "slugs", marks=full),
        pytest.param("0.2.0/harvest", "slugs-0f02f77113", marks=full),
        ("0.3.0/harvest", "slugs-0f02f77113"),
    ],
)
def test_an_old_task_still_grades_and_exports(tmp_path, image, recorded, name):
    batch, fix = RECORDED / recorded, (RECORDED / recorded / name / "fix.patch").read_text()
    if not (batch / "task-sources").is_dir():
        with_the_recorded_sources(tmp_path)
    rows = tasks.predictions((name, fix), (name, ""))
    (tmp_path / "rows.json").write_text(json.dumps(rows))
    done = heragent(tmp_path, "grade", batch, "--predictions", "rows.json", "--json", *OFFLINE)
    assert [row["resolved"] for row in json.loads(done.stdout)] == [True, False], done.stderr
    done = heragent(tmp_path, "export", batch, name, "--format", "swebench", "--out", "set.jsonl")
    assert done.returncode == 0, done.stderr
    row, published = json.loads((tmp_path / "set.jsonl").read_text()), api.status(batch)[name]["reproduction"]
    assert (row["patch"], json.loads(row["FAIL_TO_PASS"])) == (fix, published["FAIL_TO_PASS"])
    assert (tmp_path / "set.images" / name / "heragent/python.pins").exists()


@pytest.mark.docker
def test_grades_that_release_0_2_0_left_unfinished_are_finished(tmp_path, image):
    with_the_recorded_sources(tmp_path)
    batch = killed_at(tmp_path, "0.2.0/grades", cuts_of("0.2.0/grades")[1])
    done = heragent(tmp_path, "resume", batch, "--json", *OFFLINE)
    assert [one["success"] for one in json.loads(done.stdout).values()] == [True, True, False], done.stderr
    assert audited(batch)[0]


@pytest.mark.docker
@full
def test_a_harvest_that_release_0_2_0_left_unfinished_is_finished(tmp_path, image):
    with_the_recorded_sources(tmp_path)
    batch = killed_at(tmp_path, "0.2.0/harvest", cuts_of("0.2.0/harvest")[-2])
    for number in range(3):  # Each machine bootstraps a base image with an id of its own.
        for row in (row for row in rows_of(batch, number) if row.type == "image.prepared"):
            forge(batch, row, json.loads(row.payload)["image"]["id"], image.id)
    done = heragent(tmp_path, "resume", batch, "--json", *OFFLINE)
    assert [one["success"] for one in json.loads(done.stdout).values()] == [True, False, True], done.stderr
    assert api.task(batch, "slugs-0f02f77113").hash and (batch / "task-sources").is_dir()


@pytest.mark.docker
@pytest.mark.parametrize(
    ("program", "made"),
    [
        pytest.param("0.1.0/python-api.py.txt", "licences", marks=full),
        ("0.2.0/python-api.py.txt", "licences"),
        ("0.2.0/tasks.py.txt", "grades"),
        pytest.param("0.3.0/python-api.py.txt", "licences", marks=full),
        pytest.param("0.3.0/tasks.py.txt", "grades", marks=full),
    ],
)
def test_the_program_of_a_releases_manual_runs_unchanged(tmp_path, image, program, made):
    shutil.copytree(RECORDED / "0.1.0/examples", tmp_path / "examples")
    shutil.copy(EXAMPLES / "make-history", tmp_path / "examples")
    done = subprocess.run(
        [sys.executable, shutil.copy(RECORDED / program, tmp_path / "program.py")],
        cwd=tmp_path,
        env=environment(tmp_path),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert all(result["success"] for result in api.status(tmp_path / made).values())


@full
@pytest.mark.docker
def test_an_old_harvest_is_revised_without_starting_again(tmp_path):
    with_the_recorded_sources(tmp_path)
    batch, name = shutil.copytree(RECORDED / "0.2.0/harvest", tmp_path / "batch"), "slugs-0f02f77113"
    message = (batch / name / "problem.txt").read_text()
    done = heragent(tmp_path, "revise", batch, *OFFLINE)
    assert done.returncode == 0, done.stderr
    assert not events_in(batch, RunRestarted) and audited(batch)[0]
    assert (batch / name / "problem.original.txt").read_text() == message
    assert (
        heragent(tmp_path, "export", batch, name, "--format", "swebench", "--out", "set.jsonl").returncode
        == 0
    )
    statement = json.loads((tmp_path / "set.jsonl").read_text())["problem_statement"]
    assert statement.startswith(message) and "assert slug(" in statement


def test_a_task_of_release_0_2_0_has_the_environment_of_the_run_that_made_its_set_up(tmp_path):
    with_the_recorded_sources(tmp_path)
    harvest = RECORDED / "0.2.0/harvest"
    task, environment = api.task(harvest, "slugs-0f02f77113"), api.environment(harvest, "slugs-0f02f77113")
    assert api.load_blob(harvest, task.fix) == (harvest / task.name / "fix.patch").read_bytes()
    assert json.loads(api.load_blob(harvest, task.required))[0] == ["tests/test_slug.py::test_accents"]
    assert environment.pins == (harvest / environment.name / "installed.txt").read_text()
