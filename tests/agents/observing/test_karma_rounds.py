import os
import subprocess

import pytest
from heragent.agents.observing.runner_hooks import hook_files
from heragent.agents.setup.proposing.ecosystems import node
from heragent.agents.setup.proposing.inlining import source_of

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


def test_our_settings_go_on_after_a_failure_and_keep_chromes_flags(tmp_path):
    own = "module.exports = (c) => c.set({customLaunchers: {mine: {base: 'Chrome', flags: ['--soft']}}})"
    (tmp_path / "own.cjs").write_text(own)
    program = (
        source_of(node.__file__, "karma.cjs").replace("OWN_SETTINGS", "'own.cjs'")
        + """
        const config = { plugins: [], set(more) { Object.assign(this, more); } };
        module.exports(config);
        const { client, customLaunchers } = config;
        console.log(client.jasmine.stopOnSpecFailure, customLaunchers.Container.flags.join());"""
    )
    said = subprocess.check_output(
        ["node", "-e", program], cwd=tmp_path, text=True, env={"PATH": os.environ["PATH"]}
    )
    assert said.split() == ["false", "--no-sandbox,--soft"]
