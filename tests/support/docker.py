"""Real container engines for tests."""

import contextlib
import dataclasses
import shutil
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import anyio
import pytest
from heragent.runtime.adapters.docker import host
from heragent.runtime.adapters.docker.engines import has_any_engine
from heragent.runtime.adapters.docker.options import SandboxOptions
from heragent.runtime.adapters.docker.private import PrivateEngine

from support import missing


def shared_options(**changes):
    """The engine that all tests share. Never stop, clean or prune it."""
    return SandboxOptions(**{"install_engine": True, "pull": False} | changes)


@contextlib.contextmanager
def own_engine(**changes):
    """Options with a home, and so an engine, of their own. It starts on first use, and is deleted after."""
    if not host.is_linux_root():
        missing("root on Linux, which a private engine needs,")
    options = dataclasses.replace(shared_options(**changes), home=Path(tempfile.mkdtemp(prefix="heragent-")))
    try:
        if in_own_loop(has_any_engine, options):
            pytest.skip("this machine has an engine of the user's, which a test must not kill or clean")
        yield options
    finally:
        in_own_loop(_shut_down, options)
        shutil.rmtree(options.home)


async def _shut_down(options):
    private = PrivateEngine(options.home)
    if earlier := private.predecessor():
        await earlier.stop()
    if private.runtime.exists() and not private.is_running():
        # Only an engine can end and unmount the containers that a killed one left.
        await private.start()
        await has_any_engine(options)
    await private.stop()


def in_own_loop(function, *arguments):
    """Works from synchronous and asynchronous tests alike."""
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(anyio.run, function, *arguments).result()
