"""This module calls the Docker Engine API, with deadlines and with our own errors."""

import json
from collections.abc import AsyncGenerator, AsyncIterable, Mapping
from contextlib import asynccontextmanager, suppress
from ssl import SSLContext
from typing import Any

import aiodocker
import aiohttp

from ....events.errors import InfrastructureError
from .archives import Streamed

Json = dict[str, Any]
Params = dict[str, Any]
Upload = bytes | AsyncIterable[bytes]

# Long enough for an engine that is starting fifty containers on two cores.
_ANSWER_SECONDS = 600
_NO_CONNECTION = 900  # aiodocker gives this status when it cannot connect.


class Refused(InfrastructureError):
    """The engine answered with an error. Unless a caller expects it, it is the engine's fault."""

    def __init__(self, status: int, reason: str) -> None:
        full = "no space left on device" in reason.lower()
        advice = "Free some disk space (`heragent clean`)" if full else "Run `heragent doctor`"
        super().__init__(f"The container engine failed: {reason.strip().rstrip('.')}. {advice}, then resume.")
        self.status = status
        self.reason = reason.strip()


async def _raise_refusal(response: aiohttp.ClientResponse) -> None:
    """Raises the engine's error. aiodocker expects a `message`, but Podman may answer with its progress."""
    if response.status >= 400:
        reason = (await response.read()).decode(errors="replace").strip()
        with suppress(ValueError, AttributeError):
            last: Json = json.loads(reason.rpartition("\n")[2])
            reason = last.get("message") or last.get("error") or reason
        raise aiodocker.DockerError(response.status, reason)


class EngineApi(aiodocker.Docker):
    """This client uses only aiodocker's transport, whose methods lack arguments such as a build's network."""

    def __init__(
        self, url: str | None = None, *, context: str | None = None, tls: SSLContext | None = None
    ) -> None:
        super().__init__(url, context=context, ssl_context=tls)
        self.url: str = self._connection_info
        # Every running job holds a connection, and aiodocker makes its connector with room for 100.
        self.connector._limit = 0  # pyright: ignore[reportPrivateUsage]
        self.session._raise_for_status = _raise_refusal  # pyright: ignore[reportPrivateUsage]

    @asynccontextmanager
    async def stream(
        self,
        method: str,
        path: str,
        params: Params | None = None,
        *,
        body: Json | None = None,
        upload: Upload | None = None,
        seconds: float | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> AsyncGenerator[aiohttp.ClientResponse]:
        kind = "application/json" if upload is None else "application/x-tar"
        data = upload if body is None else json.dumps(body)
        timeout = aiohttp.ClientTimeout(total=seconds)
        try:
            async with (
                self._query(
                    path,
                    method,
                    params=params,
                    data=data,
                    headers={"Content-Type": kind, **(headers or {})},
                    timeout=timeout,
                ) as response,
                response,
            ):
                yield response
        except (aiodocker.DockerError, aiohttp.ClientError, TimeoutError) as error:
            if isinstance(upload, Streamed) and upload.failure:
                raise upload.failure from None
            if not isinstance(error, aiodocker.DockerError):
                raise self._lost(error) from error
            if error.status == _NO_CONNECTION:
                raise self._lost(error.__context__ or error) from error
            raise Refused(error.status, error.message) from error

    async def call(
        self,
        method: str,
        path: str,
        params: Params | None = None,
        *,
        body: Json | None = None,
        upload: Upload | None = None,
        seconds: float | None = _ANSWER_SECONDS,
    ) -> Any:
        async with self.stream(method, path, params, body=body, upload=upload, seconds=seconds) as response:
            answer = await response.read()
        return json.loads(answer) if answer.strip() else None

    async def find(self, path: str) -> Json | None:
        """Inspects a container or an image, and returns None if it is not there."""
        try:
            return await self.call("GET", f"{path}/json")
        except Refused as refusal:
            if refusal.status == 404:
                return None
            raise

    async def remove(self, path: str, params: Params | None = None) -> bool:
        """Removes a container, volume or image. Returns False if it is gone, on its way out, or in use."""
        try:
            await self.call("DELETE", path, params)
        except Refused as refusal:
            # An older Docker answers 500 if another client removes the same image at the same moment.
            if refusal.status in (404, 409) or refusal.reason.startswith("unrecognized image ID"):
                return False
            raise
        return True

    async def progress(
        self,
        path: str,
        params: Params,
        upload: Upload | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> AsyncGenerator[Json]:
        """Yields the messages of a pull, build or import, which report failure in the stream, after a 200."""
        async with self.stream("POST", path, params, upload=upload, headers=headers) as response:
            pending = b""
            async for chunk in response.content.iter_any():
                *lines, pending = (pending + chunk).split(b"\n")
                for message in (json.loads(line) for line in lines if line.strip()):
                    if "error" in message:
                        raise Refused(response.status, message["error"])
                    yield message

    async def complete(
        self,
        path: str,
        params: Params,
        upload: Upload | None = None,
        headers: Mapping[str, str] | None = None,
    ) -> None:
        async for _ in self.progress(path, params, upload, headers):
            pass

    def _lost(self, error: BaseException) -> InfrastructureError:
        return InfrastructureError(
            f"The container engine at {self.url} does not answer ({str(error) or 'timed out'}). "
            "Check it with `heragent doctor`, then resume."
        )
