"""Answers questions about a history. Only git's plumbing is used, which starts no other program."""

import difflib
import os
import re
from datetime import UTC, datetime
from pathlib import Path
from typing import NamedTuple

from ....events.errors import BadInput
from .git import Git

GITLINK = "160000"


class Entry(NamedTuple):
    mode: str
    id: str
    path: str


def repository_at(folder: Path) -> Git | None:
    """Returns the repository whose top, or whose bare form, is this very folder."""
    marker = folder / ".git"
    git_dir = _linked_repository(marker) if marker.is_file() or marker.is_symlink() else marker
    if git_dir and (git_dir / "HEAD").is_file():
        return Git(git_dir, folder, user_config=True)
    if (folder / "HEAD").is_file() and (folder / "objects").is_dir() and (folder / "refs").is_dir():
        return Git(folder)
    return None


def _linked_repository(marker: Path) -> Path | None:
    """Returns a worktree's or submodule's repository. It must point back, or any could be named."""
    link = _start_of(marker).removeprefix("gitdir:").strip()
    if not link:
        return None
    git_dir = Path(os.path.realpath(marker.parent / link))
    owners = [os.path.dirname(back) for back in _start_of(git_dir / "gitdir").splitlines()]
    owners += re.findall(r'(?m)^\s*worktree = "?(.*?)"?$', _start_of(git_dir / "config"))
    folder = os.path.realpath(marker.parent)
    return git_dir if any(os.path.realpath(git_dir / owner) == folder for owner in owners) else None


def _start_of(path: Path) -> str:
    if not os.path.isfile(path):
        return ""
    with path.open("rb") as file:
        return os.fsdecode(file.read(1 << 16).replace(b"\0", b""))


def is_commit_id(ref: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", ref))


def is_prefix(ref: str) -> bool:
    return bool(re.fullmatch(r"[0-9a-fA-F]{4,64}", ref))


async def commit_named(git: Git, name: str) -> str | None:
    return await git.ask("rev-parse", "--quiet", "--verify", "--end-of-options", f"{name}^{{commit}}")


async def resolve(git: Git, ref: str | None, *, fixed_only: bool = False) -> str | None:
    """Returns the commit that a ref names.

    With `fixed_only`, only if fetching could not change the answer.
    """
    if ref and is_commit_id(ref):
        return await commit_named(git, ref.lower())
    if not ref or ref == "HEAD":
        return None if fixed_only else await commit_named(git, "HEAD")
    known = set(await git.lines("for-each-ref", "--format=%(refname)"))
    if f"refs/tags/{ref}" in known:
        return await commit_named(git, f"refs/tags/{ref}")
    for name in (
        f"refs/heads/{ref}",
        ref,
        f"refs/{ref}",
        f"refs/remotes/{ref}",
        f"refs/remotes/origin/{ref}",
    ):
        if name in known:
            return None if fixed_only else await commit_named(git, name)
    if is_prefix(ref) and (commit := await _commit_starting(git, ref.lower())):
        return commit
    respelled = f"refs/tags/{ref[1:]}" if ref[0] in "vV" else f"refs/tags/v{ref}"
    return await commit_named(git, respelled) if respelled in known and not fixed_only else None


async def _commit_starting(git: Git, prefix: str) -> str | None:
    ids = await git.text("rev-parse", f"--disambiguate={prefix}")
    kinds = await git.lines("cat-file", "--batch-check=%(objectname) %(objecttype)", stdin=ids)
    commits = [line.split()[0] for line in kinds if line.endswith(" commit")]
    if len(commits) > 1:
        choices = ", ".join(commit[: len(prefix) + 6] for commit in commits[:5])
        raise BadInput(f'"{prefix}" starts more than one commit ({choices}). Give more of its digits.')
    return commits[0] if commits else None


async def unknown_ref(git: Git, ref: str | None, where: str) -> BadInput:
    names = await git.lines("for-each-ref", "--format=%(refname:lstrip=2)", "refs/heads", "refs/tags")
    if not ref or ref == "HEAD":
        if names:
            return BadInput(f"{where} has no default branch. Name a ref, such as @{names[0]}.")
        return BadInput(f"{where} is an empty repository: there is nothing to set up. Push a commit first.")
    advice = "Check its spelling, or leave it out for the default branch."
    if close := difflib.get_close_matches(ref, names, 1, 0.7):
        advice = f"Did you mean {close[0]}?"
    elif is_prefix(ref) and not is_commit_id(ref):
        advice = "A commit that is on no branch or tag needs all 40 digits."
    return BadInput(f'{where} has no branch, tag or commit "{ref}". {advice}')


async def entries(git: Git, commit: str) -> list[Entry]:
    listed = (line.split("\t", 1) for line in await git.lines("ls-tree", "-r", "-z", "--full-tree", commit))
    return [Entry(facts.split()[0], facts.split()[2], path) for facts, path in listed]


async def committed_at(git: Git, commit: str) -> str | None:
    seconds = (await git.text("rev-list", "--timestamp", "--max-count=1", commit, "--")).split()[0]
    try:
        return datetime.fromtimestamp(int(seconds), UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
    except (ValueError, OverflowError, OSError):
        return None


async def describe(git: Git, commit: str) -> str | None:
    # A fixed length: git's own choice grows with the number of objects, which differs between copies.
    return await git.ask("describe", "--tags", "--abbrev=7", commit)
