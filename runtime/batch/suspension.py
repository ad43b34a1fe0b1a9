"""What the log keeps of a fault that stops a run."""

import logging
import traceback

from ...events.errors import InfrastructureError
from ...events.masking import Masker
from ...events.run import RunSuspended

_TRACEBACK_CHARACTERS = 20_000
logger = logging.getLogger("heragent")


def suspension_for(fault: Exception | None, masker: Masker) -> RunSuspended:
    """Returns the event that suspends a run.

    A bug may never show again, so the log keeps its traceback whether or not --debug was given.
    """
    if fault is None:
        return RunSuspended(
            reason="a bug in HerAgent: no agent had anything more to do, yet the run had not finished"
        )
    if isinstance(fault, InfrastructureError):
        return RunSuspended(reason=str(fault))
    # The traceback is masked before it is cut, since half a secret would not be recognised.
    where = masker.mask_text("".join(traceback.format_exception(fault)))[-_TRACEBACK_CHARACTERS:]
    if isinstance(fault, OSError):
        return RunSuspended(reason=f"the host failed: {fault}", traceback=where)
    logger.debug("a run met a bug", exc_info=fault)
    reason = f"a bug in HerAgent: {type(fault).__name__}: {fault} (`heragent log --full` shows where)"
    return RunSuspended(reason=reason, traceback=where)
