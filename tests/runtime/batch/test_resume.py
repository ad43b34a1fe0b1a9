"""`heragent resume` on a scripted sandbox. Real containers and signals are in test_resume_docker.py."""

import json
import os
import re
import resource
import shlex
import shutil
import sqlite3
import subprocess
import sys
import zlib
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace

import anyio.lowlevel
import pytest
from heragent.events.errors import BadInput, BatchStopped, InfrastructureError, Interrupted
from heragent.events.reader import LogReader
from heragent.events.values import Image
from heragent.events.writer import LogWriter
from heragent.runtime import api
from heragent.runtime.batch.outputs import Outputs
from heragent.runtime.cli import progress
from heragent.runtime.engine import Engine
from support import scripted_cli
from support.cli import TOP, environment, project
from support.cli import heragent as real_command
from support.git_repositories import commit, git
from support.histories import aside, tamper
from support.scripted import ScriptedSandbox, failed, needs_two_repairs, ok

KEY = "sk-made+up/0123456789abcdef"


@pytest.fixture
def heragent(tmp_path, monkeypatch, capfd):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("HERAGENT_HOME", str(tmp_path / "home"))
    monkeypatch.setenv("PROMETHEUS_WORKING_DIRECTORY", str(tmp_path / "working"))
    for name in ("one", "two"):
        project(tmp_path / name, {"main.c": f"int {name};"})

    def call(*arguments, behave=needs_two_repairs, sandbox=None):
        code = scripted_cli.main(arguments, sandbox or ScriptedSandbox(behave))
        out, err = capfd.readouterr()
        return SimpleNamespace(code=code, out=out, err=err)

    return call


def engine_dies(call):
    if "do-build" in call.text:
        raise InfrastructureError("the engine died")
    return needs_two_repairs(call)


def stop_midway(heragent, *arguments):
    done = heragent("run", *arguments, "--out", "batch", behave=engine_dies)
    assert done.code == 3, done.err
    return rows()


def rows():
    with LogReader("batch") as log:
        return list(log.rows())


def levels(done):
    return {name: result["level"] for name, result in json.loads(done.out).items()}


def outputs(folder):
    files = (path for path in folder.rglob("*") if path.is_file() and path.name != "events.db")
    return {path.relative_to(folder): path.read_bytes() for path in files}


def test_the_newest_batch_goes_on_from_its_last_event(heragent):
    before = stop_midway(heragent, "one", "two")
    done = heragent("resume", "--json")
    assert (done.code, levels(done)) == (0, {"one": "runnable", "two": "runnable"})
    assert rows()[: len(before)] == before
    assert sum(row.type == "checkout.requested" for row in rows()) == 2


def test_a_finished_batch_gets_its_files_back_and_no_new_event(heragent, tmp_path):
    heragent("run", "one", "two", "--out", "batch")
    before, files = rows(), outputs(tmp_path / "batch")
    shutil.rmtree("batch/one")
    (stale := tmp_path / "batch/two/test.sh").write_text("as it was before the run finished")
    os.utime(stale, (0, 0))
    assert heragent("resume", "batch").code == 0
    assert (rows(), outputs(tmp_path / "batch")) == (before, files)


def test_a_second_process_exits_without_writing(heragent, tmp_path):
    before, files = stop_midway(heragent, "one"), outputs(tmp_path / "batch")
    with LogWriter(tmp_path / "batch/events.db"):
        done = heragent("resume", "batch")
    assert (done.code, rows(), outputs(tmp_path / "batch")) == (2, before, files)
    assert "another process is already working" in done.err


