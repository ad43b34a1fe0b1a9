"""Runnable checks for a Go library: its Example functions, and the programs and fragments of its docs."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import islice

from ......events.values import Check, Expectation, Server, Source
from .....reading.folders import absolute, own_sources
from .....reading.fragments import Part, importing
from .....reading.go_modules import modules, nested_modules
from .....reading.listings import Listing, documented, example_files, in_comments
from .....reading.repository import Repository, once
from .....reading.statements import at_work
from ...examples.evidence import Dialect
from ...examples.pages import LIMITED, Language, Running, checks_of_examples, in_scopes, texts_of, uncalled
from ...inlining import source_of
from ...runnable.requests import answer_in, route_request, routes_in
from ...runnable.servers import server_check

GO = Dialect(
    "//",
    r'fmt\.Print(?:ln\(|f\("%[+#]?\w(?:\\n)?", )(.*)\)',
    "showResult(EXPRESSION)",
    inspect="showValue(EXPRESSION)",
    constructs="(?!)",
)
MAX_FILES = 400
MAX_FUNCTIONS = 12
MAX_SERVERS = 2
_EXAMPLE = re.compile(r"^func (Example\w*)\(\) \{\n(.*?)^\}", re.M | re.S)
_OUTPUT = re.compile(r"(?i)//\s*(?:unordered )?output:[\s/]*[^\s/]")
_SPEC = re.compile(r'(?m)(?:^|import|\()\s*((?!import )[\w.]+ +)?"([^"\n]+)"')
_STANDARD = {
    path.rpartition("/")[2]: path
    for path in re.findall(
        r"\S+",
        """bufio bytes context encoding/base64 encoding/hex encoding/json errors fmt io io/ioutil log
        log/slog math math/big math/rand net net/http net/http/httptest net/url os path/filepath reflect
        regexp sort strconv strings sync time""",
    )
}
_GIVEN = {"err": "var err error", "ctx": "ctx := context.Background()"}
_WAITS = re.compile(r'\bListenAndServe|select \{\s*\}|signal\.Notify|\.(Run|Start|Listen)\("[\w.]*:\d')


def example_checks(repo: Repository) -> list[Check]:
    listings = [
        *example_files(repo, ".go"),
        *documented(repo, ("go", "golang", ""), "//"),
        *_without_output(repo),
        *in_comments(repo, (path for path in _public(repo) if "/" not in path or path.endswith("doc.go"))),
    ]
    language = _Go(repo)
    served = (check for listing in listings for check in _served(language, listing))
    functions = list(_functions(repo))[:MAX_FUNCTIONS]
    return [*functions, *checks_of_examples(language, listings), *islice(served, MAX_SERVERS)]


def _served(language: "_Go", listing: Listing) -> Iterator[Check]:
    """Yields a check for a documented server that is built on the library, if its code spells the answer."""
    code = listing.code
    port, answer = re.search(r'\w\("[\w.]*:(\d{4,5})"', code), answer_in(code)
    if not (port and answer and _WAITS.search(code) and language.own_names(language.parts(code))):
        return
    if built := language.built(listing._replace(is_program=False), code):
        request = route_request(int(port[1]), routes_in(code)[:1], answer)
        server = Server(command="./example.bin", port=int(port[1]))
        yield server_check(listing.source.place, server, request, listing.source, built.files, built.text)


def _is_public(repo: Repository, path: str) -> bool:
    left_out = tuple(f"{one}/" for one in _left_out(repo))
    return not re.search(r"(^|/)(internal|vendor|testdata)/", path) and not path.startswith(left_out)


@once
def _left_out(repo: Repository) -> set[str]:
    return nested_modules(repo) - {module.folder for module in modules(repo)}


@once
def _public(repo: Repository) -> list[str]:
    return [path for path in own_sources(repo, ".go") if _is_public(repo, path)]


@once
def _example_functions(repo: Repository) -> list[tuple[Source, str, re.Match[str]]]:
    """Returns each `Example` function with its place and the code of its file."""
    paths = [path for path in repo.glob("*_test.go") if _is_public(repo, path)]
    paths.sort(key=lambda path: ("example" not in path, path.count("/")))
    return [
        (Source(path=path, line=code.count("\n", 0, found.start()) + 1, note="example"), code, found)
        for path, code in ((path, repo.text(path)) for path in paths[:MAX_FILES])
        for found in _EXAMPLE.finditer(code)
    ]


def _functions(repo: Repository) -> Iterator[Check]:
    """Yields checks for the `Example` functions whose output Go compares with their comments."""
    language = _Go(repo)
    for source, code, found in [one for one in _example_functions(repo) if _OUTPUT.search(one[2][2])][:60]:
        # Inside its package, it calls what that exports by a bare name.
        names = set(re.findall(r"\b[A-Z]\w*", found[2]))
        if re.search(r"(?m)^package \w+_test\b", code):
            names = language.own_names([*_imports(repo, _heading(code)), Part("", needs=frozenset(names))])
        if any(at_work(found[2].split("\n"), GO.comment, names)):
            folder = absolute(repo, posixpath.dirname(source.path or ""))
            yield Check(
                name=source.place,
                kind="example",
                command=_go_in(folder, 'test -c -vet=off -o "$here/example.test"') + "\n"
                f"{LIMITED} ./example.test -test.v -test.run '^{found[1]}$'",
                source=source,
                expect=Expectation(output=(f"--- PASS: {found[1]} ",)),
                outside=True,
                files={"example.txt": f"{found[0]}\n"},
                before=f"cp -r {folder}/testdata ." * ("testdata" in found[2]),
                guessed=False,
            )


def _go_in(folder: str, arguments: str) -> str:
    """Returns a call of Go in a module's folder. Its own option for that came only with 1.20."""
    return f"(here=$PWD && cd {folder} && go {arguments})"


