"""One life of a HerAgent process: the real batch, engine, agents and log, in an order that a seed decides.

Every worker, container and commit waits for its turn, and one moves at a time. So a seed repeats exactly,
and the process can be stopped between any two moves.
"""

import asyncio
import contextlib
import functools
from unittest import mock

import anyio
from heragent.agents.kinds import rosters
from heragent.agents.ports.graph import Graphs
from heragent.agents.ports.sandbox import Sandbox
from heragent.agents.ports.source import Histories, Sources
from heragent.events.writer import LogFailed
from heragent.runtime.batch import batch as batches
from heragent.runtime.batch.batch import Batch
from support.scripted import EmptyGraphs

_COMMIT = object()


class Killed(BaseException):
    """Whatever a killed process still tries, such as tidying up, meets this and has no effect."""


class _Batch(Batch):
    killed = False

    def publish(self):
        if not self.killed:
            super().publish()


class Process:
    """`stop_at(moment, rows)` answers None, or how the process is stopped: kill, ctrl-c or full disk."""

    def __init__(self, folder, host, random, ledger, stop_at):
        self.stopped = None
        self.moment = None
        self._random, self._ledger, self._stop_at = random, ledger, stop_at
        self._batch = _Batch(folder, host)
        self._writer, self._batch.writer = self._batch.writer, self
        self._turns, self._appends = [], []
        self._work = anyio.CancelScope()

    async def live(self, roster, sandbox, sources):
        sandbox.process = self
        ports = {Sandbox: sandbox, Sources: sources, Histories: sources, Graphs: EmptyGraphs()}
        with contextlib.closing(self._batch), mock.patch.object(batches, "rosters", self._watched_rosters):
            self._ledger.check_survived(self._batch.reader)
            mover = asyncio.create_task(self._move())
            try:
                with self._work:
                    await self._batch.work(self._ledger.shown, roster, ports)
            except* (Killed, LogFailed):
                pass
            finally:
                if not mover.cancel():
                    mover.result()

    def _watched_rosters(self, setup):
        watched = {kind: roster.copy() for kind, roster in rosters(setup).items()}
        for roster in watched.values():
            for kind, worker in list(roster.workers.items()):
                roster.worker(kind, resumable=worker.resumable)(functools.partial(self._watched, worker.work))
        return watched

    def check_alive(self):
        if self.stopped == "kill":
            raise Killed

    async def turn(self):
        await self._wait(self._turns)

    async def append(self, rows, blobs=()):
        await self._wait(self._appends, rows, blobs)

    async def _wait(self, queue, *details):
        self.check_alive()
        done = asyncio.get_running_loop().create_future()
        queue.append((done, *details))
        await done

    async def _watched(self, work, context, request):
        self._ledger.check_open(context.run.run_id, context.seq)
        await self.turn()
        return await work(context, request)

    async def _move(self):
        try:
            while True:
                await _until_all_wait()
                if self._turns:
                    self._maybe_stop("between commits", ())
                moves = [*self._turns, *[_COMMIT] * bool(self._appends)]
                move = self._random.choice(moves) if moves else None
                if move is _COMMIT:
                    await self._commit()
                elif move:
                    self._turns.remove(move)
                    _wake([move])
        except Exception:
            self._stop("kill")
            raise

    async def _commit(self):
        """All that is waiting goes into one transaction, as it does in the writer's own thread."""
        group = list(self._appends)
        rows = [row for _, rows, _ in group for row in rows]
        if self._maybe_stop("before a commit", rows) not in ("kill", "full disk"):
            await self._writer.append(rows, [blob for _, _, blobs in group for blob in blobs])
            self._ledger.committed(rows)
            self._maybe_stop("after a commit", rows)
            _wake(group)
        _wake(group, LogFailed("the disk is full"))
        del self._appends[: len(group)]

    def _maybe_stop(self, moment, rows):
        if not self.stopped and (how := self._stop_at(moment, rows)):
            self.moment = moment
            self._stop(how)
        return self.stopped

    def _stop(self, how):
        self.stopped = how
        if how == "kill":
            self._batch.killed = True
            _wake(self._turns + self._appends, Killed())
        if how != "full disk":
            self._work.cancel()


def _wake(waiting, error=None):
    for done, *_ in waiting:
        if not done.done():
            done.set_exception(error) if error else done.set_result(None)


async def _until_all_wait():
    ready = asyncio.get_running_loop()._ready
    for _ in range(100):
        await asyncio.sleep(0)
        if not ready:
            return
