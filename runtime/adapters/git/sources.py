"""Implements the `Sources` and `Histories` ports, which turn a target into a tree stored by its hash."""

import contextlib
import errno
import hashlib
import os
import stat
from collections.abc import AsyncGenerator, Sequence
from pathlib import Path

import anyio
import msgspec
from anyio import to_thread

from ....agents.ports.source import Tree
from ....events.errors import BadInput, InfrastructureError
from ....events.values import Checkout, Target
from . import files, history
from .addresses import GITHUB, mirrored
from .archive import Archive
from .assembly import Assembly, Version
from .changes import Change, Past, open_past, without_ancestry
from .clones import Clones
from .git import Git, GitFailed
from .project_root import project_root
from .small_git import bridge, mark
from .trees import FolderTree, Trees

MAX_ABSENT_FILES = 10_000  # The log holds their names.
MAX_SECONDS = 3600


class GitSources:
    """Makes checkouts without the host paths in `leave_out`, and offers the token to `token_host` alone."""

    def __init__(
        self,
        home: Path,
        token: str | None = None,
        leave_out: Sequence[Path] = (),
        *,
        token_host: str = GITHUB,
        batches: Sequence[Path] = (),  # Those that may keep a checkout. The first is the one at work.
    ) -> None:
        self._archives = [Archive(batch) for batch in batches]
        self._archiving = anyio.Lock()
        home = home.resolve()
        self._trees = Trees(home / "trees")
        self._clones = Clones(home / "clones", token, token_host)
        ours = (home, home / "trees", home / "clones", *leave_out)
        # A link is left out, and so is what it leads to.
        self._leave_out = [
            form for path in ours for form in (path.resolve(), path.parent.resolve() / path.name)
        ]

    async def checkout(self, target: Target) -> Checkout:
        where = target.path or target.url or target.name
        try:
            with anyio.fail_after(MAX_SECONDS):
                scratch = self._trees.scratch()
                try:
                    return await self._build(target, scratch)
                finally:
                    with anyio.CancelScope(shield=True):
                        await to_thread.run_sync(self._tidy, scratch)
        except TimeoutError:
            raise InfrastructureError(
                f"Checking out {where} took more than {MAX_SECONDS} s. Resume, or use a local clone."
            ) from None
        except GitFailed as error:
            if any(sign in str(error) for sign in ("No space left", "quota exceeded", "Out of memory")):
                raise InfrastructureError(
                    f"Cannot check out {where}: {error}. Make room, then resume."
                ) from None
            raise BadInput(f"Git cannot read {where}: {error}. Check it with git fsck.") from None
        except OSError as error:
            culprit = Path(os.fsdecode(error.filename or "/"))
            if error.errno == errno.ENAMETOOLONG:
                raise BadInput(
                    f"{where} holds a path too long for this system: {str(culprit)[:200]}… Shorten it."
                ) from None
            if target.path and culprit.is_relative_to(Path(target.path).resolve()):
                raise BadInput(f"Cannot read {culprit}: {error.strerror}. Check its permissions.") from None
            raise InfrastructureError(
                f"Cannot store {where}: {error}. Check the disk, then resume."
            ) from None

    async def open(self, target: Target, checkout: Checkout) -> Tree:
        folder = self._trees.find(checkout.tree) or await self._from_an_archive(checkout)
        if not folder:
            pinned = target if _is_live(target) else msgspec.structs.replace(target, ref=checkout.commit)
            await self.checkout(pinned)
            folder = self._trees.find(checkout.tree)
        if not folder:
            raise BadInput(
                f"The copy of {target.name} that this run used has left the cache, and "
                f"{target.path or target.url} no longer gives the same files. Start a new run."
            )
        return await to_thread.run_sync(FolderTree, folder)

    async def keep(self, target: Target, checkout: Checkout) -> None:
        archive = self._archives[0]
        if archive.holds(checkout.tree):
            return
        tree = await self.open(target, checkout)
        async with self._archiving:
            try:
                if not archive.holds(checkout.tree):
                    await archive.add(target.path or target.url or "", checkout.tree, tree.folder)
            except (GitFailed, OSError) as error:
                raise InfrastructureError(
                    f"Cannot keep the sources in {archive.folder}: {error}. Check the disk, then resume."
                ) from None

    async def _from_an_archive(self, checkout: Checkout) -> Path | None:
        if archive := next((one for one in self._archives if one.holds(checkout.tree)), None):
            async with self._archiving:
                if not self._trees.find(checkout.tree):
                    scratch = self._trees.scratch()
                    try:
                        await self._restore(archive, checkout, scratch)
                    except GitFailed as error:
                        raise archive.damaged(str(error)) from None
                    finally:
                        self._trees.discard(scratch)
        return self._trees.find(checkout.tree)

    async def _restore(self, archive: Archive, checkout: Checkout, folder: Path) -> None:
        repositories = await archive.restore(checkout.tree, folder)
        content, _ = await to_thread.run_sync(files.settle, folder)
        for git in reversed(repositories):
            await git.run("update-index", "-q", "--refresh")
        # Every batch shares the cache, so none may put other files there than the key stands for.
        facts = content, checkout.commit, checkout.describe, len(repositories)
        if checkout.tree not in (_key(*facts, dirty=False), _key(*facts, dirty=True)):
            raise archive.damaged("its files are not those that the log names")
        await to_thread.run_sync(self._trees.keep, folder, checkout.tree, False)

    @contextlib.asynccontextmanager
    async def past(self, target: Target, ref: str | None) -> AsyncGenerator[Past]:
        """Opens the history of the target's repository, from a ref back."""
        source = target.path or mirrored(target.url or "", target.mirror)
        try:
            with anyio.fail_after(MAX_SECONDS):
                async with open_past(source, ref, self._clones) as past:
                    yield past
        except TimeoutError:
            raise InfrastructureError(
                f"Fetching {source} took over {MAX_SECONDS} s. Use a local clone."
            ) from None
        except GitFailed as error:
            raise BadInput(
                f"Git cannot read {ref or 'HEAD'} in {source}: {error}. Check it with git fsck."
            ) from None

    async def change(self, target: Target, ref: str) -> Change:
        """Returns what a commit of the target's repository changed."""
        start = without_ancestry(ref)
        async with self.past(target, start) as past:
            return await past.change(past.tip + ref[len(start) :], ref)

    async def between(self, target: Target, old: Checkout, new: Checkout) -> bytes | None:
        if not (old.commit and new.commit) or old.commit == new.commit:
            return b""
        folders = [(await self.open(target, checkout)).folder for checkout in (old, new)]
        return await bridge(*(Git(folder / ".git") for folder in folders))

    async def _build(self, target: Target, folder: Path) -> Checkout:
        assembly = Assembly(target.name, folder, self._clones, target.mirror, self._leave_out)
        live = _is_live(target)
        if target.path and live:
            version = await _add_live_folder(assembly, Path(target.path).resolve(), target.ref, folder)
        elif source := target.path or target.url:
            version = await assembly.add_url(source, target.ref, folder)
        else:
            raise BadInput(f"{target.name} has neither a folder nor a URL. Give one.")
        content, count = await to_thread.run_sync(files.settle, folder)
        if not count:
            place = target.path or f"{target.name} at {version.commit}"
            raise BadInput(f"{place} holds no files: there is nothing to set up. Check the path or the ref.")
        dirty = any([await _settle_index(git, live) for git in reversed(assembly.repositories)])
        root, warnings = project_root(folder, target.subfolder, target.name)
        warnings += await to_thread.run_sync(files.crlf_warnings, folder)
        describe = version.describe and _printable(version.describe)
        key = _key(content, version.commit, describe, len(assembly.repositories), dirty)
        await to_thread.run_sync(self._trees.keep, folder, key, live)
        return Checkout(
            tree=key,
            commit=version.commit,
            committed_at=version.committed_at,
            describe=describe,
            dirty=dirty or version.changed,
            empty_submodules=tuple(assembly.empty_submodules),
            absent_files=tuple(map(_printable, assembly.absent_files[:MAX_ABSENT_FILES])),
            root=root,
            warnings=tuple(map(_printable, assembly.warnings + warnings)),
        )

    def _tidy(self, scratch: Path) -> None:
        self._trees.discard(scratch)
        self._trees.prune()
        self._clones.prune()


