"""How to make each test runner go on after failures, and report every test."""

import json
import posixpath
import re
import shlex
from pathlib import Path
from typing import NamedTuple

from .....reading.node.manifest import dependencies
from .....reading.node.scripts import Leaf
from .....reading.repository import Repository
from .....reading.shell.syntax import plain
from .....reading.versions import Version, numbers
from ...plan import Command, command
from .toolchain import node_version


class Reporting(NamedTuple):
    runner: Command
    report: str
    before: tuple[Command, ...] = ()


class Runner(NamedTuple):
    report: str
    added: str = ""
    flags: str = "(?!)"  # Options to drop.
    valued: str = "(?!)"  # Options to drop with their values.


_JEST = Runner(
    "jest",
    '--reporters=default --reporters="$hook" --ci --coverage=false --watchAll=false --bail=0'
    ' --forceExit --json --outputFile="$REPORTS/jest.json"',
    r"--(ci|coverage|collectCoverage|watch|watchAll|bail|json|forceExit|no-coverage|u|updateSnapshot)|-[bu]",
    r"--outputFile|--shard|--reporters",
)
_MOCHA = Runner(
    "mocha",
    '--require "$hook" --exit --no-bail --reporter json --reporter-option output="$REPORTS/mocha.json"',
    r"--(bail|watch|exit|colors?)|-[bwc]",
    r"--reporter(-options?)?|-[RO]",
)
_RUNNERS = {
    "jest": _JEST,
    **dict.fromkeys(("react-scripts test", "craco test", "tsdx test", "vue-cli-service test:unit"), _JEST),
    "mocha": _MOCHA,
    "_mocha": _MOCHA,
    "ts-mocha": _MOCHA,
    "vitest": Runner(
        "jest",
        '--run --no-coverage --reporter=dot --reporter=json --outputFile="$REPORTS/vitest.json"',
        r"--(run|watch|ui|no-coverage|coverage(\.\w+)?)|-[wu]|watch",
        r"--(reporter|outputFile\S*|bail|shard)",
    ),
    "ava": Runner("tap", "--tap --no-fail-fast", r"--(tap|verbose|watch|fail-fast)|-[tvw]"),
    "tap": Runner(
        "tap",
        "--reporter=tap --no-coverage --no-check-coverage",
        r"--(100|bail|cov|coverage|check-coverage|coverage-report|branches|lines|functions|statements)|-b",
        r"--reporter|-R",
    ),
    "bun test": Runner(
        "junit",
        '--reporter=junit --reporter-outfile="$REPORTS/bun.xml"',
        r"--(watch|bail|coverage)|-u",
        r"--reporter\S*",
    ),
    "tape": Runner("tape"),
    "qunit": Runner("tap"),
    **dict.fromkeys(("jasmine", "uvu", "lab", "borp", "nodeunit", "vows", "bats"), Runner("auto")),
}
_NODE_TEST = Runner(
    "tap", "", r"--(watch|experimental-test-coverage|test-coverage-\w+)", r"--test-reporter\S*"
)
# Before 9.1 only this reporter can write to a file, where a test's own output cannot spoil it.
_OLD_MOCHA = _MOCHA._replace(
    report="junit",
    added='--require "$hook" --exit --reporter xunit --reporter-options output="$REPORTS/mocha.xml"',
)
# Before 4 it ends without being told to, and does not know the option.
_OLDEST_MOCHA = _OLD_MOCHA._replace(added=_OLD_MOCHA.added.replace(" --exit", ""))
_KARMA = Runner("karma", "", r"--(no-)?(single-run|auto-watch)", r"--browsers|--reporters")
_PLAYWRIGHT = Runner(
    "junit", "", r"--(ui|headed|update-snapshots)|-[ux]", r"--(reporter|project|shard|max-failures)"
)
# Its path, or a command that prints it: $(npm bin)/jest, $(yarn bin jest), $(which jest).
_RUNNERS_FILE = re.compile(r"(?:node_modules/(?:\.bin/)?|(?:\$\(|`)[\w ]*\b(?:which |bin |bin[)`]/))([\w-]+)")
_NEW_TAP = _RUNNERS["tap"]._replace(added="--reporter=tap --disable-coverage --allow-empty-coverage")


