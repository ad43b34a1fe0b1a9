"""Runs git so that no program named by a repository can start, and nothing waits for a person."""

import contextlib
import os
import signal
import subprocess
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from ....events.errors import BadInput, HerAgentError, InfrastructureError

MAX_OUTPUT_BYTES = 256 << 20
MAX_FILE_BYTES = 8 << 30

# Settings from the environment outrank those of any repository.
_CONFIG = (
    ("core.hooksPath", os.devnull),
    ("core.fsmonitor", "false"),
    ("core.untrackedCache", "false"),
    ("gc.auto", "0"),
    ("maintenance.auto", "false"),
)
_KEPT_VARIABLES = ("GIT_SSL_", "GIT_SSH", "GIT_PROXY_", "GIT_EXEC_PATH", "GIT_CONFIG_")


class GitFailed(HerAgentError):
    """Carries git's own complaint. The caller knows whose fault it is."""


@dataclass(frozen=True)
class Git:
    """Runs git on one repository, which is always named: discovery could land in a stranger's."""

    git_dir: Path
    work_tree: Path | None = None
    user_config: bool = False  # Wanted for credentials, proxies and ignore rules; never for writing files.
    config: Sequence[tuple[str, str]] = ()
    variables: Mapping[str, str] = field(default_factory=dict[str, str], repr=False)
    lock: int | None = None  # Inherited, so that a git which outlives us keeps others out.

    async def run(self, *arguments: str, stdin: bytes = b"", into: Path | None = None) -> bytes:
        """Returns the command's output, unless it goes `into` a file.

        Cancelling kills it and its children.
        """
        place = [f"--git-dir={self.git_dir}", *([f"--work-tree={self.work_tree}"] if self.work_tree else [])]
        # Files rather than pipes: nothing can block on a full one, or be held open by a stray child.
        with (
            tempfile.TemporaryFile() as given,
            tempfile.TemporaryFile() as errors,
            into.open("wb") if into else tempfile.TemporaryFile() as output,
        ):
            given.write(stdin)
            given.seek(0)
            try:
                process = subprocess.Popen(
                    ["git", *place, *arguments],
                    stdin=given,
                    stdout=output,
                    stderr=errors,
                    cwd=self.work_tree or "/",
                    env=self._environment(),
                    start_new_session=True,
                    pass_fds=() if self.lock is None else (self.lock,),
                )
            except FileNotFoundError as error:
                raise InfrastructureError(f"Cannot run git ({error}). Install git 2.31 or newer.") from None
            if await _wait(process, output.fileno(), MAX_FILE_BYTES if into else MAX_OUTPUT_BYTES):
                errors.seek(0)
                raise GitFailed(_complaint(errors.read(1 << 16)) or f"git {arguments[0]} failed")
            output.seek(0)
            return b"" if into else output.read()

    async def text(self, *arguments: str, stdin: str = "") -> str:
        return os.fsdecode(await self.run(*arguments, stdin=os.fsencode(stdin))).removesuffix("\n")

    async def lines(self, *arguments: str, stdin: str = "") -> list[str]:
        """Returns the output's records, which end in NUL if `-z` is among the arguments."""
        output = await self.text(*arguments, stdin=stdin)
        return [line for line in output.split("\0" if "-z" in arguments else "\n") if line]

    async def ask(self, *arguments: str) -> str | None:
        """Returns the answer to a question that may have none."""
        try:
            return await self.text(*arguments) or None
        except GitFailed:
            return None

    def _environment(self) -> dict[str, str]:
        kept = _KEPT_VARIABLES if self.user_config else ("GIT_EXEC_PATH",)
        variables = {n: v for n, v in os.environ.items() if not n.startswith("GIT_") or n.startswith(kept)}
        variables.pop("GIT_CONFIG_PARAMETERS", None)
        config = [*_CONFIG, *self.config]
        if not self.user_config:
            variables |= {
                "GIT_CONFIG_GLOBAL": os.devnull,
                "GIT_CONFIG_NOSYSTEM": "1",
                "GIT_ATTR_NOSYSTEM": "1",
            }
            config += [("core.attributesFile", os.devnull), ("core.excludesFile", os.devnull)]
        first = int(variables.get("GIT_CONFIG_COUNT") or 0)
        for number, (key, value) in enumerate(config, first):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return variables | {
            "GIT_CONFIG_COUNT": str(first + len(config)),
            # A partial clone would fetch what it lacks, through whatever transport its config names.
            "GIT_ALLOW_PROTOCOL": "none",
            "GIT_NO_LAZY_FETCH": "1",
            "GIT_NO_REPLACE_OBJECTS": "1",
            "GIT_LITERAL_PATHSPECS": "1",
            "GIT_OPTIONAL_LOCKS": "0",
            "GIT_TERMINAL_PROMPT": "0",
            "GIT_ASKPASS": "",
            "GCM_INTERACTIVE": "never",
            "SSH_ASKPASS_REQUIRE": "never",
            "LC_ALL": "C",
            **self.variables,
        }


async def _wait(process: subprocess.Popen[bytes], output: int, max_bytes: int) -> int:
    try:
        pause = 0.001
        while (status := process.poll()) is None:
            if os.fstat(output).st_size > max_bytes:  # A few nested trees can list billions of files.
                raise BadInput(f"The repository is too large: git gave over {max_bytes >> 20} MiB for it.")
            await anyio.sleep(pause)
            pause = min(pause * 1.3, 0.1)
        return status
    finally:
        if process.returncode is None:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


def _complaint(errors: bytes) -> str:
    lines = [line.strip() for line in errors.decode(errors="replace").splitlines()]
    text = " ".join(line for line in lines if line and not line.startswith(("hint:", "warning:")))
    return "".join(char for char in text[:600] if char.isprintable()).replace("fatal: ", "").rstrip(".")