def _key(content: str, commit: str | None, describe: str | None, repositories: int, dirty: bool) -> str:
    return hashlib.sha256(os.fsencode(f"{content} {commit} {describe} {repositories} {dirty}")).hexdigest()


def _is_live(target: Target) -> bool:
    """Tells whether a folder is taken as it stands.

    In `FOLDER@REF`, or if it is bare, only its history counts.
    """
    if not target.path or (target.ref and not target.url):
        return False
    git = history.repository_at(Path(target.path))
    return not git or git.work_tree is not None


async def _add_live_folder(assembly: Assembly, source: Path, ref: str | None, folder: Path) -> Version:
    if not stat.S_ISDIR(source.stat().st_mode):
        raise BadInput(f"{source} is not a folder. Name the folder that holds the project.")
    version = await assembly.add_folder(source, folder)
    git = history.repository_at(source)
    if ref and (not git or await history.resolve(git, ref) != version.commit):
        assembly.warnings.append(f"{source} is used as it stands, instead of the repository at {ref}.")
    return version


async def _settle_index(git: Git, live: bool) -> bool:
    """Records the files' times in the index. Returns whether they differ from the commit."""
    await git.run("update-index", "-q", "--refresh")
    if live:
        return bool(await git.run("status", "--porcelain", "--ignore-submodules=dirty"))
    # A file that was committed against its own line-end rule looks modified in any clone.
    changed = await git.lines("diff-files", "--name-only", "-z", "--ignore-submodules")
    await mark(git, "--assume-unchanged", changed)
    return False


def _printable(text: str) -> str:
    return "".join(char if char.isprintable() else "?" for char in text)
