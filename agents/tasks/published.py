"""The package in which a file of the project is published, as the base commit's manifests tell."""

import contextlib
import posixpath
import re
from collections.abc import Callable, Iterator
from typing import NamedTuple

from ...events.errors import BadInput
from ..reading.poms import poms
from ..reading.python.manifest import manifest
from ..reading.python.setup_files import ini, setup_arguments
from ..reading.repository import Repository, once, table
from .source_code import language_of

_VERSION = r"""(?mi)(?:^[ \t]*|\w\.)_*version(?:_*|_name)\s*[=: ]\s*["']?v?(\d[\w.+-]*)"""
_PYTHON_VERSION_FILES = ("__init__.py", "_version.py", "version.py", "__about__.py")


class Package(NamedTuple):
    language: str
    folder: str = ""  # That of its manifest, with a slash at the end unless it is the top.
    name: str = ""  # This is empty if the file is not published.
    version: str = ""


def package_of(repo: Repository, path: str) -> Package:
    """Returns the package of the nearest manifest above a file."""
    language = language_of(path)
    for folder in _folders_above(path) if language in _READERS else ():
        # A broken manifest publishes nothing, and is no reason to lose the task.
        with contextlib.suppress(BadInput):
            name, version = _READERS[language](_inside(repo, folder), path.removeprefix(folder))
            if isinstance(name, str):
                return Package(language, folder, name, version if isinstance(version, str) else "")
    return Package(language)


def imported_as(repo: Repository, path: str) -> str:
    """Returns the end of a file's path that stays the same wherever the project is installed."""
    if language_of(path) != "python":
        return re.sub(r"^(?:.*?/)??(?:lib|include|src/\w+/(?:java|kotlin))/", "", path)
    packages = [folder for folder in _folders_above(path) if folder and repo.has(f"{folder}__init__.py")]
    if not packages:
        return re.sub(r"^(?:.*/)?(?:src|lib)/", "", path)
    return path[packages[-1].rstrip("/").rfind("/") + 1 :]


# Each reader is given a folder and a file in it. It returns a name and a version, and None for no manifest.
def _python(repo: Repository, path: str) -> tuple[object, object]:
    pyproject, inner = repo.toml("pyproject.toml"), imported_as(repo, path)
    top = path.removesuffix(inner) + inner.partition("/")[0]
    declared = table(pyproject, "project") | table(pyproject, "tool", "poetry")
    return manifest(repo).name or None, (
        declared.get("version")
        or setup_arguments(repo).get("version")
        or _first(r"^\s*(\d\S*)", ini(repo, "setup.cfg").get("metadata", {}).get("version", ""))
        or _version_in(repo, top, *(f"{top}/{name}" for name in _PYTHON_VERSION_FILES))
    )


def _node(repo: Repository, _: str) -> tuple[object, object]:
    declared = repo.json("package.json")
    return "" if declared.get("private") else declared.get("name"), declared.get("version")


def _go(repo: Repository, _: str) -> tuple[object, object]:
    return _first(r'(?m)^module\s+"?([^\s"]+?)(?:[/.]v\d+)?"?(?:\s|$)', repo.text("go.mod")), None


def _rust(repo: Repository, _: str) -> tuple[object, object]:
    declared = table(repo.toml("Cargo.toml"), "package")
    shared = table(repo.top.toml("Cargo.toml"), "workspace", "package")
    return declared.get("name"), (shared if table(declared, "version") else declared).get("version")


def _jvm(repo: Repository, _: str) -> tuple[object, object]:
    if repo.has("pom.xml"):
        pom = poms(repo)[0]
        return pom.value("artifactId"), pom.value("version") or pom.value("parent/version")
    builds = (
        "gradle.properties",
        "build.gradle",
        "build.gradle.kts",
        "settings.gradle",
        "settings.gradle.kts",
    )
    if not repo.first(*builds):
        return None, None
    naming = r"""(?:rootProject\.name|archives(?:Base)?Name|(?i:artifact_?id))\s*[=(]\s*["']?([\w.-]+)"""
    name = _first(naming, "\n".join(map(repo.text, builds))) or posixpath.basename(repo.root)
    return name, _version_in(repo, *builds) or _version_in(repo.top, *builds)


def _ruby(repo: Repository, _: str) -> tuple[object, object]:
    specs = [path for path in repo.glob("*.gemspec") if "/" not in path][:1]
    name = _first(
        r"""(?:\.name\s*=|Specification\.new[ (])\s*["']([\w.-]+)""", "".join(map(repo.text, specs))
    )
    return name or "".join(specs).removesuffix(".gemspec") or None, _version_in(
        repo, *specs, *repo.glob("lib/*version.rb")[:1]
    )


def _php(repo: Repository, _: str) -> tuple[object, object]:
    declared = repo.json("composer.json")
    return declared.get("name"), declared.get("version")


_READERS: dict[str, Callable[[Repository, str], tuple[object, object]]] = {
    "python": _python,
    "script": _node,
    "go": _go,
    "rust": _rust,
    "jvm": _jvm,
    "ruby": _ruby,
    "php": _php,
}


@once
def _inside(repo: Repository, folder: str) -> Repository:
    return repo.inside(folder.rstrip("/"))


def _version_in(repo: Repository, *paths: str) -> str | None:
    return _first(_VERSION, "\n".join(repo.text(path) for path in paths if repo.has(path)))


def _folders_above(path: str) -> Iterator[str]:
    while path:
        path = posixpath.dirname(path)
        yield f"{path}/" if path else ""


def _first(pattern: str, text: str) -> str | None:
    found = re.search(pattern, text)
    return found[1] if found else None