@pytest.mark.parametrize(
    ("options", "asked", "recorded"),
    [
        (["-i", "ubuntu:24.04"], "ubuntu:24.04", "debian:12"),
        (["-t", "other.Dockerfile"], "other.Dockerfile", "debian:12"),
        (["--model", "gpt-x"], "gpt-x", "rules alone"),
        (["--mirror", "/srv/{repo}"], "/srv/{repo}", "no mirror"),
        (["--repair", "whole"], "whole", "hybrid"),
        (["--test-command", "make check"], "make check", "none"),
    ],
)
def test_other_options_are_refused_by_name_with_a_pointer_to_fork(heragent, options, asked, recorded):
    before = stop_midway(heragent, "one", "-i", "debian:12")
    done = heragent("resume", *options)
    assert (done.code, rows()) == (2, before)
    assert all(part in done.err for part in (asked, recorded, "heragent fork"))


def test_the_options_that_a_batch_began_with_may_be_repeated(heragent):
    options = ["-i", "debian:12", "--model", "none", "--mirror", "mirrors/{repo}", "--repair", "single"]
    stop_midway(heragent, "one", *options)
    assert heragent("resume", *options).code == 0


def test_a_batch_of_rules_alone_stays_so_although_a_model_is_now_set(heragent, monkeypatch):
    stop_midway(heragent, "one")
    monkeypatch.setenv("PROMETHEUS_OPENAI_FORMAT_API_KEY", KEY)
    monkeypatch.setenv("PROMETHEUS_ADVANCED_MODEL", "gpt-x")
    done = heragent("resume", "--json")
    assert (done.code, json.loads(done.out)["one"]["usage"]["model_calls"]) == (0, 0)
    assert "warning" not in done.err


@pytest.mark.parametrize(
    ("options", "variable"),
    [(["--model", "second"], None), ([], "PROMETHEUS_ADVANCED_MODEL"), ([], "PROMETHEUS_BASE_MODEL")],
)
def test_another_model_is_refused_whether_a_flag_or_a_setting_names_it(
    heragent, monkeypatch, options, variable
):
    # The rules reach Runnable here, so nothing calls this address.
    monkeypatch.setenv("PROMETHEUS_OPENAI_FORMAT_BASE_URL", "http://model.invalid/v1")
    before = stop_midway(heragent, "one", "--model", "first")
    with monkeypatch.context() as changed:
        if variable:
            changed.setenv(variable, "second")
        done = heragent("resume", *options)
    assert (done.code, rows()) == (2, before)
    assert all(part in done.err for part in ("first", "second", "heragent fork"))
    assert heragent("resume", "--model", "openai:first").code == 0


def test_a_limit_that_has_changed_draws_a_warning_and_the_recorded_one_holds(heragent, monkeypatch):
    stop_midway(heragent, "one")
    monkeypatch.setenv("HERAGENT_MAX_REPAIRS", "0")
    done = heragent("resume", "--json")
    assert levels(done) == {"one": "runnable"}
    assert "keeps max_repairs=25" in done.err


def test_a_commit_that_can_no_longer_be_had_is_refused_until_it_is_back(heragent, tmp_path):
    began = commit(tmp_path / "one", {"main.c": "int first;"})
    before = stop_midway(heragent, "one")
    commit(tmp_path / "one", {"main.c": "int second;"})
    shutil.rmtree(tmp_path / "home/trees")
    done = heragent("resume")
    assert (done.code, rows()) == (2, before)
    assert f"began with commit {began}" in done.err
    assert "heragent fork" in done.err
    git(tmp_path / "one", "reset", "--hard", began)
    assert json.loads(heragent("resume", "--json").out)["one"]["commit"] == began


def test_one_lost_checkout_does_not_hold_up_the_other_projects(heragent, tmp_path):
    stop_midway(heragent, "one", "two")
    shutil.rmtree(tmp_path / "one")
    shutil.rmtree(tmp_path / "home/trees")
    done = heragent("resume", "--json")
    assert (done.code, levels(done)) == (3, {"one": "none", "two": "runnable"})
    project(tmp_path / "one", {"main.c": "int one;"})
    assert levels(heragent("resume", "--json"))["one"] == "runnable"


