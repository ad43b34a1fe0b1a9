"""The commits of a history that may be tasks: those that change both code and tests."""

import itertools
import re
from collections.abc import Collection, Sequence
from datetime import datetime

from msgspec.structs import replace

from ...agents.judging.integrity.places import role
from ...agents.tasks.diffs import BadDiff, parse
from ...agents.tasks.splitting import is_test, split
from ...events.errors import BadInput
from ...events.values import Target
from ..adapters.git.changes import Commit, Past
from ..adapters.git.sources import GitSources
from ..adapters.github import GitHub
from .bugs import Bug, at_top

MAX_COMMITS = 100_000
MAX_FILES = 100
MAX_FIX_BYTES = 1 << 20
ID_DIGITS = 10
_NOT_CODE = re.compile(r"(?i)^(\.\w+|docs?|examples?|bench\w*|website)/")
_TRAILER = re.compile(
    r"(?im)^([\w-]+-by|change-id|cc):.*\n?|^Merge (pull request|branch|remote-tracking) .*\n*"
)
_NO_TEST, _NO_CODE, _TOO_LARGE = "it changes no test", "it changes no code", "it is too large"


async def harvest_bugs(
    targets: Sequence[Target],
    since: datetime | None,
    limit: int,
    known: Collection[str],
    sources: GitSources,
    github: GitHub,
) -> list[Bug]:
    """`known` are fixes that the batch has. Repositories take turns, so that their set-ups overlap."""
    found = [await _bugs_of(at_top(target), since, limit, known, sources) for target in targets]
    bugs = [bug for bug in itertools.chain(*itertools.zip_longest(*found)) if bug]
    return [
        bug._replace(
            problem=await github.statement(bug.target.url or "", bug.fix or "", bug.problem) or bug.problem
        )
        for bug in bugs
    ]


async def _bugs_of(
    target: Target, since: datetime | None, limit: int, known: Collection[str], sources: GitSources
) -> list[Bug]:
    """The oldest first: a task may use the set-up of an earlier commit, never that of a later one."""
    bugs: list[Bug] = []
    passed_over: dict[str, str] = {}
    async with sources.past(target, target.ref) as past:
        for commit in reversed(await past.commits(since, limit)):
            if commit.id in known:
                continue
            found = _why_not(commit, target.subfolder) or await _bug_of(target, commit, past)
            if isinstance(found, str):
                passed_over[commit.id[:ID_DIGITS]] = found
            else:
                bugs.append(found._replace(passed_over=passed_over))
                passed_over = {}
    if bugs:
        bugs[-1] = bugs[-1]._replace(passed_over=(bugs[-1].passed_over or {}) | passed_over)
    return bugs


def _why_not(commit: Commit, subfolder: str | None) -> str | None:
    paths = [path for path in commit.paths if path.startswith(f"{subfolder}/" if subfolder else "")]
    code = [
        path
        for path in paths
        if not is_test(path) and role(path) == "source code" and not _NOT_CODE.match(path)
    ]
    if not code:
        return _NO_CODE
    if not any(is_test(path) or path.endswith(".rs") for path in paths):
        return _NO_TEST
    return _TOO_LARGE if len(commit.paths) > MAX_FILES else None


async def _bug_of(target: Target, commit: Commit, past: Past) -> Bug | str:
    try:
        change = await past.change(commit.id, commit.id)
        if len(change.patch) > MAX_FIX_BYTES:
            return _TOO_LARGE
        tests, code = split(parse(change.patch))
    except (BadInput, BadDiff):
        return "its files cannot be had"
    if not (tests and code):
        return _NO_CODE if tests else _NO_TEST
    name = f"{target.name.partition('@')[0].replace('/', '__')}-{commit.id[:ID_DIGITS]}"
    message = change.message.decode(errors="replace")
    return Bug(
        target=replace(target, name=name, ref=change.parent),
        fix=commit.id,
        patch=code,
        test_patch=tests,
        problem=f"{_TRAILER.sub('', message).strip() or message.strip()}\n",
        instance_id=name,
        created_at=change.committed_at,
    )
