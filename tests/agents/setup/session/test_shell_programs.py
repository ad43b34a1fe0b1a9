"""The programs of the session's shell, run on this machine with their state in a scratch folder."""

import os
import subprocess

import pytest
from heragent.agents.setup.session.shell import STATUS_FILE, shell_script


@pytest.fixture
def shell(tmp_path):
    (tmp_path / "out").mkdir()

    def run(command, seconds=60):
        done = subprocess.run(
            ["bash", "-euo", "pipefail", "-c", shell_script(command, seconds, str(tmp_path / "shell"))],
            cwd=tmp_path,
            env={"PATH": os.environ["PATH"], "JOB": str(tmp_path), "POND": "deep"},
            capture_output=True,
            text=True,
        )
        assert (done.returncode, done.stderr) == (0, "")
        return done.stdout, int((tmp_path / "out" / STATUS_FILE).read_text())

    return run


def test_variables_functions_and_the_folder_outlive_a_command_that_fails(shell):
    first = "mkdir 'a b'; cd 'a b'; frogs=(x 'y z'); croak() { echo \"$1\"; }; set -eu; exit 3"
    assert shell(first) == ("", 3)
    assert shell('croak "${frogs[1]} in ${PWD##*/}"; printenv POND') == ("y z in a b\ndeep\n", 0)


def test_a_variable_that_was_unset_stays_unset(shell):
    shell("unset POND")
    assert shell('echo "${POND-gone}"') == ("gone\n", 0)


def test_a_command_that_names_the_programs_own_variables_is_run_as_written(shell):
    assert shell("""echo '"$FOLDER" "$SESSION" \\1'""") == ('"$FOLDER" "$SESSION" \\1\n', 0)


def test_a_command_is_stopped_at_its_time_limit_and_the_step_still_passes(shell):
    assert shell("exec sleep 600", seconds=1) == ("", 124)
