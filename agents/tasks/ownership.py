"""Corrects the guess, made from names, of which files belong to the tests.

A file is the tests' if the product does not ship or use it, and the tests load or read it. Either mistake
gives wrong grades: a solver may rewrite what is the product's, and what is the tests' overwrites a fix. So
a file changes sides only on the evidence of the code, and stays where it is in any doubt.
"""

import posixpath
import re
from collections.abc import Callable, Collection, Iterator, Sequence
from functools import cache
from typing import NamedTuple

from .references import FROM_ITS_FILE, Files, folders_above, stem_of
from .source_code import Code, code_of, language_of, without_inner_tests
from .splitting import is_runner_setting

_MANIFEST = re.compile(
    r"package\.json|pyproject\.toml|setup\.(?:py|cfg)|go\.mod|Cargo\.toml|pom\.xml|build\.gradle(?:\.kts)?"
    r"|composer\.json|.*\.gemspec"
)
_BUILD_FILE = re.compile(
    rf"{_MANIFEST.pattern}|MANIFEST\.in|CMakeLists\.txt|(?:GNU)?[Mm]akefile.*|meson\.build|Dockerfile.*|tox\.ini"
    r"|build\.rs|(?:nox|fab|mage|[Gg]ulp|[Gg]runt)file\..*|tsconfig.*\.json|(?:site|user)customize\.py|\..*"
    r"|(?:vite|babel|webpack|rollup)\.config\..*"
)
# These stand beside the product, and are no part of it.
_ASIDE = re.compile(
    r"(?:^|/)(?:\.[^/]+|_?(?:examples?|samples?|demos?|docs?)|(?:[\w-]*[_-])?bench\w*|fuzz\w*|node_modules)/"
)
_TOOLING = re.compile(
    r"_?(?:scripts?|tools?|ci|build|contrib|dev\w*|hack|tasks|xtask|release)/|[^/]*\.conf(?:ig)?\.\w+$"
    r"|(?:tasks|dodo|pavement|build)\.\w+$"
)
# These start the tests or help to write them, even where they are shipped.
_LAUNCHER = re.compile(
    r"(?i)(?:^|/)_*(?:run|all|self)[_-]?(?:all[_-]?)?(?:test|spec)s?[^/]*$"
    r"|(?:^|/)_?test(?:ing|_?utils?|_?helpers?)[./]"
)
_TOOLCHAINS_TESTS = re.compile(
    r"_test\.go$|(?:^|/)src/(?:test|\w+Test|testFixtures)/(?!.*\.(?:rs|py|[jt]sx?)$)"
)
_OTHER_CODE = re.compile(
    r"\.(?:sh|bash|zsh|fish|ps1|bat|p[lm]|lua|cs|fs|swift|scala|groovy|clj|exs?|erl|hs|ml|[rR]|jl|dart|zig|mm?"
    r"|f\d*|[sS]|tcl|cu|pyi|pxd|cmake|mk|proto)$"
)
# The code holds tests, or uses a test framework.
_TESTING = {
    language: re.compile(pattern, re.M)
    for language, pattern in {
        "python": r"^[ \t]*(?:import|from) +(?:pytest|unittest(?!\.mock| import mock)|nose|hypothesis)\b"
        r"|^[ \t]*(?:async )?def test(?:_|[A-Z])|^class .*TestCase\b",
        "script": r'(?<![\w.])(?:describe|it|test|suite|QUnit\.\w+)(?:\.\w+)?\(\s*"'
        r"|(?<![\w.])(?:expect\(|jest\.|vi\.)",
        "go": r"\btesting\.(?:[TBMF]|TB)\b",
        "rust": r"#\[(?:\w+::)?test\]|#!\[cfg\(test\)\]",
        "jvm": r"@Test\b|^import +(?:static +)?(?:org\.junit|junit|org\.testng|kotlin\.test|io\.kotest)\.",
        "c": r"\b(?:TEST(?:_[FP]|_CASE|_ASSERT\w*)?|RUN_TEST|START_TEST|BOOST_AUTO_TEST_CASE|EXPECT_EQ)\s*\(",
        "ruby": r"\b(?:RSpec|Minitest|MiniTest|Test::Unit)\b|^[ \t]*(?:describe\b.* do\b|def test_)",
        "php": r"\bPHPUnit\\|\bextends +\w*TestCase\b",
    }.items()
}
_SCRIPT_FRAMEWORK = re.compile(r"(?:node:test|mocha|jest|@jest|vitest|ava|tape?|jasmine|chai|karma)(?:/.*)?")
_RUST_TEST_MODULE = re.compile(r"#\[cfg\(test\)\]\s*(?:#\[.*\s*)?(?:pub\S* +)?mod +(\w+);")
_OPENS = re.compile(r"(?i)__file__|path|join|resolve|open|read|glob|dir|file|include_|walk|load|require")
# Frameworks and installers find these folders by their names, so no code needs to mention them.
_FOUND_BY_NAME = re.compile(
    r"conf(?:ig)?s?|etc|share|man|bin|lib|src|app|db|migrations|schemas?|templates?|views|static|public|assets"
    r"|resources|locales?|i18n|po|translations|types|dist|include"
)
_NON_WORDS = bytes(byte if chr(byte).isalnum() or byte == ord("_") else ord(" ") for byte in range(256))


