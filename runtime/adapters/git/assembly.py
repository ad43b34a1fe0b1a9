"""Fills a folder with the files of a commit or of a host folder, submodules included."""

import functools
import itertools
import os
import shutil
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import NamedTuple

from anyio import to_thread

from ....events.errors import BadInput, InfrastructureError
from . import files, history
from .addresses import host_folder, mirrored, submodule_url
from .clones import Clones
from .git import Git, GitFailed
from .history import GITLINK, Entry
from .key_files import may_hold_keys
from .small_git import FetchFiles, copy_history, mark, start_repository

MAX_SUBMODULE_DEPTH = 5
MAX_SUBMODULES = 300


class Version(NamedTuple):
    commit: str | None = None
    committed_at: str | None = None
    describe: str | None = None
    changed: bool = False  # For a part of a repository, which has no .git of its own to ask.


class Assembly:
    """An assembly fills one tree, and collects its warnings."""

    def __init__(
        self, name: str, top: Path, clones: Clones, mirror: str | None, leave_out: Sequence[Path]
    ) -> None:
        self.warnings: list[str] = []
        self.repositories: list[Git] = []  # Those made in the tree: its own first, then its submodules'.
        self._top = top
        self._clones = clones
        self._mirror = mirror
        self._leave_out = frozenset(leave_out)
        self._allowance = files.Allowance(name, top)
        self.empty_submodules: list[str] = []
        self.absent_files: list[str] = []
        self._submodules = 0

    async def add_url(self, url: str, ref: str | None, into: Path, depth: int = 0) -> Version:
        source = mirrored(url, self._mirror)
        if folder := host_folder(source):
            git = history.repository_at(folder) or history.repository_at(Path(f"{folder}.git"))
            if not git:
                advice = "Check the name and --mirror." if source != url else "Check the path."
                raise BadInput(f"There is no git repository at {folder}. {advice}")
            await git.run("rev-parse", "--git-dir")
            commit = await history.resolve(git, ref)
            if not commit:
                raise await history.unknown_ref(git, ref, source)
            made, links = await self._add_commit(git, commit, into)
        else:
            async with self._clones.locked(source) as clone:
                commit = await clone.find(ref)
                made, links = await self._add_commit(clone.git, commit, into, clone.fetch_files)
        for link in links:
            await self._add_submodule(link, made, url, depth)
        return await _version(made, commit)

    async def _add_commit(
        self, source: Git, commit: str, into: Path, fetch: FetchFiles | None = None
    ) -> tuple[Git, list[Entry]]:
        entries = await history.entries(source, commit)
        self._allowance.spend(len(entries), 0)
        for entry in entries:
            self._allowance.reach(into, entry.path)
        git = await copy_history(source, commit, into, fetch)
        self.repositories.append(git)
        stored = await git.lines(
            "cat-file", "--batch-all-objects", "--batch-check=%(objectname) %(objectsize)"
        )
        sizes = {name: int(size) for name, size in map(str.split, stored)}
        self._allowance.spend(0, sum(sizes.get(entry.id, 0) for entry in entries))
        lacking = [entry.path for entry in entries if entry.mode != GITLINK and entry.id not in sizes]
        await mark(git, "--skip-worktree", lacking)
        await git.run("checkout-index", "--all", "--force")

        def absent() -> list[str]:
            return [entry.path for entry in entries if not os.path.lexists(into / entry.path)]

        missing = await to_thread.run_sync(absent)
        self.absent_files += (str((into / path).relative_to(self._top)) for path in missing)
        self._warn("The source lacks, so the checkout is without", missing, into)
        large = await git.ask("grep", "-l", "-z", "--cached", "-F", "filter=lfs", "--", ".gitattributes")
        if large:
            self.warnings.append("Files kept in Git LFS are not fetched: the checkout holds their pointers.")
        return git, [entry for entry in entries if entry.mode == GITLINK]

    async def _add_submodule(self, link: Entry, parent: Git, parent_url: str | None, depth: int) -> None:
        top = parent.git_dir.parent
        into = top / link.path
        if not files.is_direct(top, link.path):
            return
        into.mkdir(parents=True, exist_ok=True)
        declared = await _declared_submodule(parent, link.path)
        if declared.get("update") == "none":
            return
        self._submodules += 1
        before = len(self.repositories)
        try:
            if depth >= MAX_SUBMODULE_DEPTH or self._submodules > MAX_SUBMODULES:
                raise BadInput(f"The limit is {MAX_SUBMODULES} submodules, {MAX_SUBMODULE_DEPTH} deep.")
            url = submodule_url(declared.get("url", ""), parent_url)
            if not url:
                raise BadInput(".gitmodules gives it no URL on a server, and a host folder is never read.")
            await self.add_url(url, link.id, into, depth + 1)
        except (BadInput, InfrastructureError, GitFailed) as error:
            self._allowance.spend(0, 0)  # Being too large is the whole tree's fault, and is raised again.
            del self.repositories[before:]
            await to_thread.run_sync(files.empty, into)
            self.empty_submodules.append(str(into.relative_to(self._top)))
            self.warnings.append(f"The submodule {into.relative_to(self._top)} is left empty. {error}")

    async def add_folder(self, folder: Path, into: Path, depth: int = 0) -> Version:
        """Copies a folder as it stands. Only the top of a repository gets a .git."""
        git = next(filter(None, map(history.repository_at, (folder, *folder.parents))), None)
        top = git.work_tree if git else None
        if top != folder and os.path.isfile(folder / ".git"):
            self.warnings.append(
                f"{folder}/.git names no repository that owns the folder, so no history is copied."
            )
        staged: list[str] = []
        if git and top == folder:
            staged = await git.lines("ls-files", "-z", "--stage")
        elif git and top and await git.ask("rev-parse", "--git-dir"):
            staged = await git.lines("ls-files", "-z", "--stage", "--", str(folder))
        if not git or not top or (top != folder and not staged):
            paths = files.walk(
                folder, lambda path: files.is_disposable(path) or self._is_private(path, folder)
            )
            await to_thread.run_sync(files.copy, folder, paths, into, self._allowance)
            return Version()

        start = len(os.path.join(folder, "")) - len(os.path.join(top, ""))
        listed = (line.split("\t", 1) for line in staged)
        tracked = {
            path[start:]: Entry(facts.split()[0], facts.split()[1], path[start:]) for facts, path in listed
        }
        others = await git.lines("ls-files", "-z", "--others", "--exclude-standard", "--", str(folder))
        untracked = await to_thread.run_sync(self._worth_copying, folder, [path[start:] for path in others])
        private = {path for path in tracked if self._is_left_out(folder, path)}
        paths = [path for path in (*tracked, *untracked) if path not in private and not path.endswith("/")]
        await to_thread.run_sync(files.copy, folder, paths, into, self._allowance)

        made = None
        if commit := await history.commit_named(git, "HEAD"):
            if top == folder:
                made = await copy_history(git, commit, into, withheld=private)
                self.repositories.append(made)
                committed = {entry.path for entry in await history.entries(git, commit)} if private else ()
                await mark(made, "--skip-worktree", private.intersection(committed))
            else:
                commit = await git.ask("rev-list", "--max-count=1", commit, "--", str(folder))

        links = [entry for entry in tracked.values() if entry.mode == GITLINK]
        for link in links + [Entry("", "", path[:-1]) for path in untracked if path.endswith("/")]:
            if link.path in private or not files.is_direct(folder, link.path):
                continue
            if history.repository_at(folder / link.path) and depth < MAX_SUBMODULE_DEPTH:
                (into / link.path).mkdir(parents=True, exist_ok=True)
                await self.add_folder(folder / link.path, into / link.path, depth + 1)
            elif made and link.id:
                await self._add_submodule(link, made, await git.ask("config", "remote.origin.url"), depth)
        if not commit:
            return Version()
        changed = top != folder and await _differs(git, commit, str(folder.relative_to(top)), into)
        return (await _version(made or git, commit))._replace(changed=changed)

    def _worth_copying(self, folder: Path, untracked: list[str]) -> list[str]:
        @functools.cache
        def wanted(path: str) -> bool:
            return not files.is_disposable(folder / path) and not self._is_private(folder / path, folder)

        # From the top down, so that nothing inside an unwanted folder is looked at.
        return [
            path
            for path in untracked
            if all(map(wanted, itertools.accumulate(path.rstrip("/").split("/"), "{}/{}".format)))
        ]

    def _is_private(self, path: Path, folder: Path) -> bool:
        """Tells whether an untracked path is ours, or may hold the user's keys."""
        if path in self._leave_out:
            return True
        if may_hold_keys(path):
            self._warn(
                "Kept out of the container, as it may hold keys", [str(path.relative_to(folder))], self._top
            )
            return True
        return False

    def _is_left_out(self, folder: Path, path: str) -> bool:
        full = f"{folder}/{path}/"
        return any(full.startswith(f"{out}/") and len(str(out)) > len(str(folder)) for out in self._leave_out)

    def _warn(self, problem: str, paths: Collection[str], folder: Path) -> None:
        if paths:
            names = ", ".join(str((folder / path).relative_to(self._top)) for path in sorted(paths)[:5])
            more = f" and {len(paths) - 5} more" if len(paths) > 5 else ""
            self.warnings.append(f"{problem}: {names}{more}.")


