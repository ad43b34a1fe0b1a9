"""A compiled project's suite as Runnable evidence: it counts only if it starts the built program."""

import shlex

from .....events.values import Check, Expectation, Source
from .shown import escaped

_TRACES = "/tmp/programs-started"


def traced_suite(program: str, command: str, report: str, source: Source) -> Check:
    """Returns a check that asks the dynamic loader whether the suite starts the program.

    The negative control cannot tell a program from its unit tests.
    """
    started = shlex.quote(f"transferring control: (.*/)?(lt-)?{escaped(program)}$")
    return Check(
        name=f"end-to-end tests of {program}",
        kind="integration",
        before=f"mkdir -p {_TRACES}",
        command=f"export LD_DEBUG=files LD_DEBUG_OUTPUT={_TRACES}/process\n{command}",
        report=report,
        expect=Expectation(effect=f"LD_DEBUG='' grep -rqE {started} {_TRACES}"),
        source=source,
        guessed=True,
    )
