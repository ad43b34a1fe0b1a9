"""Each suite of a test script by itself, so that lint or browser steps cannot hide it."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from ......events.values import Source
from .....judging.reports.unloaded import NEEDS_A_BROWSER
from .....reading.node.manifest import MANIFEST, dependencies, folder_in, members, scripts
from .....reading.node.scripts import SERVES, Leaf, leaves, scripts_called, unwrapped
from .....reading.node.workspaces import addressed, is_depended_on
from .....reading.repository import Repository
from .....reading.shell.syntax import plain
from ...ecosystem import Call, Role, with_role
from ...plan import Command, Suite, command
from .runners import Reporting, reporting

MAX_SUITES = 30
MAX_PARTS = 8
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
_DRIVES_CHROMIUM = re.compile(r"^(?!.*(sauce|browserstack|firefox|safari)).*\b(karma|playwright|puppeteer)\b")
INSPECTS = re.compile(
    r"lint|prettier|\b(xo|standard|semistandard|jshint|jscs|biome|tsd|attw|flow|knip|audit|codecov|coveralls)\b"
    r"|typ(es?|ings)\b|type.?check|ts.check|--noEmit|no test specified|^(echo|exit|true)\b|format|spell"
)
BUILDS = re.compile(r"\b(build|compile|bundle|clean|rimraf|tsc|rollup|webpack|babel|tsup)\b")
_DELEGATES = re.compile(r"\b(grunt|gulp|turbo|lerna|nx)\b|^(npm|pnpm|yarn) ")
_FREES_A_PORT = re.compile(r"kill-port|fkill|p?kill(all)?\b")  # Each check has a container of its own.
_FOR_RELEASES = r"\b(publish|release|pack|version|deploy|docs?|bench\w*|size\S*|check\w*|start|serve|dev)\b"
_LISTS_FILES = re.compile(r"\$\((find|ls|git ls-files) [^$`]*\)|`(find|ls|git ls-files) [^$`]*`")
_TEST_FILE = re.compile(r"(^|[/._-])(tests?|specs?|__tests__)[/._-]")


def suites_of(repo: Repository, calls: Sequence[Call]) -> list[Suite]:
    """Suites that are not run are named, and count as failed tests."""
    suites, left_out = _stated(repo, with_role(calls, "test"))
    if all(suite.report == "auto" for suite in suites):
        suites, left_out = _suites(repo, repo, test_leaves(repo))
    if all(suite.report == "auto" for suite in suites):
        inner = ((member, _suites(repo, member, test_leaves(member))[0]) for member in members(repo))
        suites = (
            [_placed(repo, member, suite) for member, found in inner for suite in found]
            or suites
            or list(_direct(repo))
        )
        # The recipe's variables hold for whatever its test command comes down to.
        env = next((call.env for call in with_role(calls, "test")), dict[str, str]())
        suites = [replace(suite, runner=suite.runner.having(**env)) for suite in suites]
    elif not any(
        suite.report == "jest" or suite.runner.folder or "**" in str(suite.runner.words) for suite in suites
    ):
        # Only Jest and Vitest look through the whole tree unasked.
        suites += [
            _placed(repo, one, suite)
            for one in members(repo)
            for suite in _suites(repo, one, test_leaves(one))[0]
        ]
    left_out += [suite.name for suite in suites[MAX_SUITES:]]
    suites = sorted(suites[:MAX_SUITES], key=lambda suite: (suite.report == "auto", suite.needs_browser))
    if suites and suites[0].report != "auto":
        suites[0] = replace(suites[0], excluded=tuple(dict.fromkeys(left_out)))
    return suites or list(_whole_script(repo))


def further_suites(repo: Repository, known: Sequence[Suite], tests: Sequence[Call]) -> Iterator[Suite]:
    """Yields the suites of the workspace's members that a test command names, and that have none so far."""
    covered = {suite.runner.folder for suite in known}
    for call in tests:
        named = (addressed(repo, leaf.words) for leaf in _leaves_of(repo, call))
        chosen = [addressed(repo, call.words), *named]
        for member in (_package_of(repo, call), *(found[0] for found in chosen if found)):
            if member is not repo and member.folder not in covered:
                covered.add(member.folder)
                for suite in _suites(repo, member, test_leaves(member))[0]:
                    yield _placed(repo, member, replace(suite, runner=suite.runner.having(**call.env)))


def role_of(repo: Repository, call: Call) -> Role | None:
    package = _package_of(repo, call)
    role = _role_in(package, call)
    return "build" if role == "aside" and _builds_a_member(package, call) else role