async def _version(git: Git, commit: str) -> Version:
    return Version(commit, await history.committed_at(git, commit), await history.describe(git, commit))


async def _differs(source: Git, commit: str, subfolder: str, copy: Path) -> bool:
    """Compares a copy with part of a commit, in a repository of ours, where no filter is configured."""
    objects = await source.text("rev-parse", "--path-format=absolute", "--git-path", "objects")
    git = Git(copy.parent / "comparison", copy, variables={"GIT_ALTERNATE_OBJECT_DIRECTORIES": objects})
    try:
        await start_repository(git, commit)
        await git.run("read-tree", f"{commit}:{subfolder}")
        return bool(await git.run("ls-files", "--modified", "--others"))
    except GitFailed:  # The commit does not hold that folder.
        return True
    finally:
        shutil.rmtree(git.git_dir, ignore_errors=True)


async def _declared_submodule(git: Git, path: str) -> dict[str, str]:
    """Returns the section of .gitmodules that is about a path.

    It is read from the commit, so no link is followed.
    """
    listing = await git.ask("config", "--no-includes", "--blob", "HEAD:.gitmodules", "--list", "-z")
    sections: dict[str, dict[str, str]] = {}
    for record in (listing or "").split("\0"):
        name, _, value = record.partition("\n")
        section, _, key = name.rpartition(".")
        sections.setdefault(section, {})[key] = value
    matching = [found for found in sections.values() if found.get("path", "").rstrip("/") == path]
    return matching[0] if matching else {}