def test_a_folder_that_has_changed_is_resumed_from_the_stored_copy(heragent, tmp_path):
    stop_midway(heragent, "one")
    (tmp_path / "one/main.c").write_text("changed")
    sandbox = ScriptedSandbox(needs_two_repairs)
    assert heragent("resume", sandbox=sandbox).code == 0
    assert {(job.tree / "main.c").read_text() for job in sandbox.executed if job.tree} == {"int one;"}


def test_runs_that_start_after_a_resume_get_the_image_of_those_before(heragent):
    class Moved(ScriptedSandbox):
        async def prepare(self, name, dockerfile):
            return Image(name=name, id="sha256:moved")

    def no_engine(call):
        raise BatchStopped("there is no engine")

    heragent("run", "one", "two", "-w", "1", "-i", "debian:12", "--out", "batch", behave=no_engine)
    assert sum(row.type == "image.prepared" for row in rows()) == 1
    results = json.loads(heragent("resume", "--json", sandbox=Moved(needs_two_repairs)).out)
    assert [result["base_image_id"] for result in results.values()] == ["sha256:" + "1" * 64] * 2


def test_a_container_that_is_lost_again_and_again_suspends_the_run_without_a_repair(heragent):
    def lost(call):
        raise Interrupted("its container was removed")

    done = heragent("run", "one", "--out", "batch", behave=lost)
    types = [row.type for row in rows()]
    assert (done.code, types.count("request.interrupted"), "task.opened" in types) == (3, 5, False)
    assert heragent("resume").code == 0


def test_a_full_disk_stops_the_batch_and_the_printed_command_continues_it(heragent, tmp_path):
    heragent("run", "one", "--out", "unbroken")

    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    full = subprocess.run(
        [sys.executable, "-m", "support.scripted_cli", "run", "one", "--out", "the batch"],
        env=environment(tmp_path, PYTHONPATH=str(TOP / "tests")),
        preexec_fn=small_disk,
        capture_output=True,
        text=True,
    )
    assert (full.returncode, "Traceback" in full.stderr) == (3, False), full.stderr
    assert "cannot write to the batch/events.db" in full.stderr
    assert json.loads(heragent("status", "--json").out)["one"]["outcome"] == "unfinished"
    assert heragent(*shlex.split(full.stderr.rpartition("Continue with: heragent")[2])).code == 0
    assert outputs(tmp_path / "the batch/one") == outputs(tmp_path / "unbroken/one")


@pytest.mark.parametrize(
    ("name", "message"),
    [("events.db", "before it listed its projects"), ("copy.db", "is not named events.db")],
)
def test_a_log_that_cannot_be_resumed_says_why(heragent, tmp_path, name, message):
    LogWriter(tmp_path / "batch" / name).close()
    done = heragent("resume", f"batch/{name}")
    assert (done.code, message in done.err) == (2, True)
    assert [path.name for path in (tmp_path / "batch").iterdir()] == [name]


def stored_in(folder):
    """Every byte of a batch folder, with its blobs unpacked."""
    with closing(sqlite3.connect(folder / "events.db")) as db:
        blobs = db.execute("SELECT codec, data FROM blobs").fetchall()
    files = [path.read_bytes() for path in folder.rglob("*") if path.is_file()]
    return b"\n".join(
        [*files, *(zlib.decompress(data) if codec == "zlib" else data for codec, data in blobs)]
    )


