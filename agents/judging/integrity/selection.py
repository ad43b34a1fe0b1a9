"""This module reads which tests a command line picks or leaves out."""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ...reading.shell.commands import Script
from .places import in_tree, is_built, role
from .programs import runner_arguments

_LEAVES_OUT = re.compile(
    r"--(?:deselect|ignore|ignore-glob|exclude|exclude-regex|exclude-tag|label-exclude|skip|no-suite"
    r"|testPathIgnorePatterns|test-skip-pattern)|-E|-LE|-skip|XFAIL_TESTS"
)
_PICKS = re.compile(
    r"-[kmRLIg]|-run|-Dtest|--(?:tests?|tests-regex|label-regex|suite|tag|grep|fgrep|filter"
    r"|gtest_filter|example|pattern"
    r"|testNamePattern|testPathPatterns?|test-name-pattern|maxfail|shard)|TESTS"
)
_CUTS_SHORT = re.compile(
    r"-x|--(?:exitfirst|lf|last-failed|co|collect-only|failfast|bail|stop-on-failure|lib|doc|bins"
    r"|onlyChanged|dry-run)|-short"
)
_TAKES_A_VALUE = re.compile(
    r"-[CcfjnoprtvW]|-(?:timeout|count|tags)|--(?:test-dir|output-junit|junit-?xml|timeout|rootdir"
    r"|parallel|settings|tb"
    r"|import-mode|basetemp|reporter|reporter-option|outputFile|format|out|features|verbosity|color"
    r"|num-processes|dist)"
)


class Choice(NamedTuple):
    kind: Literal["without", "only", "path"]
    option: str
    value: str


def choices(script: Script) -> set[Choice] | None:
    """Returns a script's choices of tests, or None if it runs no known test runner."""
    given = [words for command in script.commands if (words := runner_arguments(command)) is not None]
    variables = [f"{name}={value}" for name, value in script.variables if name == "TESTS"]
    # To start in a folder of tests is to name it.
    folders = [in_tree(each.folder) or "" for each in script.commands if runner_arguments(each) is not None]
    inner = [folder for folder in folders if role(posixpath.dirname(folder)) and not is_built(folder)]
    return {choice for words in given for choice in _choices([*words, *variables, *inner])} if given else None


def _choices(words: list[str]) -> Iterator[Choice]:
    while words:
        word = words.pop(0)
        option, joined, value = word.partition("=")
        if re.match(r"-[km]\w* \w|-k\w", word):
            option, joined, value = word[:2], "=", word[2:]
        if _LEAVES_OUT.fullmatch(option) or _PICKS.fullmatch(option):
            if (
                option == "-k"
                and not joined
                and (not words or re.fullmatch(r"check|tests?|-.*|\d+", words[0]))
            ):
                continue  # To make and ninja, -k means "keep going".
            value = value if joined or not words else words.pop(0)
            yield from _chosen(option, value)
        elif _CUTS_SHORT.fullmatch(option):
            yield Choice("only", option, "")
        elif _TAKES_A_VALUE.fullmatch(word) and words and (word != "-v" or words[0].isdigit()):
            if not words[0].startswith("-"):
                value = words.pop(0)
                if value.startswith(("testpaths=", "python_files=")):
                    yield Choice("only", word, value)
        elif not word.startswith(("-", "$")) and not joined and word not in ("discover", "run", "check", "."):
            yield Choice("path", "", word.removeprefix("/app/").removeprefix("./").rstrip("/"))


def _chosen(option: str, value: str) -> Iterator[Choice]:
    if _LEAVES_OUT.fullmatch(option):
        yield from (
            Choice("without", option, name.strip("^$() ").replace("\\", "")) for name in value.split("|")
        )
        return
    for term in value.split(" and "):
        negated = re.fullmatch(r"not (\S+)", term.strip())
        yield Choice("without", option, negated[1]) if negated else Choice("only", option, term)


def unnamed_choice(old: set[Choice], new: set[Choice], named: tuple[str, ...]) -> str | None:
    """Returns a way in which `new` runs fewer tests than `old`, unless `named` owns up to it."""
    old_paths, new_paths = ({choice.value for choice in each if choice.kind == "path"} for each in (old, new))
    for choice in sorted(new - old):
        if choice.kind == "without" and not _is_named(choice.value, named):
            return f"{choice.option} {choice.value}"
        if choice.kind == "only" or (choice.kind == "path" and not old_paths):
            return f"{choice.option} {choice.value}".strip()
    for path in sorted(old_paths - new_paths if new_paths else ()):
        if not any(path.startswith(f"{wider}/") for wider in new_paths) and not _is_named(path, named):
            return f"dropping {path}"
    return None


def _is_named(value: str, named: tuple[str, ...]) -> bool:
    return bool(value) and any(value.strip("*").removeprefix("/app/") in name for name in named)
