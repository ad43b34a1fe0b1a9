"""The script for a patched checkout. It builds from clean sources, so nothing stale can pass or fail."""

import base64
import re
from collections.abc import Sequence

from msgspec.structs import replace

from ...events.values import Step
from ...projections.setup_script import subshell

PATCH_STEP = "patches"
# The second try is for a patch whose line ends were changed when it was saved.
_APPLY = """\
base64 -d >"$JOB/out/patch" <<'PATCH'
{}PATCH
git -C /app apply --whitespace=nowarn "$JOB/out/patch" 2>/dev/null ||
  git -C /app apply --whitespace=nowarn --ignore-whitespace "$JOB/out/patch"
rm "$JOB/out/patch"
"""


def patched_steps(
    steps: Sequence[Step], patches: Sequence[bytes], keep_going_from: int | None = None
) -> list[Step]:
    command = "".join(_APPLY.format(base64.encodebytes(patch).decode()) for patch in patches)
    patched = list(steps)
    if patches:
        patched.insert(shared_steps(steps), Step(name=PATCH_STEP, layer="project", command=command, why=""))
    strict = len(patched) if keep_going_from is None else keep_going_from
    return patched[:strict] + [_keeping_going(step) for step in patched[strict:]]


def shared_steps(steps: Sequence[Step]) -> int:
    """How many steps run before the repository is copied in."""
    return sum(step.layer != "project" for step in steps)


def _keeping_going(step: Step) -> Step:
    """One test that does not compile must not make all the others count as failing."""
    command = re.sub(r"(?m)^ninja ", "ninja -k 0 ", step.command)
    body = subshell(f'set -e\nexport MAKEFLAGS="-k ${{MAKEFLAGS:-}}"\n{command}')
    return replace(step, command=f"set +e\n{body}\ntrue")
