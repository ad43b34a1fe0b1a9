"""Chooses the few checks most likely to show a project's programs at work."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from ....events.values import Check
from ...reading.repository import Repository
from ..ecosystem import Program
from .daemons import content_checks, proxy_checks
from .experiments import experiment_checks, generator_checks, guessed_checks, round_trip_checks
from .invocations import Invocation, bounded, invocations
from .replays import replay_checks
from .servers import bare_checks, deployed_checks, documented_checks

MAX_CHECKS = 8  # Each costs a container.
MAX_PROGRAMS = 12


def usage_checks(repo: Repository, programs: Iterable[Program]) -> list[Check]:
    """Smoke checks, and Runnable checks with the best evidence first."""
    programs = list(programs)[:MAX_PROGRAMS]
    calls = invocations(repo, programs)
    chosen: dict[object, Check] = {}
    for quota, checks in _sources(repo, programs, calls):
        limit = min(len(chosen) + quota, MAX_CHECKS)
        for check in checks:
            if len(chosen) >= limit:
                break
            chosen.setdefault((check.server, check.command), check)
    smoke = [_smoke_check(program, option) for program in programs[:1] for option in ("--help", "--version")]
    return list(_named_apart([*smoke, *chosen.values()]))


def _sources(
    repo: Repository, programs: Sequence[Program], calls: Sequence[Invocation]
) -> Iterator[tuple[int, Iterable[Check]]]:
    """Each rule's checks, with how many of them may be tried, so that no rule crowds out the rest."""
    yield 1, content_checks(repo, calls)
    yield 2, deployed_checks(repo, programs)
    servers = list(documented_checks(repo, calls))
    served = {check.source for check in servers}
    commands = [call for call in calls if call.line.source not in served]
    yield 2, replay_checks(repo, commands)
    yield 2, servers
    for program in programs[:1]:
        yield 1, proxy_checks(repo, program)
        yield 1, round_trip_checks(repo, program)

    yield 4, experiment_checks(repo, commands)
    yield 1, generator_checks(commands)
    for program in () if servers else programs[:1]:
        yield 1, bare_checks(repo, program)
    # `python -m tool` is usually `tool` again.
    distinct = {program.name.rpartition(" ")[2].replace("_", "-"): program for program in reversed(programs)}
    for program in [program for program in programs if program in distinct.values()][:2]:
        yield 2, guessed_checks(repo, program, calls)


def _smoke_check(program: Program, option: str) -> Check:
    command = f"{bounded(program, 15)} {option}"
    return Check(
        name=f"{program.name} {option}", kind="smoke", command=command, source=program.source, outside=True
    )


def _named_apart(checks: Iterable[Check]) -> Iterator[Check]:
    seen = Counter[str]()
    for check in checks:
        seen[check.name] += 1
        yield replace(check, name=f"{check.name} ({seen[check.name]})") if seen[check.name] > 1 else check
