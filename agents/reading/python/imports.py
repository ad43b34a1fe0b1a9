"""An application's entry modules, and what they import from outside the repository."""

import ast
import posixpath
import re
from collections.abc import Iterable, Iterator

from ..dockerfiles import dockerfiles
from ..repository import Repository, once
from .distributions import STANDARD
from .layout import TESTS, is_installed, local_names, offered, own_files, python_files
from .syntax import top_imports, tree_of

MAX_ENTRIES = 4
MAX_FILES = 600
_ENTRY_NAME = re.compile(r"(__main__|main|app|manage|server|run|cli|bot|wsgi|asgi|start|webui|launch)\.py")
_TEST_FILE = re.compile(r"(^|/)test_[^/]*$")
MAIN_GUARD = re.compile(r"^if +__name__ *(==|in) .*__main__", re.MULTILINE)


@once
def entry_modules(repo: Repository) -> list[str]:
    """Returns files that start the application: those its Dockerfile or README run, then the usual names."""
    starts = [file.command.text for file in dockerfiles(repo)[:2] if file.command]
    starts += [
        repo.text(path) for path in repo.glob("Procfile", "start.sh", "run.sh", "init.sh", "entrypoint.sh")
    ]
    own, readme = own_files(repo), _readme(repo)
    usual = [path for path in own if path.count("/") <= 2 and _ENTRY_NAME.fullmatch(posixpath.basename(path))]
    usual = [path for path in usual if path.count("/") == usual[0].count("/")]
    found = [
        path for path in [*_started_in("\n".join(starts)), *_started_in(readme)[:2], *usual] if path in own
    ]
    guarded = (path for path in own[:MAX_FILES] if MAIN_GUARD.search(repo.text(path)))
    return list(dict.fromkeys(found or guarded))[:MAX_ENTRIES]


@once
def import_root(repo: Repository) -> str:
    """Returns the folder, such as src, that an unpackaged project needs on the path to import itself."""
    if is_installed(repo):
        return ""
    roots = (
        posixpath.dirname(module.path)
        for module in offered(repo).values()
        if module.name in imported_by_product(repo) and repo.has(f"{module.path}/__init__.py")
    )
    return next(filter(None, roots), "")


def _readme(repo: Repository) -> str:
    return "\n".join(repo.text(path) for path in repo.glob("README.md", "README.rst", "README"))


def _started_in(text: str) -> list[str]:
    found = re.findall(
        r"(?:python[\d.]*|streamlit run) +(?:-u +)?(?:\./|/app/)?([\w/-]+)\.py|-m +([\w.]+)"
        r"|corn .*?([\w.]+):\w",
        text,
    )
    stems = [script or (module or served).replace(".", "/") for script, module, served in found]
    return [path for stem in stems for path in (f"{stem}.py", f"{stem}/__main__.py")]


def outside_imports(repo: Repository, entries: Iterable[str]) -> list[str]:
    """Returns the outside modules that loading these files would import, through the repository's own."""
    files = list(entries)
    roots = dict.fromkeys(["", "src", *map(posixpath.dirname, files)])
    found: dict[str, None] = {}
    for path in files:
        for level, module, names in _imports(repo, path):
            bases = [posixpath.normpath(posixpath.join(path, *[".."] * level))] if level else roots
            inside = [file for base in bases for file in _files(repo, base, module, names)]
            top = module.partition(".")[0]
            if level or (inside and top not in STANDARD):
                files += [file for file in inside if file not in files and len(files) < MAX_FILES]
            elif top not in STANDARD and not _is_on_some_path(repo, top):
                found[module] = None
    return list(found)


@once
def imported_by_tests(repo: Repository) -> set[str]:
    return _imported_by(repo, [path for path in python_files(repo) if TESTS.search(path)])


@once
def imported_by_product(repo: Repository) -> set[str]:
    return _imported_by(repo, own_files(repo))


def _imported_by(repo: Repository, files: list[str]) -> set[str]:
    return {name for path in files[:MAX_FILES] for name in top_imports(repo.text(path))} - STANDARD


def folders_holding(repo: Repository, name: str) -> list[str]:
    """Returns folders of the repository from which `import name` would work, shallow first."""
    if name not in local_names(repo):
        return []
    # A folder with nothing but tests is often named for the library that they try.
    paths = [path for path in python_files(repo) if not _TEST_FILE.search(path) or TESTS.search(f"{name}/")]
    holders = (f"/{path}".replace(f"/{name}.py", f"/{name}/").partition(f"/{name}/") for path in paths)
    return sorted(
        {before.lstrip("/") for before, found, _ in holders if found},
        key=lambda folder: (len(folder), folder),
    )


def _is_on_some_path(repo: Repository, name: str) -> bool:
    """Says whether a script could import a module by extending sys.path. One inside a package cannot be."""
    return any(not repo.has(f"{folder}/__init__.py") for folder in folders_holding(repo, name))


def _imports(repo: Repository, path: str) -> Iterator[tuple[int, str, list[str]]]:
    """Finds the unconditional imports, since one under `try`, `if` or `def` may never be needed."""
    tree = tree_of(repo, path)
    if tree is None:
        yield from ((0, name, []) for name in sorted(top_imports(repo.text(path))))
        return
    for node in tree.body:
        if isinstance(node, ast.Import):
            yield from ((0, alias.name, []) for alias in node.names)
        elif isinstance(node, ast.ImportFrom):
            yield node.level, node.module or "", [alias.name for alias in node.names]
    if posixpath.basename(path) == "manage.py" and "django" in repo.text(path):
        yield 0, "django", []
        for settings in re.findall(r"""SETTINGS_MODULE["'], *["']([\w.]+)""", repo.text(path)):
            yield 0, settings, []


def _files(repo: Repository, base: str, module: str, names: list[str]) -> list[str]:
    parts = module.split(".") if module else []
    stems = [parts[:length] for length in range(1, len(parts) + 1)] + [[*parts, name] for name in names]
    paths = (posixpath.normpath(posixpath.join(base, *stem)) for stem in stems)
    return [file for path in paths if (file := repo.first(f"{path}/__init__.py", f"{path}.py"))]
