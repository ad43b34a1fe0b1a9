"""What one task learns of a flaky test holds for the other tasks of its repository."""

import anyio
from heragent.events.chain import Chain
from heragent.events.masking import Masker
from heragent.events.reader import LogReader
from heragent.events.reproduction import ComparisonFinished, ReproductionJudged, ReproductionStarted
from heragent.replay.flaky import KnownFlaky
from heragent.replay.tasks import task_of
from msgspec.structs import replace
from support.scripted import MemorySources, Scenario, play

KEPT = ("a.py::calm", "a.py::race[1]", "a.py::slow")


def bug(folder, flaky=(), reproduced=True):
    run = play(folder, Scenario())
    chain = Chain(run.run_id, Masker(), run.seq, run.head)
    for event in (
        ReproductionStarted(fix="fix.patch"),
        ComparisonFinished(reason="", fail_to_pass=("a.py::fix",), pass_to_pass=KEPT, flaky=flaky),
        ReproductionJudged(reproduced=reproduced, reason="", checks=tuple(run.pyramid.checks.values())),
    ):
        run.apply(chain.seal(event, None))
    return run


def required(tmp_path, other):
    run = bug(tmp_path / "task")
    with LogReader(tmp_path / "task") as log:
        task = anyio.run(task_of, run, log, MemorySources(), KnownFlaky([run, other]))
    return task.fail_to_pass + task.pass_to_pass


def test_a_test_that_another_task_proved_flaky_is_not_required_nor_are_its_other_parameters(tmp_path):
    other = bug(tmp_path / "other", ("a.py::race[2]", "a.py::slow", "a.py::fix"))
    assert required(tmp_path, other) == ["a.py::fix", "a.py::calm"]


def test_a_run_that_made_no_task_proves_nothing(tmp_path):
    assert required(tmp_path, bug(tmp_path / "other", KEPT, reproduced=False)) == ["a.py::fix", *KEPT]


def test_another_repositorys_test_of_the_same_name_proves_nothing(tmp_path):
    other = bug(tmp_path / "other", KEPT)
    other.started = replace(other.started, target=replace(other.target, path="/elsewhere"))
    assert required(tmp_path, other) == ["a.py::fix", *KEPT]
