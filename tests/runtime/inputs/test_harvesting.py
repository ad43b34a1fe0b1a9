"""Finding candidates in a history, and their statements on a loopback stand-in for GitHub."""

import time
from datetime import datetime

import pytest
from heragent.events.errors import BadInput
from heragent.events.values import Target
from heragent.runtime.adapters.git.sources import GitSources
from heragent.runtime.adapters.github import GitHub
from heragent.runtime.inputs.bugs import bug_fixed_by, named_bugs
from heragent.runtime.inputs.harvesting import harvest_bugs
from support.git_repositories import commit, git
from support.model_server import ModelServer, Raw

pytestmark = pytest.mark.anyio
NOBODY = GitHub("", None)


@pytest.fixture
def pond(tmp_path):
    """The ids of a plain fix and of a merged one."""
    folder = tmp_path / "ann+pond"
    commit(folder, {"pond.py": "1\n", "tests/test_pond.py": "1\n"})
    commit(folder, {"pond.py": "2\n"})
    plain = commit(folder, {"pond.py": "3\n", "tests/test_pond.py": "3\n"})
    git(folder, "checkout", "-qb", "side")
    commit(folder, {"pond.py": "4\n"})
    commit(folder, {"tests/test_pond.py": "4\n"})
    git(folder, "checkout", "-q", "main")
    git(
        folder,
        "merge",
        "--no-ff",
        "side",
        "-m",
        "Merge pull request #2 from bo/side\n\nCount right\n\nSigned-off-by: Test",
    )
    merge = git(folder, "rev-parse", "HEAD")
    commit(folder, {"tests/test_pond.py": "5\n", "README.md": "5\n"})
    return plain, merge


async def harvest(tmp_path, since=None, limit=99, known=(), github=NOBODY):
    target = Target(
        name="ann/pond", url="https://github.com/ann/pond", mirror=f"{tmp_path}/{{owner}}+{{repo}}"
    )
    return await harvest_bugs([target], since, limit, known, GitSources(tmp_path / "home"), github)


async def test_commits_and_merges_that_change_code_and_tests_are_candidates_oldest_first(tmp_path, pond):
    plain, merge = await harvest(tmp_path)
    assert (plain.fix, merge.fix, merge.target.ref) == (*pond, pond[0])
    assert (merge.target.name, merge.problem) == (f"ann__pond-{pond[1][:10]}", "Count right\n\n\nChange\n")
    reasons = [*plain.passed_over.values(), *merge.passed_over.values()]
    assert reasons == ["it changes no code", "it changes no test", "it changes no code"]
    assert [bug.fix for bug in await harvest(tmp_path, limit=2)] == [pond[1]]
    assert [bug.fix for bug in await harvest(tmp_path, known={pond[1]})] == [pond[0]]
    assert await harvest(tmp_path, since=datetime(2024, 5, 2)) == []


async def test_the_linked_issue_or_else_the_pull_request_is_the_statement_and_a_rate_limit_is_waited_for(
    tmp_path, pond
):
    limits = [Raw({}, 403, {"x-ratelimit-remaining": "0", "x-ratelimit-reset": int(time.time()) - 5})]
    pages = {
        f"commits/{pond[0]}/pulls": [
            {"title": "Tidy", "body": "<!-- template -->It was wrong.", "merged_at": "x"}
        ],
        f"commits/{pond[1]}/pulls": [{"title": "Use len", "body": "Fixes #7, closes #8", "merged_at": "x"}],
        "issues/7": {"title": "Frogs are miscounted", "body": "Two\r\nare one."},
    }

    def answer(seen):
        page = pages.get(seen.path.removeprefix("/repos/ann/pond/"))
        return limits.pop() if limits else Raw(page) if page else Raw({}, 404)

    with ModelServer(answer) as server:
        bugs = await harvest(tmp_path, github=GitHub(server.url, "token"))
    assert [bug.problem for bug in bugs] == [
        "Tidy\n\nIt was wrong.\n",
        "Frogs are miscounted\n\nTwo\nare one.\n",
    ]
    assert {seen.headers["authorization"] for seen in server.seen} == {"Bearer token"}


async def test_a_refused_token_is_named(tmp_path, pond):
    with ModelServer(lambda seen: Raw({}, 401)) as server, pytest.raises(BadInput, match="refused the token"):
        await harvest(tmp_path, github=GitHub(server.url, "token"))


async def test_a_pull_requests_diff_comes_through_the_api(tmp_path):
    with ModelServer(lambda seen: Raw("--- a/a.py\n+++ b/a.py\n@@ -1 +1 @@\n-1\n+2\n")) as server:
        github, sources = GitHub(server.url, "token"), GitSources(tmp_path)
        bug = await bug_fixed_by(
            "https://github.com/ann/pond/pull/3", Target(name="a"), sources, tmp_path, github
        )
    assert b"+2" in bug.patch
    assert (server.seen[0].path, server.seen[0].headers["accept"]) == (
        "/repos/ann/pond/pulls/3",
        "application/vnd.github.diff",
    )


async def test_two_fixes_are_two_bugs(tmp_path, pond):
    bugs = await named_bugs(
        str(tmp_path / "ann+pond"), pond, None, None, GitSources(tmp_path / "home"), NOBODY
    )
    assert [bug.fix for bug in bugs] == list(pond) and len({bug.target.name for bug in bugs}) == 2
