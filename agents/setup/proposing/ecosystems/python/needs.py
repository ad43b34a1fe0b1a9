"""What to install: the project, its dependencies and what its tests need, without docs or lint tools."""

import posixpath
import re
from collections.abc import Iterable, Iterator

import msgspec
from packaging.utils import canonicalize_name

from .....reading.python.distributions import provides
from .....reading.python.environments import conda_environment, thawed
from .....reading.python.imports import imported_by_tests, outside_imports
from .....reading.python.layout import ASIDE, is_packaged, members, packages
from .....reading.python.manifest import manifest
from .....reading.python.requirements import (
    from_registry,
    from_table,
    is_side_tool,
    name_of,
    own_extras,
    parsed,
    requirements_file,
)
from .....reading.repository import Repository, once, strings, table
from .suites import suite_files

MAX_LISTED = 20  # A longer requirements file is named rather than copied into the script.
LOCKS = ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock")
_FOR_TESTS = re.compile(r"(^|[-_./])(unit|py|hatch-)?test(s|ing)?($|[-_./])", re.IGNORECASE)
_FOR_DEVELOPERS = re.compile(r"(^|[-_./])(dev|devel|develop|development|ci|local)($|[-_./])", re.IGNORECASE)
_VARIANT = re.compile(
    r"docs?|lint|typ(e|ing)|mypy|min|old|lowest|gpu|cuda|win|mac|integration|e2e|bench|py\d|extra|all|full"
)
_FILE = re.compile(
    r"((tests?|requirements|reqs|ci)/)?[\w.-]*requirements[\w.-]*\.(txt|pip)|(requirements|reqs)/[\w.-]+\.txt"
)
_FOR_TYPES = re.compile(r"mypy|types-.*|.*-stubs")
_FOLDER = re.compile(r"(?:(?:-e|--editable)[ =]*|(?=\./)|(?=[\w-]+/))([\w./-]+)(?:\[[\w, -]*\])?")
_EDITABLE_CLONE = re.compile(r"^(?:-e|--editable)[ =]*(?=git\+)")
_RUNTIME_FILES = (
    "requirements.txt",
    *(
        f"requirements/{name}.txt"
        for name in ("base", "common", "main", "runtime", "requirements", "prod", "production")
    ),
)


class Needs(msgspec.Struct):
    extras: list[str] = msgspec.field(default_factory=list[str])
    files: list[str] = msgspec.field(default_factory=list[str])
    lines: list[str] = msgspec.field(default_factory=list[str])
    sources: list[str] = msgspec.field(default_factory=list[str])
    folders: list[str] = msgspec.field(default_factory=list[str])  # Of other packages in the repository.


def is_conda_project(repo: Repository) -> bool:
    """Says whether only an environment file lists the dependencies. Otherwise it just repeats pip's."""
    is_for_pip = manifest(repo).dependencies or repo.first("Pipfile", *LOCKS, *_RUNTIME_FILES)
    return not is_for_pip and any(conda_environment(repo)[1:])


@once
def runtime_needs(repo: Repository) -> Needs:
    declared = manifest(repo)
    needs = Needs(sources=[declared.path] if declared.path else [])
    if not is_packaged(repo) and strings(table(repo.toml("pyproject.toml"), "project").get("dependencies")):
        needs.files.append("pyproject.toml")
    elif not is_packaged(repo):
        needs.lines += declared.dependencies
    if declared.dependencies:
        return needs
    if is_conda_project(repo):
        needs.lines += filter(from_registry, conda_environment(repo).pip)
        needs.sources.append(conda_environment(repo).path)
    plain = [
        path for path in _files(repo) if not re.search(r"test|dev|docs?\b|lint|ci\b|win|mac|gpu|cuda", path)
    ]
    if pipfile := from_table(table(repo.toml("Pipfile"), "packages")):
        needs.lines += pipfile
        needs.sources.append("Pipfile")
    elif path := repo.first(*_RUNTIME_FILES, *([] if is_packaged(repo) else plain)):
        _add_file(repo, needs, path, for_tests=False)
    return needs


