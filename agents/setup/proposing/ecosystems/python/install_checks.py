"""Evidence that a project is installed."""

import posixpath
import shlex
from collections.abc import Iterator

from ......events.values import Check, Source
from .....reading.python.imports import entry_modules, outside_imports
from .....reading.python.layout import distributions, import_names, is_installed, own_files
from .....reading.python.manifest import manifest
from .....reading.repository import Repository
from ...inlining import fed, source_of

NAME = "python-imports"
MAX_ENTRIES = 12


def install_checks(repo: Repository) -> Iterator[Check]:
    for package in distributions(repo):
        folder, names = posixpath.relpath(package.folder, repo.folder), import_names(package)[:1]
        path = posixpath.normpath(f"{folder}/{manifest(package).path}")
        yield Check(
            name=NAME if package is repo else f"{folder} imports",
            kind="install",
            command=_running("python -E -s", "import_package_program.py", names),
            source=Source(path=path, note="the package imports from outside the tree"),
            outside=True,
        )
    if is_installed(repo):
        first = distributions(repo)[0]
        declared, names = manifest(first), import_names(first)
        source = Source(path=declared.path, note="bare import")
        yield Check(
            name="python-import", kind="smoke", command=f"python -c 'import {names[0]}'", source=source
        )
    elif entries := entry_modules(repo) or own_files(repo)[:MAX_ENTRIES]:
        modules = outside_imports(repo, entries)
        command = _running("python", "find_imports_program.py", [*entries, "--", *modules])
        source = Source(path=entries[0], note="the entry modules find their imports")
        yield Check(name=NAME, kind="install", command=command, source=source)


def _running(python: str, program: str, arguments: list[str]) -> str:
    return fed(f"{python} - {shlex.join(arguments)}", source_of(__file__, program), "PY")
