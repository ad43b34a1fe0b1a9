"""Projects built by a hand-written Makefile, with or without a hand-written configure script."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator

from .....events.values import Check
from ....reading.c_sources import NOT_OWN, SOURCE, committed_binaries, joined, matches, own_files
from ....reading.makefiles import Makefile, Rule, default_goal, makefile_in, reached
from ....reading.repository import Repository
from ...debian.catalogue import Need
from .build import JOBS, Build, EndToEnd, Target, is_plain, only_asks_for_help
from .end_to_end import drives, runs

_TEST_GOALS = ("check", "test", "tests", "unittest", "unit-test", "unit-tests", "run-tests", "runtests")
_TEST_FOLDERS = ("test", "tests", "src", "testsuite")
_LINT = re.compile(
    r"cppcheck|clang-(format|tidy)|cpplint|scan-build|shellcheck|flake8|checkpatch|splint|sparse"
)
_COMPILES = re.compile(
    r"\$[({](CC|CXX|C(XX|PP)?FLAGS|LINK\.\w+)\b|\b(gcc|clang|cc|CFLAGS|CXXFLAGS)\b|[gc]\+\+|\.o\b"
)
_LINKS = re.compile(r"(?<!\S)-o\s*([^\s;]+)")
_NOT_BUILDS = ("help", "usage", "clean", *_TEST_GOALS)
# All that can be said where configure writes the Makefile from scratch.
_GENERATED = Build(
    system="make",
    manifest="configure",
    configure="./configure",
    compile=f"make {JOBS}",
    install="make install",
)


def read(repo: Repository) -> Build | None:
    makefile = makefile_in(repo, "") or makefile_in(repo, "src")
    configures = repo.has("configure")
    if makefile is None or (makefile.path.endswith((".in", ".am")) and not configures):
        return _GENERATED if configures else None
    files = {file.path: file for file, _, _ in reached(repo, makefile, "")} | {makefile.path: makefile}
    words = " ".join(f"{name} {value}" for file in files.values() for name, value in file.variables.items())
    if not _COMPILES.search(words + "".join(map(repo.text, files))):
        return None
    goal = "all" if "all" in makefile.rules and default_goal(makefile) in _NOT_BUILDS else ""
    found = targets(repo, makefile, goal)
    names = {target.name for target in found}
    remade = tuple(path for path in committed_binaries(repo) if posixpath.basename(path) in names)
    command = " ".join(filter(None, [make_in(makefile.folder), JOBS, "-B" if remade else "", goal]))
    only_headers = not own_files(repo, SOURCE) and default_goal(makefile) in _NOT_BUILDS
    return Build(
        system="make",
        manifest=makefile.path,
        needs=tuple(need for file in files.values() for need in _needs(file)),
        configure="./configure" if configures else "",
        compile="" if only_headers else command,
        remade=remade,
        install=install_command(makefile),
        targets=found,
        suites=tuple(suites(repo, makefile)),
        end_to_end=tuple(end_to_end(repo, makefile, found)),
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


def targets(repo: Repository, makefile: Makefile, goal: str = "") -> tuple[Target, ...]:
    installing = " ".join(
        " ".join([file.expand(rule.recipe), *rule.prerequisites])
        for file, name, rule in reached(repo, makefile, "install")
        if "install" in name
    )
    installed = set(re.findall(r"[\w.+-]+", installing))
    found: dict[tuple[str, str], Target] = {}
    for file, name, rule in reached(repo, makefile, goal):
        for path in _outputs(repo, file, name, rule):
            base = posixpath.basename(path)
            library = re.fullmatch(r"lib([\w+-]+)\.(a|so.*)", base)
            if matches(NOT_OWN, joined(file.folder, path)) or not (
                library or re.fullmatch(r"\w[\w+-]*", base)
            ):
                continue
            target = Target(
                kind="library" if library else "program",
                name=library[1] if library else base,
                source=rule.source,
                installed=base in installed,
                certain=base in installed,
            )
            found.setdefault((target.kind, target.name), target)
    return tuple(found.values())


def _outputs(repo: Repository, makefile: Makefile, name: str, rule: Rule) -> Iterator[str]:
    """What a rule links, by its own recipe or by make's built-in ones."""
    yield from (path.replace("$@", name) for path in _LINKS.findall(makefile.expand(rule.recipe)))
    if name.endswith((".a", ".so")) or (not rule.recipe and f"{name}.o" in rule.prerequisites):
        yield name
    for each in rule.prerequisites:
        stem = joined(makefile.folder, each)
        if each not in makefile.rules and repo.first(f"{stem}.c", f"{stem}.cc", f"{stem}.cpp"):
            yield each


def _needs(makefile: Makefile) -> Iterator[Need]:
    text = "\n".join(
        [*makefile.sure.values(), *(rule.recipe for _, rule in list(makefile.rules.items())[:3])]
    )
    yield from (
        Need("library", name) for name in re.findall(r"(?<!\S)-l([\w+-]{1,40})(?!\S)", text) if name != "l"
    )
    for modules in re.findall(r"(?i)pkg.config\)?((?: +[\w.+-]+)+)", text):
        yield from (Need("pkg-config module", name) for name in modules.split() if not name.startswith("-"))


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


def suites(repo: Repository, makefile: Makefile) -> Iterator[Check]:
    """Where a project has both, `check` is by custom the quick suite and `test` may take hours."""
    for file, goal in _test_goals(repo, makefile):
        command = f"{make_in(file.folder)} -k {goal}"
        yield Check(
            name=f"make {goal}", kind="unit", command=command, report="auto", source=file.rules[goal].source
        )
        return


def end_to_end(repo: Repository, makefile: Makefile, built: Iterable[Target]) -> Iterator[EndToEnd]:
    """The first rule under the test goal that starts a program, itself or through a script."""
    rules = [each for file, goal in _test_goals(repo, makefile)[:1] for each in reached(repo, file, goal)]
    recipes = "".join(file.expand(rule.recipe) for file, _, rule in rules)
    for program in (target.name for target in built if target.kind == "program"):
        for file, name, rule in rules:
            if matches("test|check", name) and is_plain(name) and _starts(repo, file, rule, program):
                # A rule that other rules call with variables of their own cannot be run alone.
                if re.search(rf"\bmake\b.*=.*\b{re.escape(name)}", recipes):
                    file, name, rule = rules[0]
                command = f"{make_in(file.folder)} {name}"
                yield EndToEnd(program=program, command=command, report="auto", source=rule.source)
                break


def _starts(repo: Repository, makefile: Makefile, rule: Rule, program: str) -> bool:
    recipe = makefile.expand(rule.recipe)
    scripts = (joined(makefile.folder, word) for word in re.findall(r"[\w./-]+", recipe))
    return runs(recipe, program) or any(drives(repo, script, program) for script in scripts)
