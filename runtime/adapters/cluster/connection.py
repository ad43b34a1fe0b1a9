"""This module alone speaks to Dask: it sets up mutual TLS, lists the machines and calls them."""

import contextlib
import importlib
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable
from typing import Any, Concatenate, ParamSpec, TypeVar

import anyio

from ....events.errors import BadInput, BatchStopped
from ...inputs.settings import Settings
from .machine import Consent, Machine, serve

P = ParamSpec("P")
T = TypeVar("T")
CONNECT_SECONDS = 15


class MachineLost(Exception):
    """A Dask worker has died, or cannot be reached."""


class Cluster:
    def __init__(self, client: Any, address: str, consent: Consent) -> None:
        self._client = client
        self._address = address
        self._consent = consent

    async def machines(self) -> list[str]:
        """Returns the Dask workers' addresses."""
        try:
            with anyio.fail_after(CONNECT_SECONDS * 2):
                return sorted(await self._client.scheduler.ncores())
        except Exception as error:
            raise BatchStopped(
                f"the scheduler at {self._address} does not answer ({error}). Start it again, then resume."
            ) from error

    async def call(
        self,
        address: str,
        method: Callable[Concatenate[Machine, P], Awaitable[T]],
        *args: P.args,
        **_: P.kwargs,
    ) -> T:
        """Calls a method on one machine. It is never rescheduled, since a job stays with its container."""
        try:
            answers = await self._client.run(serve, self._consent, method.__name__, args, workers=[address])
            value, error = answers[address]
        except (OSError, KeyError) as lost:
            await self.machines()  # If it is the scheduler that has gone, this says so.
            raise MachineLost(f"the machine {address} was lost") from lost
        except ImportError as error:
            raise BatchStopped(
                f"{address} cannot run HerAgent ({error}). Install this version there."
            ) from error
        if error is not None:
            raise error
        return value


def check_cluster_settings(address: str, settings: Settings) -> None:
    if not address.startswith("tls://"):
        raise BadInput(
            f"--cluster {address}: the address must start with tls://. A scheduler runs whatever it is sent, "
            "and set-up steps may be able to reach it."
        )
    for name in ("cluster_ca_file", "cluster_cert", "cluster_key"):
        path = getattr(settings, name)
        if path is None or not path.is_file():
            raise BadInput(f"--cluster needs HERAGENT_{name.upper()} to name a file, for mutual TLS.")
    try:
        importlib.import_module("distributed")
    except ImportError as error:
        raise BadInput("--cluster needs Dask. Install HerAgent with its `cluster` extra.") from error


@contextlib.asynccontextmanager
async def open_cluster(address: str, settings: Settings, consent: Consent) -> AsyncGenerator[Cluster]:
    check_cluster_settings(address, settings)
    distributed: Any = importlib.import_module("distributed")
    logging.getLogger("distributed").setLevel(logging.CRITICAL)  # We report its faults in our own words.
    security = distributed.Security(
        tls_ca_file=str(settings.cluster_ca_file),
        tls_client_cert=str(settings.cluster_cert),
        tls_client_key=str(settings.cluster_key),
        require_encryption=True,
    )
    try:
        client = await distributed.Client(
            address, security=security, asynchronous=True, set_as_default=False, timeout=CONNECT_SECONDS
        )
    except Exception as error:
        raise BatchStopped(
            f"cannot connect to the scheduler at {address}: {error.__cause__ or error}. "
            "Check that it runs, and that the certificates are from one authority."
        ) from error
    try:
        yield Cluster(client, address, consent)
    finally:
        with anyio.move_on_after(3, shield=True):
            await client.close()
