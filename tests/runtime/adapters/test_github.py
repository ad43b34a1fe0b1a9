"""GitHub's API, as a stand-in on loopback answers it."""

from types import SimpleNamespace

import pytest
from heragent.events.errors import BadInput, InfrastructureError
from heragent.events.values import Target
from heragent.runtime.adapters import github as adapter
from heragent.runtime.adapters.choosing import Host
from heragent.runtime.adapters.git.sources import GitSources
from heragent.runtime.adapters.github import GitHub
from heragent.runtime.inputs.bug_reports import read_report
from heragent.runtime.inputs.harvesting import harvest_bugs
from heragent.runtime.inputs.settings import load_settings
from support.git_repositories import commit, serving
from support.model_server import ModelServer, Raw, in_turn
from support.scripted import Scenario
from support.tasks import buggy, bugs_of, reproduce

pytestmark = pytest.mark.anyio
BEFORE, FIXED, AFTER = "2024-04-01T12:00:00Z", "2024-05-01T12:00:00Z", "2024-06-01T12:00:00Z"
ISSUE = {"title": "Frogs are miscounted", "node_id": "I_1", "created_at": BEFORE, "updated_at": BEFORE}


@pytest.fixture
def waits(monkeypatch):
    """The pauses that the adapter asks for, none of which is taken."""
    asked = []

    async def sleep(seconds):
        asked.append(round(seconds))

    monkeypatch.setattr(adapter, "anyio", SimpleNamespace(sleep=sleep))
    return asked


def site(pages):
    return ModelServer(lambda seen: Raw(pages[seen.path]) if seen.path in pages else Raw({}, 404))


async def statement(server, message="Fixes #12"):
    return await GitHub(server.url, "token").statement("ann/pond", None, message, FIXED)


async def harvest(tmp_path, server, limit=99, known=()):
    target = Target(name="ann/pond", url="https://github.com/ann/pond", mirror=f"{tmp_path}/{{repo}}")
    sources = GitSources(tmp_path / "home")
    return await harvest_bugs([target], None, limit, known, sources, GitHub(server.url, "token"))


@pytest.mark.parametrize(
    ("message", "repository"),
    [
        ("Fixes ann/pond#12", "ann/pond"),
        ("closes: Ann/Pond#12, and fixes #12", "ann/pond"),
        ("Resolves bo/tracker#12.", "bo/tracker"),
        ("fix GH-12", "ann/pond"),
        ("Fixes https://github.com/bo/tracker/issues/12", "bo/tracker"),
        ("Fixes [#12](https://github.com/bo/tracker/issues/12)", "bo/tracker"),
        ("Fixes https://elsewhere.example/ann/pond/issues/12", None),
        ("See ann/pond#12", None),
    ],
)
async def test_an_issue_is_found_however_it_is_named(message, repository):
    with site({f"/repos/{repository}/issues/12": ISSUE}) as server:
        found = await statement(server, message)
    assert found.text == ("Frogs are miscounted\n" if repository else message)
    assert len(server.seen) == bool(repository)


@pytest.mark.parametrize(
    ("fault", "pauses"),
    [
        (Raw({"message": "You have exceeded a secondary rate limit."}, 403), [60, 120]),
        (Raw({}, 403, {"retry-after": 30}), [30, 30]),
        (Raw({}, 429), [60, 120]),
        (Raw("Bad gateway", 502), [1, 2]),
        (None, [1, 2]),
    ],
)
async def test_a_limit_is_waited_for_and_a_fault_is_tried_again(waits, fault, pauses):
    with ModelServer(in_turn(fault, fault, Raw(ISSUE))) as server:
        assert (await statement(server)).text == "Frogs are miscounted\n"
    assert waits == pauses


async def test_a_fault_that_lasts_is_never_taken_for_a_deleted_issue(waits):
    with ModelServer(in_turn(Raw({}, 502))) as server, pytest.raises(InfrastructureError, match="502"):
        await statement(server)
    with ModelServer(in_turn(Raw("<html>"))) as server, pytest.raises(BadInput, match="/api/v3"):
        await statement(server)


async def test_a_token_without_the_permission_is_named(waits, caplog):
    with ModelServer(in_turn(Raw({"message": "Resource not accessible"}, 403))) as server:
        assert (await statement(server, "Fixes bo/shut#1")).text == "Fixes bo/shut#1"
    assert "may not read the issues or pull requests of bo/shut" in caplog.text and not waits


def edits(edited=None, renamed=None):
    renames = [{"createdAt": renamed}] if renamed else []
    return {"data": {"node": {"lastEditedAt": edited, "timelineItems": {"nodes": renames}}}}


