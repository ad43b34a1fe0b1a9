"""One process at a time writes in a batch folder."""

import fcntl
import os
import time
from pathlib import Path

from filelock import lock_descriptor

from .errors import BadInput


def is_being_written(folder: Path) -> bool:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        # filelock has no shared lock on a folder, and with an exclusive one two readers would see a writer.
        fcntl.flock(descriptor, fcntl.LOCK_SH | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False


def lock_folder(folder: Path) -> int:
    """Locks a folder. The kernel drops the lock when its process dies, so a crash never leaves it behind."""
    try:
        folder.mkdir(parents=True, exist_ok=True)
        descriptor = os.open(folder, os.O_RDONLY)
    except OSError as error:
        raise BadInput(f"cannot use {folder} as a batch folder: {error.strerror}") from error
    for _ in range(20):  # `is_being_written` holds the lock for an instant.
        if lock_descriptor(descriptor, blocking=False):
            return descriptor
        time.sleep(0.01)
    os.close(descriptor)
    raise BadInput(f"another process is already working on {folder}. `heragent status` shows its progress.")
