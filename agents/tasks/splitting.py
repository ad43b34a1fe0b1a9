"""Parts a fix into its tests and its code. The code's patch applies after the tests' patch."""

import posixpath
import re
from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from typing import NamedTuple

from .diffs import FileDiff, Hunk, render

_TEST_FOLDER = re.compile(
    r"(?:^|/)(?:(?:[\w.-]+[._-]|unit|self)?tests?|tests?[_-]?(?:suite|data|cases|files)|specs?|e2e|regress"
    r"|__(?:tests|snapshots|mocks|fixtures)__|testFixtures|(?<=src/)\w+Test|tests?[_-][\w-]+)/"
    r"|^(?:t|testing|fixtures)/",
    re.IGNORECASE,
)
_TEST_FILE = re.compile(
    r"(?:unit_?)?tests?(?:[._-].*|\d.*)|.*[._-](?:unit)?tests?\.\w+|.*\.spec\.\w+|.*_spec\.(?:rb|lua)"
    r"|\w+(?:Tests?|IT|Spec)\.(?:java|kt|scala|groovy|cs|php|swift)|conftest\.py|.*\.(?:snap|bats|t)"
)
# Shipped code and automation may be named after testing too.
_NOT_TESTS = re.compile(r"(?:^|/)src/main/|^\.(?:github|gitlab|circleci)/|^docs?/")
# `is_test` as one pattern.
TEST_PATH = (
    rf"^(?!.*?(?:{_NOT_TESTS.pattern})).*?"
    rf"(?:(?i:{_TEST_FOLDER.pattern})|(?:^|/)(?=[^/]*$)(?:{_TEST_FILE.pattern})$)"
)
# These do nothing but set a test runner up. A manifest may do that too, but it is the product's as well.
RUNNER_SETTING = re.compile(
    r"(?:^|/)(?:conftest\.py|\.?pytest\.(?:ini|toml)|\.mocharc[^/]*|mocha\.opts|\.taprc|setupTests\.\w+|jasmine\.json"
    r"|(?:jest|vitest|karma|ava|playwright|cypress|wdio|web-test-runner)(?:[.-][\w-]+)*?"
    r"[.-](?:config|conf|setup|workspace)(?:\.[\w-]+)*\.(?:[cm]?[jt]sx?|json)"
    r"|\.rspec|phpunit\.(?:dist\.)?xml(?:\.dist)?|junit-platform\.properties|testng\.xml|nextest\.toml)$"
)
_BUILD_FILE = re.compile(r"CMakeLists\.txt|(?:GNU)?[Mm]akefile(?:\.am|\.in)?|meson\.build|Cargo\.toml")
_RUST_TESTS_START = re.compile(r"#\[(?:cfg\(test\)|(?:\w+::)?test)\]|(?:pub )?(?:mod \w*test|fn test)")
_RUST_INNER_TEST = re.compile(r" {4}#\[(?:\w+::)?test\]")
_RUST_ITEM_END = re.compile(r"\}|\S.*[;}]\s*$")


class Parts(NamedTuple):
    tests: bytes
    code: bytes


def is_test(path: str) -> bool:
    return bool(re.match(TEST_PATH, path, re.DOTALL))


def is_runner_setting(path: str) -> bool:
    return bool(RUNNER_SETTING.search(path))


def changes_inner_tests(file: FileDiff) -> bool:
    marked = (zip(hunk.lines, _rust_tests(hunk), strict=True) for hunk in file.hunks)
    return file.path.endswith(".rs") and any(
        mark and line[0] in "+-" for pairs in marked for line, mark in pairs
    )


def split(files: Sequence[FileDiff], belongs_to_tests: Callable[[str], bool] = is_test) -> Parts:
    """Returns the two patches. A runner's own settings always go with the tests."""
    new = [file.path for file in files if file.is_new and not is_runner_setting(file.path)]
    new_tests = {_stem(path) for path in new if belongs_to_tests(path)} - {""}
    new_code = {posixpath.basename(path) for path in new if not belongs_to_tests(path)}

    def registering(hunk: Hunk) -> list[bool]:
        return [_registers(hunk, new_tests, new_code)] * len(hunk.lines)

    tests: list[FileDiff] = []
    code: list[FileDiff] = []
    for file in files:
        if belongs_to_tests(file.path) or is_runner_setting(file.path):
            tests.append(file)
        elif file.only_edits and file.path.endswith(".rs"):
            _share_out(replace(file, hunks=[*map(_untangled, file.hunks)]), _rust_tests, tests, code)
        elif file.only_edits and _BUILD_FILE.fullmatch(posixpath.basename(file.path)):
            _share_out(file, registering, tests, code)
        else:
            code.append(file)
    return Parts(render(tests), render(code))