@pytest.mark.parametrize(
    ("times", "answer", "is_marked"),
    [
        ({}, None, False),
        ({"updated_at": AFTER}, edits(), False),  # Someone only commented.
        ({"updated_at": AFTER}, edits(BEFORE, BEFORE), False),
        ({"updated_at": AFTER}, edits(AFTER), True),
        ({"updated_at": AFTER}, edits(renamed=AFTER), True),
        ({"updated_at": AFTER}, {"data": None, "errors": []}, True),
        ({"updated_at": AFTER, "created_at": AFTER}, edits(), True),
    ],
)
async def test_text_from_after_the_fix_is_marked(tmp_path, times, answer, is_marked):
    commit(tmp_path / "pond", {"pond.py": "1\n"})
    fix = commit(tmp_path / "pond", {"pond.py": "2\n", "tests/test_pond.py": "2\n"})
    pages = {
        f"/repos/ann/pond/commits/{fix}/pulls": [{"body": "Fixes #12", "merged_at": FIXED}],
        "/repos/ann/pond/issues/12": ISSUE | times,
        "/graphql": answer,
    }
    with site(pages) as server:
        [bug] = await harvest(tmp_path, server)
    dated = bugs_of(["2024-05-01"])[0]._replace(is_edited_after_fix=bug.is_edited_after_fix)
    [result] = reproduce(tmp_path / "batch", Scenario(behave=buggy), bugs=[dated])
    assert ("statement_edited_after_fix" in result["reproduction"]["marks"]) == is_marked


@pytest.mark.parametrize(
    "changes",
    [
        [{"tests/test_a.py": "a\n"}, {"pond.py": "a\n"}, {"README.md": "a\n"}],
        [{"pond.py": "0\n", "tests/test_a.py": "a\n"}, {"pond.py": "a\n", "tests/test_b.py": "b\n"}],
    ],
)
async def test_a_rebased_pull_request_is_one_task(tmp_path, changes):
    folder = tmp_path / "pond"
    commit(folder, {"pond.py": "1\n"})
    base = commit(folder, {"README.md": "1\n"})
    rebased = [commit(folder, files) for files in changes]
    squashed = commit(folder, {"pond.py": "z\n", "tests/test_z.py": "z\n"})
    pages = {
        f"/repos/ann/pond/commits/{one}/pulls": [
            {"number": number, "title": f"Pull {number}", "merged_at": FIXED, "merge_commit_sha": ids[-1]}
        ]
        for number, ids in enumerate((rebased, [squashed]), 1)
        for one in ids
    }
    with site(pages) as server:
        whole, last = await harvest(tmp_path, server)
        cut_short, _ = await harvest(tmp_path, server, limit=len(changes))
        assert await harvest(tmp_path, server, known={whole.fix, last.fix}) == []
    assert (whole.target.ref, whole.fix, whole.problem) == (base, rebased[-1], "Pull 1\n")
    assert b"-1\n+a\n" in whole.patch and b"test_a.py" in whole.test_patch
    assert (cut_short.target.ref, cut_short.patch) == (base, whole.patch)
    assert (last.target.ref, last.fix, last.problem) == (rebased[-1], squashed, "Pull 2\n")


@pytest.mark.parametrize(
    ("api", "url", "repository"),
    [
        ("https://git.example/api/v3/", "https://git.example/ann/pond.git", "ann/pond"),
        ("https://git.example/api/v3", "git@git.example:ann/pond", "ann/pond"),
        ("https://git.example/api/v3", "https://github.com/ann/pond", None),
        ("https://api.acme.ghe.com", "acme@acme.ghe.com:ann/pond.git", "ann/pond"),
        ("https://api.github.com", "ssh://git@github.com/ann/pond", "ann/pond"),
        ("https://api.github.com", "https://git.example/ann/pond", None),
    ],
)
def test_an_api_is_asked_only_about_its_own_site(api, url, repository):
    assert GitHub(api, "token").repository_of(Target(name="pond", url=url)) == repository


async def test_an_enterprise_server_gets_the_token_for_its_issues_and_clones(tmp_path):
    with site({"/api/v3/repos/ann/pond/issues/12": ISSUE}) as server:
        github = GitHub(f"{server.url}/api/v3", "token")
        report = await read_report(f"{server.url}/ann/pond/issues/12", tmp_path, github)
        found = await github.statement("ann/pond", None, f"Fixes {server.url}/ann/pond/issues/12", FIXED)
    assert report == found.text == "Frogs are miscounted\n"
    assert github.page_at("https://github.com/ann/pond/pull/3").github.token is None

    tip = commit(tmp_path / "served/ann/pond", {"pond.py": "1\n"})
    with serving(tmp_path / "served") as server:
        server.password = "enterprise-token"
        given = {"GITHUB_TOKEN": server.password, "HERAGENT_GITHUB_API_URL": f"{server.url}/api/v3"}
        host = Host(settings=load_settings({}, given | {"HOME": str(tmp_path)}, tmp_path))
        checkout = await host.sources().checkout(Target(name="pond", url=f"{server.url}/ann/pond"))
    assert checkout.commit == tip
