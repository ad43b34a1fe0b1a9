"""Runnable checks for Rust: documented examples, and the test targets that start a built program."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from ......events.observations import Observation
from ......events.values import Check, Source
from .....reading.crates import Crate, dependencies, library, products, setting
from .....reading.folders import absolute, own_sources
from .....reading.repository import Repository, items, table
from ...inlining import inlined
from ...plan import Plan
from ...runnable.snippets import Dialect, Listing, best, checkable, example_check, example_files, listings
from ...runnable.traced_suites import traced_suite

RUST = Dialect(
    ("rust", "rs"), "//", r'println!\("\{(?::#?\?)?\}",\s*(.*)\)', 'println!("result: {:?}", EXPRESSION);'
)
MAX_LIBRARIES = 3
MAX_FILES = 40
_DOC_TEST = re.compile(r"^( *//[!/]) ?```(\S*)\n((?:\1.*\n)*?)\1 ?```$", re.M)
_STARTS_A_PROGRAM = re.compile(r"CARGO_BIN_EXE_|cargo_bin|current_exe\(|trycmd::")


def example_checks(repo: Repository, has_program: bool) -> list[Check]:
    # Where the project is a program, one of its helper crates at work says nothing of it.
    offered = products(repo)[: 1 if has_program else MAX_LIBRARIES]
    return best(ranked for crate in offered for ranked in _examples(repo, crate))


def _examples(repo: Repository, crate: Crate) -> Iterator[tuple[int, Check]]:
    if not (found := library(repo, crate)):
        return
    name, root = found
    edition, built = shlex.quote(max(setting(repo, crate, "edition"), "2018")), absolute(repo, "target/debug")
    needed = {one: package.replace("-", "_") for one, package in dependencies(repo, crate).items()}
    others = [path for path in own_sources(repo, ".rs") if path.startswith(posixpath.dirname(root) + "/")]
    documented = (
        one for path in dict.fromkeys([root, *others[:MAX_FILES]]) for one in _doc_tests(repo, path)
    )
    for listing in (*listings(repo, RUST), *documented, *example_files(repo, ".rs")):
        code = re.sub(r"(?m)^[ \t]*#( |$)", "", listing.code)  # rustdoc hides these lines.
        imported = " ".join(re.findall(rf"\buse {re.escape(name)}::([^;]*);", code))
        names: set[str] = {name, *re.findall(r"\w+", imported)} if name in code else set()
        if example := checkable(listing._replace(code=code), RUST, names):
            own = f"{built}/lib{shlex.quote(name)}.rlib"
            others_used = {
                one: f'"$(build_of {file})"'
                for one, file in needed.items()
                if (one + file).isidentifier() and one != name and f"{one}::" in code
            }
            linked = {name: own} | others_used
            externs = " ".join(f"--extern {shlex.quote(one)}={path}" for one, path in linked.items())
            command = inlined(__file__, "build_of.sh", BUILT=built, OWN=own) + "\n" if others_used else ""
            command += f"rustc --edition {edition} --cap-lints allow -L {built}/deps {externs} example.rs\n"
            command += "timeout 60 ./example"
            yield example_check(
                listing.source, example._replace(code=_whole(example.code)), "example.rs", command
            )


def _doc_tests(repo: Repository, path: str) -> Iterator[Listing]:
    text = repo.text(path)
    for found in _DOC_TEST.finditer(text):
        if found[2] in ("", "rust"):
            source = Source(path=path, line=text.count("\n", 0, found.start()) + 2, note="docs")
            yield Listing(re.sub(r"(?m)^ *//[!/] ?", "", found[3]), source)


def _whole(code: str) -> str:
    if "fn main(" in code:
        return code
    code = re.sub(r"Ok::<.*>\(\(\)\)\s*$", "", code)
    return f"fn main() -> Result<(), Box<dyn std::error::Error>> {{\n{code}\n;Ok(())\n}}"


def integration_checks(repo: Repository, plan: Plan, seen: Observation) -> Iterator[Check]:
    targets = [found for crate in products(repo) for found in _driving_targets(repo, crate)]
    runners = (suite.runner for suite in plan.suites if suite.report == "cargo")
    for runner, program, (target, path) in zip(runners, seen.programs, targets, strict=False):
        command = " ".join([*runner.words, "--test", shlex.quote(target)])
        yield traced_suite(program.name, command, "cargo", Source(path=path, note="cargo"))


def _driving_targets(repo: Repository, crate: Crate) -> Iterator[tuple[str, str]]:
    folder = crate.path("tests")
    paths = [path for path in repo.paths if path.startswith(f"{folder}/") and path.endswith(".rs")][:200]
    if not any(_STARTS_A_PROGRAM.search(repo.text(path)) for path in paths):
        return
    stated = [table(each) for each in items(crate.manifest.get("test"))]
    targets = {crate.path(str(each["path"])): str(each.get("name")) for each in stated if "path" in each}
    if table(crate.manifest, "package").get("autotests", True):
        for path in paths:
            if found := re.fullmatch(r"([\w-]+)(?:/main)?\.rs", posixpath.relpath(path, folder)):
                targets.setdefault(path, found[1])
    # Those that only look at the help text, or that hold no test, are the least likely to show work.
    for path in sorted(targets, key=lambda path: -len(repo.text(path))):
        if not re.search(r"help|version|usage|completion|common|util", targets[path]):
            yield targets[path], path
