"""Which of a project's jobs and files is its recipe: the plainest one that runs its tests on Linux."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from msgspec.structs import replace

from .....events.values import Source
from ....reading.ci import linux_jobs, snippets_of
from ....reading.ci.jobs import Job
from ....reading.devcontainers import devcontainer_commands
from ....reading.dockerfiles import dockerfiles
from ....reading.makefiles import makefile_in
from ....reading.repository import Repository
from ....reading.snippet import Snippet
from ..ecosystem import Call, with_role
from .following import RoleOf, calls_of
from .keeping import variables
from .own_programs import runs_own_file

MAX_JOBS_READ = 40
SIDE_JOB = re.compile(
    r"(?<![a-z])(release|publish|deploy|docs?|documentation|doxygen|pages|website|codeql|coverity|sonar\w*"
    r"|lint\w*|\w*fuzz\w*|bench\w*|cross|android|windows|mingw|wasm\w*|(?<!python-)packag\w+|examples?|samples?|demos?"
    r"|contrib|fixtures?|testdata|vendor|third.?party|node_modules)(?![a-z])",
    re.IGNORECASE,
)
# A job or a row of a matrix that tries something other than the everyday set-up.
_UNUSUAL = re.compile(
    r"(?<![a-z])(e2e|end.to.end|integration|acceptance|smoke|long|slow|stress|browsers?|nightly|beta|upstream|downstream|latest.deps"
    r"|min(imal|imum)?|msrv|oldest|lowest|pypy\w*|[atm]san|ubsan|saniti\w+|valgrind|miri|arm\w*|aarch64|i686|32.?bit|musl"
    r"|native|graal\w*|no.?std|no.default|gpu|cuda|docker|bun|deno|typ(es?|ing|echeck)|mypyc?|style|format|perf\w*)(?![a-z])|\d\.\d+.dev",
    re.IGNORECASE,
)
_TEST_FILE = re.compile(r"(?i)(^|/)((unit|run)[-_]?)?(tests?|testing|ci)\.ya?ml$")
_TEST_SCRIPTS = ("scripts/test", "scripts/test.sh", "script/test", "run_tests.sh", "run-tests.sh", "test.sh")


class Recipe(NamedTuple):
    origin: str  # The file, and the job.
    calls: list[Call]  # Up to its last test.


def recipe_of(repo: Repository, role_of: RoleOf, versions: Sequence[str] = ()) -> Recipe | None:
    """Returns the recipe. Of a job's matrix, it takes the row for one of the toolchains' `versions`."""
    top = repo.top

    def read(snippets: list[Snippet]) -> list[Call]:
        calls = [call for snippet in snippets for call in calls_of(top, snippet, role_of)]
        # In a subfolder that the user named, the tests of the rest of the tree are beside the point.
        return [call for call in calls if call.role != "test" or _concerns(call, repo)]

    def recipe(origin: str, calls: list[Call]) -> Recipe:
        return Recipe(origin, [replace(call, env=variables(top, call)) for call in calls])

    for job in _best_first(linux_jobs(top), versions)[:MAX_JOBS_READ]:
        if not is_side_job(job) and with_role(calls := read(snippets_of(top, job)), "test"):
            return recipe(f"{job.path}, job {job.name}", _until_tested(calls))
    # An image is made for much besides tests, so only what it does with the project's own files is taken.
    images = [(file.path, file.recipe) for file in dockerfiles(top)[:1]]
    images += [
        (first.source.path or "", commands)
        for commands in [devcontainer_commands(top)]
        for first in commands[:1]
    ]
    own = (
        (path, [call for call in read(snippets) if call.role or runs_own_file(top, call)])
        for path, snippets in images
    )
    origin, prepared = next(((path, calls) for path, calls in own if calls), ("", list[Call]()))
    for name, text in () if with_role(prepared, "test") else _usual_commands(repo):
        if with_role(calls := read([Snippet(text, Source(path=name), directory=repo.root)]), "test"):
            return recipe(" and ".join(filter(None, [origin, name])), _until_tested([*prepared, *calls]))
    return recipe(origin, prepared) if prepared else None


def everyday_recipes(repo: Repository, role_of: RoleOf) -> Iterator[list[Call]]:
    """Yields the calls of each plain job that runs tests, best first, and then those of the usual command."""
    top = repo.top

    def read(snippets: list[Snippet]) -> list[Call]:
        calls = (call for snippet in snippets for call in calls_of(top, snippet, role_of))
        return [replace(call, env=variables(top, call)) if call.role == "test" else call for call in calls]

    seen: set[object] = set()
    is_tested = False
    for job in sorted(linux_jobs(top), key=_rank):
        snippets = snippets_of(top, job)
        key = tuple((snippet.text, snippet.directory) for snippet in snippets)
        if (
            is_side_job(job)
            or key in seen
            or len(seen) == MAX_JOBS_READ
            or (is_tested and any(_rank(job)[:2]))
        ):
            continue
        seen.add(key)
        if with_role(calls := read(snippets), "test"):
            is_tested = True
            yield calls
    for name, text in _usual_commands(repo):
        if with_role(calls := read([Snippet(text, Source(path=name), directory=repo.root)]), "test"):
            yield calls
            return


def is_side_job(job: Job) -> bool:
    return "test" not in job.name.lower() and bool(SIDE_JOB.search(_name(job)) or is_side_file(job.path))


def _name(job: Job) -> str:
    """Returns a job's name, less a word that cannot be true of it: no pull request makes a release."""
    is_misnamed = job.trigger == "pull request" and _TEST_FILE.search(job.path)
    return re.sub(r"(?i)release|publish|deploy", "", job.name) if is_misnamed else job.name


