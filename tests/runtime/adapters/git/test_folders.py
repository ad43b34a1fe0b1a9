import os
import shutil
import subprocess
import time

import pytest
from heragent.events.errors import BadInput
from heragent.events.values import Target
from heragent.runtime.adapters.git import files
from heragent.runtime.adapters.git.sources import GitSources
from heragent.runtime.adapters.git.trees import Trees
from support.git_repositories import commit, git, write

pytestmark = pytest.mark.anyio


@pytest.fixture
def project(tmp_path):
    return tmp_path / "my pröject"


def state_of(folder):
    return {p: (p.lstat().st_mtime_ns, p.is_file() and p.read_bytes()) for p in (folder, *folder.rglob("*"))}


async def test_a_plain_folder_is_copied_without_environments_caches_or_keys(project, take):
    junk = [
        "env/pyvenv.cfg",
        "env/bin/python",
        "node_modules/a/i.js",
        "src/__pycache__/a.pyc",
        ".env",
        "b/.env",
    ]
    write(project, dict.fromkeys(["src/a.py", "venv/kept.py", ".env.example", *junk], "x"))
    (project / "logs").mkdir()
    os.mkfifo(project / "pipe")
    checkout, tree = await take(project)
    assert tree.paths == [".env.example", "src/a.py", "venv/kept.py"]
    assert (tree.folder / "logs").is_dir()
    assert (checkout.commit, checkout.dirty) == (None, False)
    assert ".env" in checkout.warnings[0]


async def test_uncommitted_work_is_taken_and_the_folder_is_not_touched(project, take):
    head = commit(project, {"a": "1", "gone": "1", ".gitignore": "*.log\n", "kept.log": "1"}, tag="v1.0")
    write(project, {"a": "2", "new": "3", "noise.log": "4", ".env": "KEY=5", ".venv/pyvenv.cfg": ""})
    (project / "gone").unlink()
    before = state_of(project)
    checkout, tree = await take(project)
    assert state_of(project) == before
    assert tree.paths == [".gitignore", "a", "kept.log", "new"]
    assert tree.read("a", 10) == b"2"
    assert (checkout.commit, checkout.describe, checkout.dirty) == (head, "v1.0", True)
    assert checkout.committed_at == "2024-05-01T12:00:00Z"
    assert git(tree.folder, "status", "--porcelain").split() == ["M", "a", "D", "gone", "??", "new"]


async def test_equal_content_gives_an_equal_tree_and_any_difference_another(project, tmp_path, take):
    commit(project, {"run.sh": "1"})

    async def key(place=project):
        return (await take(place))[0].tree

    keys = [await key()]
    assert await key(shutil.copytree(project, tmp_path / "copy")) == await key(project.as_uri()) == keys[0]
    for change in (
        lambda: git(project, "tag", "v1"),
        lambda: commit(project, {}),
        lambda: (project / "run.sh").chmod(0o755),
        lambda: write(project, {"run.sh": "2"}),
    ):
        change()
        keys.append(await key())
    assert len(set(keys)) == 5


async def test_a_run_keeps_its_copy_when_the_folder_changes(project, tmp_path, sources):
    target = Target(name="p", path=str(write(project, {"a": "then"})))
    checkout = await sources.checkout(target)
    write(project, {"a": "now"})
    assert (await GitSources(tmp_path / "home").open(target, checkout)).read("a", 99) == b"then"
    shutil.rmtree(tmp_path / "home")
    with pytest.raises(BadInput, match="no longer gives the same files"):
        await sources.open(target, checkout)


async def test_a_subfolder_of_a_repository_is_copied_alone_under_its_ignore_rules(project, take):
    last = commit(project, {".gitignore": "*.o\n/scratch\n", "apps/[a]/main.c": "1", "other": "1"})
    commit(project, {"other": "2"})
    write(project, {"apps/[a]/main.o": "", "scratch/x.o": ""})
    checkout, tree = await take(project / "apps/[a]")
    assert (tree.paths, checkout.commit, checkout.dirty) == (["main.c"], last, False)
    write(project, {"apps/[a]/main.c": "2"})
    assert (await take(project / "apps/[a]"))[0].dirty
    checkout, tree = await take(project / "scratch")
    assert (tree.paths, checkout.commit) == (["x.o"], None)


