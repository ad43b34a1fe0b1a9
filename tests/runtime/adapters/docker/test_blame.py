"""Failed pulls and builds, against a stand-in engine that answers as the real one does."""

import contextlib
import json
from types import SimpleNamespace
from unittest.mock import AsyncMock

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from heragent.events.errors import BadInput, InfrastructureError
from heragent.runtime.adapters.docker.api import EngineApi
from heragent.runtime.adapters.docker.images import Images
from heragent.runtime.adapters.docker.options import SandboxOptions

pytestmark = pytest.mark.anyio


@contextlib.asynccontextmanager
async def images_refusing(status, reason):
    async def answer(request):
        await request.read()
        if request.path.endswith("/version"):
            return web.json_response({"ApiVersion": "1.41"})
        if request.method == "GET":
            return web.json_response({"message": "no such image"}, status=404)
        if status == 200:
            return web.Response(text=json.dumps({"error": reason}) + "\n")
        body = json.dumps({"message": reason}).encode()
        return web.Response(body=body, status=status, content_type="application/json")

    async with RawTestServer(answer) as server:
        api = EngineApi(f"http://127.0.0.1:{server.port}")
        jobs = SimpleNamespace(
            engine=SimpleNamespace(api=api, network="none", private_network=None),
            passthrough=SimpleNamespace(proxies=dict),
            inherit=AsyncMock(return_value=False),
        )
        try:
            yield Images(jobs, SandboxOptions(pull=True))
        finally:
            await api.close()


@pytest.mark.parametrize(
    ("status", "reason", "fault"),
    [
        (500, "error creating overlay mount to /merged: invalid argument", InfrastructureError),
        (200, "failed to create shim: ttrpc: closed", InfrastructureError),
        (200, "failed to export image: layer does not exist", InfrastructureError),
        (200, "COPY failed: write /a: input/output error", InfrastructureError),
        (200, "invalid from flag value a: toomanyrequests: slow down", InfrastructureError),
        (200, "The command '/bin/sh -c make' returned a non-zero code: 137", InfrastructureError),
        (200, "The command '/bin/sh -c echo rate limit' returned a non-zero code: 2", BadInput),
        (200, "COPY failed: file not found in build context", BadInput),
        (400, "dockerfile parse error line 2: unknown instruction: NONSENSE", BadInput),
    ],
)
async def test_a_failed_build_is_the_dockerfiles_fault_only_when_it_is(tmp_path, status, reason, fault):
    (tmp_path / "Dockerfile").write_text("FROM scratch\n")
    async with images_refusing(status, reason) as images:
        with pytest.raises(fault) as raised:
            await images.prepare(None, str(tmp_path / "Dockerfile"))
    assert reason in str(raised.value)


@pytest.mark.parametrize(
    ("status", "reason", "fault"),
    [
        (429, "denied", InfrastructureError),
        (500, "toomanyrequests: too many manifest requests, access denied for now", InfrastructureError),
        (404, "error parsing HTTP 429 response body: page not found", InfrastructureError),
        (500, 'Head "/v2/app/manifests/1": received unexpected HTTP status: 503', InfrastructureError),
        (500, 'Get "/v2/app/manifests/1": connection reset by peer', InfrastructureError),
        (200, "failed to register layer: permission denied", InfrastructureError),
        (404, "manifest for team/ratelimit:429 not found: manifest unknown", BadInput),
        (404, "pull access denied for team/ratelimit, repository does not exist", BadInput),
    ],
)
async def test_a_failed_pull_is_the_names_fault_only_when_it_is(status, reason, fault):
    async with images_refusing(status, reason) as images:
        with pytest.raises(fault) as raised:
            await images.prepare("team/ratelimit:429", None)
    assert reason in str(raised.value)
