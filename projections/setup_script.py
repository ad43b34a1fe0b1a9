"""Steps are rendered as bash here. The exported script and a single step's job are made of the same text."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

from ..events.values import Step

SCRIPT_NAME = "prometheus_setup.sh"
ENV_FILE = "/etc/profile.d/heragent.sh"
HOME = "/home/tester"
LOAD_ENV = f"# shellcheck source=/dev/null\n. {ENV_FILE}"

_PREAMBLE = f"""\
set -euo pipefail
export DEBIAN_FRONTEND=noninteractive HOME={HOME}
remember() {{ export "${{@?}}" && printf 'export %q\\n' "$@" >>{ENV_FILE}; }}"""

# This matches whatever could change the shell for later steps. A false match costs only a pair of brackets.
_LEAKS = re.compile(
    r"""(?:^|[;&|({!]|\b(?:then|do|else|if|elif|while|until|builtin|command|time)\s)\s*
        (?: (?:cd|pushd|popd|set|shopt|export|source|\.|trap|umask|ulimit|exit|exec|eval|unset|declare
              |typeset|readonly|alias|read|mapfile|for|function|let|hash|printf\s+-v)(?:\s|$|;)
          | \w+\+?= | [\w-]+\s*\(\) )
      | \$\{\w+:?=""",
    re.MULTILINE | re.VERBOSE,
)


def folder_of(root: str) -> str:
    return shlex.quote(posixpath.join("/app", root) if root else "/app")


def comment(text: str, limit: int = 200) -> str:
    """Returns one line that bash ignores, whatever the text holds."""
    line = " ".join("".join(c if c.isprintable() else " " for c in text).split())
    return f"# {line if len(line) <= limit else line[: limit - 3] + '...'}"


def subshell(command: str) -> str:
    """Returns a command in brackets.

    Indenting would alter a here-document or a quoted text of several lines, so those stay as they are.
    """
    lines = command.split("\n")
    plain = "<<" not in command and all(line.count("'") % 2 == line.count('"') % 2 == 0 for line in lines)
    indent = "  " if plain and "\\\n" not in command else ""
    return "\n".join(["(", *(indent + line if line else "" for line in lines), ")"])


def whole_script(name: str, steps: Sequence[Step], root: str) -> str:
    blocks = [
        f"#!/usr/bin/env bash\n{comment(f'Sets up {name}. Run it as root, with the repository at /app.')}\n"
        f"{_PREAMBLE}\n: >{ENV_FILE}\ncd /app"
    ]
    # A shell that has loaded the environment must give the early steps no variable of the later ones.
    values = " ".join(value for step in steps for value in step.env.values())
    if own := [
        name
        for step in steps
        for name in step.env
        if name != "PATH" and not re.search(rf"\$\{{?{name}\b", values)
    ]:
        blocks[0] += f"\nunset {' '.join(dict.fromkeys(own))}"
    entered = not root
    for step in steps:
        if step.layer == "project" and not entered:
            blocks.append(f"cd {folder_of(root)}")
            entered = True
        blocks.append(f"{comment(f'[{step.layer}] {step.name}: {step.why}')}\n{_body(step)}")
    return "\n\n".join(blocks) + "\n"


def step_script(step: Step, root: str) -> str:
    """Returns a script for one step, in the state in which the whole script would reach it."""
    folder = folder_of(root if step.layer == "project" else "")
    return f"{_PREAMBLE}\ntouch {ENV_FILE}\n{LOAD_ENV}\ncd {folder}\n{_body(step)}\n"


def _body(step: Step) -> str:
    command = step.command.replace("\r\n", "\n").strip("\n")
    lines = [*_remembering(step.env)]
    if command.strip():
        lines.append(subshell(command) if _LEAKS.search(command) else command)
    if ENV_FILE in command:
        lines.append(LOAD_ENV)
    return "\n".join(lines)


def _remembering(env: dict[str, str]) -> Iterator[str]:
    """Yields `remember` lines with several variables each, unless one is made from another on that line."""
    line: dict[str, str] = {}
    for name, value in env.items():
        word = f"{name}={_expanding(value)}"
        if line and (any(known in value for known in line) or len(" ".join([*line.values(), word])) > 100):
            yield " ".join(["remember", *line.values()])
            line = {}
        line[name] = word
    if line:
        yield " ".join(["remember", *line.values()])


def _expanding(value: str) -> str:
    if "$" not in value:
        return shlex.quote(value)
    return '"{}"'.format(value if "$(" in value else re.sub(r'(["`]|\\$)', r"\\\1", value))
