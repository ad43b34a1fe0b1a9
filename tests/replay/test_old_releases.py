"""What release 0.1.0 wrote, and what was written against it, through the command line and the public API."""

import json
import shutil
import subprocess
import sys
from collections import Counter
from pathlib import Path

import anyio
import pytest
from heragent.events.reader import LOG_NAME
from heragent.runtime import api
from heragent.runtime.adapters.docker.docker import open_sandbox
from support.cli import OFFLINE, environment, heragent
from support.docker import shared_options
from support.histories import aside, first_row, forge, query, rows_of, tamper

OLD = Path(__file__).with_name("recorded") / "0.1.0"
full = pytest.mark.full


def audited(folder, batch):
    done = heragent(folder, "audit", batch, "--json")
    return done.returncode, [finding["kind"] for finding in json.loads(done.stdout)["findings"]]


@pytest.mark.parametrize("example", ["c-make", "python-cli"])
def test_an_honest_log_passes_its_audit_with_its_decisions_unchecked(cli, example):
    done = cli("audit", OLD / example)
    assert done.code == 0
    assert "HerAgent 0.1.0 wrote events of this run" in done.stdout
    assert "Runs whose decisions are unchecked: 1 of 1." in done.stdout
    found = api.audit(OLD / example)
    assert (found.ok, found.intact, found.heads, found.redecided) == (True, True, 1, 0)
    assert found.blobs == len(query(OLD / example, "SELECT 1 FROM blobs"))
    assert [finding.kind for finding in found.findings] == ["unchecked"]


def test_an_altered_log_still_fails(cli):
    assert cli("audit", OLD / "altered").code == 1
    assert [(found.kind, found.seq) for found in api.audit(OLD / "altered").findings] == [("altered", 36)]


@pytest.mark.parametrize(
    "alter",
    [
        lambda batch: tamper(batch, "UPDATE blobs SET codec = 'raw', data = x'00' WHERE rowid = 1"),
        lambda batch: forge(batch, first_row(batch, "index.finished"), '"files":6', '"files":7'),
    ],
    ids=["a blob", "a chain that no longer ends in the published head"],
)
def test_its_blobs_and_published_head_are_still_checked(tmp_path, alter):
    alter(batch := shutil.copytree(OLD / "c-make", tmp_path / "batch"))
    assert [finding.kind for finding in api.audit(batch).findings] == ["altered"]


@pytest.fixture(scope="module")
def image():
    async def default():
        async with open_sandbox(shared_options()) as sandbox:
            return await sandbox.prepare(None, None)

    return aside(anyio.run, default)


def left_unfinished(folder, example, kind, holding, image):
    """The batch as a kill would have left it, just after the first request of this kind was committed."""
    (batch := folder / "batch").mkdir()
    shutil.copy(OLD / example / LOG_NAME, batch)
    request, rows = first_row(batch, kind, holding), rows_of(batch)
    triggers = query(batch, "SELECT sql FROM sqlite_master WHERE type = 'trigger'")
    # In these logs every later transaction opens with an outcome.
    outcomes = (row for row in rows if row.type.endswith((".finished", ".prepared")))
    tamper(batch, "DELETE FROM events WHERE seq >= ?", next(r.seq for r in outcomes if r.seq > request.seq))
    # Each machine bootstraps a base image with an id of its own. Nothing else in the log is touched.
    for row in rows_of(batch):
        if row.type == "image.prepared":
            forge(batch, row, json.loads(row.payload)["image"]["id"], image.id)
    for trigger in triggers:
        query(batch, trigger["sql"])
    # The recorded folder is gone, but its files are found by their hash, and `plan` stores them.
    planned = heragent(folder, "plan", shutil.copytree(OLD / "examples" / example, folder / example))
    assert planned.returncode == 0, planned.stderr
    return batch


def questions(rows):
    """What each answered request asked, leaving out those that were only interrupted."""
    answered = {row.cause for row in rows if row.type.endswith((".finished", ".prepared"))}
    requests = (row for row in rows if row.type.endswith(".requested") and row.seq in answered)
    return Counter(map(question, requests))


def question(row):
    """By the fields that 0.1.0 had, so that a field added since cannot disguise a repeat."""
    asked = json.loads(row.payload)
    subject = (asked.get("check") or asked.get("step") or {}).get("name")
    return row.type, subject, *(asked.get(field) for field in ("purpose", "command", "version", "name"))


@pytest.mark.docker
@pytest.mark.parametrize(
    ("example", "kind", "holding"),
    [
        pytest.param("c-make", "index.requested", "", id="indexing"),
        pytest.param("python-cli", "diagnosis.requested", "", id="diagnosing"),
        pytest.param("python-cli", "index.requested", "", id="indexing python", marks=full),
        pytest.param("c-make", "draft.requested", "", id="drafting and mining", marks=full),
        pytest.param("python-cli", "draft.requested", "", id="drafting and mining python", marks=full),
        pytest.param("python-cli", "script.edited", "", id="mining alone", marks=full),
        pytest.param("c-make", "image.requested", "", id="preparing the image", marks=full),
        pytest.param("c-make", "command.requested", '"name":"compile"', id="in a step", marks=full),
        pytest.param("python-cli", "command.requested", '"purpose":"trial"', id="in a trial", marks=full),
        pytest.param("python-cli", "command.requested", '"version":2', id="in a repair's step", marks=full),
        pytest.param("python-cli", "command.requested", '"kind":"unit"', id="in a failing suite", marks=full),
        pytest.param("c-make", "command.requested", '"kind":"cli"', id="in a check", marks=full),
        pytest.param("c-make", "command.requested", '"purpose":"control"', id="in a control", marks=full),
        pytest.param(
            "python-cli", "command.requested", '"purpose":"control"', id="in the last control", marks=full
        ),
        pytest.param("c-make", "command.requested", '"purpose":"inventory"', id="at the end", marks=full),
    ],
)
def test_a_batch_that_was_left_unfinished_resumes(tmp_path, image, example, kind, holding):
    batch = left_unfinished(tmp_path, example, kind, holding, image)
    before = rows_of(batch)
    assert (
        json.loads(heragent(tmp_path, "status", batch, "--json").stdout)[example]["outcome"] == "unfinished"
    )
    done = heragent(tmp_path, "resume", batch, *OFFLINE, "--json")
    assert done.returncode == 0, done.stderr
    assert json.loads(done.stdout)[example]["level"] == "runnable", done.stderr
    after = rows_of(batch)
    assert after[: len(before)] == before
    assert {asked: questions(after)[asked] for asked in questions(before)} == questions(before)
    assert audited(tmp_path, batch) == (0, ["unchecked"])


@pytest.mark.docker
@full
def test_a_fork_by_this_release_goes_on_and_is_unchecked_too(tmp_path, image):
    batch = left_unfinished(tmp_path, "c-make", "command.requested", '"kind":"cli"', image)
    done = heragent(tmp_path, "fork", batch, "--at", 999, "--out", "child", *OFFLINE, "--json")
    assert json.loads(done.stdout)["c-make"]["level"] == "runnable", done.stderr
    assert audited(tmp_path, "child") == (0, ["unchecked"])


@pytest.mark.docker
def test_the_program_of_its_manual_runs_unchanged(tmp_path, image):
    shutil.copytree(OLD / "examples", tmp_path / "examples")
    done = subprocess.run(
        [sys.executable, shutil.copy(OLD / "python-api.py.txt", tmp_path / "program.py")],
        cwd=tmp_path,
        env=environment(tmp_path),
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stderr
    assert first_row(tmp_path / "licences", "licence.read").seq < rows_of(tmp_path / "licences")[-1].seq
