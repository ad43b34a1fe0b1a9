import os
import subprocess

import pytest
from heragent.agents.observing.runner_hooks import hook_files

# It leaves tests out in its first SHORT runs.
KARMA = """#!/bin/bash
echo >>runs
(($(wc -l <runs) > SHORT)) && echo '"whole"' >karma.json || echo '"(never run)"' >karma.json
exit "$STATUS"
"""


@pytest.mark.parametrize(("short", "status", "runs"), [(0, 0, 1), (1, 0, 2), (9, 0, 3), (9, 1, 1)])
def test_karma_runs_again_only_if_it_reports_success_with_tests_left_out(short, status, runs, tmp_path):
    (tmp_path / "runners.sh").write_bytes(hook_files()["hook-runners.sh"])
    (tmp_path / "karma").write_text(KARMA)
    (tmp_path / "karma").chmod(0o755)
    env = {"PATH": f"{tmp_path}:{os.defpath}", "REPORTS": ".", "SHORT": str(short), "STATUS": str(status)}
    done = subprocess.run(["bash", "-ec", "source ./runners.sh; karma start"], cwd=tmp_path, env=env)
    assert (done.returncode, len((tmp_path / "runs").read_text())) == (status, runs)
