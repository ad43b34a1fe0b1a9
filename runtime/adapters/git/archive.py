"""The sources that a batch keeps for its tasks, so that its folder can be copied to another machine.

Each repository has one folder of git packs, in which no object stands twice. A pack holds only what some
environment's checkout held, so there is no commit later than the newest environment's. Each checkout has a
small manifest, from which its files and its .git are made again.

A batch may be a stranger's. Its packs are therefore only ever read through a scratch repository of our own.
"""

import contextlib
import hashlib
import os
import shutil
import tempfile
from collections.abc import AsyncGenerator, Iterable
from pathlib import Path
from typing import Annotated

import msgspec
from anyio import to_thread

from ....events.errors import BadInput
from . import files
from .git import Git
from .small_git import copy_history, mark, start_repository

FOLDER = "task-sources"
MAX_MANIFEST_BYTES = 64 << 20
ObjectId = Annotated[str, msgspec.Meta(pattern=r"\A([0-9a-f]{40}|[0-9a-f]{64})\Z")]
_NO_COMMIT = "0" * 40


class History(msgspec.Struct, frozen=True, kw_only=True):
    """One .git of a checkout: its own, or a submodule's."""

    path: bytes
    commit: ObjectId
    tags: bytes  # As in packed-refs.
    shallow: bytes
    skipped: list[bytes]  # Paths of the index that git is to leave alone, in each of its two ways.
    assumed: list[bytes]


class Manifest(msgspec.Struct, frozen=True, kw_only=True):
    packs: Annotated[str, msgspec.Meta(pattern=r"\A[0-9a-f]+\Z")]  # The repository's folder.
    files: ObjectId  # A git tree of every file, byte for byte, whether or not the commit has it.
    folders: list[bytes]  # Those without files, which a git tree cannot hold.
    histories: list[History]


