import hashlib
import shutil
import socket
import subprocess
import sys
import threading
from pathlib import Path

import anyio
import pytest
from heragent.events.errors import BadInput, InfrastructureError
from heragent.events.values import Target
from heragent.runtime.adapters.git import small_git
from heragent.runtime.adapters.git import sources as sources_module
from heragent.runtime.adapters.git.addresses import submodule_url
from heragent.runtime.adapters.git.clones import Clones
from heragent.runtime.adapters.git.sources import GitSources
from support.git_repositories import add_submodule, commit, git, serving, write

pytestmark = pytest.mark.anyio
TOKEN = "ghp_onlyForTheTestServer123"


@pytest.fixture
def origin(server):
    commit(server.root / "acme/tool", {"version": "1"}, tag="v1.0")
    return server.root / "acme/tool"


@pytest.fixture
def url(server, origin):
    return f"{server.url}/acme/tool"


@pytest.mark.parametrize("filters", [True, False])
async def test_every_kind_of_ref_is_found(server, origin, url, take, filters):
    server.filters = filters
    first = git(origin, "rev-parse", "HEAD")
    second = commit(origin, {"version": "2"}, tag="2.0")
    git(origin, "branch", "release/2")
    git(origin, "checkout", "-q", "--detach")
    proposed = commit(origin, {"version": "proposed"})
    git(origin, "update-ref", "refs/pull/7/head", proposed)
    hidden = commit(origin, {"version": "hidden"})
    git(origin, "checkout", "-q", "main")
    third = commit(origin, {"version": "3"})
    wanted = {None: third, "release/2": second, "v1.0": first, "1.0": first, "v2.0": second}
    wanted |= {first[:6]: first, second[:7].upper(): second, proposed[:7]: proposed, hidden: hidden}
    for ref, expected in (wanted | {"pull/7/head": proposed}).items():
        checkout, tree = await take(url, ref=ref)
        assert (checkout.commit, tree.paths) == (expected, ["version"]), ref


async def test_a_branch_is_refreshed_and_a_commit_needs_no_network(server, origin, url, take):
    first, _ = await take(url, ref="main")
    moved = commit(origin, {"version": "2"})
    assert (await take(url, ref="main"))[0].commit == (await take(url))[0].commit == moved
    server.requests.clear()
    assert (await take(url, ref=first.commit[:7]))[0] == first
    assert not server.requests


async def test_the_tree_knows_its_version_and_nothing_of_the_future(origin, url, take):
    git(origin, "checkout", "-q", "-b", "side")
    commit(origin, {"side": "1"})
    git(origin, "checkout", "-q", "main")
    commit(origin, {"version": "1.1"}, tag="v1.1")
    git(origin, "merge", "-q", "--no-edit", "side")
    for number in range(12):
        pinned = commit(origin, {"version": f"1.1.{number}"})
    past, described = git(origin, "rev-list", "HEAD"), git(origin, "describe", "--tags")
    commit(origin, {"version": "future"}, tag="v2.0")
    future = git(origin, "rev-list", "--objects", "--no-object-names", "v2.0", f"^{pinned}").split()

    checkout, tree = await take(url, ref=pinned)
    assert checkout.describe == git(tree.folder, "describe", "--dirty") == described
    assert git(tree.folder, "rev-list", "HEAD") == past
    assert git(tree.folder, "tag").split() == ["v1.0", "v1.1"]
    stored = git(tree.folder, "cat-file", "--batch-all-objects", "--batch-check=%(objectname)").split()
    assert not set(future) & set(stored)
    assert (
        git(tree.folder, "status", "--porcelain")
        == git(tree.folder, "fsck")
        == git(tree.folder, "remote")
        == ""
    )
    assert git(tree.folder, "log", "--format=%H", "--", "side") == git(origin, "rev-parse", "side")
    assert "+1.1.11" in git(tree.folder, "show")


async def test_files_are_as_committed_whatever_the_user_has_configured(
    origin, url, take, user_home, tmp_path
):
    write(user_home, {".gitconfig": "[core]\nautocrlf = true\n", ".config/git/attributes": "* eol=crlf\n"})
    content = {"unix": b"a\n", "dos": b"a\r\n", "against.txt": b"a\r\n", "unexported": b"$Format:%H$\n"}
    commit(origin, content)
    commit(origin, {".gitattributes": "*.txt text\nunexported export-ignore export-subst\n"})
    _, tree = await take(url)
    assert {path: tree.read(path, 99) for path in content} == content
    moved = shutil.copytree(tree.folder, tmp_path / "moved", copy_function=shutil.copy)
    assert git(moved, "status", "--porcelain") == ""


