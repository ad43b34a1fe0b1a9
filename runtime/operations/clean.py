"""Removing our containers and snapshots. Logs are never removed."""

import shutil
from typing import NamedTuple

from ..adapters.choosing import Host
from ..adapters.docker.docker import Cleaned, open_sandbox
from ..adapters.local.sandbox import FOLDER as LOCAL_FOLDER
from ..batch.live import live_batches


class Cleaning(NamedTuple):
    removed: Cleaned
    live_batches: int  # What these use was left.
    engine_stopped: bool


async def clean(host: Host, stop_engine: bool = False) -> Cleaning:
    live = live_batches(host.settings.home)
    async with open_sandbox(host.sandbox_options()) as sandbox:
        removed, stopped = await sandbox.clean(live), stop_engine and not live and await sandbox.stop_engine()
    if not live:
        shutil.rmtree(host.settings.home / LOCAL_FOLDER, ignore_errors=True)
    return Cleaning(removed, len(live), stopped)