class Ownership(NamedTuple):
    product: tuple[str, ...]  # The guess gives these to the tests, but the product uses them.
    tests: tuple[str, ...]  # The guess leaves these to the product, but only the tests read them.


def ownership_of(paths: Sequence[str], read: Callable[[str], str], guess: Callable[[str], bool]) -> Ownership:
    """Returns the files about which `guess`, which says whether a path is the tests', is wrong."""
    tree = _Tree(paths, read, guess)
    product = tree.used_by_product()
    return Ownership(tuple(sorted(product)), tuple(sorted(tree.read_by_tests_alone(product))))


def _words(text: str) -> list[bytes]:
    return text.encode(errors="replace").translate(_NON_WORDS).split()


def _is_build_file(path: str) -> bool:
    return bool(_BUILD_FILE.fullmatch(posixpath.basename(path)))


def _is_code(path: str) -> bool:
    return bool(language_of(path) or _OTHER_CODE.search(path))


class _Tree:
    def __init__(
        self, paths: Sequence[str], read: Callable[[str], str], guess: Callable[[str], bool]
    ) -> None:
        self.read, self.guess = cache(read), cache(guess)
        self.files = Files(paths, self.read)
        self.guessed = {path for path in paths if self.guess(path)}
        self.projects = {
            posixpath.dirname(one) for one in paths if _MANIFEST.fullmatch(posixpath.basename(one))
        }
        self.code, self.holds_tests = cache(self._code), cache(self._holds_tests)
        others = [path for path in paths if path not in self.guessed and _is_code(path)]
        test_modules = {
            file
            for path in others
            if path.endswith(".rs")
            for name in _RUST_TEST_MODULE.findall(self.read(path))
            for module in self.files.rust_module(path, name)
            for file in (module, *self.files.under.get(re.sub(r"(?:/mod)?\.rs$", "", module), ()))
        }
        self.shipped = [path for path in others if path not in test_modules and not self._is_aside(path)]

    def _code(self, path: str) -> Code:
        return code_of(path, self.read(path))

    def _in_project(self, path: str) -> tuple[str, str]:
        """Splits a path at the nearest folder that has a manifest."""
        home = next((folder for folder in folders_above(path) if folder in self.projects), "")
        return home, path[len(home) :].lstrip("/")

    def _is_aside(self, path: str) -> bool:
        """Says whether a file is an example, a tool of the project's developers or a part of its build."""
        if "src/main/" in path:  # A Java package may have any name, such as com/example.
            return False
        is_tool = _TOOLING.match(path) or _TOOLING.match(self._in_project(path)[1])
        is_setting = _is_build_file(path) or is_runner_setting(path)
        return bool(is_setting or is_tool or _ASIDE.search(path) or _LAUNCHER.search(path))

    def _mentions(self, path: str, words: set[bytes]) -> bool:
        """Spares most files from being lexed, which takes far longer than this."""
        return not words.isdisjoint(_words(self.read(path)))

    def _is_for_testing(self, code: Code) -> bool:
        modules = code.strings_after(r"\bfrom|\brequire\(") if code.language == "script" else ()
        return bool(_TESTING[code.language].search(code.text)) or any(
            map(_SCRIPT_FRAMEWORK.fullmatch, modules)
        )

    def _may_be_products(self, path: str) -> bool:
        home, inside = self._in_project(path)
        is_cargos = inside.startswith("tests/") and posixpath.join(home, "Cargo.toml") in self.files.paths
        is_fixed = is_cargos or _TOOLCHAINS_TESTS.search(path)
        return not (is_fixed or _is_build_file(path) or is_runner_setting(path))

    def _holds_tests(self, path: str) -> bool:
        if not language_of(path):
            return False
        code = self.code(path)
        # A Rust module of the product may have tests of its own, beside its code.
        is_mixed = code.language == "rust" and re.search(r"\bpub\b", without_inner_tests(code).text)
        return not is_mixed and self._is_for_testing(code)

    def _telling_words(self, path: str) -> list[bytes]:
        """Returns words of which code must use one to reach a file that the guess gives to the tests."""
        names = [posixpath.basename(self._guessed_at(path))]
        names += [stem_of(path)] * (language_of(path) in ("jvm", "php"))
        return [word for name in names for word in _words(name)[:1]]

    def used_by_product(self) -> set[str]:
        open_to_doubt = set(filter(self._may_be_products, self.guessed))
        words = {word for path in open_to_doubt for word in self._telling_words(path)} | {b"embed"}
        go_packages = {posixpath.dirname(path) for path in open_to_doubt if path.endswith(".go")}
        waiting = [
            path
            for path in self.shipped
            if open_to_doubt and language_of(path)
            if posixpath.dirname(path) in go_packages or self._mentions(path, words)
        ]
        used: set[str] = set()
        while waiting:
            for found in open_to_doubt.intersection(self._used_by(waiting.pop())):
                open_to_doubt.remove(found)
                if not self.holds_tests(found):
                    used.add(found)
                    waiting += [found] * bool(language_of(found) and not _LAUNCHER.search(found))
        # Python loads `__init__.py` on the way to any module, also to one that stays with the tests.
        reached = {folder for path in used if stem_of(path) != "__init__" for folder in folders_above(path)}
        return {
            path
            for path in used
            if stem_of(path) != "__init__"
            or posixpath.dirname(path) in reached
            or not self._tests_around(path)
        }

    def _guessed_at(self, path: str) -> str:
        """Returns the outermost folder whose name gives a file to the tests, or else the file."""
        folders = reversed(folders_above(path)[:-1])
        return next((folder for folder in folders if self.guess(f"{folder}/x")), path)

    def _tests_around(self, path: str) -> list[str]:
        return list(filter(self.holds_tests, self.files.under.get(self._guessed_at(path), ())))

    def _is_fixture(self, path: str) -> bool:
        """Says whether a file lies among tests that name it. The product then only borrows it."""
        return any(posixpath.basename(path) in self.read(test) for test in self._tests_around(path))

    def _used_by(self, path: str) -> Iterator[str]:
        code = without_inner_tests(self.code(path))
        if self._is_for_testing(code):
            return
        yield from self.files.imported(path, code)
        here = posixpath.dirname(path)
        for literal in code.literals():
            place = self.files.named(path, literal)
            if place in self.files.paths:
                # A bare name, or that of a source file, may as well be one that the product writes elsewhere.
                is_read = _OPENS.search(literal.line) or "/" in "/".join(literal.parts)
                yield from [place] * bool(is_read and not _is_code(place) and not self._is_fixture(place))
            elif place and here and place.startswith(f"{here}/") and FROM_ITS_FILE.search(literal.line):
                inside = self.files.under[place]
                if not any(map(self.holds_tests, inside)):
                    yield from (one for one in inside if not _is_code(one))

    def read_by_tests_alone(self, product: Collection[str]) -> set[str]:
        shipped = [*self.shipped, *product]
        with_code = {folder for path in shipped for folder in folders_above(path)}
        folder_of: dict[str, str] = {}  # Each data file's outermost folder without shipped code.
        for path in self.files.paths - self.guessed:
            home = self._in_project(path)[0]
            folder = next((one for one in reversed(folders_above(path)) if one not in with_code), "")
            parent, name = posixpath.split(folder)
            # A package ships the data below it, except in Go. A project without code is all data.
            is_unshipped = parent == home or posixpath.join(home, "go.mod") in self.files.paths
            is_apart = folder and home in with_code and is_unshipped
            if is_apart and not (_is_code(path) or self._is_aside(path) or _FOUND_BY_NAME.fullmatch(name)):
                folder_of[path] = folder
        words = {
            word for folder in set(folder_of.values()) for word in _words(posixpath.basename(folder))[:1]
        }
        tests = [path for path in self.guessed if path not in product and not _is_build_file(path)]
        tests += [path for path in self.shipped if path.endswith(".rs")]
        found = {
            file
            for path in tests
            if words and language_of(path) and self._mentions(path, words)
            for file in self._opened_by(path)
            if file in folder_of
        }
        folders = {folder_of[path] for path in found}
        free = {folder for folder in folders if not self._is_products(folder, shipped)}
        return {path for path in found if folder_of[path] in free}

    def _opened_by(self, path: str) -> set[str]:
        code = self.code(path)
        places = {
            self.files.named(path, literal)
            for literal in code.literals()
            if _OPENS.search(literal.line) or "/" in "".join(literal.parts)
        }
        return {file for place in places - {""} for file in self.files.under.get(place, [place])}

    def _is_products(self, folder: str, shipped: Sequence[str]) -> bool:
        """Says whether the product's code names the folder or a file in it, or its build ships it."""
        name = posixpath.basename(folder)
        names = {name, *map(posixpath.basename, self.files.under[folder])}
        words = {word for one in names for word in _words(one)[:1]} | {b"embed"}
        as_path = re.compile(
            rf"(?<![\w-]){re.escape(name)}(?:[/\"']|\s*$)|(?:graft|include|COPY) +{re.escape(name)}\b"
        )
        for path in shipped:
            if not (_is_code(path) and self._mentions(path, words)):
                continue
            if not language_of(path):
                if any(map(as_path.search, self.read(path).splitlines())):
                    return True
                continue
            code = without_inner_tests(self.code(path))
            is_named = any(
                names.intersection(part.split("/")) for one in code.literals() for part in one.parts
            )
            if is_named or self.files.imported(path, code).intersection(self.files.under[folder]):
                return True
        builds = (path for above in folders_above(folder) for path in self.files.beside.get(above, ()))
        return any(
            as_path.search(line) and not re.search(r"(?i)test|check|diff|exclude|ignore|prune", line)
            for path in builds
            if _is_build_file(path) and not posixpath.basename(path).startswith(".")
            for line in self.read(path).splitlines()
        )