@pytest.mark.parametrize("over", ["disk", "http"])
async def test_a_file_that_the_mirror_lacks_is_a_warning(server, origin, take, over):
    commit(origin, {"big.bin": "too large to mirror"})
    blob = git(origin, "rev-parse", "HEAD:big.bin")
    (origin / ".git/objects" / blob[:2] / blob[2:]).unlink()
    mirror = f"{server.root if over == 'disk' else server.url}/{{owner}}/{{repo}}"
    checkout, tree = await take("https://github.com/acme/tool", mirror=mirror)
    assert tree.paths == ["version"]
    assert "big.bin" in checkout.warnings[0]
    assert checkout.absent_files == ("big.bin",)
    assert git(tree.folder, "status", "--porcelain") == ""


async def test_submodules_come_through_the_mirror_or_are_warned_of(server, origin, take, tmp_path):
    inner = commit(server.root / "other/inner", {"inner.c": ""})
    commit(server.root / "acme/lib", {"lib.c": "pinned"})
    pinned = add_submodule(server.root / "acme/lib", "inner", "git@github.com:other/inner.git", inner)
    commit(server.root / "acme/lib", {"lib.c": "later"})
    private = commit(tmp_path / "private", {"secret": ""})
    add_submodule(origin, "deps/lib", "../lib.git", pinned)
    add_submodule(origin, "gone", f"{server.url}/no/such", inner)
    add_submodule(origin, "host", str(tmp_path / "private"), private)
    checkout, tree = await take("https://github.com/acme/tool", mirror=server.url + "/{owner}/{repo}")
    assert [path for path in tree.paths if ".git" not in path] == [
        "deps/lib/inner/inner.c",
        "deps/lib/lib.c",
        "version",
    ]
    assert tree.read("deps/lib/lib.c", 99) == b"pinned"
    assert [warning.split()[2] for warning in checkout.warnings] == ["gone", "host"]
    assert git(tree.folder, "status", "--porcelain") == ""


async def test_a_folders_submodules_are_copied_as_they_stand_or_else_fetched(origin, url, take, tmp_path):
    project = tmp_path / "project"
    commit(project, {"a": ""})
    git(project, "submodule", "add", "-q", origin, "present")
    add_submodule(project, "absent", url, git(origin, "rev-parse", "HEAD"))
    assert not (await take(project))[0].dirty
    write(project, {"present/version": "edited"})
    checkout, tree = await take(project)
    assert (tree.read("present/version", 9), tree.read("absent/version", 9)) == (b"edited", b"1")
    assert (checkout.dirty, checkout.warnings) == (True, ())


@pytest.mark.parametrize(
    ("url", "parent", "expected"),
    [
        ("../b.git", "https://example.org/g/a.git", "https://example.org/g/b.git"),
        ("../../h/b", "git@example.org:g/a", "git@example.org:h/b"),
        ("git://github.com/g/b.git", None, "https://github.com/g/b"),
        ("https://me:pass@example.org/g/b", None, "https://example.org/g/b"),
        ("../b", "/srv/a", None),
        ("../b", "file:///srv/a", None),
        ("file:///srv/b", None, None),
        ("ext::program", None, None),
        ("--upload-pack=x@y:z", None, None),
        ("ssh://-oProxyCommand=x/y", None, None),
    ],
)
def test_a_submodule_is_always_on_a_server(url, parent, expected):
    assert submodule_url(url, parent) == expected


async def test_the_token_is_used_and_stored_nowhere(server, url, take, tmp_path, user_home):
    write(user_home, {".gitconfig": "[credential]\nhelper = store\n"})
    server.password = TOKEN
    with pytest.raises(BadInput, match="--github_token") as refusal:
        await take(url, GitSources(tmp_path / "home", "wrong-token", token_host=server.url))
    assert "wrong-token" not in str(refusal.value)
    _, tree = await take(url, GitSources(tmp_path / "home", TOKEN, token_host=server.url))
    assert tree.paths == ["version"]
    assert not [
        path for path in tmp_path.rglob("*") if path.is_file() and TOKEN.encode() in path.read_bytes()
    ]


async def test_the_token_follows_neither_a_submodule_nor_a_redirect(server, origin, url, take, tmp_path):
    sources = GitSources(tmp_path / "home", TOKEN, token_host=server.url)
    server.password = TOKEN
    with serving(tmp_path / "elsewhere") as other:
        other.password = "another"
        add_submodule(origin, "lib", f"{other.url}/lib", "1" * 40)
        assert "lib" in (await take(url, sources))[0].warnings[0]
        server.password, server.redirect = None, other.url
        with pytest.raises(BadInput):
            await take(url, sources)
        assert {password for _, password in other.requests} == {None}


async def test_faults_are_laid_at_the_right_door(server, url, take):
    git(server.root, "init", "-q", "--bare", "empty")
    commit(server.root / "bare-commit", {})
    for place, ref, message in (
        (url, "mian", "Did you mean main"),
        (url, "abcdef", "all 40 digits"),
        (url, "1" * 40, "has no branch, tag or commit"),
        (f"{server.url}/no/such", None, "does not exist"),
        (f"{server.url}/empty", None, "empty repository"),
        (f"{server.url}/bare-commit", None, "nothing to set up"),
    ):
        with pytest.raises(BadInput, match=message):
            await take(place, ref=ref)
    server.status = 503
    with pytest.raises(InfrastructureError, match="503"):
        await take(url)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        with pytest.raises(InfrastructureError, match="Check the network"):
            await take(f"http://127.0.0.1:{closed.getsockname()[1]}/a/b")


