"""Caches remote repositories, as one bare clone for each URL that all tasks and processes share."""

import contextlib
import dataclasses
import hashlib
import os
import re
import shutil
from collections.abc import AsyncGenerator, Iterable
from pathlib import Path

import anyio
from filelock import lock_descriptor

from ....events.errors import BadInput, HerAgentError, InfrastructureError
from ....events.masking import without
from .git import Git, GitFailed
from .history import is_commit_id, is_prefix, resolve, unknown_ref

MAX_CACHE_BYTES = 20 << 30
MAX_LACKING_FILES = 100
_BRANCHES_AND_TAGS = ("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")
_PROPOSALS = ("+refs/pull/*/head:refs/pull/*/head", "+refs/merge-requests/*/head:refs/merge-requests/*/head")
_FETCH_CONFIG = (
    ("fetch.unpackLimit", "1"),  # A pack arrives whole or not at all; loose objects could arrive in part.
    ("http.lowSpeedLimit", "1"),
    ("http.lowSpeedTime", "300"),
)
# Git asks a helper only for the host that it is talking to, after any redirect, and only if challenged.
_TOKEN_HELPER = '!f() { echo username=x-access-token; echo "password=$HERAGENT_GIT_TOKEN"; }; f'
_NO_SUCH_OBJECT = re.compile(r"not our ref|unadvertised object|couldn't find remote ref", re.I)
_REFUSED = re.compile(
    r"not found|does not exist|does not appear to be a git|not exported|is this a git repo|access denied"
    r"|could not read (username|password)|authentication failed|permission denied \(|host key verification"
    r"|returned error: (40[0134]|410|451)|transport '\w+' not allowed",
    re.IGNORECASE,
)


class Clone:
    """A clone is one cached repository. It may be used while its lock is held."""

    def __init__(self, git: Git, url: str, token: str | None) -> None:
        self.git = Git(git.git_dir)
        self._online = git
        self._url = url
        self._token = token

    async def find(self, ref: str | None) -> str:
        """Returns the commit that a ref names, fetching no more than it takes to be sure."""
        if commit := await resolve(self.git, ref, fixed_only=True):
            return commit
        await self._fetch("--prune", *_BRANCHES_AND_TAGS)
        if not ref or ref == "HEAD":
            await self.git.run("update-ref", "-d", "refs/default")
            await self._fetch("+HEAD:refs/default")
            await self.git.run("symbolic-ref", "HEAD", "refs/default")
        elif is_commit_id(ref):
            if not await resolve(self.git, ref):
                await self._fetch(f"{ref.lower()}:refs/kept/{ref.lower()}")
        elif re.fullmatch(r"(refs/(?!heads/|tags/)|pull/|merge-requests/)[\w/-]+", ref):
            name = "refs/" + ref.removeprefix("refs/")
            await self._fetch(f"+{name}:{name}")
        if ref and is_prefix(ref) and not await resolve(self.git, ref):
            await self._fetch(*_PROPOSALS)  # A prefix cannot be fetched by id.
        if commit := await resolve(self.git, ref):
            return commit
        raise await unknown_ref(self.git, ref, self._url)

    async def fetch_files(self, ids: Iterable[str]) -> None:
        """Fetches the contents of files. History comes without them, since they are most of its weight."""
        noop = (*self._online.config, ("fetch.negotiationAlgorithm", "noop"))
        git = dataclasses.replace(self._online, config=noop)
        wanted = set(ids)
        for _ in range(MAX_LACKING_FILES):
            # A mirror that lacks one file refuses the whole request, and names that file.
            lacking = await self._fetch("--stdin", stdin="\n".join(sorted(wanted)), git=git)
            wanted.difference_update(re.findall(r"[0-9a-f]{40}", lacking))
            if not lacking or not wanted:
                return
        raise BadInput(
            f"{self._url} does not give this commit's files. Clone it yourself and name the folder."
        )

    async def _fetch(self, *arguments: str, stdin: str = "", git: Git | None = None) -> str:
        """Returns git's complaint if the server has no such ref or object, for the caller to judge."""
        options = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        try:
            await (git or self._online).text(
                "fetch", *options, "--update-shallow", "--filter=blob:none", "origin", *arguments, stdin=stdin
            )
        except GitFailed as error:
            if not _NO_SUCH_OBJECT.search(str(error)):
                raise self._blame(str(error)) from None
            return str(error)
        return ""

    def _blame(self, complaint: str) -> HerAgentError:
        complaint = without(self._token, complaint)
        if _REFUSED.search(complaint):
            return BadInput(
                f"Cannot read {self._url}: it does not exist, or is private ({complaint}). "
                "Check the name; for a private repository, give a token that can read it with --github_token."
            )
        return InfrastructureError(f"Cannot fetch {self._url}: {complaint}. Check the network, then resume.")


class Clones:
    def __init__(self, folder: Path, token: str | None, token_host: str) -> None:
        self._folder = folder
        self._token = token
        self._token_host = token_host

    @contextlib.asynccontextmanager
    async def locked(self, url: str) -> AsyncGenerator[Clone]:
        self._folder.mkdir(parents=True, exist_ok=True, mode=0o700)
        git_dir = self._folder / f"{hashlib.sha256(url.encode()).hexdigest()[:32]}.git"
        with git_dir.with_suffix(".lock").open("w") as lock:
            while not lock_descriptor(lock.fileno(), blocking=False):
                await anyio.sleep(0.05)
            await _make_ready(git_dir)
            config = [*_FETCH_CONFIG, ("remote.origin.url", url)]
            variables = {"GIT_ALLOW_PROTOCOL": "https:http:ssh:git"}
            if self._token and url.lower().startswith(f"{self._token_host}/"):
                helper = f"credential.{self._token_host}.helper"
                config += [(helper, ""), (helper, _TOKEN_HELPER)]  # The empty one stops others storing it.
                variables["HERAGENT_GIT_TOKEN"] = self._token
            git = Git(git_dir, user_config=True, config=config, variables=variables, lock=lock.fileno())
            yield Clone(git, url, self._token)

    def prune(self, max_bytes: int = MAX_CACHE_BYTES) -> None:
        """Removes the clones that have been idle longest, until the rest fit."""
        sizes: list[tuple[float, int, Path]] = []
        for git_dir in self._folder.glob("*.git"):
            with contextlib.suppress(FileNotFoundError):
                size = sum(pack.stat().st_size for pack in (git_dir / "objects/pack").iterdir())
                sizes.append((git_dir.stat().st_mtime, size, git_dir))
        total = sum(size for _, size, _ in sizes)
        for _, size, git_dir in sorted(sizes):
            if total <= max_bytes:
                break
            with git_dir.with_suffix(".lock").open("w") as lock:
                if lock_descriptor(lock.fileno(), blocking=False):
                    (git_dir / "ready").unlink(missing_ok=True)
                    shutil.rmtree(git_dir, ignore_errors=True)
                    total -= size


async def _make_ready(git_dir: Path) -> None:
    """Creates the clone, or clears away what a killed git left in it. No other git can be at work here."""
    if not (git_dir / "ready").exists():
        shutil.rmtree(git_dir, ignore_errors=True)
        await Git(git_dir).run("init", "--quiet", "--bare", "--template=")
        (git_dir / "ready").touch()
    packs = git_dir / "objects/pack"
    for path in (*git_dir.glob("*.lock"), *git_dir.glob("refs/**/*.lock"), *packs.glob("tmp_*")):
        path.unlink()
    os.utime(git_dir)
