"""Which calls of a project's programs are tried, in which round, and the checks that come of them."""

import posixpath
import re
import shlex
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from itertools import islice
from typing import TypeVar

from msgspec.structs import replace

from .....events.observations import Launch, Observation
from .....events.planning import MiningFinished
from .....events.values import Check
from ....observing.advice import is_advice
from ....observing.causes import causes_in
from ....observing.questions import Start, ask_what_happens
from ....reading.docs import code_blocks
from ....reading.repository import Repository
from ..ecosystem import Program
from ..plan import Plan
from ..rendering import services_of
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
from .invocations import Invocation, invocations, is_for_work
from .replays import is_plain, replay_attempts
from .requests import LOCAL_URL, answer_in, application_routes, documented_urls
from .samples import FILE_NAME, MARKER, files_before, repository_files
from .servers import (
    candidates_for,
    deployed_attempts,
    ignores_its_input,
    promised_routes,
    routes_for,
    served_checks,
)

MAX_CHECKS = 8  # Each costs a container.
MAX_ADVISED = 2
MAX_SERVERS = 4  # Each is started a second time, under a tracer.
_ADVICE = re.compile(r"(?i)\b(?:pass|use|add|specify|with) (?:the )?['\"`]?(--[a-z][\w-]+)(?![=\w-])")
_SERVES = re.compile(r"serve|server|runserver|run|dev|start|web|http")
_APPLICATION = re.compile(r"([a-z_]\w*):[a-z_]\w*")  # A Python module, and the object in it to serve.
T = TypeVar("T")
Rounds = Generator[MiningFinished, Observation, T]
Found = list[tuple[Attempt, Launch]]
Made = list[tuple[str, list[Check]]]  # Each attempt's title, with its checks.


def asking(question: Check) -> MiningFinished:
    return MiningFinished(checks=(), question=question)


def try_calls(
    repo: Repository,
    plan: Plan,
    programs: Sequence[Program],
    propose: Callable[[Sequence[Check]], Iterable[Check]],
) -> Rounds[tuple[Found, Made, list[Check]]]:
    """Returns what each call did, the checks that came of it, and those that have been proposed already.

    Each call costs a start of the program, so the guesses wait until the likely calls have come to nothing.
    """
    attempts = attempts_for(repo, programs)
    likely = list(filter(_is_likely, attempts))
    found = yield from _launched(repo, plan, likely, MiningFinished(checks=()))
    asked = _usable([each for each in found if not each[1].status])
    made = yield from _with_checks(repo, plan, asked)
    sure = first_few([one for checks in made.values() for one in checks if not is_last_resort(one)])
    rest = [*(one for one in attempts if one not in likely), *islice(_as_advised(found), MAX_ADVISED)]
    proposed = list(propose(sure)) if sure and rest else []
    waiting = MiningFinished(checks=tuple(proposed), can_wait=bool(proposed))
    more = yield from _launched(repo, plan, rest, waiting)
    guessed = [each for each in more if each[0] in attempts]
    advised = list(islice(_as_advised(guessed), MAX_ADVISED))
    more += yield from _launched(repo, plan, advised, MiningFinished(checks=()))
    found = _usable(sorted([*found, *more], key=lambda each: [*attempts, each[0]].index(each[0])))
    made |= yield from _with_checks(repo, plan, [each for each in found if each not in asked])
    return found, [(one.title, made[one.key]) for one, _ in found], proposed


def _is_likely(attempt: Attempt) -> bool:
    """A call that the docs give a marked input is among these, since it can discredit a server's answers."""
    is_promised = attempt.check and not attempt.check.guessed
    return bool(attempt.is_slow or is_promised or promised_routes(attempt))


def is_last_resort(check: Check) -> bool:
    return bool(check.guessed) and check.kind in ("cli", "integration")


def _launched(
    repo: Repository, plan: Plan, attempts: Sequence[Attempt], meanwhile: MiningFinished
) -> Rounds[Found]:
    if not attempts:
        return []
    starts = [_start(repo, attempt) for attempt in attempts]
    tried = yield replace(meanwhile, question=ask_what_happens(starts, MARKER, services_of(plan)))
    launches = {launch.key: launch for launch in tried.launches}
    return [(one, launches[one.key]) for one in attempts if one.key in launches]


