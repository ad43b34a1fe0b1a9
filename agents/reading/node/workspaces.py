"""Commands that a workspace's top hands to one of its packages."""

import posixpath
import re

from ..repository import Repository
from ..shell.syntax import plain
from .manifest import dependencies, folder_in, members, package_name
from .scripts import Words

_SELECTORS = {
    "npm": r"--workspace|-w|--prefix",
    "pnpm": r"--filter|-F|--dir|-C",
    "yarn": r"workspace|--cwd",
    "bun": r"--filter|-F|--cwd",
}


def addressed(repo: Repository, words: Words) -> tuple[Repository, Words] | None:
    """Returns the one package that a command names, and the command as it would be typed in that package's
    folder.
    """
    bare = [plain(word) for word in words]
    own = bare[: bare.index("--")] if "--" in bare else bare
    selector = re.compile(rf"(?:{_SELECTORS.get(bare[0], '(?!)')})(?:=(.+))?")
    chosen = [(at, found[1]) for at, word in enumerate(own) if (found := selector.fullmatch(word))]
    if len(chosen) != 1:
        return None
    ((at, joined),) = chosen
    name = joined or "".join(own[at + 1 : at + 2])
    for member in members(repo) if name else ():
        if name == package_name(member) or posixpath.normpath(name) == folder_in(repo, member):
            return member, (*words[:at], *words[at + (1 if joined else 2) :])
    return None


def is_depended_on(repo: Repository, member: Repository) -> bool:
    return any(package_name(member) in dependencies(other) for other in (repo, *members(repo)))
