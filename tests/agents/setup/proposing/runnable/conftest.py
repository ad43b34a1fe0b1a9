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
from heragent.agents.observing.runner_hooks import hook_files
from heragent.agents.setup.proposing.plan import Plan, Suite, command
from heragent.agents.setup.proposing.runnable.mining import mine
from heragent.agents.setup.proposing.runnable.servers import FIRST_EPHEMERAL_PORT, FREE_PORT
from heragent.events.values import Source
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

    def __init__(self, folder, files, tool, help, suite="", build="", programs=""):
        self.folder = folder
        self.repo = repository(files)
        suites = (Suite(name="suite", source=Source(), report="tap", runner=command(suite)),) if suite else ()
        self.plan = Plan(discovery=programs or ("program tool tool" if tool else ""), suites=suites)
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
        subprocess.run(["bash", "-ec", build], cwd=folder, check=True)
        self.seen, self.rounds = [], [mine(self.repo, self.plan, [])]
        while question := self.rounds[-1].question:
            self.seen.append(observation_in(self.run(question).stdout.replace(str(folder), "/app")))
            self.rounds.append(mine(self.repo, self.plan, self.seen))
        self.tried = self.rounds[-1].tried
        self.checks = [check for one in self.rounds for check in one.checks if check.level == "runnable"]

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
            env={"PATH": path, "TMPDIR": str(scratch)} | (self._hooks() if check.kind == "unit" else {}),
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            errors="replace",
            timeout=200,
        )
        print(check.name, done.returncode, done.stdout, sep="\n")
        return done

    def _hooks(self):
        """The variables with which `pytest -p hook` writes the ledger, as it would in a container."""
        hooks = self.folder.parent / "hooks"
        hooks.mkdir()
        (hooks / "ledger").touch()
        (hooks / "hook.py").write_bytes(hook_files()["hook-python.py"])
        return {"WITNESS_OUT": str(hooks), "PYTHONPATH": str(hooks), "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"}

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
        asked = zip(self.rounds, self.seen, strict=False)
        return [
            launch
            for one, seen in asked
            if one.question.name == "what each call does"
            for launch in seen.launches
        ]

    @property
    def observed(self):
        """The checks that came from what the tests do."""
        return [check for check in self.checks if check.source.note.startswith("seen in the test")]

    @property
    def first_passes(self):
        return self.passes(self.checks[0])

    @property
    def any_passes(self):
        assert self.checks or self.tried
        return any(map(self.passes, self.checks))


@pytest.fixture
def project(tmp_path):
    return lambda files, tool="", help="", **more: Project(tmp_path / "app", files, tool, help, **more)


@pytest.fixture
def port():
    return free_port()
