"""A patch's build and its check in one container, which spares a grade a snapshot and a second start."""

import re

from msgspec.structs import replace

from ..ports.sandbox import Job, JobResult
from .giving import program
from .status import STATUS_FILE

STEP_OUTPUT, STEP_TIME = "step.output", "step.time"
_KILLED = 137
_WINDING_UP_SECONDS = 30


def joined(step: Job, check: Job) -> Job:
    """Returns the job that runs both. Each half keeps its own time limit.

    Nothing in it may name the round, or a patch could forge the results of the first alone.
    """
    values = {
        "step_seconds": step.limits.seconds,
        "check_seconds": check.limits.seconds,
        "kept_bytes": step.limits.output_bytes,
    }
    heading = " ".join(f"{name}={value}" for name, value in values.items())
    seconds = step.limits.seconds + check.limits.seconds + _WINDING_UP_SECONDS
    return replace(
        check,
        script=f"{heading}\n{program('build_and_check.sh')}",
        files=check.files | {"step.sh": step.files["step.sh"], "start.sh": check.script.encode()},
        limits=replace(check.limits, seconds=seconds),
    )


def parted(result: JobResult, step: Job, check: Job) -> tuple[JobResult, JobResult | None]:
    """Returns what the two jobs would have given by themselves. The check has nothing if it never began."""
    files = dict(result.files)
    if (milliseconds := files.pop(STEP_TIME, None)) is None:
        return _with_its_limit(result, step), None
    seconds = (
        min(int(milliseconds) / 1000, result.seconds) if re.fullmatch(rb"\d{1,12}\n", milliseconds) else 0
    )
    output, status = files.pop(STEP_OUTPUT, b""), {STATUS_FILE: files.pop(STATUS_FILE, b"")}
    built = JobResult(exit_code=0, output=output, output_bytes=len(output), files=status, seconds=seconds)
    return built, _with_its_limit(replace(result, files=files, seconds=result.seconds - seconds), check)


def _with_its_limit(result: JobResult, job: Job) -> JobResult:
    # The two clocks are read at slightly different moments.
    is_late = result.exit_code == _KILLED and result.seconds >= job.limits.seconds - 0.1
    return replace(result, ended_by="time") if is_late else result
