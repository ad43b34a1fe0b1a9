"""Repairs for a module that is imported but not installed."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from .....events.values import Check, Remedy
from ....reading.python.distributions import BUILD_NEEDS, FOR_OTHER_MACHINES, distribution_for, provides
from ....reading.python.imports import folders_holding, imported_by_product, imported_by_tests
from ....reading.python.layout import own_names
from ....reading.python.manifest import manifest
from ....reading.python.requirements import name_of
from ....reading.repository import Repository
from ...ecosystem import Failure
from . import recipe
from .amendments import add_debian_packages, add_requirements, found_in, python_in
from .needs import all_needs, declared_as, declared_for, names_in

MAX_SINGLES = 6
# Gigabytes, which a few failing tests in a suite that already passes do not justify.
_HEAVY = re.compile(
    r"torch.*|tensorflow.*|jax.*|keras|transformers|sentence-transformers|pyspark|ray|vllm|paddle.*|mxnet"
    r"|easyocr|ultralytics|timm|diffusers|accelerate|peft|(pytorch-)?lightning|openai-whisper|docling"
)


def missing_modules(text: str) -> list[str]:
    """Where only a namespace such as `google` is named, the traceback's line says what was wanted of it."""
    missing = found_in(text, r"No module named '?([\w.]+)")
    lines = re.findall(r"from ((?:google|azure)[\w.]*) import (\w+)|import ((?:google|azure)\.[\w.]+)", text)
    wanted = [whole or f"{module}.{name}" for module, name, whole in lines]
    return [next((one for one in wanted if one.startswith(f"{name}.")), name) for name in missing]


def module_remedies(repo: Repository, failure: Failure, check: Check, missing: list[str]) -> Iterator[Remedy]:
    for module in missing:
        for folder in _sibling_projects(repo, module.partition(".")[0])[:1]:
            path = posixpath.join(repo.top.folder, folder)
            yield add_requirements(
                repo, failure, [path], f"{module} is the project in {folder}", options="-e"
            )
    wanted = {module: line for module in missing if (line := _provider(repo, module))}
    if failure.passed or check.level == "runnable":
        wanted = {module: line for module, line in wanted.items() if not _HEAVY.fullmatch(name_of(line))}
    libraries = [
        package for line in wanted.values() for package in BUILD_NEEDS.get(name_of(line), "").split()
    ]
    groups = [wanted, *({module: line} for module, line in list(wanted.items())[:MAX_SINGLES])]
    if wanted and check.level != "runnable" and not failure.passed:
        groups.insert(0, wanted | _next_missing(repo, failure))
    for group in filter(None, groups):
        modules = [module for module in group if module in wanted]
        reason = f"{', '.join(modules[:4])} {'is' if len(modules) == 1 else 'are'} imported but not installed"
        remedy = add_requirements(
            repo, failure, group.values(), reason, f"python -c {shlex.quote(_finds(modules[0]))}"
        )
        if libraries and any(name_of(line) in BUILD_NEEDS for line in group.values()):
            for system in add_debian_packages(
                failure, [*libraries, *recipe.compilers(python_in(failure))], reason
            ):
                remedy = replace(
                    remedy, trial=f"{system.trial}\n{remedy.trial}", edits=system.edits + remedy.edits
                )
        yield remedy


def advised_remedies(repo: Repository, failure: Failure, text: str) -> Iterator[Remedy]:
    """Libraries often say what to install for an optional feature."""
    own = canonicalize_name(manifest(repo).name)
    advised = found_in(
        text,
        r"(?:Error|Exception)\b.*(?:\n.*){0,4}?pip install (?:-U |--upgrade )?"
        r"[\"'`]?([A-Za-z][\w.-]*\w(?:\[[\w,-]+\])?)",
    )
    for line in (advised + found_in(text, r"Missing optional dependency '([\w-]+)'"))[:3]:
        extras = re.findall(r"[\w-]+", line.partition("[")[2])
        lines = (
            [one for extra in extras for one in manifest(repo).extras.get(extra, [])]
            if name_of(line) == own
            else [declared_as(repo, line)]
        )
        lines = [
            one
            for one in lines
            if name_of(one) not in (own, "pip") and not (failure.passed and _HEAVY.fullmatch(name_of(one)))
        ]
        if lines:
            yield add_requirements(repo, failure, lines, f"an error asks for {line}")


def _next_missing(repo: Repository, failure: Failure) -> dict[str, str]:
    """A file reports only its first missing import. Finding the rest one by one would take a round each."""
    certain = imported_by_tests(repo) | imported_by_product(repo)
    modules = [module for module in failure.undeclared if module in certain]
    modules += [module for module in sorted(imported_by_tests(repo)) if declared_for(repo, module)]
    lines = {module: line for module in modules if (line := _provider(repo, module))}
    present = names_in(repo, all_needs(repo)) | set(BUILD_NEEDS)
    return {
        module: line
        for module, line in lines.items()
        if name_of(line) not in present and not _HEAVY.fullmatch(name_of(line))
    }


def _finds(module: str) -> str:
    return f'import importlib.util; assert importlib.util.find_spec("{module}")'


def _provider(repo: Repository, module: str) -> str | None:
    """Never the project itself, nor a stranger's package that shares the name of one of its files."""
    top = module.partition(".")[0]
    declared = declared_for(repo, module)
    is_local = any(not repo.has(f"{folder}/__init__.py") for folder in folders_holding(repo, top))
    if top in own_names(repo) or (is_local and not declared):
        return None
    line = declared[0] if declared else distribution_for(module)
    if (
        line is None
        or name_of(line) == canonicalize_name(manifest(repo).name)
        or FOR_OTHER_MACHINES.fullmatch(name_of(line))
    ):
        return None
    # `numpy.core.x` is missing because numpy has changed, not because it is absent.
    return None if "." in module and provides(name_of(line), top) else line


def _sibling_projects(repo: Repository, name: str) -> list[str]:
    holders = (re.sub(r"(^|/)src$", "", folder) for folder in folders_holding(repo.top, name))
    return [
        folder
        for folder in holders
        if folder and folder != repo.root and repo.top.first(f"{folder}/pyproject.toml", f"{folder}/setup.py")
    ]
