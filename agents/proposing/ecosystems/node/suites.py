"""Unit checks: each suite of a test script by itself, so that lint or browser steps cannot hide it."""

import re
import shlex
from collections.abc import Iterator

from msgspec.structs import replace

from .....events.values import Check, Source
from ....reading.folders import absolute
from ....reading.node.manifest import MANIFEST, dependencies, folder_in, members, scripts
from ....reading.node.scripts import Leaf, leaves
from ....reading.repository import Repository, once
from .runners import reporting

MAX_SUITES = 8
_TEST_SCRIPTS = (
    "test",
    "test:unit",
    "unit",
    "test-unit",
    "tests",
    "test:ci",
    "test:node",
    "jest",
    "mocha",
    "vitest",
)
_NEEDS_A_BROWSER = re.compile(
    r"\b(e2e|karma|playwright|cypress|puppeteer|wdio|nightwatch|testcafe|testem|browsers?|wtr|web-test-runner|zuul)\b"
    r"|\bng test\b"
)
INSPECTS = re.compile(
    r"lint|prettier|\b(xo|standard|semistandard|jshint|jscs|biome|tsd|attw|flow|knip|audit|codecov|coveralls)\b"
    r"|typ(es?|ings)\b|type.?check|ts.check|--noEmit|no test specified|^(echo|exit|true)\b|format|spell"
)
BUILDS = re.compile(r"\b(build|compile|bundle|clean|rimraf|tsc|rollup|webpack|babel|tsup)\b")
_DELEGATES = re.compile(r"\b(grunt|gulp|turbo|lerna|nx)\b|^(npm|pnpm|yarn) ")
_TEST_FILE = re.compile(r"(^|[/._-])(tests?|specs?|__tests__)[/._-]")


@once
def unit_checks(repo: Repository) -> list[Check]:
    """Suites that are not run are named, and count as failed tests."""
    checks, left_out = _suites(repo, repo)
    if not checks or all(check.report == "auto" for check in checks):
        inner = [(member, *_suites(repo, member)) for member in members(repo)]
        placed = [_placed(repo, member, check) for member, found, _ in inner for check in found]
        checks = placed or checks or list(_direct(repo))
    left_out += [check.name for check in checks[MAX_SUITES:]]
    checks = sorted(checks[:MAX_SUITES], key=lambda check: check.report == "auto")
    if checks and checks[0].report != "auto":
        checks[0] = replace(checks[0], excluded=tuple(dict.fromkeys(left_out)))
    return checks or list(_whole_script(repo))


def test_leaves(repo: Repository) -> list[Leaf]:
    """Those of the first script that starts a known runner; else those of `test`."""
    choices = [leaves(repo, name) for name in _TEST_SCRIPTS]
    return next((found for found in choices if any(_is_unit_suite(repo, leaf) for leaf in found)), choices[0])


def _is_unit_suite(repo: Repository, leaf: Leaf) -> bool:
    return bool(reporting(repo, repo, leaf)) and not _NEEDS_A_BROWSER.search(_story(leaf))


def _story(leaf: Leaf) -> str:
    """Its scripts' names and its words, without what it tells a runner to leave alone."""
    return " ".join((*leaf.within, re.sub(r"--\S*(ignore|exclude)\w*[= ]\S+", "", leaf.text, flags=re.I)))


def _suites(top: Repository, repo: Repository) -> tuple[list[Check], list[str]]:
    checks: dict[str, Check] = {}
    left_out: list[str] = []
    preparation: list[str] = []
    for leaf in test_leaves(repo):
        known, story = reporting(top, repo, leaf), _story(leaf)
        if not known and (INSPECTS.search(leaf.text) or INSPECTS.search(story) or BUILDS.search(story)):
            continue
        if _NEEDS_A_BROWSER.search(story):
            left_out.append(f"{leaf.script} (needs a browser)")
        elif known or _is_test_program(leaf):
            command, report = known or (leaf.text, "auto")
            is_repeated = any(check.name == leaf.script for check in checks.values())
            name = f"{leaf.script} ({len(checks) + 1})" if is_repeated else leaf.script
            checks.setdefault(
                command, _check(repo, name, leaf.script, "\n".join([*preparation, command]), report)
            )
        elif not _DELEGATES.search(leaf.text):
            preparation.append(leaf.text)
    return list(checks.values()), left_out


def _is_test_program(leaf: Leaf) -> bool:
    files = [word for word in leaf.words[1:] if not word.startswith("-")]
    is_setup = leaf.script.startswith("pre") or re.search(r"setup|prepare|generate|fixture|server", leaf.text)
    is_script = leaf.program in ("node", "tsx", "ts-node") and not _DELEGATES.search(leaf.text)
    return is_script and not is_setup and any(_TEST_FILE.search(f"{file}/") for file in files)


def _direct(repo: Repository) -> Iterator[Check]:
    """The runner that a task file would start, or that no script names."""
    tasks = "\n".join(map(repo.text, repo.glob("gruntfile.*", "gulpfile.*")))
    name = next((name for name in ("vitest", "jest", "mocha", "ava") if name in dependencies(repo)), None)
    if name is None or not any(map(_TEST_FILE.search, repo.paths)):
        return
    arguments: list[str] = []
    if name == "mocha" and (section := re.search(r"(?is)\b\w*mocha\w*\W{0,3}[:,].{0,400}", tasks)):
        arguments = re.findall(
            r"""["']((?:\./)?(?:tests?|specs?)/[\w*/.-]*)["']""", section[0].partition("]")[0]
        )
        arguments += [f"--timeout={limit}" for limit in re.findall(r"timeout: *(\d+)", section[0])[:1]]
    if known := reporting(repo, repo, Leaf(name, (), (name, *map(shlex.quote, arguments)), ())):
        check = _check(repo, name, name, *known)
        yield replace(check, excluded=("karma (needs a browser)",) * ("karma" in tasks))


def _whole_script(repo: Repository) -> Iterator[Check]:
    stories = [_story(leaf) for leaf in test_leaves(repo) if not INSPECTS.search(leaf.text)]
    if "test" in scripts(repo) and any(
        not INSPECTS.search(story) and not BUILDS.search(story) for story in stories
    ):
        yield _check(repo, "test", "test", "npm test", "auto")


def _check(repo: Repository, name: str, script: str, command: str, report: str) -> Check:
    source = Source(path=MANIFEST, line=repo.line_of(MANIFEST, f'"{script}"'), note="test script")
    return Check(name=name, kind="unit", command=f"export CI=true\n{command}", source=source, report=report)


def _placed(repo: Repository, member: Repository, check: Check) -> Check:
    folder = folder_in(repo, member)
    return replace(
        check,
        name=f"{folder}: {check.name}",
        command=f'cd {absolute(member)}\nexport PATH="$PWD/node_modules/.bin:$PATH"\n{check.command}',
        source=replace(check.source, path=f"{folder}/{MANIFEST}"),
    )
