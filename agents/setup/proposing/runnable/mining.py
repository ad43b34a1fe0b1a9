"""The rounds of mining: ask the container what it has, try likely calls, and keep those that work."""

import itertools
import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from .....events.observations import Launch, Observation
from .....events.planning import MiningFinished
from .....events.values import Check, Source
from ....observing.advice import is_advice
from ....observing.causes import causes_in
from ....observing.questions import Start, ask_for_programs, ask_what_happens
from ....reading.docs import code_blocks
from ....reading.repository import Repository
from ..claims import ecosystems_of
from ..ecosystem import Program
from ..plan import Plan
from ..rendering import checks_of, services_of
from .attempts import Attempt
from .authorship import Candidate, ask_who_answers, not_stock
from .experiments import (
    file_attempts,
    generator_attempts,
    guessed_attempts,
    operand_attempts,
    sequence_attempts,
)
from .helps import subcommands_in
from .invocations import Invocation, bounded, invocations, is_for_work
from .replays import is_plain, replay_attempts
from .requests import LOCAL_URL, answer_in, application_routes, documented_urls
from .samples import FILE_NAME, MARKER, files_before, repository_files
from .servers import candidates_for, deployed_attempts, ignores_its_input, routes_for, served_checks

MAX_CHECKS = 8  # Each costs a container.
MAX_PROGRAMS = 6
MAX_SERVERS = 4  # Each is started a second time, under a tracer.
_ADVICE = re.compile(r"(?i)\b(?:pass|use|add|specify|with) (?:the )?['\"`]?(--[a-z][\w-]+)(?![=\w-])")
_SERVES = re.compile(r"serve|server|runserver|run|dev|start|web|http")


def mine(repo: Repository, plan: Plan, seen: Sequence[Observation], is_naive: bool = False) -> MiningFinished:
    """Returns the next round. `seen` holds the answer to each question that earlier rounds have asked."""
    first, answers = () if seen else checks_of(plan), iter(seen)
    if is_naive:
        return MiningFinished(checks=first)
    programs, built = _declared(repo), Observation()
    if programs or plan.discovery:
        if (built := next(answers, None)) is None:
            named = [(program.name, program.command) for program in programs]
            return MiningFinished(
                checks=first, question=ask_for_programs(named, plan.discovery, "what the build made")
            )
        programs = _found(programs, built)
    if named := list(_subcommands(programs)):
        if (helps := next(answers, None)) is None:
            return MiningFinished(
                checks=first, question=ask_for_programs(named, "", "the help of subcommands")
            )
        more = "\n".join(one.help for one in helps.programs)
        programs[0] = replace(programs[0], help=f"{programs[0].help}\n{more}")
    attempts, found = _attempts(repo, programs), list[tuple[Attempt, Launch]]()
    for _ in range(2):
        if (tried := next(answers, None) if attempts else Observation()) is None:
            starts = [_start(repo, attempt) for attempt in attempts]
            return MiningFinished(checks=first, question=ask_what_happens(starts, MARKER, services_of(plan)))
        launches = {launch.key: launch for launch in tried.launches}
        found += [(one, launches[one.key]) for one in attempts if one.key in launches]
        attempts = list(_as_advised(found))[:2]
    if any(ignores_its_input(attempt, launch) for attempt, launch in found):
        found = [(attempt, replace(launch, answers=())) for attempt, launch in found]
    found.sort(key=lambda each: bool(each[1].status))  # What has just failed can wait.
    servers = [(one, asked) for one, launch in found if (asked := candidates_for(repo, one, launch))]
    servers = servers[:MAX_SERVERS]
    if (authors := next(answers, None) if servers else Observation()) is None:
        return MiningFinished(checks=first, question=ask_who_answers(servers, services_of(plan)))
    own = {attempt.key: not_stock(attempt, asked, authors) for attempt, asked in servers}
    made = [(one.title, list(_checks(repo, one, launch, own.get(one.key, ())))) for one, launch in found]
    checks = [check for _, checks in made for check in checks][:MAX_CHECKS]
    return MiningFinished(
        checks=(*first, *_pyramid(repo, plan, programs, checks, built)),
        tried=tuple(dict.fromkeys(title for title, checks in made if not checks)),
    )


def _start(repo: Repository, attempt: Attempt) -> Start:
    command = f"{attempt.before}\n{attempt.command}".strip()
    return Start(attempt.key, command, attempt.files, routes_for(repo, attempt), attempt.is_slow)


def _as_advised(found: Sequence[tuple[Attempt, Launch]]) -> Iterator[Attempt]:
    """Yields each server that would not start, with the option that it asked for."""
    for attempt, launch in found:
        advice = _ADVICE.search(launch.output) if launch.status and not attempt.check else None
        if advice and is_for_work(option := advice[1]):
            yield replace(attempt, title=f"{attempt.title} {option}", command=f"{attempt.command} {option}")


