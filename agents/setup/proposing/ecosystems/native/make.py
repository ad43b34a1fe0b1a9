"""Projects built by a hand-written Makefile, with or without a hand-written configure script."""

import re
import shlex
from collections.abc import Iterator, Sequence

from ......events.values import Source
from .....reading.c_sources import SOURCE, committed_binaries, matches, own_files
from .....reading.makefiles import Makefile, default_goal, makefile_in, recipes_of
from .....reading.repository import Repository
from ...ecosystem import Call, with_role
from ...plan import Suite, command
from .build import COMPILE, CONFIGURE, JOBS, Build, only_asks_for_help

_TEST_GOALS = ("check", "test", "tests", "unittest", "unit-test", "unit-tests", "run-tests", "runtests")
# Other goals with such names run the same tests under an instrument, or check the sources' form.
_FURTHER_GOAL = r"(?!.*(valgrind|mem|san|cov|format|style|lint|fuzz|bench|install))(check|test)[\w-]*"
_TEST_FOLDERS = ("test", "tests", "src", "testsuite")
_LINT = re.compile(
    r"cppcheck|clang-(format|tidy)|cpplint|scan-build|shellcheck|flake8|checkpatch|splint|sparse"
)
_COMPILES = re.compile(
    r"\$[({](CC|CXX|C(XX|PP)?FLAGS|LINK\.\w+)\b|\b(gcc|clang|cc|CFLAGS|CXXFLAGS)\b|[gc]\+\+|\.o\b"
)
_LINKS = re.compile(r"(?<!\S)-o\s*([^\s;]+)")
_NOT_BUILDS = ("help", "usage", "clean", *_TEST_GOALS)


def read(repo: Repository, recipe: Sequence[Call]) -> Build | None:
    makefile = makefile_in(repo, "") or makefile_in(repo, "src")
    configure = (command("./configure", tag=CONFIGURE),) if repo.has("configure") else ()
    if makefile is None or (makefile.path.endswith((".in", ".am")) and not configure):
        # All that can be said where configure writes the Makefile from scratch.
        compile, install = (command("make", JOBS, tag=COMPILE),), (command("make install"),)
        return (
            Build(system="make", manifest="configure", configure=configure, compile=compile, install=install)
            if configure
            else None
        )
    text = "".join(
        map(
            repo.text,
            [makefile.path, *(path for path in repo.glob("*/Makefile", "*.mk") if path.count("/") < 2)],
        )
    )
    if not _COMPILES.search(text):
        return None
    goal = "all" if "all" in makefile.rules and default_goal(makefile) in _NOT_BUILDS else ""
    made = {*makefile.rules, *_LINKS.findall(makefile.expand(text))}
    remade = tuple(path for path in committed_binaries(repo) if path in made)
    only_headers = not own_files(repo, SOURCE) and default_goal(makefile) in _NOT_BUILDS
    return Build(
        system="make",
        manifest=makefile.path,
        configure=configure,
        compile=()
        if only_headers
        else (command(make_in(makefile.folder), JOBS, "-B" * bool(remade), goal, tag=COMPILE),),
        remade=remade,
        install=(command(text),) if (text := install_command(makefile)) else (),
        suites=tuple(suites(repo, makefile, recipe)),
    )


def make_in(folder: str) -> str:
    return f"make -C {shlex.quote(folder)}" if folder else "make"


def install_command(makefile: Makefile) -> str:
    if "install" not in makefile.rules:
        return ""
    elsewhere = [
        name
        for name in ("PREFIX", "prefix")
        if not re.search("/usr/local|@|prefix", makefile.variables.get(name, "@"), re.I)
    ]
    return " ".join([make_in(makefile.folder), "install", *(f"{name}=/usr/local" for name in elsewhere)])


def _test_goals(repo: Repository, makefile: Makefile) -> list[tuple[Makefile, str]]:
    files = (makefile, *filter(None, (makefile_in(repo, folder) for folder in _TEST_FOLDERS)))
    goals = [(file, goal) for file in files for goal in _TEST_GOALS if _may_run_tests(file, goal)]
    return sorted(goals, key=lambda found: bool(_LINT.search(found[0].rules[found[1]].recipe)))


def _may_run_tests(makefile: Makefile, goal: str) -> bool:
    """Not a goal that only lints, asks for a version, or links a program called `test`."""
    if goal not in makefile.rules:
        return False
    rule = makefile.rules[goal]
    commands = re.split(r"\n|&&", makefile.expand(rule.recipe).strip())
    others = [each for each in commands if not _LINT.search(each) and "$@" not in _LINKS.findall(each)]
    work = [each for each in others if not re.match(r"[\s@-]*(echo|printf)\b[^|>;]*$", each)]
    if work and all(only_asks_for_help(each.strip().partition(" ")[2]) for each in work):
        return any(matches("test|check", name) for name in rule.prerequisites)
    return bool(others if rule.recipe else rule.prerequisites)


def suites(repo: Repository, makefile: Makefile, recipe: Sequence[Call]) -> Iterator[Suite]:
    """Where a project has both, `check` is by custom the quick suite and `test` may take hours."""
    harness = repo.text("tests/test_helper.tcl")
    if repo.has("runtest") and "--single" in harness:  # Redis's runner, which its forks and modules share.
        runner = command("./runtest", "--durable" * ("--durable" in harness))  # Go on after an exception.
        yield Suite(
            name="runtest",
            source=Source(path="runtest", note="its own runner"),
            report="bracketed",
            runner=runner,
        )
        return
    called = [word for call in with_role(recipe, "test") for word in call.words[1:]]
    usual = _test_goals(repo, makefile) or [
        (makefile, goal) for goal in called if _may_run_tests(makefile, goal)
    ]
    for file, goal in usual[:1]:
        runner = command(make_in(file.folder), "-k", shlex.quote(goal))
        yield Suite(name=f"make {goal}", source=file.rules[goal].source, report="auto", runner=runner)


def further_suites(repo: Repository, known: Sequence[Suite], tests: Sequence[Call]) -> Iterator[Suite]:
    """Yields the goals that the recipe also tests, beside a hand-written Makefile's usual one."""
    if not any(suite.name.startswith("make ") and suite.report == "auto" for suite in known):
        return
    # What a goal's own rules start is traced along with it.
    covered = {suite.source for suite in known}
    texts = ""
    first = makefile_in(repo, "") or makefile_in(repo, "src")
    for makefile, goal in _test_goals(repo, first) if first else ():
        if makefile.rules[goal].source in covered:
            reached = dict(recipes_of(makefile, goal))
            covered |= set(reached)
            texts += "".join(reached.values())
    for call in (call for call in tests if re.match(r"g?make ", call.line)):
        folder = call.folder.removeprefix(repo.folder).strip("/")
        makefile = makefile_in(repo, folder)
        is_entered = folder and re.search(rf"(-C|cd) +(\./)?{re.escape(folder)}\b", texts)
        for goal in call.words[1:] if makefile and not is_entered else ():
            if makefile and re.fullmatch(_FURTHER_GOAL, goal) and _may_run_tests(makefile, goal):
                own = {source for source, text in recipes_of(makefile, goal) if text.strip()}
                is_alias = not makefile.rules[goal].recipe and own <= covered
                if makefile.rules[goal].source not in covered and not is_alias:
                    covered |= {source for source, _ in recipes_of(makefile, goal)}
                    runner = command(make_in(folder), "-k", shlex.quote(goal)).having(**call.env)
                    name = f"{make_in(folder)} {goal}"
                    yield Suite(name=name, source=makefile.rules[goal].source, report="auto", runner=runner)