def _stem(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]


def _registers(hunk: Hunk, new_tests: Collection[str], new_code: Collection[str]) -> bool:
    """A build file must name a new test, or it is not built before the fix. It may leave out `test_`."""
    changed = "\n".join(line[1:] for line in hunk.changes)
    names = {name for stem in new_tests for name in (stem, re.sub(r"^test[_-]?|[_-]?test$", "", stem))}
    is_about_tests = any("test" in line.lower() for line in hunk.lines)
    is_named = not names.isdisjoint(re.findall(r"[\w-]+", changed))
    return is_about_tests and is_named and not any(name in changed for name in new_code)


def _untangled(hunk: Hunk) -> Hunk:
    """A diff may take old lines, such as a closing brace, for those of a test module that is wholly new."""
    lines = hunk.lines
    start = next((n for n, line in enumerate(lines) if re.match(r"\+mod \w*test\w* \{", line)), 0)
    end = next((n + 1 for n in range(start, len(lines)) if lines[n][1:2] == "}"), 0)
    if not (start and end and lines[start - 1].startswith("+#[cfg(test)]")):
        return hunk
    module = lines[start - 1 : end]
    old = [f"-{line[1:]}" for line in module if line[0] in " -"]
    new = [line if line[0] == "\\" else f"+{line[1:]}" for line in module if line[0] != "-"]
    return replace(hunk, lines=[*lines[: start - 1], *old, *new, *lines[end:]])


def _rust_tests(hunk: Hunk) -> list[bool]:
    """For each line, whether it lies in an item that only tests compile. Items start in column one."""
    outermost = next((n for n, line in enumerate(hunk.lines) if line[1:2].strip()), len(hunk.lines))
    inside = bool(_RUST_TESTS_START.match(hunk.heading)) or any(
        _RUST_INNER_TEST.match(line, 1) for line in hunk.lines[:outermost]
    )
    if outermost < len(hunk.lines) and hunk.lines[outermost][1] not in '}"':
        inside = inside and any(line[1:].strip() for line in hunk.lines[:outermost])
    marks: list[bool] = []
    for line in hunk.lines:
        inside = inside or bool(_RUST_TESTS_START.match(line, 1))
        marks.append(marks[-1] if line[0] == "\\" else inside)
        inside = inside and not _RUST_ITEM_END.match(line, 1)
    return marks


def _share_out(
    file: FileDiff, of_tests: Callable[[Hunk], list[bool]], tests: list[FileDiff], code: list[FileDiff]
) -> None:
    first: list[Hunk] = []
    second: list[Hunk] = []
    grown = 0  # By the tests' hunks so far.
    for hunk in file.hunks:
        marks, between = of_tests(hunk), hunk.old_start + grown
        first.append(Hunk(hunk.old_start, between, hunk.heading, _only(hunk, marks, True, "-")))
        second.append(Hunk(between, hunk.new_start, hunk.heading, _only(hunk, marks, False, "+")))
        grown += first[-1].size("+") - first[-1].size("-")
    header = [line for line in file.header if not line.startswith("index ")]
    for hunks, files in ((first, tests), (second, code)):
        if changed := [hunk for hunk in hunks if hunk.changes]:
            files.append(replace(file, header=header, hunks=changed))


def _only(hunk: Hunk, marks: list[bool], wanted: bool, present: str) -> list[str]:
    """The changes that are marked as `wanted`. Of the others, the `present` sign's lines are context."""
    lines: list[str] = []
    kept = True
    for line, mark in zip(hunk.lines, marks, strict=True):
        if line[0] != "\\":  # "No newline at end of file" shares the fate of the line before it.
            kept = mark == wanted or line[0] in (" ", present)
        if kept:
            lines.append(line if mark == wanted or line[0] == "\\" else f" {line[1:]}")
    return lines
