"""Gives a tree a .git of our own making: its commit's past, and nothing else of the original.

It has the shape of a partial clone. Every earlier commit and tag is there, so describing and counting
commits give the true version; files are there only for the latest commits, so it stays small.
"""

from collections.abc import Awaitable, Callable, Collection, Iterable
from pathlib import Path

from .git import Git
from .history import GITLINK, entries

WHOLE_COMMITS = 10
MAX_LISTED_COMMITS = 10_000
FetchFiles = Callable[[Iterable[str]], Awaitable[None]]

# Copying into a container changes inodes and owners, which must not make every file look modified.
_CONFIG = """\
[core]
\tcheckStat = minimal
\ttrustctime = false
\tabbrev = 7
[extensions]
\tpartialClone = origin
[gc]
\tauto = 0
"""


async def copy_history(
    source: Git, commit: str, folder: Path, fetch: FetchFiles | None = None, withheld: Collection[str] = ()
) -> Git:
    """Makes `folder/.git`, with HEAD and the index at `commit`. No version of a `withheld` path is copied."""
    tags = await source.lines(
        "for-each-ref", "--format=%(objectname) %(refname)", f"--merged={commit}", "refs/tags"
    )
    tips = "".join(f"{line.split()[0]}\n" for line in (commit, *tags))
    # Without the folder listings of old commits `git log -- PATH` fails, but a long history's are heavy.
    long = int(await source.text("rev-list", "--count", commit, "--")) > MAX_LISTED_COMMITS
    scope = ("--objects", "--missing=allow-any", "--filter=tree:0" if long else "--filter=blob:none")
    past = await source.lines("rev-list", *scope, "--no-object-names", "--stdin", stdin=tips)
    recent = await _recent_objects(source, commit)
    if fetch and (lacking := [line[1:] for line in recent if line.startswith("?")]):
        await fetch(lacking)
        recent = await _recent_objects(source, commit)
    secret = {line.partition(" ")[0] for line in recent if line.partition(" ")[2] in withheld}
    wanted = past + [line for line in recent if line[0] != "?" and line.partition(" ")[0] not in secret]

    git = Git(folder / ".git", folder)
    await start_repository(git, commit)
    config = git.git_dir / "config"
    settings = [line for line in config.read_text().splitlines(keepends=True) if "worktree =" not in line]
    config.write_text("".join(settings) + _CONFIG)

    pack = git.git_dir / f"objects/pack/pack-{commit}.pack"
    names = "".join(f"{line}\n" for line in wanted).encode(errors="replace")
    await source.run("pack-objects", "--quiet", "--stdout", "--delta-base-offset", stdin=names, into=pack)
    await git.run("index-pack", str(pack))
    pack.with_suffix(".promisor").touch()

    (git.git_dir / "HEAD").write_text(f"{commit}\n")
    (git.git_dir / "packed-refs").write_text("".join(f"{tag}\n" for tag in tags), "utf-8", "surrogateescape")
    shallow = Path(await source.text("rev-parse", "--path-format=absolute", "--git-path", "shallow"))
    if shallow.is_file() and (edge := set(shallow.read_text(errors="replace").split()) & set(past)):
        (git.git_dir / "shallow").write_text("".join(f"{name}\n" for name in sorted(edge)))
    await git.run("read-tree", commit)
    return git


async def bridge(old: Git, new: Git) -> bytes | None:
    """Returns what one such .git has beyond an earlier one, in the form that `Histories.between` gives."""
    first, last = [await git.text("rev-parse", "HEAD") for git in (old, new)]
    if await new.ask("merge-base", first, last) != first:
        return None
    links = [{entry for entry in await entries(git, "HEAD") if entry.mode == GITLINK} for git in (old, new)]
    if links[0] != links[1]:
        return None
    listing = ("cat-file", "--batch-all-objects", "--batch-check=%(objectname)")
    added = set(await new.lines(*listing)) - set(await old.lines(*listing))
    names = "".join(f"{name}\n" for name in sorted(added)).encode()
    # The same commits must give the same bytes, since those go into a task's hash.
    steady = ("--threads=1", "--no-reuse-delta", "--no-reuse-object")
    pack = await new.run("pack-objects", "--quiet", "--stdout", *steady, stdin=names)
    return b"%s\n%s\n%s" % (last.encode(), (new.git_dir / "packed-refs").read_bytes(), pack)


async def start_repository(git: Git, commit: str) -> None:
    """Creates an empty repository whose ids are of the same kind as `commit`."""
    await git.run(
        "init", "--quiet", "--template=", f"--object-format={'sha1' if len(commit) == 40 else 'sha256'}"
    )
    (git.git_dir / "hooks").mkdir(exist_ok=True)  # Every clone has it, and builds write there.


async def _recent_objects(source: Git, commit: str) -> list[str]:
    """Lines of "id path", or "?id" for an object that the source lacks."""
    recent = ("--first-parent", f"--max-count={WHOLE_COMMITS}")
    listing = ("rev-list", "--objects", "--missing=print")
    # To show a merge, even without its diff, git reads all its parents. Versioneer asks for that.
    parents = await source.lines(*listing, "--no-walk", f"{commit}^@", commit, "--")
    return list(dict.fromkeys([*await source.lines(*listing, *recent, commit, "--"), *parents]))


async def mark(git: Git, flag: str, paths: Collection[str]) -> None:
    if paths:
        await git.text("update-index", flag, "-z", "--stdin", stdin="".join(f"{path}\0" for path in paths))
