"""The project's own tests that drive its built program, as evidence that the program does real work."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ......events.values import Check
from .....reading.c_sources import TESTS, VENDORED, is_script, matches
from .....reading.repository import Repository
from ...plan import Plan
from ...rendering import check_of
from ...runnable.traced_suites import traced_suite
from .build import only_asks_for_help

MAX_SCRIPTS = 200


def integration_checks(repo: Repository, plan: Plan, programs: Iterable[str]) -> Iterator[Check]:
    """The files only say which program to watch for. The loader says whether the suite starts it."""
    scripts = [path for path in repo.paths if matches(TESTS, path) and is_script(repo, path)][:MAX_SCRIPTS]
    recipes = [
        path
        for path in repo.glob("*Makefile*", "*CMakeLists.txt", "*meson.build")
        if not matches(VENDORED, path)
    ]
    for suite, program in ((suite, program) for suite in plan.suites[:1] for program in programs):
        for path in (*scripts, *recipes[:MAX_SCRIPTS]):
            if _runs(path, repo.text(path), program):
                whole = check_of(replace(plan, services=()), suite)
                source = replace(suite.source, path=path, line=None)
                yield traced_suite(program, whole.command, suite.report, source)
                return


def _runs(path: str, text: str, program: str) -> bool:
    """Whether a script or recipe starts the program for more than its help or version."""
    name = re.escape(program)
    by_variable = rf"\$[({{]?{name.upper()}(?:_?(?:BIN|EXE))?[)}}]?"
    use = rf"/{name}|{by_variable}|[\"']{name}(?= -)|(?:^|[|;&(`])[ \t@]*{name}(?= )"
    if path.endswith(("CMakeLists.txt", "meson.build")):  # These name a program to build it, too.
        names = "|".join([name, *re.findall(rf"(\w+) = executable\(\s*'{name}'", text)])
        use = rf"\b(?:add_test\([^()]*?(?:COMMAND |TARGET_FILE:)|test\('[^']*',)\s*(?:{names})>?"
    code = re.sub(
        r"(?m)^\s*(#|@?echo [^|\n]*$|@?(rm|cp|ln|test|ls|chmod|install|\$\(RM\)) ).*|-o\s*\S+", "", text
    )
    rests = re.findall(rf"(?:{use})(?![\w./-])(.*)", code, re.M)
    return any(not only_asks_for_help(re.sub(r"^, *args *: *\[?|[]']", " ", rest)) for rest in rests)
