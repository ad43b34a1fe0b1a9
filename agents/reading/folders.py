"""Which files are a project's own and where they lie in a container."""

import posixpath
import re
import shlex

from .repository import Repository

ASIDE = re.compile(
    r"(^|/)(\.[^/]+|_?(tests?|specs?|testdata|fixtures?|e2e|examples?|samples?|demos?|docs?|website|bench\w*"
    r"|fuzz|vendor|third[_-]?party|node_modules|tools|scripts?|hack|xtask)|__\w+__)/"
    r"|[._-](test|spec)\.\w+$",
    re.I,
)


def own_sources(repo: Repository, *suffixes: str) -> list[str]:
    """Returns source files of the product itself, shallow before deep."""
    paths = (path for path in repo.paths if path.endswith(suffixes) and not ASIDE.search(path))
    return sorted(paths, key=lambda path: path.count("/"))


def absolute(repo: Repository, *parts: str) -> str:
    """Returns a path of the project in a container, as a shell word."""
    return shlex.quote(posixpath.normpath(posixpath.join(repo.folder, *parts)))
