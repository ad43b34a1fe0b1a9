"""Runnable checks for a Go library: its Example functions, and whole programs from its docs."""

import re
from collections.abc import Iterator

from .....events.values import Check, Expectation, Source
from ....reading.folders import absolute
from ....reading.go_modules import modules
from ....reading.repository import Repository
from ...runnable.snippets import (
    SHOWN,
    Dialect,
    Example,
    best,
    checkable,
    example_check,
    example_files,
    listings,
)

GO = Dialect(("go", "golang"), "//", r"fmt\.Println\((.*)\)", 'fmt.Println("result:", EXPRESSION)')
_LOGGING = GO._replace(
    printing=r"log\.Println\((.*)\)", show='log.SetFlags(0); log.Println("result:", EXPRESSION)'
)
MAX_FILES = 400
_EXAMPLE = re.compile(r"^func (Example\w*)\(\) \{\n(.*?)^\}", re.M | re.S)
_OUTPUT = re.compile(r"(?i)//\s*(?:unordered )?output:[\s/]*[^\s/]")


def example_checks(repo: Repository) -> list[Check]:
    return best([*_functions(repo), *_programs(repo)])


def _functions(repo: Repository) -> Iterator[tuple[int, Check]]:
    """Go compares the output with the comment. One in a package of its own sees only what users see."""
    paths = [
        path for path in repo.glob("*_test.go") if not re.search(r"(^|/)(internal|vendor|testdata)/", path)
    ]
    for path in sorted(paths, key=lambda path: (path.count("/"), "example" not in path))[:MAX_FILES]:
        code = repo.text(path)
        names = _imported(repo, code) if re.search(r"(?m)^package \w+_test\b", code) else set[str]()
        for found in _EXAMPLE.finditer(code) if names else ():
            if _OUTPUT.search(found[2]) and names & set(re.findall(r"(\w+)\.\w+[({]", found[2])):
                source = Source(path=path, line=code.count("\n", 0, found.start()) + 1, note="example")
                example = Example(SHOWN, code, Expectation(output=(f"--- PASS: {found[1]} ",)))
                command = (
                    f'go -C {absolute(repo)} test -c -vet=off -o "$PWD/example" "$PWD/example_test.go"\n'
                    f"./example -test.v -test.timeout 60s -test.run '^{found[1]}$'"
                )
                yield example_check(source, example, "example_test.go", command)
                break


def _programs(repo: Repository) -> Iterator[tuple[int, Check]]:
    command = f'go -C {absolute(repo)} build -o "$PWD/example" "$PWD/main.go"\ntimeout 60 ./example'
    for listing in (*listings(repo, GO), *example_files(repo, ".go")):
        is_whole = "package main" in listing.code and "func main()" in listing.code
        dialect = GO if '"fmt"' in listing.code or '"log"' not in listing.code else _LOGGING
        if is_whole and (example := checkable(listing, dialect, _imported(repo, listing.code))):
            yield example_check(listing.source, example, "main.go", command)


def _imported(repo: Repository, code: str) -> set[str]:
    """The names under which the code knows the project's packages."""
    own = "|".join(re.escape(module.path) for module in modules(repo))
    imports = re.findall(rf'(?m)^\s*(?:import\s+)?(?:(\w+)\s+)?"((?:{own})(?:/[^"]*)?)"', code)
    last = [(alias, re.sub(r"[/.]v\d+$", "", path).rpartition("/")[2]) for alias, path in imports]
    return {
        name
        for alias, end in last
        for name in ([alias] if alias else [*re.split(r"[-.]", end), end.replace("-", "")])
    }
