"""The screen refuses, before it runs, a command that would tamper with the project or with its checks.

This reads only the command's words. What a command turns out to have changed is for `changes`.
"""

import re

from ....events.values import Step
from ...reading.shell.commands import Unreadable, parse
from .checks import refuse_check, refuse_revision
from .hiding import hidden_failure
from .tampering import tampering

__all__ = ["refuse_check", "refuse_command", "refuse_revision", "refuse_step"]


def refuse_command(command: str) -> str | None:
    """Returns why a set-up command may not run, or None if it may."""
    if re.search(r"\$\{?JOB\b", command):
        return "It uses $JOB, which holds the record of what a step changed."
    try:
        script = parse(command)
    except Unreadable as error:
        return str(error)
    return hidden_failure(script) or tampering(script)


def refuse_step(step: Step) -> str | None:
    for name in step.env:
        if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
            return f"{name!r} is not the name of a variable."
    values = {name: re.sub(r'(?<!\\)"', r'\\"', value) for name, value in step.env.items()}
    return refuse_command(
        "".join(f'export {name}="{value}"\n' for name, value in values.items()) + step.command
    )
