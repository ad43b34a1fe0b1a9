"""Meson projects."""

import re
import shlex
from collections.abc import Iterator
from typing import NamedTuple

from .....events.values import Check, Source
from ....reading.c_sources import SOURCE, VENDORED, build_folder, is_incidental, matches
from ....reading.repository import Repository
from ...debian.catalogue import Kind, Need, provider
from .build import (
    JOBS,
    Build,
    EndToEnd,
    Target,
    command_line,
    is_namesake,
    is_plain,
    only_asks_for_help,
    wanted_setting,
)
from .dependencies import is_test_framework
from .end_to_end import MAX_TESTS

MAX_FILES = 400
_STRING = r"'''.*?'''|'(?:[^'\\\n]|\\.)*'"
_CALL = re.compile(
    r"(?m)^([ \t]*)(?:(\w+)\s*\+?=\s*)?(?:[^\n(']*?[\s.\[])?"
    r"(project|option|dependency|find_library|find_program|test"
    r"|executable|(?:shared_|static_)?library|both_libraries)\s*\("
)
_KINDS: dict[str, Kind] = {
    "dependency": "pkg-config module",
    "find_library": "library",
    "find_program": "program",
}
_VALUES = {"boolean": ("false", "true"), "feature": ("disabled", "enabled")}


class _Call(NamedTuple):
    function: str
    name: str  # The first argument, if it is a string.
    arguments: str
    variable: str  # What the result is assigned to.
    nested: bool
    source: Source


def read(repo: Repository) -> Build | None:
    if not repo.has("meson.build"):
        return None
    paths = repo.glob("meson.build", "*/meson.build", "meson_options.txt", "meson.options")
    paths = sorted((path for path in paths if not matches(VENDORED, path)), key=lambda path: path.count("/"))
    calls = [call for path in paths[:MAX_FILES] for call in _calls(repo, path)]
    project = next((call.name for call in calls if call.function == "project"), "")
    targets = dict(_targets(calls, project))
    output, tests = build_folder(repo), [call for call in calls if call.function == "test"]
    options = [
        "--wrap-mode=nodownload",
        "--libdir=lib",
        "-Doptimization=1",
        "-Ddebug=false",
        "-Dwerror=false",
    ]
    runner = (
        f"trap 'cp {output}/meson-logs/testlog.json \"$REPORTS\"' EXIT\n"
        f"meson test -C {output} --no-rebuild --print-errorlogs --timeout-multiplier 4"
    )
    return Build(
        system="meson",
        manifest="meson.build",
        project=project,
        tools=("meson",),
        needs=tuple(_needs(calls)),
        configure=command_line(f"meson setup {output}", [*options, *_options(calls)]),
        compile=f"ninja -C {output} {JOBS}" + (" all meson-test-prereq" if tests else ""),
        install=f"meson install -C {output} --no-rebuild",
        output=output,
        targets=tuple(targets.values()),
        suites=tuple(
            Check(name="meson test", kind="unit", command=runner, report="meson", source=test.source)
            for test in tests[:1]
        ),
        end_to_end=tuple(_end_to_end(tests, targets, runner)),
    )


def _calls(repo: Repository, path: str) -> Iterator[_Call]:
    text = re.sub(rf"(?s)({_STRING})|#[^\n]*", lambda found: found[1] or "", repo.text(path))
    for call in _CALL.finditer(text):
        depth, end = 1, len(text)
        for token in re.compile(rf"(?s){_STRING}|[()]").finditer(text, call.end(), call.end() + 20_000):
            depth += (token[0] == "(") - (token[0] == ")")
            if depth == 0:
                end = token.start()
                break
        arguments = text[call.end() : end].strip()
        name = re.match(r"'([^']*)'\s*(,|$)", arguments)
        source = Source(path=path, line=text.count("\n", 0, call.end()) + 1, note="meson")
        yield _Call(call[3], name[1] if name else "", arguments, call[2] or "", bool(call[1]), source)


def _keyword(call: _Call, name: str) -> str:
    found = re.search(rf"\b{name}\s*:\s*'?([\w.]+)", call.arguments)
    return found[1] if found else ""


def _options(calls: list[_Call]) -> Iterator[str]:
    for call in calls:
        wanted, values = wanted_setting(call.name), _VALUES.get(_keyword(call, "type"))
        if (
            call.function == "option"
            and wanted is not None
            and values
            and _keyword(call, "value") != values[wanted]
        ):
            yield f"-D{call.name}={values[wanted]}"


def _needs(calls: list[_Call]) -> Iterator[Need]:
    for call in calls:
        if call.function in _KINDS and call.name:
            need = Need(_KINDS[call.function], call.name)
            is_required = _keyword(call, "required") in ("", "true") and not call.nested
            if is_required or is_test_framework(provider(need)):
                yield need


def _targets(calls: list[_Call], project: str) -> Iterator[tuple[str, Target]]:
    """Each with the variable that holds it, or else its name."""
    for call in calls:
        name = project if call.arguments.startswith("meson.project_name(),") else call.name
        sources = [word for word in re.findall(r"'([^']*)'", call.arguments) if matches(SOURCE, word)]
        is_own = not is_incidental(f"{call.source.path}/{name}", sources) or is_namesake(name, project)
        if re.search("executable|(?<!find_)librar", call.function) and is_plain(name) and is_own:
            yield (
                call.variable or f"{call.function} {name}",
                Target(
                    kind="program" if call.function == "executable" else "library",
                    name=name,
                    source=call.source,
                    installed=_keyword(call, "install") == "true",
                    certain=not call.nested
                    and call.source.path == "meson.build"
                    and not _keyword(call, "build_by_default"),
                ),
            )


def _end_to_end(tests: list[_Call], targets: dict[str, Target], runner: str) -> Iterator[EndToEnd]:
    for variable, target in targets.items():
        found = [
            test
            for test in tests
            if test.name
            and re.search(rf"\b{re.escape(variable)}\b", re.sub(_STRING, "", test.arguments))
            and not only_asks_for_help(
                "".join(re.findall(r"args\s*:\s*\[?\s*('[^']*')\s*(?:\]|$)", test.arguments))
            )
        ]
        if found and target.kind == "program" and target.installed:
            names = shlex.join(test.name for test in found[:MAX_TESTS])
            yield EndToEnd(
                program=target.name, command=f"{runner} -- {names}", report="meson", source=found[0].source
            )