def _builds_a_member(repo: Repository, call: Call) -> bool:
    """A package that others depend on is built, even if its name sounds like docs or a type check."""
    sounds_aside = INSPECTS.search(call.line) or re.search(_FOR_RELEASES, call.line)
    return any(
        _role_in(member, replace(call, words=tuple(map(plain, words)))) == "build"
        and (not sounds_aside or is_depended_on(repo, member))
        for member, words in filter(None, (addressed(repo, leaf.words) for leaf in _leaves_of(repo, call)))
    )


def _role_in(package: Repository, call: Call) -> Role | None:
    if re.match(
        r"(npm|pnpm|yarn|bun)( -\S+)*( (ci|i|install|add|config|set|cache|store|link|rebuild)\b|$)", call.line
    ):
        return "install"
    found = _leaves_of(package, call)
    if any(_is_unit_suite(package, leaf) for leaf in found):
        return "test"
    if not re.match(r"(npm|pnpm|yarn|bun|turbo|lerna|nx) ", call.line):
        return None
    stories = [call.line, *map(_story, found)]
    is_script = any(leaf.within for leaf in found)
    if (
        _NEEDS_A_BROWSER.search(" ".join(stories))
        or INSPECTS.search(call.line)
        or re.search(_FOR_RELEASES, call.line)
    ):
        return "aside"
    if re.search(r"\b(test|coverage)", call.line):
        return "test"
    return "build" if is_script and not all(map(INSPECTS.search, stories[1:])) else "aside"


def _package_of(repo: Repository, call: Call) -> Repository:
    folder = posixpath.relpath(call.folder, repo.folder)
    return repo.inside(folder) if folder != "." and repo.has(f"{folder}/{MANIFEST}") else repo


def _leaves_of(package: Repository, call: Call) -> list[Leaf]:
    # A command that lists the test files stays, since the suite would be smaller without it.
    words = tuple(
        word if _LISTS_FILES.fullmatch(word) else shlex.quote(word)
        for word in call.words
        if word in call.known_words or _LISTS_FILES.fullmatch(word)
    )
    names, arguments = scripts_called(package, words) if words else ([], ())
    if names:
        return [leaf for name in names for leaf in leaves(package, name, arguments)]
    settings, words = unwrapped(words)
    return [Leaf(words[0], settings, words, ())] if words else []


def _stated(repo: Repository, calls: Sequence[Call]) -> tuple[list[Suite], list[str]]:
    """Those of the recipe's test commands, each in its folder and with its variables.

    A suite that is called again for other files comes in parts, and one part does not stand for the others.
    """
    found: dict[object, Suite] = {}
    parts: dict[str, list[set[str]]] = {}
    left_out: list[str] = []
    for call in calls:
        package = _package_of(repo, call)
        suites, skipped = _suites(repo, package, _leaves_of(package, call))
        left_out += skipped
        for suite in suites if package is repo else [_placed(repo, package, one) for one in suites]:
            known, chosen = parts.setdefault(suite.name, []), _chosen_tests(package, suite)
            if any(not earlier or (chosen and chosen <= earlier) for earlier in known):
                continue
            known.append(chosen)
            name = f"{suite.name} (part {len(known)})" if known[1:] else suite.name
            runner = suite.runner.having(**call.env)
            found.setdefault(
                (runner.words, runner.folder), replace(suite, name=name, runner=runner, source=call.source)
            )
    if any(len(known) > MAX_PARTS for known in parts.values()):
        whole = _suites(repo, repo, test_leaves(repo))
        if any(suite.report != "auto" for suite in whole[0]):
            return whole
    return list(found.values()), left_out


def _chosen_tests(package: Repository, suite: Suite) -> set[str]:
    """The files, folders and patterns that its command names. With none, the runner takes all."""
    words = (posixpath.normpath(plain(word)) for word in suite.runner.words[1:] if " " not in word)
    return {
        word
        for word in words
        if not re.search(r"^-|=|config|setup|node_modules", word)
        and (_TEST_FILE.search(word) or any(path.startswith(f"{word}/") for path in package.paths))
    }


def test_leaves(repo: Repository) -> list[Leaf]:
    """Those of the first script that starts a known runner; else those of `test`."""
    choices = [leaves(repo, name) for name in _TEST_SCRIPTS]
    return next((found for found in choices if any(_is_unit_suite(repo, leaf) for leaf in found)), choices[0])


