"""Supplies the modules, distributions and pytest plug-ins that a check lacks."""

import re
from collections.abc import Iterator

from msgspec.structs import replace
from packaging.utils import canonicalize_name

from ......events.values import Cause
from .....reading.python.distributions import (
    NOT_INSTALLABLE,
    STANDARD,
    distribution_for,
    known_provider,
    plugin_for,
    provides,
)
from .....reading.python.imports import MAX_FILES, folders_holding, imported_by_product, imported_by_tests
from .....reading.python.layout import (
    TESTS,
    inner_packages,
    is_packaged,
    local_names,
    own_names,
    packages,
    python_files,
)
from .....reading.python.manifest import manifest
from .....reading.python.mentions import mentioned
from .....reading.python.requirements import name_of
from .....reading.repository import Repository, once
from ...ecosystem import Failure
from ...plan import Plan
from .installing import ADDED_STAGE, STAGE, with_requirements
from .interpreter import MORE
from .needs import all_needs, declared_as, declared_for, declared_plugins, names_in

# Gigabytes, which a few failing tests in a suite that already passes do not justify.
HEAVY = re.compile(
    r"torch.*|tensorflow.*|jax.*|keras|transformers|sentence-transformers|pyspark|ray|vllm|paddle.*|mxnet"
    r"|easyocr|ultralytics|timm|diffusers|accelerate|peft|(pytorch-)?lightning|openai-whisper|docling"
)
# What a few more tests want must not change the versions with which the suite has passed.
_AS_INSTALLED = "-c <(python -m pip list --format=freeze --exclude-editable)"
_IMPORTED = re.compile(
    r"(?m)^[ \t]*(?:import ([A-Za-z]\w*)(?=[.,;]| as |\s*(?:#|$))|from ([A-Za-z]\w*)[\w.]* import )"
    r"""|(?:import|find_spec|module|skip_if|package)\w*\(\s*["']([A-Za-z]\w*)[\w.]*["']"""
)


def foresee(repo: Repository, failure: Failure) -> Iterator[Cause]:
    """Yields the imports that would fail next. A file reports only its first, and each would take a round."""
    is_asked = failure.check and failure.check.level != "runnable" and not failure.passed
    if not is_asked or all(cause.kind != "Python module" for cause in failure.causes):
        return
    certain = imported_by_tests(repo) | imported_by_product(repo)
    modules = [module for module in failure.undeclared if module in certain]
    modules += [module for module in sorted(imported_by_tests(repo)) if declared_for(repo, module)]
    present = names_in(repo, all_needs(repo))
    if any(cause.name.partition(".")[0] in inner_packages(repo) for cause in failure.causes):
        beside = sorted(imported_by_tests(repo) & inner_packages(repo).keys())
        yield from (Cause(kind="Python module", name=module) for module in beside)
    for module in modules:
        if (
            (line := provider(repo, module))
            and name_of(line) not in present
            and not HEAVY.fullmatch(name_of(line))
        ):
            yield Cause(kind="Python module", name=module)


@once
def optional_modules(repo: Repository) -> dict[str, str]:
    """Returns the outside modules that the code may do without, by their own and their providers' names."""
    paths = sorted(python_files(repo), key=lambda path: not TESTS.search(path))[:MAX_FILES]
    modules = {"".join(found) for path in paths for found in _IMPORTED.findall(repo.text(path))}
    required = {"pytest", *map(name_of, manifest(repo).dependencies)}
    found: dict[str, str] = {}
    for module in sorted(modules - STANDARD):
        line = provider(repo, module)
        names = {canonicalize_name(module), name_of(line or module)}
        # A back end's own file is often named for the module that it wraps.
        is_own = module in local_names(repo) and line is None
        if not (is_own or names & required or NOT_INSTALLABLE.fullmatch(module)):
            found |= dict.fromkeys(names, module)
    return found


def supply(repo: Repository, plan: Plan, failure: Failure, cause: Cause) -> Plan | None:
    if failure.step in (STAGE, ADDED_STAGE):
        return None  # A build has an environment of its own.
    match cause.kind:
        case "Python module" if folder := inner_packages(repo).get(cause.name.partition(".")[0]):
            lines = [f"-e./{folder}"]
        case "Python module":
            if not (line := provider(repo, cause.name)):
                return failure.suite and _with_folder_on_path(repo, plan, failure.suite.name, cause.name)
            lines = [line]
        case "Python distribution" if name_of(cause.name) == canonicalize_name(manifest(repo).name):
            extras = re.findall(r"[\w-]+", cause.name.partition("[")[2])
            lines = [line for extra in extras for line in manifest(repo).extras.get(extra, [])]
        case "Python distribution":
            lines = [declared_as(repo, cause.name)]
        case "pytest feature" if plugin := plugin_for(cause.name):
            lines = [declared_as(repo, plugin)]
        case "pytest feature":
            lines = declared_plugins(repo, cause.name)
        case _:
            return None
    is_optional = failure.passed or (failure.check and failure.check.level == "runnable")
    unwanted = ("pip", canonicalize_name(manifest(repo).name))
    lines = [
        one
        for one in lines
        if name_of(one) not in unwanted and not (is_optional and HEAVY.fullmatch(name_of(one)))
    ]
    if not lines:
        return None
    supplied = with_requirements(repo, plan, lines)
    if failure.passed and plan.command(MORE) is None:
        supplied = supplied.adding(MORE, _AS_INSTALLED)
    # A generator of the recipe's needs them before it runs.
    added = [stage for stage in supplied.stages if stage.name == ADDED_STAGE]
    others = [stage for stage in supplied.stages if stage.name != ADDED_STAGE]
    at = next((at for at, stage in enumerate(others) if stage.name == failure.step), None)
    return supplied if at is None else replace(supplied, stages=(*others[:at], *added, *others[at:]))


def _with_folder_on_path(repo: Repository, plan: Plan, name: str, module: str) -> Plan | None:
    """Returns the plan with a folder on the tests' path, as their author's editor put it there."""
    # Inside an installed package, a module only shares the name of what is missing.
    inside = tuple(f"{one.path}/" for one in packages(repo) if is_packaged(repo))
    folders = [] if is_packaged(repo) and module in own_names(repo) else folders_holding(repo, module)[:1]
    suite = next(suite for suite in plan.suites if suite.name == name)
    for folder in folders:
        if TESTS.search(f"{folder}/") or not f"{folder}/".startswith(inside):
            known = suite.runner.env.get("PYTHONPATH", "").split(":")
            paths = ":".join(dict.fromkeys(filter(None, [*known, f"{repo.folder}/{folder}".rstrip("/")])))
            return plan.using(replace(suite, runner=suite.runner.having(PYTHONPATH=paths)))
    return None


def provider(repo: Repository, module: str) -> str | None:
    """Returns the requirement that the project declares for a module, or else its known provider.

    It is never the project itself, nor a stranger's package that shares the name of one of its files.
    """
    top = module.partition(".")[0]
    declared = declared_for(repo, module)
    is_local = any(not repo.has(f"{folder}/__init__.py") for folder in folders_holding(repo, top))
    if top in own_names(repo) or (is_local and not declared):
        return None
    line = declared[0] if declared else known_provider(module) or _mentioned_for(repo, module)
    if line is None or name_of(line) == canonicalize_name(manifest(repo).name):
        return None
    # `numpy.core.x` is missing because numpy has changed, not because it is absent.
    return None if "." in module and provides(name_of(line), top) else line


def _mentioned_for(repo: Repository, module: str) -> str | None:
    if distribution_for(module) is None:
        return None
    return next((name for name in sorted(mentioned(repo)) if provides(name, module)), None)
