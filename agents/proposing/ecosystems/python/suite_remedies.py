"""Repairs for a test runner that lacks a plugin, or is invoked wrongly."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from .....events.values import Check, Remedy
from ....reading.python.distributions import plugin_for
from ....reading.python.imports import folders_holding
from ....reading.python.layout import ASIDE, TESTS, is_packaged, own_names, packages, python_files
from ....reading.repository import Repository
from ...ecosystem import Failure, change_check
from . import suites
from .amendments import add_requirements, found_in
from .needs import declared_as


def plugin_remedies(repo: Repository, failure: Failure, text: str) -> Iterator[Remedy]:
    words = " ".join(found_in(text, r"unrecognized arguments: (.*)")).split()
    words += found_in(text, r"fixture '(\w+)' not found") + found_in(text, r"Unknown config option: (\w+)")
    words += found_in(text, r"Unknown pytest\.mark\.(\w+)") + found_in(
        text, r"'(\w+)' not found in `markers`"
    )
    words += ["asyncio"] if "async def functions are not natively supported" in text else []
    plugins = [plugin for plugin in map(plugin_for, words) if plugin]
    plugins += re.findall(r"[\w-]{4,}", " ".join(found_in(text, r"Missing required plugins: (.*)")))
    if plugins := list(dict.fromkeys(plugins)):
        yield add_requirements(
            repo,
            failure,
            [declared_as(repo, name) for name in plugins],
            f"the tests use {', '.join(plugins)}",
        )


def path_remedies(repo: Repository, check: Check, missing: list[str]) -> Iterator[Remedy]:
    """Tests that count on a folder being on the path, as their author's editor put it."""
    tops = dict.fromkeys(module.partition(".")[0] for module in missing if "." not in module)
    tops = [top for top in tops if not (is_packaged(repo) and top in own_names(repo))]
    holders = (folder for top in tops for folder in folders_holding(repo, top)[:1])
    # Inside an installed package, a module only shares the name of what is missing.
    inside = tuple(f"{module.path}/" for module in packages(repo) if is_packaged(repo))
    folders = dict.fromkeys(
        folder or "."
        for folder in holders
        if TESTS.search(f"{folder}/") or not f"{folder}/".startswith(inside)
    )
    if check.kind == "unit" and folders and (start := _start_of_runner(check)) is not None:
        old = re.search(r"PYTHONPATH=(\S+) ", check.command)
        paths = shlex.quote(":".join([*([old[1].strip("'")] if old else []), *folders]))
        command = (
            check.command.replace(old[0], f"PYTHONPATH={paths} ")
            if old
            else _inserted(check, start, f"PYTHONPATH={paths} ")
        )
        yield change_check(replace(check, command=command), f"the tests import from {', '.join(folders)}")


def invocation_remedies(repo: Repository, failure: Failure, check: Check, text: str) -> Iterator[Remedy]:
    start = _start_of_runner(check)
    if start is None:
        return
    if "settings are not configured" in text and "DJANGO_SETTINGS_MODULE" not in check.command:
        paths = [
            path
            for path in python_files(repo)
            if re.search(r"settings(/test\w*)?\.py$", path) and not ASIDE.search(path)
        ]
        for path in sorted(paths, key=lambda path: (not TESTS.search(path), len(path)))[:2]:
            module = path.removeprefix("src/").removesuffix(".py").replace("/", ".")
            changed = replace(
                check, command=_inserted(check, start, f"DJANGO_SETTINGS_MODULE={shlex.quote(module)} ")
            )
            plugin = add_requirements(
                repo, failure, [declared_as(repo, "pytest-django")], f"Django's settings are in {path}"
            )
            yield replace(
                plugin,
                key=f"django:{module}",
                check=changed,
                edits=plugin.edits if check.report == "pytest" else (),
            )
    if check.report != "pytest":
        return
    exits = found_in(text, r'INTERNALERROR> +File "/app/([^"]+)", line \d+, in <module>')
    if exits and "SystemExit" in text and posixpath.basename(exits[0]) != "conftest.py":
        command = f"{check.command} --ignore={shlex.quote(f'/app/{exits[0]}')}"
        changed = replace(check, command=command, excluded=(*check.excluded, exits[0]))
        yield change_check(changed, f"{exits[0]} ends the runner as it is imported")
    if "import file mismatch" in text and "--import-mode" not in check.command:
        yield change_check(
            replace(check, command=f"{check.command} --import-mode=importlib"), "test files share a name"
        )
    if (
        re.search(r"(?i)could not (connect to display|load the Qt platform)", text)
        and "QT_QPA" not in check.command
    ):
        yield change_check(
            replace(check, command=_inserted(check, start, "QT_QPA_PLATFORM=offscreen ")),
            "there is no screen",
        )
    if "Required test coverage" in text and "--no-cov" not in check.command:
        yield change_check(
            replace(check, command=f"{check.command} --no-cov"), "coverage is not what is judged"
        )
    if (
        not failure.passed
        and not failure.tests
        and re.search(r"\[ *\d+%\]|collected \d+ items", text)
        and " -n " not in check.command
    ):
        # With workers, a test that crashes or blocks the interpreter costs only itself.
        command = (
            check.command.replace(f"--timeout={suites.TEST_SECONDS}", "--timeout=20")
            + " -n auto --dist loadfile"
        )
        remedy = add_requirements(
            repo, failure, [declared_as(repo, "pytest-xdist")], "the suite did not reach its end"
        )
        yield replace(remedy, key="pytest:workers", check=replace(check, command=command))


def _start_of_runner(check: Check) -> int | None:
    found = re.search(r"(?<!\S)python ", check.command)
    return found.start() if found else None


def _inserted(check: Check, at: int, text: str) -> str:
    return check.command[:at] + text + check.command[at:]
