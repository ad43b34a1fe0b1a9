"""Runnable checks for a Go library: its Example functions, and whole programs from its docs."""

import posixpath
import re
from collections.abc import Iterator

from ......events.values import Check, Expectation, Source
from .....reading.folders import absolute
from .....reading.go_modules import modules, nested_modules
from .....reading.repository import Repository
from .....reading.statements import at_work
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

_PRINTS = r'fmt\.Print(?:ln\(|f\("%[+#]?\w(?:\\n)?", )(.*)\)'
GO = Dialect(("go", "golang"), "//", _PRINTS, 'fmt.Println("result:", EXPRESSION)')
MAX_FILES = 400
_EXAMPLE = re.compile(r"^func (Example\w*)\(\) \{\n(.*?)^\}", re.M | re.S)
_OUTPUT = re.compile(r"(?i)//\s*(?:unordered )?output:[\s/]*[^\s/]")


def example_checks(repo: Repository) -> list[Check]:
    return best([*_functions(repo), *_programs(repo)])


def _functions(repo: Repository) -> Iterator[tuple[int, Check]]:
    """Yields checks for the `Example` functions, whose output Go compares with their comments."""
    paths = [
        path for path in repo.glob("*_test.go") if not re.search(r"(^|/)(internal|vendor|testdata)/", path)
    ]
    left_out = tuple(f"{one}/" for one in nested_modules(repo) - {module.folder for module in modules(repo)})
    paths = [path for path in paths if not path.startswith(left_out)]
    for path in sorted(paths, key=lambda path: (path.count("/"), "example" not in path))[:MAX_FILES]:
        code, folder = repo.text(path), absolute(repo, posixpath.dirname(path))
        is_outside = re.search(r"(?m)^package \w+_test\b", code)
        for found in _EXAMPLE.finditer(code):
            # Inside its package, it calls what that exports by a bare name.
            names = _imported(repo, code) if is_outside else re.findall(r"\b[A-Z]\w*", found[2])
            if _OUTPUT.search(found[2]) and any(at_work(found[2].split("\n"), GO.comment, names)):
                source = Source(path=path, line=code.count("\n", 0, found.start()) + 1, note="example")
                example = Example(SHOWN, found[0], Expectation(output=(f"--- PASS: {found[1]} ",)))
                command = (
                    f'go -C {folder} test -c -vet=off -o "$PWD/example.test"\n'
                    f"./example.test -test.v -test.timeout 60s -test.run '^{found[1]}$'"
                )
                before = f"cp -r {folder}/testdata ." * ("testdata" in found[2])
                yield example_check(source, example, "example.txt", command, before)
                break


def _programs(repo: Repository) -> Iterator[tuple[int, Check]]:
    command = f'go -C {absolute(repo)} build -o "$PWD/example" "$PWD/main.go"\ntimeout 60 ./example'
    for listing in (*listings(repo, GO), *example_files(repo, ".go")):
        is_whole = "package main" in listing.code and "func main()" in listing.code
        if is_whole and (example := checkable(listing, GO, _imported(repo, listing.code))):
            yield example_check(listing.source, example, "main.go", command)


def _imported(repo: Repository, code: str) -> set[str]:
    """Returns the names under which the code knows the project's packages."""
    own = "|".join(re.escape(module.path) for module in modules(repo))
    imports = re.findall(rf'(?m)^\s*(?:import\s+)?(?:(\w+)\s+)?"((?:{own})(?:/[^"]*)?)"', code)
    last = [(alias, re.sub(r"[/.]v\d+$", "", path).rpartition("/")[2]) for alias, path in imports]
    return {
        name
        for alias, end in last
        for name in ([alias] if alias else [*re.split(r"[-.]", end), end.replace("-", "")])
    }
