"""The engine's client, against a server that gives one answer."""

import anyio
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer as Server
from heragent.runtime.adapters.docker.api import EngineApi, Refused
from support.histories import aside


async def removal(status, message):
    async def answer(request):
        if request.method == "GET":
            return web.json_response({"ApiVersion": "1.41"})
        return web.json_response({"message": message}, status=status)

    application = web.Application()
    application.router.add_route("*", "/{path:.*}", answer)
    async with Server(application) as server, EngineApi(f"tcp://127.0.0.1:{server.port}") as engine:
        return await engine.remove("images/sha256:c5cc")


@pytest.mark.parametrize("status", [404, 500])
def test_an_image_that_another_client_has_just_removed_is_no_fault(status):
    assert aside(anyio.run, removal, status, "unrecognized image ID sha256:c5cc") is False


def test_another_failure_to_remove_an_image_is_the_engines_fault():
    with pytest.raises(Refused, match="input/output error"):
        aside(anyio.run, removal, 500, "input/output error")
