"""A Go project's modules, and the main packages in them."""

import posixpath
import re
import shlex
from typing import NamedTuple

from ...events.errors import BadInput
from .folders import own_sources
from .repository import Repository, once

MAX_COMMANDS = 8
MAX_FILES = 3000
_CHORE = re.compile(r"(^|/)(_[^/]*|internal/(?!cmd)[^/]+|gen\w*|ci|build|contrib|misc)(/|$)")


class Module(NamedTuple):
    folder: str
    path: str


class Command(NamedTuple):
    name: str
    folder: str
    file: str


def manifest(repo: Repository) -> str:
    return repo.first("go.work") or "go.mod"


@once
def modules(repo: Repository) -> list[Module]:
    used = re.findall(r"(?m)^\s*(?:use\s+)?\"?(\.[\w./-]*)\"?\s*(?://.*)?$", repo.text("go.work")) or ["."]
    found: list[Module] = []
    for path in filter(repo.has, (posixpath.normpath(f"{folder}/go.mod") for folder in used)):
        name = re.search(r"(?m)^\s*module[\s(]+\"?([^\s\"]+)", repo.text(path))
        if not name:
            raise BadInput(f"{path} has no `module` line. Run `go mod init` there, or name another folder.")
        found.append(Module(posixpath.dirname(path), name[1]))
    return found


def patterns(repo: Repository) -> str:
    return shlex.join(posixpath.join(".", module.folder, "...") for module in modules(repo))


@once
def commands(repo: Repository) -> list[Command]:
    """The one named after its module comes first."""
    found: dict[str, tuple[bool, Command]] = {}
    for path in own_sources(repo, ".go")[:MAX_FILES]:
        folder, text = posixpath.dirname(path), repo.text(path)
        is_main = re.search(r"(?m)^package main\b", text) and "func main()" in text
        is_optional = re.search(r"(?m)^//\s*(go:|\+)build (?!.*(!|linux|unix))", text)
        module = _module_of(repo, folder) if is_main and not is_optional else None
        if module and not _CHORE.search(folder):
            name = _last_element(module.path if folder == module.folder else folder)
            found.setdefault(name, (name != _last_element(module.path), Command(name, folder, path)))
    return [command for _, command in sorted(found.values(), key=lambda each: each[0])][:MAX_COMMANDS]


def _module_of(repo: Repository, folder: str) -> Module | None:
    while folder and not repo.has(f"{folder}/go.mod"):
        folder = posixpath.dirname(folder)
    return next((module for module in modules(repo) if module.folder == folder), None)


def _last_element(path: str) -> str:
    return posixpath.basename(re.sub(r"/v\d+$", "", path))