async def test_a_worktree_gets_a_git_folder_of_its_own(project, tmp_path, take):
    first = commit(project, {"a": "1"}, tag="v1")
    commit(project, {"a": "2"})
    git(project, "worktree", "add", "-q", "--detach", tmp_path / "old", first)
    checkout, tree = await take(tmp_path / "old")
    assert (checkout.commit, checkout.describe, checkout.dirty) == (first, "v1", False)
    assert git(tree.folder, "rev-list", "--all") == first


async def test_a_git_file_cannot_borrow_another_repository(project, tmp_path, take):
    commit(tmp_path / "private", {"secret": "1"})
    checkout, tree = await take(write(project, {".git": f"gitdir: {tmp_path}/private/.git\n", "a": "1"}))
    assert (checkout.commit, os.listdir(tree.folder)) == (None, ["a"])
    assert "no history is copied" in checkout.warnings[0]


async def test_a_folder_with_a_ref_gives_that_commit(project, take):
    commit(project, {"a": "1"}, tag="v1")
    commit(project, {"a": "2"})
    assert (await take(project, ref="1"))[1].read("a", 9) == b"1"
    checkout, tree = await take(project, ref="v1", url="https://example.org/a/b")  # A list's project_path.
    assert tree.read("a", 9) == b"2"
    assert "as it stands" in checkout.warnings[0]


async def test_a_repository_without_commits_is_taken_as_it_stands(project, take):
    git(write(project, {"a": "1"}), "init", "-q")
    checkout, tree = await take(project)
    assert (checkout.commit, tree.paths) == (None, ["a"])


async def test_a_shallow_clone_stays_a_sound_repository(project, tmp_path, take):
    for number in "123":
        head = commit(project, {"a": number})
    git(tmp_path, "clone", "-q", "--depth=1", project.as_uri(), "shallow")
    _, tree = await take(tmp_path / "shallow")
    assert git(tree.folder, "log", "--format=%H") == head


async def test_our_own_files_are_in_neither_the_tree_nor_its_history(project, tmp_path, take):
    commit(project, {"a": "1", ".env": "KEY=old", "tests/.env": "MODE=test"})
    commit(project, {".env": "KEY=new"})
    write(project, {"out/x": "", "earlier/events.db": "", "earlier/project_results.json": ""})
    sources = GitSources(project / "cache", leave_out=[project / "out", project / ".env", project, tmp_path])
    checkout, tree = await take(project, sources)
    assert (tree.paths, checkout.dirty) == (["a", "tests/.env"], False)
    assert "KEY=" not in git_objects(tree.folder)
    assert "MODE=test" in git_objects(tree.folder)


def git_objects(folder):
    listed = git(folder, "cat-file", "--batch-all-objects", "--batch-check").splitlines()
    return git(folder, "cat-file", "--batch", stdin="\n".join(x.split()[0] for x in listed if " blob " in x))


async def test_no_link_is_followed_out_of_the_tree(project, tmp_path, take):
    outside = write(tmp_path / "outside", {"key": "secret"})
    commit(project, {"README": "hello", "was/key": "public"})
    shutil.rmtree(project / "was")
    links = {"was": outside, "out": outside / "key", "in": "README", "loop": "loop", "config": ".git/config"}
    for name, end in links.items():
        (project / name).symlink_to(end)
    _, tree = await take(project)
    assert tree.paths == ["README", "in"]
    assert [tree.read(path, 4) for path in ("in", "out", "was/key", "../size")] == [b"hell", b"", b"", b""]
    assert all((tree.folder / name).is_symlink() for name in links)


async def test_no_program_that_a_repository_configures_is_run(project, tmp_path, take):
    commit(project, {".gitattributes": "* filter=x diff=x\n", "a": "1", "sub/b": "1"})
    program = write(tmp_path, {"program": f"#!/bin/sh\ntouch {tmp_path}/ran\ncat\n"}) / "program"
    program.chmod(0o755)
    for key in ("core.fsmonitor", "filter.x.clean", "filter.x.smudge", "diff.x.textconv", "core.pager"):
        git(project, "config", key, program)
    for hook in ("post-checkout", "post-index-change", "reference-transaction"):
        shutil.copy(program, project / ".git/hooks" / hook)
    write(project, {"a": "2", "sub/b": "2"})
    for place in (project, project / "sub", project.as_uri()):
        _, tree = await take(place)
    assert not (tmp_path / "ran").exists()
    assert list((tree.folder / ".git/hooks").iterdir()) == []
    git(project, "status")
    assert (tmp_path / "ran").exists()


async def test_a_name_that_is_not_text_is_copied_but_not_listed(project, take):
    commit(project, {"a": "1"})
    write(project, {os.fsdecode(b"caf\xe9"): "1", "two\nlines": "1", "naïve file": "1"})
    _, tree = await take(project)
    assert tree.paths == ["a", "naïve file"]
    assert len(os.listdir(tree.folder)) == 5


