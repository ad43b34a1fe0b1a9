"""A Cargo workspace's packages, and their targets."""

import fnmatch
import posixpath
import shlex
from typing import Any, NamedTuple

from .folders import ASIDE
from .repository import Repository, once, strings, table

MAX_CRATES = 300


class Crate(NamedTuple):
    folder: str
    manifest: dict[str, Any]

    @property
    def name(self) -> str:
        return str(table(self.manifest, "package").get("name", ""))

    def path(self, relative: str) -> str:
        return posixpath.normpath(posixpath.join(self.folder, relative))


def setting(repo: Repository, crate: Crate, key: str) -> str:
    """Returns a value of [package], which may be inherited from the workspace."""
    value = table(crate.manifest, "package").get(key, "")
    return value if isinstance(value, str) else str(table(_workspace(repo), "package").get(key, ""))


def dependencies(repo: Repository, crate: Crate) -> dict[str, str]:
    """Returns each package that the crate or its tests use, by the name that its code has for it."""
    inherited = table(_workspace(repo), "dependencies")
    return {
        name.replace("-", "_"): str((table(inherited, name) | table(stated)).get("package", name))
        for key in ("dependencies", "dev-dependencies")
        for name, stated in table(crate.manifest, key).items()
    }


def scope(repo: Repository) -> str:
    """Returns cargo's option for the packages that `crates` lists, or for those in the run's scope."""
    names = {crate.folder: crate.name for crate in crates(repo)}
    if _workspace(repo) and (chosen := repo.scoped_among(names)):
        return "".join(f" -p {shlex.quote(names[folder])}" for folder in chosen)
    return " --workspace" if _workspace(repo) and not _workspace(repo).get("default-members") else ""


@once
def crates(repo: Repository, every: bool = False) -> list[Crate]:
    """Returns the crates: the top's own first, and then the one that shares the repository's shortest name.

    A workspace's default members stand for it, unless `every` member is asked for.
    """
    workspace = _workspace(repo)
    usual = [] if every else strings(workspace.get("default-members"))
    members = usual or [".", *strings(workspace.get("members"))]
    folders = [posixpath.dirname(path) for path in repo.paths if posixpath.basename(path) == "Cargo.toml"]
    chosen = [
        folder
        for folder in folders
        if folder not in strings(workspace.get("exclude"))
        if any(
            fnmatch.fnmatchcase(folder or ".", member) and folder.count("/") == member.count("/")
            for member in map(posixpath.normpath, members)
        )
    ]
    found = [Crate(folder, repo.toml(posixpath.join(folder, "Cargo.toml"))) for folder in chosen[:MAX_CRATES]]
    return sorted(
        (crate for crate in found if crate.name), key=lambda crate: (bool(crate.folder), len(crate.name))
    )


def products(repo: Repository) -> list[Crate]:
    return [crate for crate in crates(repo) if not ASIDE.search(f"{crate.folder}/")] or crates(repo)


def library(repo: Repository, crate: Crate) -> tuple[str, str] | None:
    """Returns the name and root file of a library that other Rust code can link."""
    stated = table(crate.manifest, "lib")
    root = crate.path(str(stated.get("path", "src/lib.rs")))
    kinds = strings(stated.get("crate-type")) or ["lib"]
    if not repo.has(root) or stated.get("proc-macro") or {"lib", "rlib"}.isdisjoint(kinds):
        return None
    return str(stated.get("name", crate.name)).replace("-", "_"), root


def _workspace(repo: Repository) -> dict[str, Any]:
    return table(repo.toml("Cargo.toml"), "workspace")
