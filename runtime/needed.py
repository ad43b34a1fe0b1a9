"""The steps that a finished run's result stands on."""

import msgspec

from ..agents.tasks.kit import CACHES_STEP, Kit
from ..events.reader import LogReader
from ..events.values import Step
from ..projections.reproduction import Reproduction
from ..projections.run import Run


def passed_steps(run: Run) -> list[Step]:
    return [step for step, judgement in run.step_judgements() if judgement and judgement.verdict == "passed"]


def finished_steps(run: Run, log: LogReader) -> list[Step]:
    """A task on another commit's set-up goes on from that to its own commit."""
    return [*run.bench.steps, *_first_steps(run, log)] if run.bench else passed_steps(run)


def needed_steps(run: Run, log: LogReader) -> list[Step]:
    """Those whose snapshots `shell`, `exec`, `grade`, `export` or a later task will start from."""
    state = run.view(Reproduction)
    is_refuted = state.verdict is not None and not state.verdict.reproduced
    own = [step for step in _first_steps(run, log) if not is_refuted or step.name == CACHES_STEP]
    return [*(run.bench.steps if run.bench else passed_steps(run)), *own]


def _first_steps(run: Run, log: LogReader) -> list[Step]:
    made = run.view(Reproduction).kit
    return msgspec.json.decode(log.load(made.kit), type=Kit).first_steps if made and made.kit else []