class Archive:
    def __init__(self, batch: Path) -> None:
        self.folder = batch / FOLDER

    def holds(self, tree: str) -> bool:
        return tree.isalnum() and self._manifest(tree).is_file()

    async def add(self, repository: str, tree: str, checkout: Path) -> None:
        """Stores the checkout that lies in a folder. All of it is on disk before its manifest is."""
        packs = hashlib.sha256(os.fsencode(repository)).hexdigest()[:16]
        paths, folders, repositories = await to_thread.run_sync(_survey, checkout)
        histories = [await self._add_history(packs, checkout, path) for path in repositories]
        async with self._opened(packs, histories[0].commit if histories else _NO_COMMIT, checkout) as git:
            await git.text("update-index", "--add", "-z", "--stdin", stdin="".join(f"{p}\0" for p in paths))
            top = await git.text("write-tree")
            new = (f"{path.parent.name}{path.name}" for path in git.git_dir.glob("objects/??/*"))
            await _add_pack(git, list(new), git)
        manifest = Manifest(packs=packs, files=top, folders=_encoded(folders), histories=histories)
        await to_thread.run_sync(_write_durably, self._manifest(tree), msgspec.json.encode(manifest))

    async def _add_history(self, packs: str, checkout: Path, path: str) -> History:
        source = Git(checkout / path / ".git", checkout / path)
        commit = await source.text("rev-parse", "HEAD")
        held = await source.text("cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
        async with self._opened(packs, commit) as git:
            answers = await git.lines("cat-file", "--batch-check=%(objectname)", stdin=f"{held}\n")
            await _add_pack(source, [line.split()[0] for line in answers if line.endswith(" missing")], git)
        flags, shallow = await source.lines("ls-files", "-v", "-z"), source.git_dir / "shallow"
        return History(
            path=os.fsencode(path),
            commit=commit,
            tags=(source.git_dir / "packed-refs").read_bytes(),
            shallow=shallow.read_bytes() if shallow.exists() else b"",
            skipped=_encoded(line[2:] for line in flags if line[0] in "Ss"),
            assumed=_encoded(line[2:] for line in flags if line[0].islower()),
        )

    async def restore(self, tree: str, into: Path) -> list[Git]:
        """Fills an empty folder with a checkout, and returns the repositories that it made there."""
        try:
            with self._manifest(tree).open("rb") as file:
                manifest = msgspec.json.decode(file.read(MAX_MANIFEST_BYTES), type=Manifest)
        except msgspec.DecodeError as error:
            raise self.damaged(str(error)) from None
        async with self._opened(manifest.packs, manifest.files, into) as git:
            await git.run("read-tree", manifest.files)
            await git.run("checkout-index", "--all")
        for folder in manifest.folders:
            self._inside(into, folder).mkdir(parents=True, exist_ok=True)
        return [await self._restore_history(manifest.packs, one, into) for one in manifest.histories]

    async def _restore_history(self, packs: str, history: History, into: Path) -> Git:
        async with self._opened(packs, history.commit) as git:
            (git.git_dir / "packed-refs").write_bytes(history.tags)
            if history.shallow:
                (git.git_dir / "shallow").write_bytes(history.shallow)
            made = await copy_history(git, history.commit, self._inside(into, history.path))
        await mark(made, "--skip-worktree", list(map(os.fsdecode, history.skipped)))
        await mark(made, "--assume-unchanged", list(map(os.fsdecode, history.assumed)))
        return made

    def damaged(self, cause: str) -> BadInput:
        return BadInput(f"{self.folder} is damaged: {cause}. Copy the batch again, with all of its files.")

    def _inside(self, top: Path, path: bytes) -> Path:
        name = os.fsdecode(path)
        if name.startswith("/") or "\0" in name or not files.is_direct(top, name):
            raise self.damaged("it names a folder outside its checkout")
        return top / name

    def _manifest(self, tree: str) -> Path:
        return self.folder / f"{tree}.json"

    @contextlib.asynccontextmanager
    async def _opened(self, packs: str, like: str, work_tree: Path | None = None) -> AsyncGenerator[Git]:
        """Yields a scratch repository on a folder of packs, whose ids are of the same kind as `like`."""
        folder = (self.folder / packs / ("sha1" if len(like) == 40 else "sha256")).absolute()
        with tempfile.TemporaryDirectory(prefix="heragent-") as scratch:
            git = Git(Path(scratch), work_tree, config=[("core.protectNTFS", "false")])
            await start_repository(git, like)
            (git.git_dir / "objects/pack").rmdir()
            (git.git_dir / "objects/pack").symlink_to(folder)
            # The files are already as a checkout gave them, so no attribute may convert them again.
            (git.git_dir / "info").mkdir()
            (git.git_dir / "info/attributes").write_text("* -text -filter -ident -working-tree-encoding\n")
            yield git


def _survey(checkout: Path) -> tuple[list[str], list[str], list[str]]:
    """Returns a checkout's files, its folders without files, and its folders that have a .git."""
    everything = list(files.walk(checkout))
    folders = {
        path for path in everything if (checkout / path).is_dir() and not (checkout / path).is_symlink()
    }
    return (
        [path for path in everything if path not in folders],
        sorted(folders - set(map(os.path.dirname, everything))),
        [path for path in ("", *sorted(folders)) if (checkout / path / ".git").is_dir()],
    )


async def _add_pack(source: Git, ids: list[str], archive: Git) -> None:
    if not ids:
        return
    pack, names = archive.git_dir / "new.pack", "".join(f"{name}\n" for name in ids).encode()
    await source.run("pack-objects", "--quiet", "--stdout", "--delta-base-offset", stdin=names, into=pack)
    name = await archive.text("index-pack", str(pack))
    folder = (archive.git_dir / "objects/pack").readlink()
    for suffix in (".pack", ".idx"):  # Git sees a pack only once its index is there.
        await to_thread.run_sync(_write_durably, folder / f"pack-{name}{suffix}", pack.with_suffix(suffix))


def _write_durably(path: Path, content: bytes | Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.unlink(missing_ok=True)
    with partial.open("xb") as file:
        if isinstance(content, bytes):
            file.write(content)
        else:
            with content.open("rb") as source:
                shutil.copyfileobj(source, file)
        file.flush()
        os.fsync(file.fileno())
    partial.replace(path)


def _encoded(paths: Iterable[str]) -> list[bytes]:
    return list(map(os.fsencode, paths))