def is_side_file(path: str | None) -> bool:
    return bool(
        path and SIDE_JOB.search(path) and not re.search(r"(?<![a-z])(tests?|ci|build)\W[^/]*$", path)
    )


def _best_first(jobs: Sequence[Job], versions: Sequence[str]) -> list[Job]:
    places = {(job.path, job.name): at for at, job in enumerate(jobs)}
    ours = re.compile(rf"(?<!\S)({'|'.join(map(re.escape, versions)) or '(?!)'})(\.[\dx]+)*(?!\S)")
    return sorted(
        jobs, key=lambda job: (_rank(job), places[job.path, job.name], not ours.search(job.variant))
    )


def _rank(job: Job) -> tuple[int, ...]:
    story = f"{job.path.rpartition('/')[2]} {_name(job)} {job.variant}"
    oddities = len(_UNUSUAL.findall(story)) + len(SIDE_JOB.findall(story))
    is_test, is_plain = (re.search(name, job.name, re.I) for name in ("test|unit", "linux|ubuntu|build|gcc"))
    return (
        job.trigger == "occasion",
        oddities,
        job.trigger == "push",
        not is_test,
        not re.search(r"(?i)test|\bci\b", job.path),
        not is_plain,
        not _TEST_FILE.search(job.path),
    )


def _concerns(call: Call, repo: Repository) -> bool:
    return f"{call.folder}/".startswith(f"{repo.folder}/")


def _until_tested(calls: list[Call]) -> list[Call]:
    """What follows the tests cannot matter to them. A conditional test counts only if none is sure."""
    is_sure = any(call.text for call in with_role(calls, "test"))
    calls = [call for call in calls if call.text or not is_sure or call.role != "test"]
    return calls[: max(at for at, call in enumerate(calls) if call.role == "test") + 1]


def _usual_commands(repo: Repository) -> Iterator[tuple[str, str]]:
    """What a contributor would type, by the file that offers it."""
    yield repo.first("tox.ini", "tox.toml") or "pyproject.toml", "tox"
    yield "noxfile.py", "nox"
    if makefile := makefile_in(repo, ""):
        yield from (
            (makefile.path, f"make {goal}") for goal in ("test", "tests", "check") if goal in makefile.rules
        )
    yield from ((path, f"bash {path}") for path in _TEST_SCRIPTS if repo.has(path))
