"""The part of a large suite that is observed first, since the whole may not end in the time that it has."""

import re
from collections.abc import Iterator

from ....reading.repository import Repository
from ..narrowing import narrowed
from ..plan import Plan
from ..rendering import check_of

MIN_FILES = 20
MAX_FILES = 2000
MAX_CHOSEN = 40
_TEST_FILE = re.compile(r"(^|/)test_[^/]*\.py$|_tests?\.(py|go)$|[._-](test|spec)\.[cm]?[jt]s$")
_NAMED_FOR_A_PROGRAM = re.compile(
    r"(?<![a-z])(cli|cmd|commands?|cmdline|main|bin|scripts?|e2e|server)(?![a-z])"
)
_CALLS = re.compile(
    r"subprocess|child_process|execa|CliRunner|\bargv\b|\bmain\(|exec\.Command|TestClient|test_client|supertest"
)


def likely_callers(repo: Repository, plan: Plan) -> Iterator[str]:
    """Yields the suites' commands, narrowed to the test files that seem to call a program or a server."""
    tests = [path for path in repo.paths if _TEST_FILE.search(path)][:MAX_FILES]
    named = [path for path in tests if _NAMED_FOR_A_PROGRAM.search(path)]
    chosen = [*named, *(path for path in tests if path not in named and _CALLS.search(repo.text(path)))]
    if len(tests) < MIN_FILES or len(chosen) > len(tests) / 2:
        return
    paths = [f"{repo.folder}/{path}" for path in chosen[:MAX_CHOSEN]]

    def read(path: str) -> str:
        return repo.text(path.removeprefix(f"{repo.folder}/"))

    for suite in plan.suites:
        if part := narrowed(suite, repo.folder, paths, read):
            yield check_of(plan, part).command