def foreseeable(repo: Repository, plan: Plan) -> list[Check]:
    """Returns the checks that the files alone suggest.

    A run asks the built container first, and may find others.
    """
    programs = _declared(repo)
    checks = [attempt.check for attempt in _attempts(repo, programs) if attempt.check][:MAX_CHECKS]
    return [*checks_of(plan), *_pyramid(repo, plan, programs, checks, Observation())]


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


def _attempts(repo: Repository, programs: Sequence[Program]) -> list[Attempt]:
    """Returns the calls to try, best evidence first. Each kind has a quota, so none crowds out the rest."""
    calls = invocations(repo, programs)
    # `python -m tool` is usually `tool` again.
    distinct = {program.name.rpartition(" ")[2].replace("_", "-"): program for program in reversed(programs)}
    main = [program for program in programs if program in distinct.values()][:2]
    kinds: list[tuple[int, Iterable[Attempt]]] = [
        (3, deployed_attempts(repo, programs)),
        (6, replay_attempts(repo, calls)),
        (3, _as_documented(repo, calls)),
        (3, sequence_attempts(calls)),
        (10, file_attempts(repo, calls)),
        (2, generator_attempts(calls)),
        (4, operand_attempts(calls)),
        (3, (attempt for program in main for attempt in _bare(repo, program))),
        (6, (attempt for program in main for attempt in guessed_attempts(repo, program, calls))),
    ]
    chosen: dict[str, Attempt] = {}
    for quota, attempts in kinds:
        for attempt in itertools.islice((one for one in attempts if one.key not in chosen), quota):
            chosen[attempt.key] = attempt
    return list(chosen.values())


def _as_documented(repo: Repository, calls: Sequence[Invocation]) -> Iterator[Attempt]:
    """Yields calls that may start a server, with the files that the page gives them.

    The likeliest come first.
    """
    blocks = code_blocks(repo)

    def is_visited(call: Invocation) -> bool:
        near = blocks[call.line.block : call.line.block + 3] if call.line.block >= 0 else []
        return any(LOCAL_URL.search(f"{block.intro} {block.text}") for block in near)

    for call in calls:
        is_likely = is_visited(call) or any(
            _SERVES.fullmatch(word) or "port" in word.lower() for word in call.words
        )
        if not is_likely or not call.is_work or call.feed or not is_plain(("cat", *call.arguments)):
            continue
        files = files_before(repo, call.line, 4) if call.line.block >= 0 else {}
        for name in (posixpath.normpath(word) for word in call.words if FILE_NAME.fullmatch(word)):
            texts = (repo.text(path) for path in repository_files(repo, name))
            files.setdefault(
                name, files_before(repo, call.line).get(name) or next(filter(answer_in, texts), "")
            )
        start = " ".join((call.program.command, *call.arguments))
        yield Attempt(
            title=" ".join((call.program.name, *call.arguments)),
            command=start if any(files.values()) else f"cd {shlex.quote(repo.folder)} && {start}",
            source=call.line.source,
            files={name: text for name, text in files.items() if text and not name.startswith(("/", ".."))},
            line=call.line,
            is_slow=True,
        )


def _bare(repo: Repository, program: Program) -> Iterator[Attempt]:
    """Yields the program alone and with `serve`, since only its sockets can tell that it is a server."""
    is_likely = bool(application_routes(repo) or documented_urls(repo))
    for words in ([], *([word] for word in subcommands_in(program.help) if _SERVES.fullmatch(word))):
        start = " ".join([f"cd {shlex.quote(repo.folder)} &&", program.command, *words])
        yield Attempt(
            title=" ".join([program.name, *words]), command=start, source=program.source, is_slow=is_likely
        )


def _checks(repo: Repository, attempt: Attempt, launch: Launch, own: Sequence[Candidate]) -> Iterator[Check]:
    if launch.ports:
        yield from served_checks(repo, attempt, launch, own)
    elif attempt.check and launch.status is not None:
        # What the docs promise is checked whatever came of it. What lacks something may be repaired.
        is_worth_it = launch.status == 0 and not is_advice(launch.output)
        if is_worth_it or not attempt.check.guessed or causes_in([launch.output]):
            yield attempt.check


def _pyramid(
    repo: Repository, plan: Plan, programs: Sequence[Program], calls: Sequence[Check], built: Observation
) -> Iterator[Check]:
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
    examples = [check for ecosystem in ecosystems_of(repo) for check in ecosystem.examples(repo, plan, built)]
    # A whole suite is the slowest evidence for Runnable, so it comes last.
    for check in sorted([*calls, *examples], key=lambda check: check.kind == "integration"):
        yield replace(check, before=f"{services_of(plan)}\n{check.before}".strip())
