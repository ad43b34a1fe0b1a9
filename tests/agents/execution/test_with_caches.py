"""The program that lends a step its caches, run on this machine with a caches.sh that only reports."""

import os
import subprocess

import pytest
from heragent.agents.execution.caches import with_caches
from heragent.projections.setup_script import ENV_FILE

REPORTING = """\
lend_caches() { echo "lent for $1 in $(load_environment && echo "$POND")"; echo noise >&2; return 1; }
take_caches_back() { echo "taken back from $home"; return 1; }
"""


@pytest.mark.parametrize(("status", "ending"), [(0, ["taken back from /home/tester"]), (5, [])])
def test_the_steps_own_status_stands_and_caches_come_back_only_if_it_passed(tmp_path, status, ending):
    (tmp_path / "caches.sh").write_text(REPORTING)
    (tmp_path / "variables").write_text("POND=deep")
    script = with_caches(f"home=elsewhere; echo ran\nexit {status}\n", "abc")
    done = subprocess.run(
        ["bash", "-c", script.replace(ENV_FILE, str(tmp_path / "variables"))],
        env=os.environ | {"JOB": str(tmp_path)},
        capture_output=True,
        text=True,
    )
    assert done.stdout.splitlines() == ["lent for abc in deep", "ran", *ending]
    assert (done.returncode, done.stderr) == (status, "")
