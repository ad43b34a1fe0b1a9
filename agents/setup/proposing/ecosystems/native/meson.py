"""Meson projects."""

import re
from collections.abc import Sequence

from ......events.values import Cause, Source
from .....reading.c_sources import VENDORED, build_folder, matches
from .....reading.repository import Repository
from ...ecosystem import Call
from ...plan import Suite, command
from .build import (
    COMPILE,
    CONFIGURE,
    JOBS,
    Build,
    is_plain,
    is_test_framework,
    missing_libraries,
    stated_options,
    takes_the_systems,
    wanted_setting,
)

MAX_FILES = 400
_CALL = re.compile(
    r"(?m)^([ \t]*)[^\n#(]*?\b(project|option|dependency|find_library|find_program|test)"
    r"\s*\(\s*'?([^'()]*)([^()]*)"
)
_KINDS = {"dependency": "pkg-config module", "find_library": "library", "find_program": "program"}
_VALUES = {"boolean": ("false", "true"), "feature": ("disabled", "enabled")}


def read(repo: Repository, recipe: Sequence[Call]) -> Build | None:
    if not repo.has("meson.build"):
        return None
    paths = repo.glob("meson.build", "*/meson.build", "meson_options.txt", "meson.options")
    paths = sorted((path for path in paths if not matches(VENDORED, path)), key=lambda path: path.count("/"))
    options = [
        "--wrap-mode=nodownload",
        "--libdir=lib",
        "-Doptimization=1",
        "-Ddebug=false",
        "-Dwerror=false",
    ]
    project, needs, tests = "", list[Cause](), list[Source]()
    absent = [*missing_libraries(repo), *_downloaded(repo)]
    for path in paths[:MAX_FILES]:
        for indent, function, name, rest in _CALL.findall(repo.text(path)):
            keywords: dict[str, str] = dict(re.findall(r"(\w+)\s*:\s*'?([\w.]+)", rest))
            wanted = takes_the_systems(name, absent) or wanted_setting(name)
            values = _VALUES.get(keywords.get("type", ""))
            is_required = keywords.get("required", "true") == "true" and not indent
            if function == "project":
                project = project or name
            elif function == "test":
                tests.append(Source(path=path, line=repo.line_of(path, "test("), note="meson"))
            elif (
                function == "option"
                and wanted is not None
                and values
                and keywords.get("value") != values[wanted]
            ):
                options.append(f"-D{name}={values[wanted]}")
            elif function in _KINDS and is_plain(name) and (is_required or is_test_framework(name)):
                needs.append(Cause(kind=_KINDS[function], name=name))
    output = build_folder(repo)
    meson = command(f"meson test -C {output} --no-rebuild")
    suites = (
        Suite(
            name="meson test",
            source=source,
            report="meson",
            runner=meson.adding("--print-errorlogs --timeout-multiplier 4"),
            after=f'cp {output}/meson-logs/testlog.json "$REPORTS"',
            listing=meson.adding("--list"),
        )
        for source in tests[:1]
    )
    options = stated_options(recipe, "meson", r"-D(?!b_|c(pp)?_|buildtype|optimization).+", options)
    return Build(
        system="meson",
        manifest="meson.build",
        project=project,
        tools=("meson",),
        needs=tuple(needs),
        configure=(command(f"meson setup {output}", *options, tag=CONFIGURE),),
        compile=(command(f"ninja -C {output}", JOBS, "all meson-test-prereq" * bool(tests), tag=COMPILE),),
        install=(command(f"meson install -C {output} --no-rebuild"),),
        output=output,
        suites=tuple(suites),
    )


def _downloaded(repo: Repository) -> list[str]:
    """The subprojects that the checkout has only a wrap file for."""
    names = (
        path.removeprefix("subprojects/").removesuffix(".wrap") for path in repo.glob("subprojects/*.wrap")
    )
    return [name for name in names if is_plain(name) and not repo.glob(f"subprojects/{name}*/meson.build")]