@once
def all_needs(repo: Repository, stated: tuple[str, ...] = (), has_tests: bool = False) -> Needs:
    """Returns what the project and its tests need, given what its recipe installs in `stated`.

    `has_tests` says that there is a suite, even if pytest would find none.
    """
    base = runtime_needs(repo)
    needs = Needs([*base.extras], [*base.files], [*base.lines], [*base.sources], [*base.folders])
    if not has_tests and not suite_files(repo):
        return needs
    declared = manifest(repo)
    sets = [*(f".[{name}]" for name in declared.extras), *(f"--group {name}" for name in declared.groups)]
    sets += [f"-r {path}" for path in _files(repo)]
    labels = {line: re.sub(r"^\S+ |[\[\]]|requirements", "", line) for line in sets}
    plain = [line for line in sets if not _VARIANT.search(labels[line])]
    asked = [line for line in plain if _FOR_TESTS.search(labels[line])]
    asked = asked or [line for line in plain if _FOR_DEVELOPERS.search(labels[line])]
    files = [posixpath.normpath(line[2:].strip()) for line in stated if line.startswith("-r")]
    if any(repo.has(path) and (_FOR_TESTS.search(path) or _FOR_DEVELOPERS.search(path)) for path in files):
        # The recipe has chosen. The other files are for other jobs, or other rows of its matrix.
        asked = [line for line in asked if not line.startswith("-r")]
    asked = without_rivals(repo, asked)
    if repo.has("requirements.txt") and not repo.first(*LOCKS) and (not asked or not is_packaged(repo)):
        asked.append("-r requirements.txt")
    for member in members(repo):
        lists = manifest(member).groups | manifest(member).extras
        asked += [line for name in lists if _FOR_TESTS.search(name) or name == "dev" for line in lists[name]]
    _add(repo, needs, asked)
    every = [line for line in sets if {".[": "--all-extras", "--": "--all-groups"}.get(line[:2]) in stated]
    # A later list that asks again for the same name would only risk a conflict.
    known = names_in(repo, needs)
    _add(repo, needs, [line for line in (*stated, *every) if name_of(line) not in known])
    for module in sorted(imported_by_tests(repo)):
        if not any(provides(name, module) for name in names_in(repo, needs)):
            _add(repo, needs, declared_for(repo, module)[:1], keep_tools=True)
    _add(repo, needs, [f".[{extra}]" for extra in _extras_for_loading(repo, names_in(repo, needs))])
    return needs


def without_rivals(repo: Repository, lines: Iterable[str]) -> list[str]:
    """Returns the lines, less each requirements file that pins a package otherwise than an earlier one."""
    kept, pins = list[str](), dict[str, str]()
    for line in lines:
        path = posixpath.normpath(line[2:].strip()) if line.startswith("-r") else ""
        exact = (one for one in requirements_file(repo, path).lines if re.fullmatch(r"[^;=]+==[^;,]+", one))
        own = {name_of(one): one.partition("==")[2].strip() for one in exact}
        if all(pins.get(name, version) == version for name, version in own.items()):
            kept.append(line)
            pins |= own
    return kept


def _extras_for_loading(repo: Repository, present: set[str]) -> Iterator[str]:
    """Yields the smallest extras that hold what the package cannot even be imported without."""
    extras = {name: set(map(name_of, lines)) for name, lines in manifest(repo).extras.items()}
    paths = (repo.first(f"{one.path}/__init__.py", one.path) for one in packages(repo) if extras)
    for module in outside_imports(repo, filter(None, paths)):
        holders = [name for name in extras if any(provides(one, module) for one in extras[name])]
        if holders and not any(provides(one, module) for one in present):
            yield (smallest := min(holders, key=lambda name: len(extras[name])))
            present = present | extras[smallest]


def names_in(repo: Repository, needs: Needs) -> set[str]:
    declared = manifest(repo)
    lines = [*declared.dependencies, *needs.lines]
    lines += [line for extra in needs.extras for line in declared.extras.get(extra, [])]
    files = (requirements_file(repo, path) for path in needs.files if path != "pyproject.toml")
    return {name_of(line) for line in (*lines, *(line for file in files for line in file.lines))} - {""}


def declared_for(repo: Repository, module: str) -> list[str]:
    """Returns requirements, anywhere in the project's files, that seem to provide a module."""
    return [line for name, line in _declared(repo).items() if provides(name, module)]


def declared_plugins(repo: Repository, feature: str) -> list[str]:
    """Returns the plugins that the project names, and that may add a fixture, option or mark to pytest."""
    plugins = [line for name, line in _declared(repo).items() if "pytest" in name and not is_side_tool(line)]
    return declared_for(repo, feature.lstrip("-")) or plugins


def declared_as(repo: Repository, name: str) -> str:
    """Returns a distribution, with the versions that the project asks for if it does."""
    return _declared(repo).get(name_of(name), name)