def test_a_key_in_a_setting_or_an_echoed_error_is_stored_nowhere(heragent, tmp_path, monkeypatch):
    token = "ghp_" + "madeup0123456789" * 2

    def engine_echoes(call):
        raise InfrastructureError(f"the proxy refused {KEY} for {token}")

    def command_echoes(call):
        noise = "compiling\n" * 3000
        echo = f"{noise}error: https://x-access-token:{token}@host.invalid refused {KEY}\n{noise}"
        return failed(echo) if "do-build" in call.text else needs_two_repairs(call)

    monkeypatch.setenv("PROMETHEUS_TAVILY_API_KEY", KEY)
    options = ["-g", token, "--test-command", "do-unit"]
    calls = [
        heragent("run", "one", "--out", "batch", "--test-command", f"do-unit --key {KEY}"),
        heragent("run", "one", "--out", "batch", *options, behave=engine_echoes),
        heragent("resume", *options, behave=command_echoes),
        heragent("report", "--out", "batch/report.html"),
        heragent("log", "--full"),
    ]
    assert [done.code for done in calls] == [2, 3, 1, 0, 0]
    everything = stored_in(tmp_path / "batch").decode(errors="replace") + "".join(
        c.out + c.err for c in calls
    )
    assert "the proxy refused [PROMETHEUS_TAVILY_API_KEY] for [GITHUB_TOKEN]" in everything
    assert "[GITHUB_TOKEN]@host.invalid refused [PROMETHEUS_TAVILY_API_KEY]" in everything
    assert (KEY[-16:] in everything, token[-16:] in everything) == (False, False)


@pytest.mark.parametrize(
    "arguments",
    [["https://me:{}@host.invalid/a/b.git"], ["a/b", "--mirror", "https://{}@host.invalid/{{repo}}"]],
)
def test_a_key_in_a_clone_url_is_neither_stored_nor_shown(heragent, tmp_path, arguments):
    secret = "madeup0123456789"
    done = heragent("run", *(word.format(secret) for word in arguments), "--out", "batch")
    assert (done.code, secret in done.out + done.err, (tmp_path / "batch").exists()) == (2, False, False)


def test_the_results_file_is_never_believed(heragent, tmp_path):
    heragent("run", "one", "two", "--out", "batch")
    path = tmp_path / "batch/project_results.json"
    honest, files = json.loads(path.read_text()), outputs(tmp_path / "batch/two")
    path.write_text(json.dumps(honest | {"two": honest["two"] | {"level": "none", "repairs": 99}}))
    (tmp_path / "batch/two/tests.json").unlink()
    project(tmp_path / "three", {"main.c": "int three;"})
    done = heragent("run", "three", "--out", "batch", "--json")
    assert json.loads(done.out) == json.loads(path.read_text())
    assert (json.loads(done.out)["two"], outputs(tmp_path / "batch/two")) == (honest["two"], files)


def test_work_starts_before_the_finished_runs_have_been_read(heragent, tmp_path, monkeypatch):
    heragent("run", "one", "--attempts", 12, "--out", "batch")
    read, usual = [], Outputs.read

    def counting(self, run_id):
        read.append(run_id)
        return usual(self, run_id)

    admit = Engine.drive

    async def driving(self, run, opening):
        read.append("work")
        return await admit(self, run, opening)

    monkeypatch.setattr(Outputs, "read", counting)
    monkeypatch.setattr(Engine, "drive", driving)
    done = heragent("run", "two", "--out", "batch", "--json")
    assert read.index("work") == 2  # The new run, and one that has the base image.
    assert list(levels(done).values()) == ["runnable"] * 13


@pytest.mark.parametrize(
    "statement",
    [
        "UPDATE events SET payload = json_set(payload, '$.exit_code', 1) WHERE position = ?",
        "UPDATE events SET payload = 'not JSON' WHERE position = ?",
        "DELETE FROM events WHERE position = ?",
    ],
)
@pytest.mark.parametrize("words", [["resume"], ["run", "one", "two", "--out", "batch"]])
def test_an_altered_row_is_refused_by_name(heragent, tmp_path, statement, words):
    row = next(row for row in stop_midway(heragent, "one") if row.type == "command.finished")
    tamper(tmp_path / "batch", statement, row.position)
    before, files = rows(), outputs(tmp_path / "batch")
    done = heragent(*words)
    assert (done.code, rows(), outputs(tmp_path / "batch")) == (2, before, files)
    assert f"was altered: one, run {row.run_id}, seq {row.seq}:" in done.err


