"""Long calls and long answers, through the protocol's own client and a session that needs no container."""

import contextlib
import json
from collections import deque

import anyio
import pytest
from heragent.events.masking import Masker
from heragent.runtime.mcp import calls
from heragent.runtime.mcp.server import server_for
from mcp import Client

pytestmark = pytest.mark.anyio
SECRET = "a-token-0123456789abcdef"


class EchoingSession:
    """It answers each call with its command, once `release` is set."""

    def __init__(self):
        self.news, self.heard, self.release = deque(), [], anyio.Event()

    async def carry_out(self, said):
        self.heard.append(command := json.loads(said.arguments)["command"])
        await self.release.wait()
        return calls.Answer(command)


@contextlib.asynccontextmanager
async def connected(session):
    async with anyio.create_task_group() as tasks:
        server = server_for(session, "hybrid", Masker({"KEY": SECRET}), tasks)
        async with Client(server) as client:
            assert {"wait", "read_more"} <= {tool.name for tool in (await client.list_tools()).tools}

            async def say(tool, **arguments):
                return (await client.call_tool(tool, arguments)).content[0].text

            yield say


@pytest.mark.parametrize(
    ("tool", "answer"),
    [("wait", "built"), ("shell", "Your earlier call has ended:\nbuilt\n\nThis call:\nnext")],
)
async def test_a_long_call_says_that_it_is_still_working_and_its_answer_is_not_lost(
    monkeypatch, tool, answer
):
    monkeypatch.setattr(calls, "ANSWER_SECONDS", 0.1)
    async with connected(session := EchoingSession()) as say:
        assert await say("shell", command="built") == "Still working on `shell`. Call `wait` for its answer."
        assert (await say("wait")).startswith("Still working on `shell`")
        assert "was not carried out" in await say("shell", command="too early")
        monkeypatch.undo()
        session.release.set()
        assert await say(tool, command="next") == answer
        assert await say("wait") == session.heard[-1]
    assert "too early" not in session.heard


@pytest.mark.parametrize("piece", ["a line\n", "🐸", SECRET])
async def test_a_long_answer_comes_whole_in_parts(piece):
    async with connected(session := EchoingSession()) as say:
        session.release.set()
        parts = [await say("shell", command=piece * 25_000)]
        while parts[-1].endswith("for them.]"):
            parts.append(await say("read_more"))
        assert await say("read_more") == "There is no more to read."
    assert max(len(part.encode("utf-16-le")) // 2 for part in parts) <= 40_000
    whole = "".join(part.rpartition("\n")[0] for part in parts[:-1]) + parts[-1]
    assert whole == piece.replace(SECRET, "[KEY]") * 25_000