async def test_an_ambiguous_prefix_is_not_guessed(origin, take):
    head, seen = git(origin, "cat-file", "commit", "HEAD"), {}
    for number in range(5000):
        text = f"{head} {number}\n"
        prefix = hashlib.sha1(f"commit {len(text)}\0{text}".encode()).hexdigest()[:4]
        if seen.setdefault(prefix, text) != text:
            break
    for twin in (text, seen[prefix]):
        git(origin, "hash-object", "-w", "-t", "commit", "--stdin", stdin=twin)
    with pytest.raises(BadInput, match="more than one commit"):
        await take(origin.as_uri(), ref=prefix)


async def test_a_tree_that_left_the_cache_is_fetched_again_at_its_commit(origin, url, sources, tmp_path):
    target = Target(name="tool", url=url, ref="main")
    checkout = await sources.checkout(target)
    commit(origin, {"version": "2"})
    shutil.rmtree(tmp_path / "home")
    assert (await sources.open(target, checkout)).read("version", 9) == b"1"


def start_checkout(home, url):
    program = (
        "import anyio, pathlib, sys; from heragent.events.values import Target;"
        "from heragent.runtime.adapters.git.sources import GitSources;"
        "sources = GitSources(pathlib.Path(sys.argv[1]));"
        "print(anyio.run(sources.checkout, Target(name='x', url=sys.argv[2])).tree)"
    )
    return subprocess.Popen([sys.executable, "-c", program, home, url], stdout=subprocess.PIPE, text=True)


async def test_tasks_and_processes_share_one_cache(url, take, tmp_path):
    processes = [start_checkout(tmp_path / "home", url) for _ in range(2)]
    keys = []

    async def one():
        keys.append((await take(url))[0].tree)

    async with anyio.create_task_group() as group:
        for _ in range(4):
            group.start_soon(one)
    keys += [process.communicate()[0].strip() for process in processes]
    assert keys == [keys[0]] * 6
    assert [path.name for path in (tmp_path / "home/trees").iterdir()] == [keys[0]]


async def test_a_process_killed_while_fetching_spoils_nothing(server, url, take, tmp_path):
    reached, killed = threading.Event(), threading.Event()
    server.before_reply = lambda path: path.endswith("/git-upload-pack") and (reached.set(), killed.wait(30))
    with start_checkout(tmp_path / "home", url) as process:
        assert reached.wait(30)
        process.kill()
    (clone,) = (tmp_path / "home/clones").glob("*.git")
    write(clone, {"refs/heads/main.lock": "", "packed-refs.lock": "", "objects/pack/tmp_pack_x": ""})
    killed.set()
    assert (await take(url))[1].paths == ["version"]


async def test_a_server_that_hangs_is_given_up_on(server, url, take, monkeypatch):
    released = threading.Event()
    server.before_reply = lambda path: released.wait(30)
    with monkeypatch.context() as patch:
        patch.setattr(sources_module, "MAX_SECONDS", 0.5)
        with pytest.raises(InfrastructureError, match="took more than"):
            await take(url)
    released.set()
    assert (await take(url))[1].paths == ["version"]


async def test_pruning_spares_a_clone_in_use(url, tmp_path):
    clones = Clones(tmp_path / "clones", None, "")
    async with clones.locked(url) as clone:
        await clone.find(None)
        clones.prune(0)
        assert Path(clone.git.git_dir).exists()
    clones.prune(0)
    assert not clone.git.git_dir.exists()


async def test_a_commit_that_lists_billions_of_files_is_refused(origin, take, monkeypatch):
    monkeypatch.setattr("heragent.runtime.adapters.git.git.MAX_OUTPUT_BYTES", 1 << 20)
    tree = git(origin, "rev-parse", "HEAD^{tree}")
    for _ in range(10):
        tree = git(origin, "mktree", stdin="".join(f"040000 tree {tree}\t{name}\n" for name in range(10)))
    with pytest.raises(BadInput, match="too large"):
        await take(origin.as_uri(), ref=git(origin, "commit-tree", "-m", "Many", tree))


async def test_a_merge_can_be_shown_however_long_the_history(origin, url, take, monkeypatch):
    monkeypatch.setattr(small_git, "MAX_LISTED_COMMITS", 1)
    git(origin, "checkout", "-q", "-b", "side")
    commit(origin, {"side": "1"})
    git(origin, "checkout", "-q", "main")
    commit(origin, {"version": "1.1"})
    git(origin, "merge", "-q", "--no-edit", "side")
    _, tree = await take(url)
    assert git(tree.folder, "show", "--format=%ci") == git(origin, "show", "--format=%ci")
