"""A session that is stopped after each of its commits goes on as if it had not been."""

import anyio
import pytest
from heragent.events import models
from heragent.events.writer import LogWriter
from support.model_server import ModelServer, call
from support.sessions import FINISH, FIX, USAGE, World

pytestmark = pytest.mark.anyio
SESSION = [
    call("shell", command="cd /tmp; export A=1"),
    call("try_check", command="do-unit", is_suite=True),
    FIX,
    call("shell", command="echo $A"),
    call("propose_checks", checks=[USAGE]),
    FINISH,
]


async def test_no_answered_call_is_repeated_wherever_the_run_is_stopped(tmp_path, monkeypatch):
    append, left, scope = LogWriter.append, [0], [anyio.CancelScope()]

    async def append_then_stop(self, rows, blobs=()):
        await append(self, rows, blobs)
        left[0] -= any(row.type not in ("run.resumed", "request.interrupted") for row in rows[:1])
        if left[0] == 0:
            scope[0].cancel()
            await anyio.lowlevel.checkpoint()

    monkeypatch.setattr(LogWriter, "append", append_then_stop)
    with ModelServer(lambda seen: SESSION[seen.turn]) as server:
        world, run, stops = World(tmp_path, server), None, 0
        while run is None:
            left[0], scope[0], stops = 2 if stops == 0 else 1, anyio.CancelScope(), stops + 1
            with scope[0]:
                run = await world.run()
            assert stops < 200
        assert stops > 30 and run.standing.level == "runnable"
        assert [seen.turn for seen in server.seen] == [0, 1, 2, 3, 4, 5]
        assert len(world.of(models.ModelAnswered)) == 6
