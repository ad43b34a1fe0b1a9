"""The engine: commit an outcome with all that it causes, and only then start the new requests.

It knows nothing of environments. Since no request starts before it is durable, and no outcome is
acted on before it is, the log at any moment is a state from which `drive` can carry on.
"""

from collections.abc import Callable, Sequence
from typing import Generic, TypeVar

import anyio
from anyio.abc import TaskGroup

from ..agents.context import Context, Ports
from ..agents.roster import Roster
from ..events.base import Input, Outcome, Record, Request
from ..events.blobs import Packed
from ..events.chain import Chain
from ..events.errors import BadInput, BatchStopped, InfrastructureError, Interrupted
from ..events.masking import Masker
from ..events.reader import LogReader
from ..events.run import RequestInterrupted, RequestRejected
from ..events.writer import LogFailed, LogWriter
from ..projections.stream import Stream
from .batch.suspension import suspension_for

S = TypeVar("S", bound=Stream)


class Engine(Generic[S]):
    def __init__(
        self,
        writer: LogWriter,
        reader: LogReader,
        roster: Roster,
        new_run: Callable[[], S],
        ports: Ports,
        masker: Masker | None = None,
    ) -> None:
        self.writer = writer
        self.reader = reader
        self.roster = roster
        self.ports = ports
        self.masker = masker or Masker()
        self.stopped: str | None = None  # This says why no run can go on.
        self.observe: Callable[[S, Sequence[Record]], None] | None = None  # This is told of each commit.
        # This is asked before each outcome is folded.
        self.next_input: Callable[[S], Input | None] | None = None
        self._new_run = new_run

    def load(self, run_id: str) -> S:
        run = self._new_run()
        run.run_id = run_id
        for record in self.reader.records(run_id):
            run.apply(record)
        return run

    async def record(self, run: S, event: Input) -> None:
        """Adds an event to a run that is not being driven."""
        chain = Chain(run.run_id, self.masker, run.seq, run.head)
        run.apply(chain.seal(event, None))
        await self.writer.append(chain.take())

    async def drive(self, run: S, opening: Input) -> S:
        """Takes a run on from its last event until it finishes or is suspended.

        Raises `LogFailed` if the log cannot be written; any other fault suspends the run.
        """
        drive = _Drive(self, run)
        async with anyio.create_task_group() as tasks:
            await drive.begin(tasks, opening)
        fault = drive.fault
        if fault is None and not run.is_active:
            return run
        if isinstance(fault, BatchStopped | LogFailed):
            self.stopped = self.stopped or str(fault)
        # A decider that raised has left the run ahead of the log, so read it again. An empty append
        # waits for any commit whose task was cancelled, and raises if the log has failed.
        await self.writer.append([])
        run = self.load(run.run_id)
        await self.record(run, suspension_for(fault, self.masker))
        return run


class _Drive(Generic[S]):
    def __init__(self, engine: Engine[S], run: S) -> None:
        self.fault: Exception | None = None
        self._engine = engine
        self._run = run
        self._chain = Chain(run.run_id, engine.masker, run.seq, run.head)

    async def begin(self, tasks: TaskGroup, opening: Input) -> None:
        inherited = list(self._run.open)
        try:
            fresh = await self._commit(opening, None, ())
        except Exception as fault:
            self.fault = fault
            return
        if self._run.is_active:
            for seq in inherited + fresh:
                tasks.start_soon(self._serve, tasks, seq, seq in inherited)

    async def _serve(self, tasks: TaskGroup, seq: int, resumed: bool) -> None:
        """Answers a request, and goes on with one of the requests that its outcome leads to."""
        engine, run = self._engine, self._run
        try:
            while True:
                if engine.stopped:
                    raise BatchStopped(engine.stopped)
                context = Context(run, seq, resumed, engine.ports, engine.reader, engine.masker)
                outcome = await self._answer(context, run.open[seq])
                if self.fault or not run.is_active:
                    return
                fresh = await self._commit(outcome, seq, context.blobs)
                for tidy in context.after_commit:
                    tasks.start_soon(tidy)
                if not run.is_active:
                    break
                if not fresh:
                    return
                for other in fresh[1:]:
                    tasks.start_soon(self._serve, tasks, other, False)
                seq, resumed = fresh[0], False
        except Exception as fault:
            self.fault = self.fault or fault
        tasks.cancel_scope.cancel()

    async def _answer(self, context: Context[S], request: Request) -> Outcome:
        worker = self._engine.roster.workers.get(type(request))
        if worker is None:
            raise InfrastructureError(f"no worker is registered for {request.wire_name}")
        if context.resumed and not worker.resumable:
            return RequestInterrupted(reason="it was in flight when the run stopped")
        try:
            return await worker.work(context, request)
        except Interrupted as error:
            return RequestInterrupted(reason=str(error))
        except BadInput as error:
            return RequestRejected(reason=str(error))

    async def _commit(self, event: Input, cause: int | None, blobs: Sequence[Packed]) -> list[int]:
        """Returns the new requests. Nothing awaits before `append`, so commits keep the chain's order."""
        engine, run, seal = self._engine, self._run, self._chain.seal
        given = engine.next_input(run) if engine.next_input else None
        records = engine.roster.react(run, given, None, seal) if given else []
        if run.finished is None:
            records += engine.roster.react(run, event, cause, seal)
        await engine.writer.append(self._chain.take(), blobs)
        if engine.observe:
            engine.observe(run, records)
        return [record.seq for record in records if isinstance(record.event, Request)]
