"""All of a library's examples are tried in one container, and only what worked there becomes a check."""

import itertools
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from .....events.observations import Launch, Observation
from .....events.values import Check
from .....projections.check_script import UNMET, check_script
from .....projections.script import digest
from ....judging.integrity.checks import refuse_check
from ....observing.advice import is_advice
from ....observing.causes import causes_in
from ....observing.questions import question_of
from ....observing.signs import blocked_by
from ..inlining import source_of
from ..runnable.shown import expectation
from .evidence import CALL_BEGINS, CALL_ENDED, RESULT
from .pages import LIMITED

MAX_TRIED = 80
MAX_CHARACTERS = 300_000
MAX_CHECKS = 3
MAX_FORESEEN = 6
RUNS = 3  # An output that the docs do not show is expected only if this many runs give it.
RUN_SECONDS = 30
_MARKS = f"UNMET={shlex.quote(UNMET)} CALL_ENDED={shlex.quote(CALL_ENDED)}"
_LIMITS = f"EACH_SECONDS=60 ALL_SECONDS=150 ENOUGH={MAX_CHECKS} SPARE_SECONDS=5"
_UNSTEADY = re.compile(r"(?i)now\b|today|rand|shuffle|new Date\(\)")
_NOISE = re.compile(r"(?i)warn|deprecat|refused|timed out|not installed|\bversion\b")


def to_try(examples: Iterable[Check]) -> list[Check]:
    first = list(itertools.islice((one for one in examples if not refuse_check(one)), MAX_TRIED))
    sizes = itertools.accumulate(sum(map(len, one.files.values())) for one in first)
    return [one for one, size in zip(first, sizes, strict=True) if size <= MAX_CHARACTERS]


def foreseen(examples: Iterable[Check]) -> list[Check]:
    """Returns the first check of the first few examples, but none whose output only a trial can tell."""
    places: dict[str, Check] = {}
    for check in examples:
        if CALL_ENDED not in check.expect.output:
            places.setdefault(check.name, check)
    return list(places.values())[:MAX_FORESEEN]


def ask_which_work(examples: Sequence[Check], services: str) -> Check:
    """Returns the question that runs each example's own script, until enough have passed."""
    files, lines = dict[str, str](), [_MARKS, _LIMITS, source_of(__file__, "try_examples.sh")]
    for check in examples:
        hurried = replace(check, command=check.command.replace(LIMITED, f"timeout {RUN_SECONDS}"))
        files[f"{_key(check)}.sh"] = check_script(check.name, [hurried], "", as_root=True)
        lines.append(
            f"try_example {_key(check)} {RUNS if _is_open(check) else 1} {1 if check.guessed else 2}"
        )
    return question_of("which examples work", lines, files, services)


def after_trial(examples: Sequence[Check], seen: Observation) -> tuple[list[Check], list[str]]:
    """Returns the checks to make, and the places of the other examples that were tried.

    If none worked, those are checked that a repair may help, and one whose result is promised.
    """
    runs = [(check, [one for one in seen.launches if one.key == _key(check)]) for check in examples]
    runs = [(check, launches) for check, launches in runs if launches]
    checks = [found for check, launches in runs for found in _as_seen(check, launches)][:MAX_CHECKS]
    if not checks:
        failed = [(check, launches[0]) for check, launches in runs if launches[0].status]
        failed = [(check, launch) for check, launch in failed if CALL_ENDED not in check.expect.output]
        # The docs can only give an instance of a result that differs from run to run.
        varying = [check for check, launches in runs if len({one.output for one in launches}) > 1]
        promised = [check for check, _ in failed if not check.guessed and check not in varying]
        lacking = {causes: check for check, one in reversed(failed) if (causes := causes_in([one.output]))}
        chosen = [*promised[:1], *[check for check, _ in failed if check in lacking.values()][:2]]
        checks = list({_key(check): check for check in chosen}.values())
    others = (check.name for check, _ in runs if all(check.name != one.name for one in checks))
    return checks, list(dict.fromkeys(others))


def _key(check: Check) -> str:
    return digest(check.command, check.files, check.before)[:12]


def _is_open(check: Check) -> bool:
    """Tells whether the check's output is one that the docs do not state."""
    is_value = bool(check.expect.effect) and check.expect.pattern.startswith(f"^{RESULT}")
    return is_value or CALL_ENDED in check.expect.output


def _as_seen(check: Check, launches: Sequence[Launch]) -> Iterator[Check]:
    """Yields the check if it passed each time. It then also expects what each of those runs gave."""
    if any(one.status != 0 or is_advice(one.output) for one in launches):
        return
    # A library that cannot reach its host may say so and return an empty value, which is no result.
    if check.guessed and any(blocked_by(one.output) for one in launches):
        return
    if not _is_open(check):
        yield check
        return
    code, is_said = "\n".join(check.files.values()), CALL_ENDED in check.expect.output
    first, *others = (_evidence(one.output, is_said) for one in launches)
    if is_said and (is_advice("\n".join(first)) or _NOISE.search("\n".join(first))):
        return
    steady = [piece for piece in expectation(first, code).output if piece != RESULT]
    steady = [piece for piece in steady if all(piece in "\n".join(rows) for rows in others)]
    if not is_said and _UNSTEADY.search(code):
        yield check
    elif steady or not is_said:
        yield replace(check, expect=replace(check.expect, output=(*check.expect.output, *steady)))


def _evidence(output: str, is_said: bool) -> list[str]:
    if is_said:
        return output.partition(CALL_BEGINS)[2].partition(CALL_ENDED)[0].split("\n")[1:-1]
    return [row for row in output.split("\n") if row.startswith(RESULT)]
