"""Which batches are at work on this machine, so that `clean` can leave their containers alone."""

import contextlib
import fcntl
from collections.abc import Generator
from pathlib import Path

from filelock import lock_descriptor


@contextlib.contextmanager
def at_work(home: Path, batch: str) -> Generator[None]:
    """Marks a batch as being at work. The mark is a lock, so a crash lifts it."""
    path = home / "live" / batch
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as mark:
        fcntl.flock(mark, fcntl.LOCK_SH)  # Copies of a batch share a mark, which filelock cannot do.
        try:
            yield
        finally:
            path.unlink(missing_ok=True)


def at_work_since(home: Path, batch: str) -> float | None:
    """Returns the time at which the process that works on a batch began, if it has this home."""
    with contextlib.suppress(FileNotFoundError):
        if batch.isalnum():
            return (home / "live" / batch).stat().st_mtime
    return None


def live_batches(home: Path) -> list[str]:
    live: list[str] = []
    for path in (home / "live").glob("*"):
        with contextlib.suppress(FileNotFoundError), path.open() as mark:
            if not lock_descriptor(mark.fileno(), blocking=False):
                live.append(path.name)
    return live
