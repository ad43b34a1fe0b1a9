"""The question of how a project's tests call its programs and its server.

The suites run for it once more, in a container of their own and for a limited time. So the observers, which
trace processes and stand in for streams, can neither change nor slow the run that counts.
"""

import shlex
from collections.abc import Iterable, Sequence
from pathlib import Path

from ....events.values import Check, Source
from ...ports.sandbox import TREE

WATCH_SECONDS = 240
_END_IF_CALLED = 'find "$WATCH/calls" -name status -o -name response | grep -q . && exit 0'
_OBSERVERS = {
    "files.pl": "files.pl",
    "report.pl": "report.pl",
    "watch.pl": "watch.pl",
    "watch.cjs": "watch.cjs",
    "watch.sh": "watch.sh",
    "python/sitecustomize.py": "site_program.py",
    "python/heragent_calls.py": "watch_program.py",
}


def ask_what_tests_do(
    suites: Sequence[str],
    folder: str,
    names: Iterable[str],
    entries: Iterable[str],
    services: str,
    likeliest: Sequence[str] = (),
) -> Check:
    """Returns the question. `names` are the programs, and `entries` the functions that they call.

    `likeliest` are parts of the suites. The whole suites run only if those make no call.
    """
    files = {path: Path(__file__).with_name(name).read_text("utf-8") for path, name in _OBSERVERS.items()}
    enough = [_END_IF_CALLED] * bool(likeliest)
    lines = [f"cd {shlex.quote(folder)}", *map(_observed, likeliest), *enough, *map(_observed, suites)]
    files |= {"suites.sh": "\n".join(lines), "names": "\n".join(names), "entries": "\n".join(entries)}
    return Check(
        name="what the tests call",
        # As a suite with a report, it runs among the runner hooks, whose ledger says which tests passed.
        kind="unit",
        report="calls",
        command=f"TREE={TREE} LIMIT={WATCH_SECONDS} bash watch.sh\nexit 0",
        source=Source(note="observation"),
        outside=True,
        files=files,
        before=services,
    )


def _observed(suite: str) -> str:
    # A suite that sets its own path for modules must still find the observer.
    command = suite.replace("PYTHONPATH=", 'PYTHONPATH="$WATCH/python":')
    return f"bash -euo pipefail -c {shlex.quote(command)}"
