"""The rounds of mining: ask the container what it has, try likely calls, and keep those that work."""

from collections.abc import Iterator, Sequence
from functools import partial

from msgspec.structs import replace

from .....events.observations import Observation, SeenCall
from .....events.planning import MiningFinished
from .....events.values import Check, Source
from ....observing.calls import ask_what_tests_do
from ....observing.questions import ask_for_programs, ask_what_happens
from ....reading.repository import Repository
from ..claims import ecosystems_of
from ..ecosystem import Program
from ..examples.trials import after_trial, ask_which_work, foreseen, to_try
from ..plan import Plan
from ..rendering import check_of, checks_of, services_of
from .attempts import Attempt
from .authorship import ask_who_answers, not_stock
from .callers import likely_callers
from .helps import subcommands_in
from .invocations import bare_name, bounded, is_for_work
from .launching import Rounds, asking, attempts_for, distinct, first_few, is_last_resort, try_calls
from .observed_calls import confirmed_checks, replays_of
from .observed_requests import candidates_of, check_of_exchange, may_serve, servers_to_ask
from .samples import MARKER

MAX_PROGRAMS = 6


def mine(repo: Repository, plan: Plan, seen: Sequence[Observation], is_naive: bool = False) -> MiningFinished:
    """Returns the next round. `seen` holds the answer to each question that earlier rounds have asked."""
    first = () if seen else checks_of(plan)
    if is_naive:
        return MiningFinished(checks=first)
    rounds = _rounds(repo, plan)
    try:
        latest = next(rounds)
        for answer in seen:
            latest = rounds.send(answer)
    except StopIteration as end:
        latest = end.value
    return replace(latest, checks=(*first, *latest.checks))


def _rounds(repo: Repository, plan: Plan) -> Rounds[MiningFinished]:
    """Yields each round with a question, is sent its answer, and returns the last round.

    What the docs show comes first. Only if none of that passes are the tests observed, and guesses come last.
    """
    is_watched = bool(plan.suites) and may_serve(repo)
    programs, built = yield from _programs(repo, plan, is_watched)
    found, made, proposed = yield from try_calls(repo, plan, programs, partial(_pyramid, plan, programs))
    tried = tuple(dict.fromkeys(title for title, checks in made if not checks))
    calls = first_few([check for _, checks in made for check in checks])
    examples, others = _examples(repo, plan, built)
    checks = [one for one in _pyramid(plan, programs, [*calls, *others]) if one not in proposed]
    later = [one for one in checks if is_last_resort(one)]
    early = tuple(one for one in checks if one not in later)
    if examples := to_try(examples):
        question = ask_which_work(examples, services_of(plan))
        seen = yield MiningFinished(checks=early, question=question, can_wait=True, tried=tried)
        examples, places = after_trial(examples, seen)
        early, tried = tuple(_with_services(plan, one) for one in examples), (*tried, *places)
        checks = [*early, *later]
    if is_watched or (plan.suites and programs):
        question = _what_tests_do(repo, plan, programs)
        seen = yield MiningFinished(checks=early, question=question, can_wait=True, tried=tried)
        started = [attempt for attempt, launch in found if launch.ports and not attempt.files]
        observed = yield from _as_the_tests_do(repo, plan, programs, seen.calls, started)
        checks = [*(_with_services(plan, one) for one in observed), *later]
    return MiningFinished(checks=tuple(checks), tried=tried)


def _programs(repo: Repository, plan: Plan, is_watched: bool) -> Rounds[tuple[list[Program], Observation]]:
    programs, built = _declared(repo), Observation()
    # The first round comes before any repair, so it is too early for it to copy the suites into a question.
    if programs or plan.discovery or is_watched:
        named = [(program.name, program.command) for program in programs]
        built = yield asking(ask_for_programs(named, plan.discovery, "what the build made"))
        programs = _found(programs, built)
    if named := list(_subcommands(programs)):
        helps = yield asking(ask_for_programs(named, "", "the help of subcommands"))
        more = "\n".join(one.help for one in helps.programs)
        programs[0] = replace(programs[0], help=f"{programs[0].help}\n{more}")
    return programs, built