def test_an_altered_row_of_a_finished_run_is_not_published(heragent, tmp_path):
    heragent("run", "one", "--out", "batch")
    tamper(
        tmp_path / "batch", "UPDATE events SET at = '2001-01-01T00:00:00.000Z' WHERE type = 'run.finished'"
    )
    with pytest.raises(BadInput, match=f"seq {rows()[-1].seq}: this run.finished does not match its hash"):
        aside(api.run, [], "batch")


def test_an_altered_blob_of_a_run_that_would_go_on_is_refused(heragent, tmp_path):
    def dies_later(call):
        return engine_dies(call) if "do-build" in call.text else ok("some output")

    heragent("run", "one", "--out", "batch", behave=dies_later)
    tamper(tmp_path / "batch", "UPDATE blobs SET codec = 'raw', data = x'00'")
    done = heragent("resume")
    assert (done.code, "was altered" in done.err, "blob" in done.err) == (2, True, True)


def test_run_with_the_same_out_resumes_and_adds_what_is_new(heragent):
    before = stop_midway(heragent, "one", "-i", "debian:12")
    done = heragent("run", "two", "one", "--out", "batch", "--json")
    assert (done.code, list(levels(done).items())) == (0, [("one", "runnable"), ("two", "runnable")])
    assert (rows()[: len(before)], "1 project added" in done.err) == (before, True)
    starts = [json.loads(row.payload) for row in rows() if row.type == "run.started"]
    assert len({(start["batch"], start["settings"]["image"]) for start in starts}) == 1
    finished = rows()
    assert (heragent("run", "one", "two", "--out", "batch").code, rows()) == (0, finished)
    assert heragent("audit", "batch").code == 0


def test_an_added_run_never_takes_the_name_or_folder_of_an_earlier_one(heragent, tmp_path):
    project(tmp_path / "other/one", {"main.c": "int other;"})
    commit(tmp_path / "one", {"main.c": "int first;"}, tag="v1")
    heragent("run", "one", "--out", "batch")
    heragent("run", "other/one", "--out", "batch")
    heragent("run", "one@v1", "--out", "batch")
    results = json.loads(heragent("run", "one", "--attempts", 2, "--out", "batch", "--json").out)
    assert {name: result["playground_path"] for name, result in results.items()} == {
        "one": "one",
        "one#2": "one_2",
        "one@v1": "one_v1",
        "one (2)": "one_2-2",
    }


@pytest.mark.parametrize(
    "options", [["-i", "ubuntu:24.04"], ["--naive"], ["--criterion", "envbench"], ["--sandbox", "local"]]
)
def test_run_with_the_same_out_and_other_options_adds_nothing(heragent, options):
    before = stop_midway(heragent, "one")
    done = heragent("run", "one", "two", "--out", "batch", *options)
    assert (done.code, rows(), options[0] in done.err) == (2, before, True)


def test_a_bug_in_a_worker_leaves_its_traceback_in_the_log_without_secrets(heragent, monkeypatch):
    def buggy_sandbox(call):
        raise KeyError(KEY)

    monkeypatch.setenv("PROMETHEUS_TAVILY_API_KEY", KEY)
    done = heragent("run", "one", "--out", "batch", behave=buggy_sandbox)
    assert (done.code, "Traceback" in done.out + done.err) == (3, False)
    assert "KeyError: '[PROMETHEUS_TAVILY_API_KEY]'" in json.loads(rows()[-1].payload)["traceback"]
    assert "in buggy_sandbox" in heragent("log", "--full").out
    assert heragent("resume").code == 0


def test_a_bug_outside_any_agent_leaves_its_traceback_too(heragent, monkeypatch):
    def buggy_files(*given):
        return 1 / 0

    with monkeypatch.context() as broken:
        broken.setattr("heragent.replay.outputs.files_of", buggy_files)
        assert heragent("run", "one", "--out", "batch").code == 3
    assert "in buggy_files" in heragent("log", "--full").out
    assert levels(heragent("resume", "--json")) == {"one": "runnable"}
    assert heragent("audit").code == 0


