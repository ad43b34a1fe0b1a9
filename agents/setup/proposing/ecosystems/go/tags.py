"""Suites for the Go tests that only a later command's build tags bring in."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

from msgspec.structs import replace

from .....reading.go_modules import modules, nested_modules
from .....reading.repository import Repository
from ...ecosystem import Call, options_in
from ...plan import Command, Suite, command


def tagged_suites(repo: Repository, first: Suite, tests: Sequence[Call]) -> Iterator[Suite]:
    """Yields a suite for each new set of tags, with only the tests of the files that ask for one of them."""
    seen = _tags(shlex.split(" ".join(first.runner.words)))
    apart = tuple(f"{one}/" for one in nested_modules(repo) - {module.folder for module in modules(repo)})
    for call in tests:
        tags = _tags(call.words)
        paths = [
            path
            for path in (repo.glob("*_test.go") if tags - seen else ())
            if not path.startswith(apart) and not re.search(r"(^|/)(vendor|testdata)/", path)
            if (wanted := _wanted(repo.text(path))) & tags and not wanted & seen
        ]
        seen |= tags
        names = {
            name for path in paths for name in re.findall(r"(?m)^func (Test(?!Main\b)\w*)", repo.text(path))
        }
        if names:
            listed, chosen = ",".join(sorted(tags)), shlex.quote(f"^({'|'.join(sorted(names))})$")
            yield replace(
                first,
                name=f"go test -tags={listed}",
                source=call.source,
                runner=Command(
                    words=(first.runner.words[0], f"-tags={listed}", "-run", chosen), env=call.env
                ),
                targets=tuple(sorted({shlex.quote(f"./{posixpath.dirname(path)}") for path in paths})),
                listing=command("go test -vet=off -list", chosen, f"-tags={listed}"),
            )


def _tags(words: Sequence[str]) -> set[str]:
    stated = options_in(words, "(?!)", "--?tags")
    return {tag for option in stated for tag in re.findall(r"[\w.]+", option.partition("=")[2])}


def _wanted(code: str) -> set[str]:
    """Returns the tags that a file's build constraint names without negating them."""
    constraint = re.search(r"(?m)^//(?:go:build| ?\+build) (.*)", code)
    return set(re.findall(r"(?<![!\w.])[\w.]+", constraint[1])) if constraint else set()
