"""A Go project's modules."""

import posixpath
import re
import shlex
from typing import NamedTuple

from ...events.errors import BadInput
from .repository import Repository, once


class Module(NamedTuple):
    folder: str
    path: str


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
