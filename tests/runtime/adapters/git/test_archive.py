"""The sources that a batch keeps: whole without the repository, once each, and with nothing later."""

import json
import os
import shutil
import subprocess

import pytest
from heragent.events.errors import BadInput
from heragent.events.values import Target
from heragent.runtime.adapters.git.archive import FOLDER
from heragent.runtime.adapters.git.sources import GitSources
from support.git_repositories import commit, git

pytestmark = pytest.mark.anyio


def everything_in(folder):
    """Each path outside .git with its content and mode, and what each repository says of itself."""
    paths = [path for path in sorted(folder.rglob("*")) if ".git" not in path.relative_to(folder).parts]
    found = {
        str(path.relative_to(folder)): (
            os.readlink(path) if path.is_symlink() else path.is_file() and path.read_bytes(),
            path.lstat().st_mode,
        )
        for path in paths
    }
    for repository in (path.parent for path in sorted(folder.rglob(".git"))):
        questions = (
            "log --format=%H",
            "tag",
            "status --short",
            "ls-files -v",
            "cat-file --batch-all-objects --batch-check",
        )
        found[f"git in {repository.relative_to(folder)}"] = [
            git(repository, *one.split()) for one in questions
        ]
    return found


async def kept(tmp_path, *targets):
    """Returns each target's checkout and what it held, having removed all but a copy of the batch."""
    sources, found = GitSources(tmp_path / "home", batches=[tmp_path / "batch"]), []
    for target in targets:
        checkout = await sources.checkout(target)
        await sources.keep(target, checkout)
        found.append((checkout, everything_in((await sources.open(target, checkout)).folder)))
    # As a zip file or a git repository would, the copy loses empty folders and modes.
    for path in (path for path in (tmp_path / "batch").rglob("*") if path.is_file()):
        copy = tmp_path / "copy" / path.relative_to(tmp_path / "batch")
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_bytes(path.read_bytes())
    for folder in ("home", "batch", "pond"):
        shutil.rmtree(tmp_path / folder)
    return found


async def opened(tmp_path, target, checkout):
    tree = await GitSources(tmp_path / "new-home", batches=[tmp_path / "copy"]).open(target, checkout)
    return everything_in(tree.folder)


def objects_in(tmp_path):
    indexes = (tmp_path / "copy" / FOLDER).rglob("*.idx")
    listed = (subprocess.check_output(["git", "show-index"], input=path.read_bytes()) for path in indexes)
    return [line.split()[1] for text in listed for line in text.decode().splitlines()]


async def test_each_commit_comes_back_whole_from_packs_that_hold_nothing_twice_or_later(tmp_path):
    pond = tmp_path / "pond"
    first = commit(pond, {"a.py": "1\n", ".gitattributes": "*.bat eol=crlf\n*.py ident\n", "x.bat": "a\nb\n"})
    git(pond, "tag", "-a", "-m", "one", "v1")
    second = commit(pond, {"a.py": "2 $Id$\n", "Crème b.txt": "b\n"})
    git(pond, "tag", "v2")
    fix = commit(pond, {"a.py": "the fix\n"})
    later = {fix, git(pond, "rev-parse", f"{fix}:a.py")}
    targets = [Target(name="pond", path=str(pond), ref=ref) for ref in (second, first)]

    found = await kept(tmp_path, *targets)

    for target, (checkout, before) in zip(targets, found, strict=True):
        assert await opened(tmp_path, target, checkout) == before
    assert found[1][1]["x.bat"][0] == b"a\r\nb\r\n" and found[1][1]["git in ."][:2] == [first, "v1"]
    objects = objects_in(tmp_path)
    assert len(objects) == len(set(objects)) and second in objects and later.isdisjoint(objects)


@pytest.mark.parametrize("has_git", [True, False])
async def test_a_folder_as_it_stands_comes_back_with_links_programs_and_inner_repositories(tmp_path, has_git):
    pond = tmp_path / "pond"
    commit(pond, {"a.py": "1\n", "gone.py": "1\n"})
    commit(pond / "vendor/inner", {"inner.c": "int a;\n"})
    (pond / "a.py").write_text("changed\n")
    (pond / "gone.py").unlink()
    (pond / "run").write_text("#!/bin/sh\n")
    (pond / "run").chmod(0o755)
    (pond / "link").symlink_to("/etc/hostname")
    (pond / "empty/deeper").mkdir(parents=True)
    if not has_git:
        shutil.rmtree(pond / ".git")
    target = Target(name="pond", path=str(pond))

    [(checkout, before)] = await kept(tmp_path, target)

    assert await opened(tmp_path, target, checkout) == before
    assert ("git in vendor/inner" in before, "empty/deeper" in before) == (has_git, not has_git)


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"folders": ["bmV3"]}, "not those that the log names"),
        ({"folders": ["Li4vb3V0c2lkZQ=="]}, "outside its checkout"),
        ({"packs": "../elsewhere"}, "matching regex"),
        ({"files": "1" * 40}, "is damaged"),
    ],
)
async def test_a_damaged_archive_is_named_and_puts_nothing_in_the_cache(tmp_path, change, cause):
    target = Target(name="pond", path=str(tmp_path / "pond"), ref=commit(tmp_path / "pond", {"a.py": "1\n"}))
    [(checkout, _)] = await kept(tmp_path, target)
    [manifest] = (tmp_path / "copy" / FOLDER).glob("*.json")
    manifest.write_text(json.dumps(json.loads(manifest.read_text()) | change))
    with pytest.raises(BadInput, match=cause):
        await opened(tmp_path, target, checkout)
    assert not list((tmp_path / "new-home/trees").iterdir())
