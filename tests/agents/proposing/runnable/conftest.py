import os
import re
import socket
import subprocess
import sys
import textwrap

import pytest
from heragent.agents.judging.integrity.checks import refuse_check
from heragent.agents.proposing.ecosystem import Program
from heragent.agents.proposing.runnable.mining import usage_checks
from heragent.events.values import Source
from heragent.projections.check_script import check_script
from heragent.projections.setup_script import LOAD_ENV
from support.trees import repository


def free_port():
    with socket.socket() as listener:
        listener.bind(("127.0.0.1", 0))
        return listener.getsockname()[1]


class Project:
    """A repository whose one program, `tool`, is written by the test, and so is safe to run here."""

    def __init__(self, folder, files, tool):
        self.folder = folder
        self.repo = repository(files)
        shebang = f"#!{sys.executable} -S" if "import " in tool else "#!/bin/bash"
        for path, content in (
            self.repo.tree.files | {"bin/tool": f"{shebang}\n{textwrap.dedent(tool)}".encode()}
        ).items():
            (folder / path).parent.mkdir(parents=True, exist_ok=True)
            (folder / path).write_bytes(content)
        (folder / "bin/tool").chmod(0o755)
        programs = [Program(name="tool", command="tool", source=Source(note="guess"))] if tool else []
        self.checks = [check for check in usage_checks(self.repo, programs) if check.level == "runnable"]

    def passes(self, check):
        assert refuse_check(check) is None
        script = check_script("A test", [check], "", as_root=True).replace("cd /app", f"cd {self.folder}")
        script = script.replace(LOAD_ENV, "")
        for fixed in ("8765", "8766"):  # In a container nothing else could hold them.
            script = re.sub(rf"\b{fixed}\b", str(free_port()), script)
        path = os.pathsep.join(
            [str(self.folder / "bin"), os.path.dirname(sys.executable), os.environ["PATH"]]
        )
        env = {"PATH": path, "TMPDIR": str(self.folder.parent)}
        done = subprocess.run(
            ["bash", "-c", script], env=env, capture_output=True, stdin=subprocess.DEVNULL, timeout=100
        )
        print(check.name, done.stdout, done.stderr)
        return done.returncode == 0

    @property
    def first_passes(self):
        return self.passes(self.checks[0])

    @property
    def any_passes(self):
        assert self.checks
        return any(map(self.passes, self.checks))


@pytest.fixture
def project(tmp_path):
    return lambda files, tool="": Project(tmp_path / "app", files, tool)


@pytest.fixture
def port():
    return free_port()