def _heading(code: str) -> str:
    return "\n".join(re.findall(r"(?m)^import (?:\([^)]*\)|.*)", code))


def _without_output(repo: Repository) -> Iterator[Listing]:
    """Yields the bodies of the `Example` functions that Go only compiles."""
    for source, code, found in _example_functions(repo):
        if re.search(r"(?i)//\s*(unordered )?output:", found[2]):
            continue
        if _is_one_example(code):
            whole = code.replace(f"func {found[1]}()", "func main()")
            yield Listing(re.sub(r"(?m)^package \w+", "package main", whole, count=1), source)
        else:
            yield Listing(f"{_heading(code)}\n{found[2]}", source)


def _is_one_example(code: str) -> bool:
    """Tells whether Go's docs show a file whole, since its other declarations serve its only example."""
    declared = re.findall(r"(?m)^(?:func|type|var|const) (\w*)", code)
    run = [name for name in declared if re.match("Example|Test|Benchmark|Fuzz", name)]
    return len(run) == 1 < len(declared) and bool(re.search(r"(?m)^package \w+_test\b", code))


@once
def _packages(repo: Repository) -> dict[str, str]:
    """Returns the name of each of the project's packages by its import path, shallow before deep."""
    found: dict[str, str] = {}
    for folder, path in {posixpath.dirname(path): path for path in _public(repo)}.items():
        around = [one for one in modules(repo) if f"{folder}/".startswith(f"{one.folder}/".lstrip("./"))]
        name = re.search(r"(?m)^package (\w+)", repo.text(path)) if len(found) < MAX_FILES else None
        if around and name:
            module = max(around, key=lambda one: len(one.folder))
            inside = posixpath.relpath(folder or ".", module.folder or ".")
            found[posixpath.normpath(f"{module.path}/{inside}")] = name[1]
    return {path: name for path, name in found.items() if name != "main"}


@once
def _exported(repo: Repository) -> frozenset[str]:
    """Returns the names that the top package exports, which its own comments use bare."""
    texts = (repo.text(path) for path in _public(repo) if "/" not in path)
    return frozenset(name for text in texts for name in re.findall(r"(?m)^(?:func|type) ([A-Z]\w*)", text))


def _imports(repo: Repository, text: str) -> Iterator[Part]:
    for alias, path in _SPEC.findall(text):
        last = re.sub(r"[/.]v\d+$", "", path).rpartition("/")[2].removeprefix("go-")
        name = alias.strip() or _packages(repo).get(path, last)
        yield importing(f'import {alias}"{path}"', "*" if name in "._" else name)


