"""These locks hold between tasks and between processes, and die with their holder."""

from collections.abc import AsyncGenerator
from contextlib import asynccontextmanager, suppress
from pathlib import Path

import anyio
from filelock import FileLock, Timeout

_POLL_SECONDS = 0.05


@asynccontextmanager
async def file_lock(path: Path) -> AsyncGenerator[None]:
    # Polling keeps the wait cancellable, and the release has no await that a cancellation could skip.
    lock = FileLock(path, blocking=False, thread_local=False, mode=0o600, fallback_to_soft=False)
    while True:
        with suppress(Timeout):
            lock.acquire()
            break
        await anyio.sleep(_POLL_SECONDS)
    try:
        yield
    finally:
        path.unlink(missing_ok=True)  # Every snapshot has a lock, so their files would pile up.
        lock.release()
