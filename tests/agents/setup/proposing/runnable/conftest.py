import os
import random
import re
import socket
import subprocess
import sys
import textwrap

import pytest
from heragent.agents.judging.integrity.checks import refuse_check
from heragent.agents.observing.advice import is_advice
from heragent.agents.observing.questions import observation_in
from heragent.agents.setup.proposing.plan import Plan
from heragent.agents.setup.proposing.runnable.mining import mine
from heragent.agents.setup.proposing.runnable.servers import FIRST_EPHEMERAL_PORT, FREE_PORT
from heragent.projections.check_script import check_script
from heragent.projections.setup_script import LOAD_ENV
from support.trees import repository

EVERY_PROCESS = "/proc/[0-9]*/fd"


def free_port():
    """One that a project could have chosen, and so not one of the kernel's."""
    while True:
        with socket.socket() as listener:
            try:
                listener.bind(("127.0.0.1", random.randrange(20_000, FIRST_EPHEMERAL_PORT)))
            except OSError:
                continue
            return listener.getsockname()[1]


class Project:
    """A repository whose one program, `tool`, is written by the test, and so is safe to run here.

    It goes through the real rounds of mining, with bash in place of the container.
    """

    def __init__(self, folder, files, tool, help):
        self.folder = folder
        self.repo = repository(files)
        self.plan = Plan(discovery="program tool tool" if tool else "")
        self._port = free_port()
        runner = f"{sys.executable} -S" if "import " in tool else "bash"
        own = {
            "bin/code": textwrap.dedent(tool),
            "bin/help": help,
            "bin/tool": "#!/bin/bash\n"
            f'case "${{@: -1}}" in --help | -h) exec cat "{folder}/bin/help" ;; esac\n'
            f'exec {runner} "{folder}/bin/code" "$@"',
        }
        for path, content in (self.repo.tree.files | {at: text.encode() for at, text in own.items()}).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        (folder / "bin/tool").chmod(0o755)
        self.seen = []
        while (mined := mine(self.repo, self.plan, self.seen)).question:
            self.seen.append(observation_in(self.run(mined.question).stdout))
        self.tried = mined.tried
        self.checks = [check for check in mined.checks if check.level == "runnable"]

    def run(self, check):
        scratch = self.folder.parent
        script = check_script("A test", [check], "", as_root=True).replace(LOAD_ENV, "")
        script = re.sub(r"(?<![\w/.])/app\b", str(self.folder), script)
        script = re.sub(r"(?m)^export HOME=/\S+", f"export HOME={scratch}", script)
        script = re.sub(rf"\b{FREE_PORT}\b", str(self._port), script)  # In a container nothing else holds it.
        # A container sees only its own processes. Here, those are the ones that work in this test's folder.
        own = f'$(find /proc/[0-9]*/cwd -maxdepth 0 -lname "{scratch}/*" -printf "%h/fd " 2>/dev/null)'
        assert "listening" not in script or EVERY_PROCESS in script
        (scratch / "check.sh").write_text(script.replace(EVERY_PROCESS, own))
        path = os.pathsep.join(
            [str(self.folder / "bin"), os.path.dirname(sys.executable), os.environ["PATH"]]
        )
        done = subprocess.run(
            ["bash", scratch / "check.sh"],
            env={"PATH": path, "TMPDIR": str(scratch)},
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=200,
        )
        print(check.name, done.returncode, done.stdout, sep="\n")
        return done

    def passes(self, check):
        assert refuse_check(check) is None
        done = self.run(check)
        return done.returncode == 0 and not is_advice(done.stdout)

    def processes(self):
        """The command lines of those that still run the project's program."""
        found = subprocess.run(["pgrep", "-af", f"{self.folder}/bin/code"], capture_output=True, text=True)
        return found.stdout.splitlines()

    @property
    def launches(self):
        return next(seen.launches for seen in self.seen if seen.launches)

    @property
    def first_passes(self):
        return self.passes(self.checks[0])

    @property
    def any_passes(self):
        assert self.checks or self.tried
        return any(map(self.passes, self.checks))


@pytest.fixture
def project(tmp_path):
    return lambda files, tool="", help="": Project(tmp_path / "app", files, tool, help)


@pytest.fixture
def port():
    return free_port()