class _Go(Language):
    dialect = GO
    grammar = "tree_sitter_go:language"
    given = frozenset({*_GIVEN, "any", "error", "string", "byte", "int"})
    needs_main = True

    def parts(self, code: str) -> list[Part]:
        parts = super().parts(code)
        return [
            one
            for part in parts
            for one in (_imports(self.repo, part.text) if part.kind == "import" else [part])
        ]

    def import_of(self, name: str) -> Part | None:
        packages = _packages(self.repo)
        if path := next((path for path in packages if packages[path] == name), _STANDARD.get(name)):
            return importing(f'import "{path}"', name)
        return (
            importing(f'import . "{next(iter(packages))}"', "*")
            if packages and name in _exported(self.repo)
            else None
        )

    def own_names(self, parts: Sequence[Part]) -> set[str]:
        own = tuple(f'"{module.path}{end}' for module in modules(self.repo) for end in '/"')
        imports = [part for part in parts if part.kind == "import" and any(one in part.text for one in own)]
        names = {name for part in imports for name in part.defines}
        if any(part.text.startswith("import .") for part in imports):
            names |= {name for part in parts for name in part.needs if name[0].isupper()}
            names -= {name for part in parts for name in part.defines}
        return names - {"*"}

    def program(self, parts: Sequence[Part]) -> str:
        """Returns a main package. Go refuses a variable or an import that nothing uses."""
        needs = {name for part in parts for name in part.needs}
        statements = [part for part in parts if part.kind == "statement"]
        if any("main" in part.defines for part in parts):
            body = [part.text for part in statements]
        else:
            given = [Part(text, defines=frozenset({name})) for name, text in _GIVEN.items() if name in needs]
            parts = [*parts, *[importing('import "context"', "context")] * ("ctx" in needs)]
            needs.add("context" * ("ctx" in needs or "context" in needs))
            used = [
                part._replace(
                    text=part.text + "".join(f"\n_ = {one}" for one in sorted(part.defines - {"_"}))
                )
                for part in (*given, *statements)
            ]
            calls = [f"{name}()" for name in uncalled(parts)]
            body = ["func example() (failure error) {", in_scopes(used), *calls, "return\n}"]
            body.append("func main() {\nif failure := example(); failure != nil {\npanic(failure)\n}\n}")
        imports = [part for part in parts if part.kind == "import" and part.defines & {"*", *needs}]
        return "\n".join(
            ["package main", *texts_of(imports, "import"), *texts_of(parts, "definition"), *body]
        )

    def command(self, listing: Listing, code: str) -> Running | None:
        built = None if _WAITS.search(code) else self.built(listing, code)
        return built and built._replace(text=f"{built.text}\n{LIMITED} ./example.bin")

    def built(self, listing: Listing, code: str) -> Running | None:
        """Returns how to build a whole program as `example.bin`."""
        if not re.search(r"(?m)^package main\b[\s\S]*^func main\(", code):
            return None
        repo, path = self.repo, listing.source.path or ""
        files, beside, module = {"main.go": code}, list[str](), ""
        if re.search(r"\bshow(Result|Value)\(", code):
            files["main.go"] += "\nvar _ = fmt.Sprint" * (
                '"fmt"' in code
            )  # Its only use may have been replaced.
            files["show_result.go"] = source_of(__file__, "show.go")
        if listing.is_program:
            folder = posixpath.dirname(path)
            beside = [
                posixpath.basename(one)
                for one in repo.paths
                if one.endswith(".go") and posixpath.dirname(one) == folder and not one.endswith("_test.go")
                if re.search(r"(?m)^package main\b", repo.text(one)) and "func main(" not in repo.text(one)
            ]
            module = max(
                (one.folder for one in modules(repo) if path.startswith(f"{one.folder}/")), default=""
            )
        names = " ".join(f'"$here"/{shlex.quote(name)}' for name in dict.fromkeys([*files, *beside]))
        build = _go_in(absolute(repo, module), f'build -o "$here/example.bin" {names}')
        return Running(files, build)
