"""This module decides whether a failed pull or build is the user's to correct.

Only what is known to be theirs counts. Bad input ends a run for good, whereas a run that was suspended
by mistake goes on once the Dockerfile is corrected.
"""

import re

from .api import Refused

_BUSY_REGISTRY = re.compile(r"too ?many ?requests|rate limit|(?:HTTP|status|code):? (?:429|5\d\d)\b", re.I)
_NO_SUCH_IMAGE = re.compile(
    r"not found|(?:manifest|name) unknown|no matching manifest|does not exist|invalid reference"
    r"|(?<!permission )denied|unauthorized|no basic auth|authentication required",
    re.I,
)
# It quotes the command, whose words must not be taken for the engine's.
_COMMAND_FAILED = re.compile(
    r"(?:returned a non-zero code:|while running runtime: exit status|exit code:) (\d+)$"
)
_KILLED = ("137", "143")  # A command gets these when the engine shuts down or memory runs out.
_HOST_FAULT = re.compile(r"no space left|input/output error|read-only file system|too many open files", re.I)
_WRONG_INSTRUCTION = re.compile(
    "|".join(
        [
            r"parse error|unknown (?:instruction|flag)|failed to process|requires BuildKit",
            r"requires (?:at least|exactly)|no build stage|invalid (?:from flag|containerPort|signal)",
            r"(?:COPY|ADD) failed|When using (?:COPY|ADD)|no source files|is not a directory",
            r"failed to compute cache key|checking on sources under|unknown (?:mount )?type",
            r"unable to (?:find (?:user|group)|convert uid)|exec: \\?\"",
        ]
    ),
    re.I,
)


def is_fault_of_name(refusal: Refused, name: str) -> bool:
    reason = refusal.reason.replace(name, "")
    return refusal.status != 429 and not _BUSY_REGISTRY.search(reason) and bool(_NO_SUCH_IMAGE.search(reason))


def is_fault_of_dockerfile(refusal: Refused) -> bool:
    if failed := _COMMAND_FAILED.search(refusal.reason):
        return failed[1] not in _KILLED
    if _BUSY_REGISTRY.search(refusal.reason) or _HOST_FAULT.search(refusal.reason):
        return False
    return refusal.status == 400 or bool(_WRONG_INSTRUCTION.search(refusal.reason))
