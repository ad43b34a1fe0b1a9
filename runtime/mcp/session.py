"""Where an outside agent's calls meet the run that waits for them."""

import contextlib
import functools
import json
from collections import deque
from collections.abc import Callable, Sequence
from dataclasses import dataclass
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


@dataclass
class Answer:
    text: str
    is_error: bool = False


class _Visit:
    """One run, from `set_up` to its end. It is the run's `OutsideAgent` port."""

    def __init__(self, target: Target, news: deque[str]) -> None:
        self.target, self._news = target, news
        self._doing = ""
        self.is_over = False
        self.is_owed = True  # An answer has yet to be collected.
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


class Desk:
    """One run is open at a time, and calls take turns."""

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
        self._turn = anyio.Lock()
        self._visit: _Visit | None = None
        # What the run has begun since the client was last told. A step can be over between two looks.
        self.news: deque[str] = deque(maxlen=100)

    @functools.cached_property
    def _folder(self) -> Path:
        """Clients start their servers whether or not they will call them."""
        return self._place()

    async def call(self, said: Said) -> Answer:
        async with self._turn:
            # A client that gave up on a call did not stop it, and should hear what came of it.
            late = await self._collect() if self._visit and self._visit.is_owed else None
            try:
                answer = await (self._set_up(said) if said.tool == "set_up" else self._pass_on(said))
            except BadInput as error:
                answer = Answer(str(error), is_error=True)
            if late and late.text != answer.text:
                answer.text = f"Your earlier call has ended:\n{late.text}\n\nThis call:\n{answer.text}"
            return answer

    async def _pass_on(self, said: Said) -> Answer:
        if self._visit is None or self._visit.is_over:
            raise BadInput("No run is open. Call `set_up` first.")
        self._visit.calls.send_nowait(said)
        self._visit.is_owed = True
        return await self._collect()

    async def _collect(self) -> Answer:
        assert self._visit is not None
        answer = await self._visit.answers.receive()
        self._visit.is_owed = False
        return answer

    async def _set_up(self, said: Said) -> Answer:
        named = json.loads(said.arguments).get("target")
        if not isinstance(named, str) or not named.strip():
            raise BadInput("Give `target`: a folder, a git URL or owner/repo, with an optional @ref.")
        [target] = await gather_targets([named], None, self._mirror, Path.cwd())
        if self._visit and not self._visit.is_over:
            if target != self._visit.target:
                raise BadInput(f"The run of {self._visit.target.name} is open. Call `finish` first.")
            return await self._pass_on(said)
        self._visit = _Visit(target, self.news)
        is_resumed: bool = await self._tasks.start(self._work, self._visit)
        answer = await self._collect()
        # What it was last told may be the answer to a call that this client never made.
        return await self._pass_on(said) if is_resumed and not self._visit.is_over else answer

    async def _work(self, visit: _Visit, task_status: TaskStatus[bool]) -> None:
        run = None
        try:
            with contextlib.closing(Batch(self._folder, self._host)) as batch:
                run = await self._run_for(batch, visit.target)
                task_status.started(run.view(Conversation).topic is not None)
                batch.left_out = set(batch.reader.run_ids()) - {run.run_id}
                result = (await batch.work(visit.observe, ports={OutsideAgent: visit}))[run.name]
            is_fault = result["outcome"] not in ("finished", "budget_spent")
            answer = Answer(summary({run.name: result}, self._folder), is_fault)
        except* (HerAgentError, OSError) as faults:
            answer = Answer(str(first_of(faults)), is_error=True)
        if run is None:
            task_status.started(False)
        visit.end(answer)

    async def _run_for(self, batch: Batch, target: Target) -> Run:
        """The target's unfinished run, or else a new one."""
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