def _is_unit_suite(repo: Repository, leaf: Leaf) -> bool:
    return bool(reporting(repo, repo, leaf)) and not _NEEDS_A_BROWSER.search(_story(leaf))


def _story(leaf: Leaf) -> str:
    """Its scripts' names and its words, without what it tells a runner to leave alone."""
    return " ".join((*leaf.within, re.sub(r"--\S*(ignore|exclude)\w*[= ]\S+", "", leaf.text, flags=re.I)))


def _suites(top: Repository, repo: Repository, found: Sequence[Leaf]) -> tuple[list[Suite], list[str]]:
    suites: dict[tuple[str, ...], Suite] = {}
    left_out: list[str] = []
    preparation: list[Command] = []
    servers = [leaf for leaf in found if _is_server(top, repo, leaf)]
    for leaf in (leaf for leaf in found if leaf not in servers and not _FREES_A_PORT.match(leaf.text)):
        known, story = reporting(top, repo, leaf), _story(leaf)
        if not known and (INSPECTS.search(leaf.text) or INSPECTS.search(story) or BUILDS.search(story)):
            continue
        needs_browser = bool(_NEEDS_A_BROWSER.search(story))
        if needs_browser and not (known and _DRIVES_CHROMIUM.search(story)):
            left_out.append(leaf.script + NEEDS_A_BROWSER)
        elif known or _is_test_program(leaf):
            known = known or Reporting(command(leaf.text), "auto")
            is_repeated = any(suite.name == leaf.script for suite in suites.values())
            name = f"{leaf.script} ({len(suites) + 1})" if is_repeated else leaf.script
            known = known._replace(before=(*preparation, *known.before))
            serving = (one for one in servers if leaf.is_concurrent or found.index(one) < found.index(leaf))
            suite = replace(
                _suite(repo, name, leaf.script, known),
                needs_browser=needs_browser,
                servers=tuple(command(one.text) for one in serving),
            )
            suites.setdefault(known.runner.words, suite)
        elif not _DELEGATES.search(leaf.text):
            preparation.append(command(leaf.text))
    return list(suites.values()), left_out


def _is_server(top: Repository, repo: Repository, leaf: Leaf) -> bool:
    is_named = SERVES.search(f"{leaf.script} {leaf.text}") and not re.match(r"wait|sleep|echo", leaf.program)
    is_other_work = INSPECTS.search(leaf.text) or (BUILDS.search(leaf.text) and "serve" not in leaf.text)
    is_test = reporting(top, repo, leaf) or _is_test_program(leaf)
    return leaf.is_concurrent and bool(is_named) and not is_other_work and not is_test


def _is_test_program(leaf: Leaf) -> bool:
    files = [word for word in leaf.words[1:] if not word.startswith("-")]
    is_setup = leaf.script.startswith("pre") or re.search(r"setup|prepare|generate|fixture|server", leaf.text)
    is_script = leaf.program in ("node", "tsx", "ts-node") and not _DELEGATES.search(leaf.text)
    return is_script and not is_setup and any(_TEST_FILE.search(f"{file}/") for file in files)


def _direct(repo: Repository) -> Iterator[Suite]:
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
        yield _suite(repo, name, name, known)
    if "karma" in tasks and (known := reporting(repo, repo, Leaf("karma", (), ("karma", "start"), ()))):
        yield replace(_suite(repo, "karma", "karma", known), needs_browser=True)


def _whole_script(repo: Repository) -> Iterator[Suite]:
    stories = [_story(leaf) for leaf in test_leaves(repo) if not INSPECTS.search(leaf.text)]
    if "test" in scripts(repo) and any(
        not INSPECTS.search(story) and not BUILDS.search(story) for story in stories
    ):
        yield _suite(repo, "test", "test", Reporting(command("npm test"), "auto"))


def _suite(repo: Repository, name: str, script: str, known: Reporting) -> Suite:
    source = Source(path=MANIFEST, line=repo.line_of(MANIFEST, f'"{script}"'), note="test script")
    return Suite(
        name=name,
        source=source,
        report=known.report,
        runner=known.runner.having(CI="true"),
        before=known.before,
    )


def _placed(repo: Repository, member: Repository, suite: Suite) -> Suite:
    folder = folder_in(repo, member)
    runner = replace(suite.runner, folder=member.folder).having(
        PATH=f"{member.folder}/node_modules/.bin:$PATH"
    )
    source = replace(suite.source, path=f"{folder}/{MANIFEST}")
    return replace(suite, name=f"{folder}: {suite.name}", runner=runner, source=source)
