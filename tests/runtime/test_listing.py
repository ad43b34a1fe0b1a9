import contextlib

import pytest
from heragent.events.reproduction import ReproductionStarted
from heragent.events.run import RunSettings, RunStarted
from heragent.events.values import Target
from heragent.runtime.batch import Batch
from heragent.runtime.inputs.bugs import Bug
from heragent.runtime.reproduction import opening_of
from support.scripted import events_in, host_beside

pytestmark = pytest.mark.anyio
TARGET = Target(name="a/b", url="https://example.invalid/a/b", ref="v1")


async def test_two_bugs_of_one_commit_are_told_apart_by_their_fixes(tmp_path):
    folder, added = tmp_path / "batch", []
    for patch in (b"first", b"first", b"second"):
        with contextlib.closing(Batch(folder, host_beside(folder))) as batch:
            opening = opening_of(Bug(TARGET)._replace(patch=patch), 3, batch.masker)
            added.append(await batch.start([TARGET], RunSettings(), openings=[opening]))
    assert added == [1, 0, 1]
    assert [started.patch.size for started in events_in(folder, ReproductionStarted)] == [5, 6]


async def test_a_target_listed_twice_is_run_twice_and_no_more(tmp_path):
    folder = tmp_path / "batch"
    with contextlib.closing(Batch(folder, host_beside(folder))) as batch:
        assert [await batch.start([TARGET] * count, RunSettings()) for count in (1, 2, 2)] == [1, 1, 0]
    assert [started.target.name for started in events_in(folder, RunStarted)] == ["a/b", "a/b@v1"]