@once
def _declared(repo: Repository) -> dict[str, str]:
    declared = manifest(repo)
    lists = [
        *declared.extras.values(),
        *declared.groups.values(),
        *(requirements_file(repo, path).lines for path in _files(repo)),
    ]
    found: dict[str, str] = {}
    for line in (line for lines in lists for line in lines if from_registry(line)):
        name = name_of(line)
        # Of several lines with markers, any one might not apply here.
        found[name] = name if ";" in found.get(name, "") else found.get(name, line)
    found.pop(canonicalize_name(declared.name), None)
    return found


@once
def _files(repo: Repository) -> list[str]:
    return [path for path in repo.paths if _FILE.fullmatch(path)]


def _add(repo: Repository, needs: Needs, lines: Iterable[str], keep_tools: bool = False) -> None:
    declared = manifest(repo)
    waiting = list(dict.fromkeys(lines))
    for line in waiting:
        more: list[str] = []
        if (extras := _extras_in(repo, line)) is not None:
            for extra in (
                extra for extra in extras if extra in declared.extras and extra not in needs.extras
            ):
                wanted = declared.extras[extra]
                if is_packaged(repo) and all(
                    _is_wanted(repo, one) and _extras_in(repo, one) is None for one in wanted
                ):
                    needs.extras.append(extra)
                else:
                    more += wanted
        elif line.startswith("--group "):
            more += declared.groups.get(line.removeprefix("--group "), [])
        elif line.startswith("-r"):
            if repo.has(path := posixpath.normpath(line[2:].strip())):
                _add_file(repo, needs, path, for_tests=True)
        elif package := local_package(repo, line):
            if package.folder not in (*needs.folders, *(one.folder for one in members(repo))):
                needs.folders.append(package.folder)
        elif line not in needs.lines and (keep_tools or _is_wanted(repo, line)):
            needs.lines.append(line)
        waiting += [one for one in dict.fromkeys(more) if one not in waiting]


def _add_file(repo: Repository, needs: Needs, path: str, for_tests: bool) -> None:
    if path in needs.sources:
        return
    needs.sources.append(path)
    file = requirements_file(repo, path)
    _add(repo, needs, [f".[{extra}]" for extra in file.extras])
    if (lines := thawed(file.lines)) is not None:
        _add(repo, needs, lines)
        return
    if any(map(_EDITABLE_CLONE.match, file.lines)):  # uv refuses the whole file for such a line.
        _add(repo, needs, [_EDITABLE_CLONE.sub("", line) for line in file.lines], keep_tools=not for_tests)
        return
    named = {
        line
        for other in needs.files
        if other != "pyproject.toml"
        for line in requirements_file(repo, other).lines
    }
    wanted = [line for line in file.lines if _is_wanted(repo, line) and line not in named]
    if for_tests and len(wanted) <= MAX_LISTED and not all(_is_wanted(repo, line) for line in file.lines):
        _add(repo, needs, [*wanted, *(line for line in file.lines if local_package(repo, line))])
    elif file.lines:
        needs.files.append(path)


def _extras_in(repo: Repository, line: str) -> list[str] | None:
    requirement = parsed(line)
    if requirement and name_of(line) == canonicalize_name(manifest(repo).name):
        return sorted(requirement.extras)
    return own_extras(line)


def _is_wanted(repo: Repository, line: str) -> bool:
    """Says whether to install a requirement.

    If tests need one from outside the registry, a repair adds it.
    """
    if name_of(line) in ("setuptools", "wheel") and name_of(line) == line:
        return False
    return (
        from_registry(line)
        and (not is_side_tool(line) or (tests_types(repo) and bool(_FOR_TYPES.fullmatch(name_of(line)))))
        and all(name_of(line) != canonicalize_name(manifest(one).name) for one in (repo, *members(repo)))
    )


@once
def tests_types(repo: Repository) -> bool:
    """Says whether the project's tests run a type checker, which is then no mere tool for lint."""
    has_stubs = any(re.match(r"(src/)?\w+-stubs/", path) for path in (*repo.paths, *repo.top.paths))
    has_plugin = any(re.fullmatch(r"pytest-(mypy-\w+|pyright)", name) for name in _declared(repo))
    return has_stubs or has_plugin or "mypy" in imported_by_tests(repo)


def local_package(repo: Repository, line: str) -> Repository | None:
    """Returns the package in a subfolder that a line such as `-e ./plugin` asks for."""
    found = _FOLDER.fullmatch(line)
    folder = posixpath.normpath(found[1]) if found else "."
    is_there = folder != "." and repo.first(f"{folder}/pyproject.toml", f"{folder}/setup.py")
    return repo.inside(folder) if is_there and not ASIDE.search(f"{folder}/") else None
