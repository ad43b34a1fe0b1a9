"""Outlines of source files, and the child process that makes them.

Grammars are C code and repositories are untrusted: a file can crash a parser, or keep it busy for
hours. In a process of its own, that costs the file's outline and nothing else.
"""

import contextlib
import gc
import resource
import signal
import subprocess
import sys
import time
from collections.abc import Iterator, Sequence
from typing import IO

import msgspec

from ....events.errors import InfrastructureError

FILE_CPU_SECONDS = 10
TOTAL_CPU_SECONDS = 300
_BROKEN_INSTALL = 3  # The child's exit status when a grammar does not load.
MAX_MEMORY_BYTES = 2 << 30
MAX_LOSSES = 5  # After so many files of one language have ended the parser, the rest are kept as text.


class Definition(msgspec.Struct, gc=False, array_like=True):
    name: str
    line: int
    text: str
    depth: int


class Import(msgspec.Struct, gc=False, array_like=True):
    module: str
    line: int
    text: str
    names: tuple[str, ...] = ()  # What is taken from the module.
    optional: bool = False


class Outline(msgspec.Struct, array_like=True):
    package: str = ""
    definitions: list[Definition] = msgspec.field(default_factory=list[Definition])
    imports: list[Import] = msgspec.field(default_factory=list[Import])


SourceFile = tuple[str, bytes]  # Its language and its content, in UTF-8.


class Outliner:
    """An outliner parses files in a child process, so its caller can work between `begin` and `finish`."""

    def __init__(self, max_depth: int) -> None:
        self._max_depth = max_depth
        self._child: subprocess.Popen[bytes] | None = None
        self._files: Sequence[SourceFile] = ()
        self._losses: list[str] = []

    def begin(self, files: Sequence[SourceFile]) -> None:
        self._files = files
        if files:
            child = self._child or self._start()
            wanted = [(name, b"" if self._losses.count(name) >= MAX_LOSSES else data) for name, data in files]
            assert child.stdin
            with contextlib.suppress(BrokenPipeError):  # `finish` finds it dead.
                _send(child.stdin, wanted)

    def finish(self) -> Iterator[Outline]:
        while self._files:
            assert self._child and self._child.stdout
            if message := _receive(self._child.stdout):
                self._files = self._files[1:]
                yield msgspec.msgpack.decode(message, type=Outline)
                continue
            if (status := self._child.wait()) in (-signal.SIGKILL, -signal.SIGTERM, -signal.SIGHUP):
                raise InfrastructureError(f"The source parser was ended by signal {-status}. Try again.")
            if status == _BROKEN_INSTALL:
                raise InfrastructureError(
                    f"The tree-sitter grammar for {self._files[0][0]} does not load. Install HerAgent again."
                )
            self._losses.append(self._files[0][0])
            self.close()
            self.begin(self._files[1:])
            yield Outline()

    def close(self) -> None:
        if self._child:
            with contextlib.suppress(BrokenPipeError), self._child:
                self._child.kill()
            self._child = None

    def _start(self) -> subprocess.Popen[bytes]:
        # -P keeps the current folder, which may be the repository, off the module path.
        serve = f"from {__name__} import serve; serve({self._max_depth:d}, {FILE_CPU_SECONDS})"
        self._child = subprocess.Popen(
            [sys.executable, "-P", "-c", serve],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            start_new_session=True,
        )
        assert self._child.stdout
        if not _receive(self._child.stdout):
            raise InfrastructureError(
                f"The source parser does not start under {sys.executable}. Install HerAgent again."
            )
        return self._child


def serve(max_depth: int, file_cpu_seconds: float) -> None:
    """Runs the child process. It ends with its input, so it cannot outlive its parent."""
    from .syntax import outline_of

    for limit, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_AS, MAX_MEMORY_BYTES)):
        with contextlib.suppress(ValueError, OSError):  # Already lower, or not offered by this system.
            resource.setrlimit(limit, (most, most))
    gc.disable()  # Nothing here makes a cycle.
    _send(sys.stdout.buffer, "ready")
    while message := _receive(sys.stdin.buffer):
        for language, source in msgspec.msgpack.decode(message, type=list[SourceFile]):
            signal.setitimer(signal.ITIMER_PROF, file_cpu_seconds)  # Its signal ends the process.
            in_time = time.process_time() < TOTAL_CPU_SECONDS
            try:
                _send(sys.stdout.buffer, outline_of(language, source, max_depth) if in_time else Outline())
            except ImportError:
                sys.exit(_BROKEN_INSTALL)


def _send(pipe: IO[bytes], value: object) -> None:
    message = msgspec.msgpack.encode(value)
    pipe.write(len(message).to_bytes(4) + message)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes | None:
    size = int.from_bytes(pipe.read(4))
    message = pipe.read(size)
    return message if size and len(message) == size else None
