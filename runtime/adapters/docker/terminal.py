"""This module joins the user's terminal, or pipes, to a container."""

import os
import signal
import sys
import termios
import tty
from collections.abc import Generator
from contextlib import contextmanager, suppress

import anyio
from aiodocker.containers import DockerContainer
from aiodocker.stream import Stream

from .api import Refused
from .containers import Container

_STDIN = 0


def is_interactive() -> bool:
    return os.isatty(_STDIN) and sys.stdout.isatty()


async def converse(container: Container, *, interactive: bool) -> int:
    """Starts the container and relays its input and output. Returns its exit code."""
    handle = DockerContainer(container.api, id=container.name)
    async with handle.attach(stdin=True, stdout=True, stderr=True) as stream:
        await container.start()
        with _raw_keys(interactive):
            async with anyio.create_task_group() as relays:
                relays.start_soon(_send_input, stream)
                if interactive:
                    relays.start_soon(_follow_window_size, container)
                while message := await stream.read_out():
                    target = sys.stderr if message.stream == 2 else sys.stdout
                    with suppress(BrokenPipeError):
                        target.buffer.write(message.data)
                        target.buffer.flush()
                relays.cancel_scope.cancel()
    return await container.wait()


async def _send_input(stream: Stream) -> None:
    # Regular files and /dev/null cannot be polled, and never keep a reader waiting.
    pollable = os.isatty(_STDIN) or not _is_seekable()
    with suppress(OSError):
        while True:
            await (anyio.wait_readable(_STDIN) if pollable else anyio.sleep(0))
            if not (data := os.read(_STDIN, 1 << 16)):
                break
            await stream.write_in(data)
    # aiodocker can only close both directions at once, which would lose the output still to come.
    response = stream._resp  # pyright: ignore[reportPrivateUsage]
    if response and response.connection and (transport := response.connection.transport):
        if transport.can_write_eof():
            transport.write_eof()
        else:
            await stream.write_in(b"\nexit\n")  # TLS has no half-close.


def _is_seekable() -> bool:
    try:
        os.lseek(_STDIN, 0, os.SEEK_CUR)
    except OSError:
        return False
    return True


async def _follow_window_size(container: Container) -> None:
    with anyio.open_signal_receiver(signal.SIGWINCH) as changes:
        while True:
            size = os.get_terminal_size()
            with suppress(Refused):  # The shell has ended.
                await container.api.call(
                    "POST", f"{container.path}/resize", {"h": size.lines, "w": size.columns}
                )
            await anext(changes)


@contextmanager
def _raw_keys(interactive: bool) -> Generator[None]:
    if not interactive:
        yield
        return
    before = termios.tcgetattr(_STDIN)
    tty.setraw(_STDIN, termios.TCSANOW)
    try:
        yield
    finally:
        termios.tcsetattr(_STDIN, termios.TCSADRAIN, before)
