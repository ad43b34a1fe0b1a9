"""Works on a batch in the foreground: progress, Ctrl-C, the summary and the exit code."""

import itertools
import shlex
import signal
from collections.abc import AsyncIterator, Callable

import anyio

from ...events.errors import InfrastructureError, first_of
from ...events.writer import LogFailed
from ...projections.results import Json
from ..batch import Batch
from ..finished import keep_containers
from ..reproduction import openings_in
from .console import say, say_json, tell
from .main import INTERRUPTED
from .options import Options
from .progress import showing_progress
from .summary import exit_code, summary


async def work_on(batch: Batch, options: Options, as_data: Callable[[dict[str, Json]], object] = dict) -> int:
    # Listening starts before the work and ends after the last word, so that no Ctrl-C finds a gap.
    with anyio.open_signal_receiver(signal.SIGINT, signal.SIGTERM) as signals:
        try:
            interrupted = await _work_until_signal(batch, options, signals)
        except* (InfrastructureError, OSError) as faults:
            cause = _cause(batch, first_of(faults))
            raise InfrastructureError(f"{cause}\n{_continuation(batch, options)}") from faults
        if options.get("as_json"):
            say_json(as_data(batch.outputs.results()))
        if interrupted:
            tell(f"Interrupted. {_continuation(batch, options)}")
            return INTERRUPTED
    results = batch.outputs.results()
    (tell if options.get("as_json") else say)(summary(results, batch.folder))
    for name, result in results.items():
        if options.get("keep") and result["container_info"]:
            (tell if options.get("as_json") else say)(
                f"Container of {name}: {result['container_info']['container_id']}"
            )
    return exit_code(results, options.get("require") or ("none" if _is_harvest(batch) else "installable"))


async def _work_until_signal(batch: Batch, options: Options, signals: AsyncIterator[signal.Signals]) -> bool:
    """Whether a signal ended it."""
    work = anyio.CancelScope()

    async def listen() -> None:
        await anext(signals)
        work.cancel()

    with showing_progress(batch) as progress:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(listen)
            tasks.start_soon(progress.keep_moving)
            with work:
                await batch.work(progress.observe)
                if options.get("keep"):
                    await keep_containers(batch)
            tasks.cancel_scope.cancel()
    return work.cancel_called


def _cause(batch: Batch, fault: BaseException) -> str:
    cause = batch.masker.mask_text(str(fault))
    if isinstance(fault, LogFailed | OSError):
        return f"{cause}. The log holds all that was done. Check that the disk of {batch.folder} has space."
    return cause


def _continuation(batch: Batch, options: Options) -> str:
    """With the options that the log does not hold, but never the token."""
    words = ["heragent", "resume", str(batch.folder)]
    for name in (
        "model",
        "cluster",
        "sandbox",
        "max_workers",
        "require",
        "keep",
        "no_pull",
        "install_engine",
    ):
        value = options.get(name)
        if value:
            words += [f"--{name.replace('_', '-')}", *([] if value is True else [str(value)])]
    return f"Continue with: {shlex.join(words)}"


def _is_harvest(batch: Batch) -> bool:
    """That some old commit cannot be set up is an ordinary result of one."""
    return any(started.is_harvested for started in itertools.islice(openings_in(batch.reader), 1))
