"""The runner hooks see which tests exist and what became of each, and leave the suite's command as it is.

Hooks inside the runners write a ledger, which no test's output reaches. Each line holds, apart by tabs, a
kind, a test's id and a message:

    begin, end                          a runner starts, and gets to its end
    found                               the test exists
    start                               it is running
    passed, failed, errored, skipped    its result
    done                                a file that was found as a whole has reported its tests
    case                                a test of such a file has just ended
    broken                              the hook itself failed, so the ledger is discarded
    host                                the test, or with no id some process, tried the host in the message

`driver.sh` stops a test that hangs, and starts the suite again for the tests that a crash kept from running.

A set-up's suites are also spared two kinds of waiting. A runner that stays after its summary is ended. Where
the suite is offline, attempts to reach outside hosts are recorded, and retries of them are cut short. A
suite that cannot end within the run's time is stopped, so that its results so far are kept.
"""

import functools
from pathlib import Path

LEDGER, PROGRAMS, STOPPED = "hooks/ledger", "hooks/programs", "hooks/stopped"
RESTARTED, LINGERED, TOO_LONG = "hooks/restarted", "hooks/lingered", "hooks/too_long"
TRACED = ("auto", "ctest", "meson", "automake")  # Their tests are programs, which may hold many cases.
AGAIN = "heragent: starting again:"  # The driver prints it before a run that replaces the first.
MAX_SILENT_SECONDS = 600
_LEAST_SILENT_SECONDS, _TIMES_USUAL = 90, 10
_WINDING_UP_SECONDS = 30
_LINGER_SECONDS, _RETRY_SECONDS = 5, 10


@functools.cache
def hook_files() -> dict[str, bytes]:
    paths = (path for path in Path(__file__).parent.iterdir() if path.is_file() and path.stem != "__init__")
    return {f"hook-{path.name}": path.read_bytes() for path in sorted(paths)}


def with_hooks(report: str, seconds: float, usual: float = 0) -> tuple[str, float]:
    """Returns the command that runs `$JOB/check.sh`, and a time limit that leaves room for the last tests.

    Where it is known how long the suite usually takes, a hang is noticed sooner.
    """
    silence = max(round(usual * _TIMES_USUAL), _LEAST_SILENT_SECONDS) if usual else MAX_SILENT_SECONDS
    limit = max(round(seconds), 1)
    traces = "trace" if report in TRACED else "plain"
    command = f'exec bash "$JOB/hook-driver.sh" {limit} {min(limit, silence, MAX_SILENT_SECONDS)} {traces}\n'
    return command, 2 * limit + _WINDING_UP_SECONDS


def without_waiting(is_offline: bool) -> str:
    """Returns the line that goes before the command of `with_hooks` in a set-up."""
    return f"export WITNESS_LINGER={_LINGER_SECONDS}{f' WITNESS_RETRY={_RETRY_SECONDS}' * is_offline}\n"


def within(seconds_left: float, seconds: float) -> str:
    """Returns the line that tells the driver the run's time, if that is less than the suite's `seconds`."""
    is_short = _WINDING_UP_SECONDS < seconds_left < seconds
    return f"export WITNESS_TIME={round(seconds_left - _WINDING_UP_SECONDS / 2)}\n" if is_short else ""
