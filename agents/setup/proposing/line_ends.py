"""Shell scripts that were committed with CRLF. No shell can run one, and the tree must stay as it is."""

import posixpath
import re

from msgspec.structs import replace

from ...reading.repository import Repository
from .plan import Command, Plan

_STARTS_A_SCRIPT = re.compile(r"(?:(?:ba)?sh +)?([\w./-]+)(?= |$)")


def with_unix_scripts(repo: Repository, plan: Plan) -> Plan:
    """Each is read through `tr`, and still knows itself by its own name."""

    def runnable(old: Command) -> Command:
        line = " ".join(old.words)
        found = _STARTS_A_SCRIPT.match(line)
        path = posixpath.join(old.folder or repo.folder, found[1] if found else "")
        start = repo.tree.read(posixpath.relpath(path, "/app"), 200).partition(b"\n")[0]
        if (
            not found
            or not start.endswith(b"\r")
            or not (re.match(rb"#!.*\b(ba)?sh\b", start) or path.endswith(".sh"))
        ):
            return old
        return replace(
            old, words=(f"""bash -c "$(tr -d '\\r' < {found[1]})" {found[1]}{line[found.end() :]}""",)
        )

    return replace(
        plan,
        stages=tuple(replace(stage, commands=tuple(map(runnable, stage.commands))) for stage in plan.stages),
        suites=tuple(replace(suite, runner=runnable(suite.runner)) for suite in plan.suites),
    )
