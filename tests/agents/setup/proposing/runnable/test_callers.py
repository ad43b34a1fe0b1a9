import subprocess

import pytest
from heragent.agents.observing.calls import ask_what_tests_do
from heragent.agents.setup.proposing.runnable.callers import likely_callers
from support.python_projects import TEST, planned, project


def narrowed_commands(others):
    files = {f"tests/test_part{number}.py": TEST for number in range(others)}
    files |= {"tests/test_cli.py": TEST, "tests/test_whole.py": f"import subprocess\n{TEST}"}
    plan = planned(project(files))
    return list(likely_callers(plan.repo, plan.plan))


def test_a_large_suite_is_narrowed_to_the_files_that_seem_to_call_a_program():
    [command] = narrowed_commands(30)
    assert "tests/test_cli.py tests/test_whole.py" in command and "test_part" not in command


def test_a_small_suite_is_observed_whole():
    assert narrowed_commands(5) == []


@pytest.mark.parametrize(("part", "said"), [('touch "$WATCH/calls/1/status"', ""), ("false", "whole\n")])
def test_the_whole_suite_runs_only_if_its_part_made_no_call(tmp_path, part, said):
    (tmp_path / "calls/1").mkdir(parents=True)
    script = ask_what_tests_do(["echo whole"], str(tmp_path), [], [], "", [part]).files["suites.sh"]
    done = subprocess.run(
        ["bash", "-c", f"export WATCH={tmp_path}\n{script}"], capture_output=True, text=True
    )
    assert done.stdout == said