def _what_tests_do(repo: Repository, plan: Plan, programs: Sequence[Program]) -> Check:
    suites = [check_of(plan, suite).command for suite in plan.suites]
    names = {bare_name(text.split()[-1]) for one in programs for text in (one.name, one.command)}
    entries = {one.function for one in _declared(repo) if one.function}
    first = list(likely_callers(repo, plan))
    return ask_what_tests_do(suites, repo.folder, sorted(names), sorted(entries), services_of(plan), first)


def _as_the_tests_do(
    repo: Repository,
    plan: Plan,
    programs: Sequence[Program],
    calls: Sequence[SeenCall],
    started: Sequence[Attempt],
) -> Rounds[list[Check]]:
    """Repeats the tests' best calls and requests, and returns checks for those with the same result."""
    checks: list[Check] = []
    if replays := replays_of(repo, distinct(programs), calls):
        question = ask_what_happens([one.start for one in replays], MARKER, services_of(plan))
        checks += confirmed_checks(
            replays, (yield asking(replace(question, name="the tests' calls, again"))).launches
        )
    if served := servers_to_ask(repo, distinct(programs), calls, started):
        asked = [(attempt, candidates_of(repo, exchanges)) for attempt, exchanges in served]
        authors = yield asking(ask_who_answers(asked, services_of(plan)))
        for (attempt, exchanges), (_, candidates) in zip(served, asked, strict=True):
            own = not_stock(attempt, candidates, authors)
            checks += [check_of_exchange(attempt, exchanges[candidates.index(one)]) for one in own[:2]]
    return checks


def _with_services(plan: Plan, check: Check) -> Check:
    return replace(check, before=f"{services_of(plan)}\n{check.before}".strip())


def foreseeable(repo: Repository, plan: Plan) -> list[Check]:
    """Returns the checks that the files alone suggest.

    A run asks the built container first, and may find others.
    """
    programs = _declared(repo)
    checks = first_few([attempt.check for attempt in attempts_for(repo, programs) if attempt.check])
    examples, others = _examples(repo, plan, Observation())
    return [*checks_of(plan), *_pyramid(plan, programs, [*checks, *foreseen(examples), *others])]


def _examples(repo: Repository, plan: Plan, built: Observation) -> tuple[list[Check], list[Check]]:
    """Returns the library's examples, and the ecosystems' other checks: servers and end-to-end suites."""
    found = [check for ecosystem in ecosystems_of(repo) for check in ecosystem.examples(repo, plan, built)]
    return [one for one in found if one.kind == "example"], [one for one in found if one.kind != "example"]


def _declared(repo: Repository) -> list[Program]:
    return [program for ecosystem in ecosystems_of(repo) for program in ecosystem.programs(repo)][
        :MAX_PROGRAMS
    ]


def _found(declared: Sequence[Program], built: Observation) -> list[Program]:
    sources = {program.name: program.source for program in declared}
    return [
        Program(
            name=one.name,
            command=one.command,
            source=sources.get(one.name, Source(note="built program")),
            help=one.help,
        )
        for one in built.programs
    ]


def _subcommands(programs: Sequence[Program]) -> Iterator[tuple[str, str]]:
    for program in programs[:1]:
        for word in filter(is_for_work, subcommands_in(program.help)):
            yield f"{program.name} {word}", f"{program.command} {word}"


def _pyramid(plan: Plan, programs: Sequence[Program], checks: Sequence[Check]) -> Iterator[Check]:
    for program in programs[:1]:
        for option in ("--help", "--version"):
            text = f"{bounded(program, 15)} {option}"
            yield Check(
                name=f"{program.name} {option}",
                kind="smoke",
                command=text,
                source=program.source,
                outside=True,
            )
    # A whole suite is the slowest evidence for Runnable, so it comes last.
    for check in sorted(checks, key=lambda check: check.kind == "integration"):
        yield _with_services(plan, check)