@pytest.mark.parametrize("resumed", [False, True])
def test_status_tells_queued_runs_from_the_one_at_work(heragent, tmp_path, resumed):
    seen = []

    def looking(call):
        if "do-build" in call.text and not seen:
            seen.extend(real_command(tmp_path, "status", "batch").stdout.splitlines())
        return needs_two_repairs(call)

    if resumed:
        stop_midway(heragent, "one", "two")
    heragent("run", "one", "two", "-w", 1, "--out", "batch", behave=looking)
    assert ("in progress: step build (" in seen[1], seen[2].split()[-1]) == (True, "queued")


def test_a_long_step_shows_its_name_time_and_last_line(heragent, monkeypatch):
    class Slow(ScriptedSandbox):
        looks = 0

        async def run(self, job):
            while b"do-build" in job.files.get("step.sh", b"") and self.looks < 2:
                self.building = True
                await anyio.lowlevel.checkpoint()
            return await super().run(job)

        async def latest_output(self, batch, run):
            self.looks += hasattr(self, "building")
            return f"first\n10%\r\x1b[1mlinking with {KEY}\x1b[0m\n\n".encode()

    monkeypatch.setenv("PROMETHEUS_TAVILY_API_KEY", KEY)
    monkeypatch.setattr(progress, "LINE_SECONDS", 0)
    done = heragent("run", "one", "--out", "batch", sandbox=Slow(needs_two_repairs))
    assert re.search(r"one: still at step build \(\d+ s\): linking with \[PROMETHEUS_TAV\w+\]\n", done.err)


@pytest.mark.parametrize(
    ("words", "code"),
    [
        (["log", "batch"], 0),
        (["log", "batch", "--json"], 0),
        (["status", "batch", "--json"], 0),
        (["--help"], 0),
        (["audit", "batch", "--results", "other.json"], 1),
        (["status", "absent"], 2),
        (["run", "two", "--out", "unheard"], 0),
    ],
)
def test_a_reader_that_leaves_early_changes_no_exit_code(heragent, tmp_path, words, code):
    heragent("run", "one", "--out", "batch")
    (tmp_path / "other.json").write_text('{"other": {"run_id": "absent"}}')
    gone, pipe = os.pipe()
    os.close(gone)
    with open(pipe, "wb") as closed:
        done = subprocess.run(
            [sys.executable, "-m", "support.scripted_cli", *words],
            env=environment(tmp_path, PYTHONPATH=str(TOP / "tests")),
            stdout=closed,
            stderr=closed if code == 2 or words[0] == "run" else subprocess.PIPE,
        )
    assert (done.returncode, done.stderr or b"") == (code, b"")


@pytest.mark.parametrize("command", ["resume", "status", "audit"])
def test_a_log_copied_without_its_wal_names_that_file(heragent, tmp_path, command):
    (tmp_path / "copy").mkdir()
    with LogWriter(tmp_path / "batch/events.db"):
        copied = Path(shutil.copy("batch/events.db", "copy")).read_bytes()
    for _ in range(2):  # The first attempt leaves an empty -wal behind.
        done = heragent(command, "copy")
        assert (done.code, "copy/events.db-wal is missing" in done.err) == (2, True)
    assert (tmp_path / "copy/events.db").read_bytes() == copied


def test_a_copy_that_is_readable_without_its_wal_draws_a_warning(heragent, tmp_path):
    stop_midway(heragent, "one")

    def copying(call):
        if not Path("copy").exists():
            Path("copy").mkdir()
            subprocess.run(["cp", "batch/events.db", "copy"], check=True)
        return needs_two_repairs(call)

    assert "-wal" not in heragent("resume", behave=copying).err + heragent("status", "batch").err
    done = heragent("status", "copy")
    assert (done.code, "copy/events.db-wal is missing" in done.err) == (0, True)
    shutil.copy("batch/project_results.json", "copy")
    assert "copy/events.db-wal is missing" in heragent("audit", "copy").out
