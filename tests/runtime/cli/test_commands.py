"""The command line, as far as it goes without a container."""

import json
import re

import pytest
from click.testing import CliRunner
from heragent.runtime.cli.main import heragent as group
from heragent.runtime.cli.working import exit_code
from support.cli import EXAMPLES, TOP, heragent, project
from support.git_repositories import git
from support.scripted import Scenario, failed, healthy, play, repaired


@pytest.fixture
def invoke(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PROMETHEUS_WORKING_DIRECTORY", str(tmp_path / "working"))
    return lambda *words: CliRunner().invoke(group, list(map(str, words)), catch_exceptions=False).stdout


def test_every_command_and_option_is_in_the_manual():
    manual = (TOP / "docs/commands.md").read_text()
    for name in group.list_commands(None):
        assert f"`{name}" in manual
        for parameter in group.get_command(None, name).params:
            for flag in (flag for flag in parameter.opts if flag.startswith("--")):
                assert re.search(rf"{flag.replace('-', '[-_]')}\b", manual), f"{name} {flag}"


def test_a_dry_run_lists_the_projects_with_either_spelling_of_an_option(invoke, tmp_path):
    (tmp_path / "list.txt").write_text("one/a 88e7472\none/b\n")
    for spelling in ("--dataset_file_path", "--dataset-file-path"):
        listed = json.loads(invoke("run", spelling, "list.txt", "--max_workers", "2", "--dry-run", "--json"))
        assert [(row["name"], row["ref"], row["image"]) for row in listed] == [
            ("one/a", "88e7472", None),
            ("one/b", None, None),
        ]


def test_plan_prints_a_script_and_checks_with_their_sources(invoke):
    planned = json.loads(invoke("plan", EXAMPLES / "python-cli", "--json"))
    assert planned["script"].startswith("#!/usr/bin/env bash")
    assert any("pytest" in command for command in planned["pyramid"]["testsuite_level4_commands"])
    assert "README.md:" in invoke("plan", EXAMPLES / "python-cli")


def test_status_and_log_read_a_batch(invoke, tmp_path):
    play(tmp_path / "batch", repaired(), names=("one", "two"))
    assert json.loads(invoke("status", "batch", "--json")) == json.loads(
        (tmp_path / "batch/project_results.json").read_text()
    )
    events = json.loads(invoke("log", "batch", "two", "--json"))
    assert [event["seq"] for event in events] == list(range(1, len(events) + 1))
    assert "zlib.h" in invoke("log", "batch", "one", "--full", "--follow")


def test_the_summary_gives_the_cause_of_a_missed_level_and_what_to_supply(invoke, tmp_path):
    def behave(call):
        return failed("error: \x1b[2Jno database") if "do-unit" in call.text else healthy(call)

    play(tmp_path / "batch", Scenario(behave=behave))
    shown = invoke("status", "batch")
    assert "testable failed" in shown
    assert "| error: no database" in shown
    assert "--test-command" in shown


def test_the_summary_names_a_blocked_level_below_the_one_that_failed(invoke, tmp_path):
    def behave(call):
        if "do-unit" in call.text:
            return failed("curl: (6) Could not resolve host: example.org")
        return failed("error: no input") if "do-cli" in call.text else healthy(call)

    play(tmp_path / "batch", Scenario(behave=behave))
    shown = invoke("status", "batch")
    assert shown.index("testable is blocked") < shown.index("runnable failed")


def test_a_batch_folder_has_every_output_file(tmp_path):
    play(tmp_path / "batch", repaired())
    assert {path.name for path in (tmp_path / "batch/demo").iterdir()} == {
        "prometheus_setup.sh",
        "prometheus_testsuite_commands.json",
        "prometheus_testsuite_states_1.json",
        "test.sh",
        "run.sh",
        "Dockerfile",
        "tests.json",
        "installed.txt",
    }
    result = json.loads((tmp_path / "batch/project_results.json").read_text())["demo"]
    assert (result["success"], result["repairs"], result["usage"]["model_calls"]) == (True, 2, 0)


@pytest.mark.parametrize(
    ("results", "required", "code"),
    [
        ([("finished", "testable")], "testable", 0),
        ([("finished", "testable"), ("bad_input", "none")], "installable", 1),
        ([("bad_input", "none")] * 2, "none", 2),
        ([("bad_input", "none"), ("infrastructure_error", "runnable")], "installable", 3),
    ],
)
def test_the_higher_exit_code_wins(results, required, code):
    named = {str(n): {"outcome": outcome, "level": level} for n, (outcome, level) in enumerate(results)}
    assert exit_code(named, required) == code


@pytest.mark.parametrize(
    ("words", "message"),
    [
        (["run"], "nothing to run"),
        (["run", "-d", "list.txt"], "line 2"),
        (["run", "a/b", "-t", "nowhere"], "no such file"),
        (["status"], "no batch"),
    ],
)
def test_bad_input_gets_one_message_before_any_work(tmp_path, words, message):
    (tmp_path / "list.txt").write_text("one/a\nflask\n")
    done = heragent(tmp_path, *words)
    assert (done.returncode, done.stdout) == (2, "")
    assert message in done.stderr
    assert "Traceback" not in done.stderr


def test_each_bad_project_is_named_and_a_dead_engine_blames_none(tmp_path):
    project(tmp_path / "prose", {"README.md": "# Soon", "LICENSE": "MIT"})
    project(tmp_path / "broken", {"pyproject.toml": "[project\n", "broken.py": ""})
    project(tmp_path / "mirror/o/r", {"main.py": ""})
    for words in (["init"], ["add", "."], ["commit", "-m", "first"]):
        git(tmp_path / "mirror/o/r", *words)
    targets = ["prose", "broken", "o/r@v9", EXAMPLES / "python-cli"]
    options = ["--mirror", "mirror/{owner}/{repo}", "--no-pull", "-w", "1", "--json"]
    done = heragent(tmp_path, "run", *targets, *options, DOCKER_HOST=f"unix://{tmp_path}/dead.sock")
    results = json.loads(done.stdout)
    assert [result["outcome"] for result in results.values()] == ["bad_input"] * 3 + ["infrastructure_error"]
    causes = ["nothing to set up", "pyproject.toml is not valid TOML", "v9", "dead.sock"]
    assert all(cause in result["error"] for cause, result in zip(causes, results.values(), strict=True))
    assert done.returncode == 3
    assert "heragent resume" in done.stderr
