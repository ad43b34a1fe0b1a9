"""A build and its check in one job, run here by bash with a scratch folder as $JOB."""

import os
import subprocess
import time
from pathlib import Path

import pytest
from heragent.agents.ports.sandbox import Job, JobResult
from heragent.agents.tasks.one_container import joined, parted
from heragent.events.values import Limits

READY = 'echo "ready put back: a" >"$JOB/out/task.status"\n'


def job(script="", seconds=60, name="job", **files):
    given = {f"{stem}.sh": text.encode() for stem, text in files.items()}
    limits = Limits(seconds=seconds, output_bytes=100)
    return Job(name=name, batch="b", run="r", image="i", script=script, files=given, limits=limits)


def both(folder, step, check):
    whole = joined(step, check)
    (folder / "out").mkdir()
    for name, content in whole.files.items():
        (folder / name).write_bytes(content)
    began, variables = time.monotonic(), os.environ | {"JOB": str(folder)}
    done = subprocess.run(["bash", "-c", whole.script], env=variables, cwd=folder, stdout=subprocess.PIPE)
    result = JobResult(
        exit_code=done.returncode,
        output=done.stdout,
        files={path.name: path.read_bytes() for path in (folder / "out").iterdir()},
        seconds=time.monotonic() - began,
    )
    return parted(result, step, check)


def test_each_half_has_its_own_output_files_and_exit_code(tmp_path):
    check = job('echo checking; rm "$JOB"/out/*; echo report >"$JOB/out/r.xml"; exit 3')
    built, checked = both(tmp_path, job(step=f"seq 200; {READY}"), check)
    assert (built.exit_code, built.files) == (0, {"task.status": b"ready put back: a\n"})
    assert len(built.output) == 100 and built.output.endswith(b"199\n200\n")
    assert (checked.exit_code, checked.output, checked.files) == (3, b"checking\n", {"r.xml": b"report\n"})


@pytest.mark.parametrize(
    ("step", "code"), [('echo "unbuilt why" >"$JOB/out/task.status"', 0), (f"{READY}exit 5", 5), ("true", 0)]
)
def test_no_check_runs_on_a_tree_that_is_not_ready(tmp_path, step, code):
    built, checked = both(tmp_path, job(step=f"echo broken\n{step}"), job("touch ran"))
    assert (built.exit_code, built.output, checked) == (code, b"broken\n", None)
    assert not (tmp_path / "ran").exists()


def test_a_build_has_its_own_time_limit(tmp_path):
    built, checked = both(tmp_path, job(seconds=0.3, step=f"{READY}sleep 600"), job())
    assert (built.ended_by, checked) == ("time", None)


def test_a_check_gets_none_of_the_time_that_the_build_left(tmp_path):
    built, checked = both(tmp_path, job(seconds=600, step=READY), job("sleep 300", seconds=0.3))
    assert (built.ended_by, checked.ended_by) == ("exit", "time")


def test_a_daemon_of_the_build_is_ended_and_a_strangers_process_is_not(tmp_path):
    daemon = "setsid bash -c 'echo $$ >daemon; exec sleep 600' &\nuntil [ -s daemon ]; do sleep 0.01; done\n"
    gone = "timeout 30 sh -c 'while grep -qs sleep /proc/$(cat daemon)/cmdline; do sleep 0.01; done'"
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as stranger:
        _, checked = both(tmp_path, job(step=f"{daemon}sleep 0.1\n{READY}"), job(gone))
        assert (checked.exit_code, stranger.poll()) == (0, None)


def test_the_tests_can_read_nothing_that_tells_a_control_from_them(tmp_path):
    step = job(step=f'echo SECRET | tee "$JOB/controls.patch"\n{READY}')
    _, checked = both(tmp_path, step, job('grep -rl "SECRE[T]" "$JOB"', name="run-17"))
    assert [Path(line).parent.stat().st_mode & 0o77 for line in checked.output.decode().split()] == [0]
    assert joined(step, job(name="run-17")).script == joined(step, job(name="run-25")).script
