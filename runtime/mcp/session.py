"""An MCP session hands a client's calls to the run that waits for them."""

import contextlib
import functools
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
from ...events.run import RunSettings
from ...events.values import Target
from ...projections.conversation import Conversation
from ...projections.narration import activity
from ...projections.run import Run
from ..adapters.choosing import Host
from ..batch import Batch
from ..cli.batches import mark_newest
from ..cli.summary import summary
from ..inputs.targets import gather_targets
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

    def observe(self, run: Run, records: Sequence[Record]) -> None:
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
        self,
        place: Callable[[], Path],
        host: Host,
        settings: RunSettings,
        mirror: str | None,
        tasks: TaskGroup,
    ) -> None:
        self._place, self._host, self._settings, self._mirror = place, host, settings, mirror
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
        [target] = await gather_targets([named], None, self._mirror, Path.cwd())
        if self._open and not self._open.is_over:
            if target != self._open.target:
                raise BadInput(f"The run of {self._open.target.name} is open. Call `finish` first.")
            return await self._pass_on(said)
        self._open = _OpenRun(target, self.news)
        is_resumed: bool = await self._tasks.start(self._work, self._open)
        answer = await self._open.answers.receive()
        # What it was last told may be the answer to a call that this client never made.
        return await self._pass_on(said) if is_resumed and not self._open.is_over else answer

    async def _work(self, opened: _OpenRun, task_status: TaskStatus[bool]) -> None:
        run = None
        try:
            with contextlib.closing(Batch(self._folder, self._host)) as batch:
                run = await self._run_for(batch, opened.target)
                task_status.started(run.view(Conversation).topic is not None)
                batch.left_out = set(batch.reader.run_ids()) - {run.run_id}
                result = (await batch.work(opened.observe, ports={OutsideAgent: opened}))[run.name]
            is_fault = result["outcome"] not in ("finished", "budget_spent")
            answer = Answer(summary({run.name: result}, self._folder), is_fault)
        except* (HerAgentError, OSError) as faults:
            answer = Answer(str(first_of(faults)), is_error=True)
        if run is None:
            task_status.started(False)
        opened.end(answer)

    async def _run_for(self, batch: Batch, target: Target) -> Run:
        """Returns the target's unfinished run, or else a new one."""
        runs = [Run.of(batch.reader.records(run_id)) for run_id in batch.reader.run_ids()]
        if runs and not runs[0].settings.outside_agent:
            raise BadInput(
                f"{self._folder} holds a batch that `heragent mcp` did not start. Give another --out."
            )
        same = [run for run in runs if replace(run.target, name=target.name, mirror=target.mirror) == target]
        if waiting := [run for run in same if not run.finished]:
            return waiting[0]
        await batch.start([target] * (len(same) + 1), self._settings)
        mark_newest(self._host.settings, self._folder)
        return Run.of(batch.reader.records(batch.reader.run_ids()[-1]))
