import contextlib
import os
import time

import pytest
from heragent.events.blobs import unstored
from heragent.events.run import RunSettings, RunStarted
from heragent.events.validation import ValidationStarted
from heragent.events.values import Target
from heragent.runtime.batch.batch import Batch
from support.scripted import Scenario, events_in, host_beside, play

pytestmark = pytest.mark.anyio
TARGET = Target(name="a/b", url="https://example.invalid/a/b", ref="v1")


async def test_two_bugs_of_one_commit_are_told_apart_by_their_fixes(tmp_path):
    folder, added = tmp_path / "batch", []
    for patch in (b"first", b"first", b"second"):
        with contextlib.closing(Batch(folder, host_beside(folder))) as batch:
            opening = ValidationStarted(patch=unstored(patch))
            added.append(await batch.start([TARGET], RunSettings(), openings=[opening]))
    assert added == [1, 0, 1]
    assert [started.patch.size for started in events_in(folder, ValidationStarted)] == [5, 6]


async def test_a_target_listed_twice_is_run_twice_and_no_more(tmp_path):
    folder = tmp_path / "batch"
    with contextlib.closing(Batch(folder, host_beside(folder))) as batch:
        assert [await batch.start([TARGET] * count, RunSettings()) for count in (1, 2, 2)] == [1, 1, 0]
    assert [started.target.name for started in events_in(folder, RunStarted)] == ["a/b", "a/b@v1"]


def test_a_run_takes_no_folder_that_holds_the_users_files(tmp_path):
    (tmp_path / "out/demo").mkdir(parents=True)
    (tmp_path / "out/demo/Dockerfile").write_text("mine")
    assert play(tmp_path / "out", Scenario()).started.folder == "demo-2"
    assert (tmp_path / "out/demo/Dockerfile").read_text() == "mine"


def test_resuming_leaves_the_users_edit_of_a_finished_runs_file_and_restores_a_lost_one(tmp_path):
    play(tmp_path / "out", Scenario())
    script, checks = (tmp_path / "out/demo" / name for name in ("prometheus_setup.sh", "test.sh"))
    script.write_text("mine")
    os.utime(script, (time.time() + 1,) * 2)
    checks.unlink()
    play(tmp_path / "out", Scenario())
    assert (script.read_text(), checks.exists()) == ("mine", True)