async def test_a_subfolder_is_the_root_only_if_it_has_a_manifest(project, take):
    write(project, {"api/pyproject.toml": "", "docs/index.md": ""})
    (project / "up").symlink_to("..")
    assert (await take(project, subfolder="./api/"))[0].root == "api"
    checkout, _ = await take(project, subfolder="docs")
    assert (checkout.root, len(checkout.warnings)) == ("", 1)
    for wrong in ("apis", "..", "/etc", "up"):
        with pytest.raises(BadInput, match="is neither a folder"):
            await take(project, subfolder=wrong)


async def test_an_empty_missing_or_broken_folder_is_bad_input(project, take):
    with pytest.raises(BadInput, match="No such file"):
        await take(project)
    project.mkdir()
    with pytest.raises(BadInput, match="nothing to set up"):
        await take(project)
    commit(project, {"a": "1"})
    write(project, {".git/index": "junk"})
    with pytest.raises(BadInput, match="Git cannot read"):
        await take(project)


async def test_a_folder_over_the_limit_is_refused_before_it_is_copied(project, tmp_path, take):
    os.truncate(write(project, {"data": ""}) / "data", files.MAX_BYTES + 1)
    with pytest.raises(BadInput, match="limit of 4 GiB"):
        await take(project)
    assert not list((tmp_path / "home/trees").iterdir())


def test_pruning_takes_what_can_be_fetched_first_and_spares_what_is_in_use(tmp_path):
    cache = tmp_path / "trees"
    trees = Trees(cache)
    for key, hours in {"onlycopy": 9, "older": 8, "newer": 7, "inuse": 0}.items():
        trees.keep(write(trees.scratch(), {"a": "x" * 100_000}), key, only_copy=key == "onlycopy")
        os.utime(cache / key, (0, time.time() - hours * 3600))
    os.utime(trees.scratch().parent, (0, 0))
    for limit, left in ((350_000, "inuse newer onlycopy"), (250_000, "inuse onlycopy"), (0, "inuse")):
        trees.prune(limit)
        assert sorted(os.listdir(cache)) == left.split()


@pytest.mark.parametrize("in_git", [False, True])
async def test_untracked_files_that_hold_keys_are_left_out_and_named(project, take, in_git):
    keys = [
        ".envrc",
        ".envrc.local",
        ".env.production",
        "deploy/prod.env",
        ".netrc",
        ".direnv/dump",
        ".aws/c",
    ]
    kept = {".env.sample": "", "a/.npmrc": "save=false\n//host/:_authToken=${TOKEN}", "src/env.py": ""}
    if in_git:
        commit(project, tracked := {"tests/.envrc": "MODE=test"})
        kept |= tracked
    write(project, dict.fromkeys(keys, "KEY=made-up") | {".npmrc": "//host/:_authToken=made-up"} | kept)
    checkout, tree = await take(project)
    assert tree.paths == sorted(kept)
    assert len(checkout.warnings) == len(keys) + 1
    assert "may hold keys: .envrc." in " ".join(checkout.warnings)


@pytest.fixture
def nest(project):
    """Python's own tools can neither make nor remove so many levels."""

    def nest(top, depth):
        subprocess.run(["mkdir", "-p", bottom := project / top / ("d/" * (depth - 1))], check=True)
        (bottom / "leaf").write_text("x")

    yield nest
    subprocess.run(["rm", "-rf", project], check=True)


@pytest.mark.parametrize("kind", ["plain", "untracked", "committed", "by its ref"])
async def test_folders_nested_too_deep_are_refused_with_the_limit(project, tmp_path, take, nest, kind):
    if kind != "plain":
        commit(project, {"a": "1"})
    nest("deep", 1100)
    if kind in ("committed", "by its ref"):
        git(project, "add", "deep")
        commit(project, {}, tag="v1")
    with pytest.raises(BadInput, match="deeper than the limit of 200, under deep/d/d"):
        await take(project, ref="v1" if kind == "by its ref" else None)
    assert list((tmp_path / "home/trees").iterdir()) == []


async def test_depth_up_to_the_limit_or_in_what_is_left_out_is_no_fault(project, take, nest):
    commit(project, {"a": "1"})
    nest("deep", 200)
    nest("node_modules", 1100)
    _, tree = await take(project)
    assert [path.count("/") for path in tree.paths] == [0, 200]
