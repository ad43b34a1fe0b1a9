"""The private engine's background processes outlive HerAgent, and are found again by their ids."""

import os
import signal
import subprocess
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

import anyio

from . import host

_START_SECONDS = 120
_STOP_SECONDS = 30


class Daemons:
    """Each daemon's command must name the `runtime` folder, which tells it from a process that got its id."""

    def __init__(self, runtime: Path, logs: Path) -> None:
        self._runtime = runtime
        self._logs = logs

    def names(self, pattern: str) -> list[str]:
        """Returns the daemons that were started and not ended on purpose. Some may have died."""
        return sorted(record.stem for record in self._runtime.glob(f"{pattern}.started"))

    def pid(self, name: str) -> int | None:
        """Returns the daemon's process id, if the recorded id still belongs to it."""
        try:
            pid = int(self._record(name).read_text())
            return pid if bytes(self._runtime) in Path(f"/proc/{pid}/cmdline").read_bytes() else None
        except (OSError, ValueError):
            return None

    def log(self, name: str) -> Path:
        return self._logs / f"{name}.log"

    def said(self, name: str) -> str:
        return self.log(name).read_text(errors="replace") if self.log(name).exists() else "no log"

    async def launch(
        self, name: str, command: Sequence[str], is_ready: Callable[[], bool], files: Sequence[int] = ()
    ) -> bool:
        """Starts a daemon with these open files, and returns whether it became ready."""
        with self.log(name).open("wb") as log:
            # The event loop's own kind of process would be killed when the loop closes.
            process = subprocess.Popen(
                command,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=files,
                cwd="/",
                env=host.environment(),
                start_new_session=True,
                umask=0o022,
            )
        self._record(name).write_text(str(process.pid))
        with anyio.move_on_after(_START_SECONDS):
            while process.poll() is None:
                if is_ready():
                    return True
                await anyio.sleep(0.02)
        return False

    async def end(self, name: str) -> None:
        for ending in (signal.SIGTERM, signal.SIGKILL):
            if pid := self.pid(name):
                with suppress(ProcessLookupError):
                    os.kill(pid, ending)
            with anyio.move_on_after(_STOP_SECONDS):
                while self.pid(name):
                    await anyio.sleep(0.02)
        self._record(name).unlink(missing_ok=True)

    def _record(self, name: str) -> Path:
        return self._runtime / f"{name}.started"