def reporting(top: Repository, repo: Repository, leaf: Leaf) -> Reporting | None:
    """None if it starts no runner that is known."""
    words = list(leaf.words)
    if leaf.program in ("node", "tsx") and "--test" in words:
        words = _without(words, _NODE_TEST)
        if node_version(top).version[0] >= 20:  # Before that, TAP is all there is.
            words.insert(words.index("--test") + 1, "--test-reporter=tap")
        return Reporting(command(*leaf.settings, *words), _NODE_TEST.report)
    if leaf.program == "karma":
        return _karma(repo, leaf)
    if words[:2] == ["playwright", "test"]:
        return _playwright(repo, leaf)
    name = leaf.program
    if name == "node":  # node --flag node_modules/jest/bin/jest.js
        paths = map(_RUNNERS_FILE.search, words)
        name = next((found[1] for found in paths if found), name)
    runner = _RUNNERS.get(" ".join(words[:2])) or _RUNNERS.get(name)
    if runner is None:
        return None
    wanted = dependencies(top) | dependencies(repo)
    if runner == _MOCHA and (release := _release(wanted, "mocha")) < (9, 2):
        is_held_back = release and release < (4,) and not wanted["mocha"].startswith(">")
        runner = _OLDEST_MOCHA if is_held_back else _OLD_MOCHA
    elif name == "tap" and _release(wanted, "tap") >= (18,):
        runner = _NEW_TAP
    words = _without(words, runner)
    before = _hiding(words[1:]) if "$hook" in runner.added else ()
    return Reporting(command(*leaf.settings, *words, runner.added), runner.report, before)


def _release(wanted: dict[str, str], name: str) -> Version:
    """Returns the oldest release that the manifest allows. `latest` and `*` stand for the newest."""
    return (999,) if wanted.get(name) in ("latest", "*") else numbers(wanted.get(name, ""))


def _karma(repo: Repository, leaf: Leaf) -> Reporting | None:
    given = (plain(word) for word in leaf.words[2:3] if not word.startswith("-"))
    path = repo.first(*map(posixpath.normpath, given), "karma.conf.js", "karma.conf.cjs", "karma.config.js")
    if path is None or not path.endswith("js"):
        return None
    settings = (
        Path(__file__).with_name("karma.cjs").read_text("utf-8").replace("OWN_SETTINGS", json.dumps(path))
    )
    before = command("settings=$(mktemp --suffix=.js)"), command(f"cat >\"$settings\" <<'END'\n{settings}END")
    rest = _without(
        ["", *(word for word in leaf.words[2:] if plain(word).removeprefix("./") != path)], _KARMA
    )
    return Reporting(command(*leaf.settings, 'karma start "$settings"', *rest), "karma", before)


def _playwright(repo: Repository, leaf: Leaf) -> Reporting:
    """Of its browsers, Debian has only Chromium."""
    text = "".join(map(repo.text, repo.glob("playwright.config.*")))
    project = re.search(r"""(?i)name: *["'](chromium|chrome)["']""", text)
    words = _without(list(leaf.words), _PLAYWRIGHT)
    options = ["--reporter=line,junit", f"--project={project[1]}" if project else ""]
    place = 'PLAYWRIGHT_JUNIT_OUTPUT_NAME="$REPORTS/playwright.xml"'
    return Reporting(command(*leaf.settings, place, *words, *options), "junit")


def _hiding(arguments: list[str]) -> tuple[Command, ...]:
    """These runners load tests into their own process, where the project would see our options.

    The runner loads the hook once it has read them, and the hook puts the project's own arguments back.
    """
    own = json.dumps([plain(word) for word in arguments])
    code = f"process.argv.splice(2, Infinity, ...{own}); module.exports = class {{}}"
    return command("hook=$(mktemp --suffix=.cjs)"), command("echo", shlex.quote(code), '> "$hook"')


def _without(words: list[str], runner: Runner) -> list[str]:
    kept, rest = words[:1], iter(words[1:])
    for word in rest:
        option, joined, _ = word.partition("=")
        if re.fullmatch(runner.valued, option):
            if not joined:
                next(rest, None)
        elif not re.fullmatch(runner.flags, option):
            kept.append(word)
    return kept