def _usable(found: Found) -> Found:
    # Only a marked input shows in a server's answer, so a server that took one needs no other.
    marked = {one.title for one, launch in found if launch.ports and _is_marked(one)}
    found = [(one, launch) for one, launch in found if one.title not in marked or _is_marked(one)]
    if any(ignores_its_input(attempt, launch) for attempt, launch in found):
        found = [(attempt, replace(launch, answers=())) for attempt, launch in found]
    return sorted(found, key=lambda each: bool(each[1].status))  # What has just failed can wait.


def _is_marked(attempt: Attempt) -> bool:
    return any(MARKER in text for text in attempt.files.values())


def _with_checks(repo: Repository, plan: Plan, found: Found) -> Rounds[dict[str, list[Check]]]:
    """Returns the checks of each attempt, by its key."""
    servers = [(one, asked) for one, launch in found if (asked := candidates_for(repo, one, launch))]
    servers = servers[:MAX_SERVERS]
    authors = (yield asking(ask_who_answers(servers, services_of(plan)))) if servers else Observation()
    own = {attempt.key: not_stock(attempt, asked, authors) for attempt, asked in servers}
    return {one.key: list(_checks(repo, one, launch, own.get(one.key, ()))) for one, launch in found}


def distinct(programs: Sequence[Program]) -> list[Program]:
    """Returns the programs without `python -m tool`, which is usually `tool` again."""
    by_name = {program.name.rpartition(" ")[2].replace("_", "-"): program for program in reversed(programs)}
    return [program for program in programs if program in by_name.values()]


def first_few(checks: Sequence[Check]) -> list[Check]:
    """Returns the checks of the first few calls. A call on two kinds of input counts once."""
    calls = [(check.command, check.server) for check in checks]
    kept = list(dict.fromkeys(calls))[:MAX_CHECKS]
    return [check for check, call in zip(checks, calls, strict=True) if call in kept]


def _start(repo: Repository, attempt: Attempt) -> Start:
    command = f"{attempt.before}\n{attempt.command}".strip()
    return Start(attempt.key, command, attempt.files, routes_for(repo, attempt), attempt.is_slow)


def _as_advised(found: Sequence[tuple[Attempt, Launch]]) -> Iterator[Attempt]:
    """Yields each server that would not start, with the option that it asked for."""
    for attempt, launch in found:
        advice = _ADVICE.search(launch.output) if launch.status and not attempt.check else None
        if advice and is_for_work(option := advice[1]):
            yield replace(attempt, title=f"{attempt.title} {option}", command=f"{attempt.command} {option}")


def attempts_for(repo: Repository, programs: Sequence[Program]) -> list[Attempt]:
    """Returns the calls to try, best evidence first. Each kind has a quota, so none crowds out the rest."""
    calls = invocations(repo, programs)
    main = distinct(programs)[:2]
    kinds: list[tuple[int, Iterable[Attempt]]] = [
        (3, deployed_attempts(repo, programs)),
        (6, replay_attempts(repo, calls)),
        (3, _as_documented(repo, calls)),
        (3, sequence_attempts(calls)),
        (20, file_attempts(repo, calls)),
        (2, generator_attempts(calls)),
        (4, operand_attempts(calls)),
        (3, (attempt for program in main for attempt in _bare(repo, program))),
        (12, (attempt for program in main for attempt in guessed_attempts(repo, program, calls))),
    ]
    chosen: dict[str, Attempt] = {}
    for quota, attempts in kinds:
        for attempt in islice((one for one in attempts if one.key not in chosen), quota):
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
        served = [f"{found[1]}.py" for found in map(_APPLICATION.fullmatch, call.words) if found]
        is_likely = is_visited(call) or any(
            _SERVES.fullmatch(word) or "port" in word.lower() for word in call.words
        )
        is_likely = is_likely or any(repository_files(repo, name) for name in served)
        if not is_likely or not call.is_work or call.feed or not is_plain(("cat", *call.arguments)):
            continue
        files = files_before(repo, call.line, 4) if call.line.block >= 0 else {}
        for name in (posixpath.normpath(word) for word in call.words if FILE_NAME.fullmatch(word)):
            texts = (repo.text(path) for path in repository_files(repo, name))
            files.setdefault(
                name, files_before(repo, call.line).get(name) or next(filter(answer_in, texts), "")
            )
        for name in served:
            texts = (repo.text(path) for path in repository_files(repo, name))
            files.setdefault(name, files_before(repo, call.line).get(name) or next(texts, ""))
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
