"""An MCP session hands a client's calls to the run that waits for them."""

import dataclasses
import functools
import itertools
import json
from collections import deque
from collections.abc import Callable, Sequence
from pathlib import Path

import anyio
from anyio.abc import TaskGroup, TaskStatus
from msgspec.structs import replace

from ...agents.ports.model import OutsideAgent, Said
from ...events.base import Record
from ...events.errors import BadInput, HerAgentError, first_of
from ...events.reader import LOG_NAME, LogReader
from ...events.values import Target
from ...projections.conversation import Conversation
from ...projections.narration import activity
from ...projections.state import RunState
from ...replay.outputs import runs_in
from ...replay.release import code_version
from ...replay.summary import summary
from ..adapters.choosing import Host
from ..batch.finding import mark_newest
from ..batch.options import SetupOptions
from ..operations.pending import Pending, work
from ..operations.run import run as set_up
from .calls import Answer


class _OpenRun:
    """An open run lasts from `set_up` to its end. It hears the client through this port."""

    def __init__(self, target: Target, news: deque[str]) -> None:
        self.target, self._news = target, news
        self._doing = ""
        self.is_over = False
        self._answers, self.answers = anyio.create_memory_object_stream[Answer](2)
        self.calls, self._calls = anyio.create_memory_object_stream[Said](1)

    async def exchange(self, answer: str) -> Said | None:
        self._answers.send_nowait(Answer(answer))
        return await self._calls.receive()

    def observe(self, run: RunState, records: Sequence[Record]) -> None:
        doing = ", ".join(map(activity, run.open.values()))
        if doing and doing != self._doing:
            self._doing = doing
            self._news.append(doing)

    def end(self, answer: Answer) -> None:
        self.is_over = True
        self._answers.send_nowait(answer)


class McpSession:
    """A session serves one client, and has one run open at a time."""

    def __init__(
        self, place: Callable[[], Path], host: Host, options: SetupOptions, tasks: TaskGroup
    ) -> None:
        self._place, self._host, self._options = place, host, options
        self._tasks = tasks
        self._open: _OpenRun | None = None
        # This holds what the run has begun since the client was told. A step can end between two looks.
        self.news: deque[str] = deque(maxlen=100)

    @functools.cached_property
    def _folder(self) -> Path:
        """Returns the batch folder, which is made late: clients start servers that they may never call."""
        return self._place()

    async def carry_out(self, said: Said) -> Answer:
        """Returns the answer to a call, however long that takes. Calls must not overlap."""
        try:
            return await (self._set_up(said) if said.tool == "set_up" else self._pass_on(said))
        except (HerAgentError, OSError) as error:
            return Answer(str(error), is_error=True)

    async def _pass_on(self, said: Said) -> Answer:
        if self._open is None or self._open.is_over:
            raise BadInput("No run is open. Call `set_up` first.")
        self._open.calls.send_nowait(said)
        return await self._open.answers.receive()

    async def _set_up(self, said: Said) -> Answer:
        named = json.loads(said.arguments).get("target")
        if not isinstance(named, str) or not named.strip():
            raise BadInput("Give `target`: a folder, a git URL or owner/repo, with an optional @ref.")
        pending = await set_up([named], None, self._host, self._options)
        [target] = pending.targets
        if self._open and not self._open.is_over:
            if target != self._open.target:
                raise BadInput(f"The run of {self._open.target.name} is open. Call `finish` first.")
            return await self._pass_on(said)
        self._open = _OpenRun(target, self.news)
        is_resumed: bool = await self._tasks.start(self._work, self._open, pending)
        answer = await self._open.answers.receive()
        # What it was last told may be the answer to a call that this client never made.
        return await self._pass_on(said) if is_resumed and not self._open.is_over else answer

    async def _work(self, opened: _OpenRun, pending: Pending, task_status: TaskStatus[bool]) -> None:
        run = None
        try:
            async with self._with_a_run_to_do(pending).open() as batch:
                run = _runs_of(batch.reader, opened.target)[-1]
                mark_newest(self._host.settings, self._folder)
                is_resumed = run.view(Conversation).topic is not None and run.release == code_version()
                task_status.started(is_resumed)
                batch.left_out = set(batch.reader.run_ids()) - {run.run_id}
                result = (await work(batch, opened.observe, ports={OutsideAgent: opened}))[run.name]
            is_fault = result["outcome"] not in ("finished", "budget_spent")
            answer = Answer(summary({run.name: result}, self._folder), is_fault)
        except* (HerAgentError, OSError) as faults:
            answer = Answer(str(first_of(faults)), is_error=True)
        if run is None:
            task_status.started(False)
        opened.end(answer)

    def _with_a_run_to_do(self, pending: Pending) -> Pending:
        """Lists the target once more than it has finished, so that the batch adds a run unless one waits."""
        finished = 0
        if (self._folder / LOG_NAME).exists():
            with LogReader(self._folder) as log:
                if any(not run.settings.outside_agent for run in itertools.islice(runs_in(log), 1)):
                    raise BadInput(
                        f"{self._folder} holds a batch that `heragent mcp` did not start. Give another --out."
                    )
                finished = sum(bool(run.finished) for run in _runs_of(log, pending.targets[0]))
        return dataclasses.replace(
            pending,
            out=self._folder,
            settings=replace(pending.settings, outside_agent=True),
            targets=[pending.targets[0]] * (finished + 1),
        )


def _runs_of(log: LogReader, target: Target) -> list[RunState]:
    return [
        run for run in runs_in(log) if replace(run.target, name=target.name, mirror=target.mirror) == target
    ]
