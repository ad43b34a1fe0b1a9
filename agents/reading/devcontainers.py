"""The commands that a development container runs once the repository is there."""

import json
import re
import shlex

from ...events.values import Source
from .repository import Repository, strings, table
from .snippet import Snippet

_HOOKS = ("onCreateCommand", "updateContentCommand", "postCreateCommand")
_NOT_JSON = re.compile(r"""("(?:[^"\\]|\\.)*")|//[^\n]*|/\*.*?\*/""", re.DOTALL)


def devcontainer_commands(top: Repository) -> list[Snippet]:
    path = top.first(".devcontainer/devcontainer.json", ".devcontainer.json") or ""
    try:
        bare = _NOT_JSON.sub(lambda found: found[1] or "", top.text(path))
        file = table(json.loads(re.sub(r",(\s*[}\]])", r"\1", bare)))
    except (ValueError, RecursionError):
        return []
    env = {
        name: str(value) for name, value in (table(file, "containerEnv") | table(file, "remoteEnv")).items()
    }
    return [
        Snippet(
            command if isinstance(command, str) else shlex.join(strings(command)),
            Source(path=path, line=top.line_of(path, hook), note="dev container"),
            env,
        )
        for hook in _HOOKS
        for command in (table(file, hook) or {"": file.get(hook, "")}).values()
        if command
    ]
