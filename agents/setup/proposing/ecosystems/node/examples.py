"""Runnable checks for a library: its documented examples, run where it is linked under its name."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence

from ......events.values import Check, Server
from .....reading.folders import absolute
from .....reading.fragments import Part, has_faults, importing, parts_of
from .....reading.listings import Listing, documented, example_files, in_comments
from .....reading.node.manifest import (
    dependencies,
    folder_in,
    library_entry,
    offered,
    package_name,
    sources,
    subpath_of,
)
from .....reading.repository import Repository, once
from ...examples.evidence import Dialect
from ...examples.pages import LIMITED, Language, Running, checks_of_examples, in_scopes
from ...inlining import source_of
from ...runnable.requests import answer_in, route_request, routes_in
from ...runnable.servers import server_check
from .install_checks import is_built_in, package_of

JAVASCRIPT = Dialect(
    "//",
    r"console\.(?:log|info|dir)\((.*)\)",
    ';console.log("result: %j", EXPRESSION);',
    inspect=";showValue(EXPRESSION);",
    catching='try { STATEMENT } catch (error) { console.log("raised:", error.constructor.name) }',
)
LANGUAGES = ("js", "javascript", "mjs", "cjs", "node", "jsx", "ts", "typescript", "tsx", "")
MAX_PACKAGES = 12
MAX_SERVERS = 2
MAX_SOURCES = 300
_GRAMMAR = "tree_sitter_typescript:language_typescript"
_IMPORT = re.compile(
    r"""(?m)^[ \t]*(?:import\s+(?P<names>[^;'"]{1,400}?)\s+from\s*"""
    r"""|(?:const|let|var)\s+(?P<taken>[^=;]{1,400}?)\s*=\s*require\()"""
    r"""["'](?P<origin>[^"'\n]+)["'].*"""
)
_ORIGIN = re.compile(r"""(\brequire\(|\bfrom |\bimport[ (])(["'])([^"'\n]+)\2""")
_EXPORT = re.compile(
    r"\bexport (?:declare |async )*(?:function\*?|const|class) ([\w$]+)|\bexports\.([\w$]+) *="
)
_NEEDS_MORE = re.compile(r"\b(document|window)\.|\.listen\(|\bcreateInterface\(")
_IS_MODULE = re.compile(r"(?m)^\s*(import|export)\s|^(?!\s|async|function).*\bawait\b")
_REQUIRE = 'import { createRequire } from "module"; const require = createRequire(import.meta.url);\n'


def example_checks(repo: Repository) -> list[Check]:
    if not (libraries := _libraries(repo)):
        return []
    language, main = _JavaScript(repo), next(iter(libraries.values()))
    files = example_files(repo, ".js", ".mjs", ".cjs", ".ts", ".mts")
    listings = [*documented(repo, LANGUAGES, "//"), *files]
    listings = [one._replace(code=_by_name(repo, one)) for one in listings]
    commented = [posixpath.normpath(f"{folder_in(repo, main)}/{path}") for path in sources(main)]
    servers = [check for one in listings for check in _served(language, one)][:MAX_SERVERS]
    return [*checks_of_examples(language, [*listings, *in_comments(repo, commented)]), *servers]


@once
def _libraries(repo: Repository) -> dict[str, Repository]:
    named = (package for package in offered(repo) if library_entry(package) and package_name(package))
    return {package_name(package): package for package in list(named)[:MAX_PACKAGES]}


@once
def _declared(repo: Repository) -> set[str]:
    return {
        *_libraries(repo),
        *(name for one in (repo, *_libraries(repo).values()) for name in dependencies(one)),
    }


def _by_name(repo: Repository, listing: Listing) -> str:
    """Returns the code with the package's name where it imports the package's folder or sources."""
    folder = posixpath.dirname(listing.source.path or "")
    names = {folder_in(repo, package): name for name, package in _libraries(repo).items()}

    def renamed(found: re.Match[str]) -> str:
        target = posixpath.normpath(posixpath.join(folder, found[3]))
        package = re.sub(r"(^|/)(src|src/index|index)(\.[cm]?[jt]s)?$", "", target) or "."
        return f"{found[1]}{names[package]!r}" if found[3][0] == "." and package in names else found[0]

    return _ORIGIN.sub(renamed, listing.code)


@once
def _exports(repo: Repository) -> dict[str, str]:
    """Returns where to import each name from that a source file exports."""
    found: dict[str, str] = {}
    for name, package in list(_libraries(repo).items())[:3]:
        for path in [*package.glob("index.d.ts"), *sources(package)[:MAX_SOURCES]]:
            origin = name + subpath_of(package, path)
            for exported in _EXPORT.findall(package.text(path)):
                found.setdefault("".join(exported), origin)
    return found


class _JavaScript(Language):
    dialect = JAVASCRIPT
    given = frozenset({"console", "process", "module", "exports", "require", "arguments", "globalThis"})

    def parts(self, code: str) -> list[Part]:
        return [one for part in parts_of(code, _GRAMMAR) for one in _one_name_each(part)]

    def import_of(self, name: str) -> Part | None:
        if package := _exports(self.repo).get(name):
            taken = (
                f"await import({package!r}).then((all) => all.{name} ?? all.default.{name} ?? all.default)"
            )
            return importing(f"const {name} = {taken};", name)
        for package in _libraries(self.repo):
            words = re.findall(r"[a-z0-9]+", package.rpartition("/")[2].lower())
            if name.lower() in (
                "".join(words),
                "".join(word for word in words if word not in ("js", "node")),
            ):
                taken = f"await import({package!r}).then((all) => all.default ?? all)"
                return importing(f"const {name} = {taken};", name)
        is_module = name in ("fs", "path", "os", "util", "assert", "crypto")
        return importing(f"const {name} = require({name!r});", name) if is_module else None

    def own_names(self, parts: Sequence[Part]) -> set[str]:
        def is_own(origin: str) -> bool:
            return package_of(origin) in _libraries(self.repo) or bool(
                re.match(r"[./]+/(lib|dist)\b", origin)
            )

        imports = (part for part in parts if part.kind == "import")
        own = (part for part in imports if any(is_own(found[3]) for found in _ORIGIN.finditer(part.text)))
        return {name for part in own for name in part.defines} - {"*"}

    def program(self, parts: Sequence[Part]) -> str:
        imports = {part.defines - {"*"} or part.text: part.text for part in parts if part.kind == "import"}
        # A statement may end without a semicolon, and the next begin with a bracket.
        rest = (
            part._replace(text=re.sub(r"^(?=[(\[`])", ";", part.text))
            for part in parts
            if part.kind != "import"
        )
        return "\n".join([*imports.values(), in_scopes(rest, {name for names in imports for name in names})])

    def command(self, listing: Listing, code: str) -> Running | None:
        origins = {package_of(found[3]) for found in _ORIGIN.finditer(code) if found[3][0] not in "./"}
        if _NEEDS_MORE.search(code) or not all(
            one in _declared(self.repo) or is_built_in(one) for one in origins
        ):
            return None
        return self.starting(listing, code, f"{LIMITED} node")

    def starting(self, listing: Listing, code: str, node: str) -> Running:
        """Returns the files and the command for a program, which TypeScript's syntax may be in."""
        is_module = bool(_IS_MODULE.search(code))
        code = _REQUIRE * (is_module and "require(" in code and "createRequire" not in code) + code
        file, main = "example.mjs" if is_module else "example.cjs", next(iter(_libraries(self.repo).values()))
        files, lines = {file: code}, list[str]()
        if _has_types(code):
            files = {"example.ts": code, "strip_types.cjs": source_of(__file__, "strip_types.cjs")}
            lines.append(f"node --no-warnings strip_types.cjs {absolute(main)} example.ts {file}")
        if "showValue(" in code:
            files["show.cjs"], node = source_of(__file__, "show.cjs"), f"{node} -r ./show.cjs"
        return Running(files, "\n".join([*lines, f"{node} {file}"]), "\n".join(self._links(listing, code)))

    def _links(self, listing: Listing, code: str) -> Iterator[str]:
        """Yields commands that put each imported package into `node_modules`, as installing it would."""
        libraries = _libraries(self.repo)
        origins = (package_of(found[3]) for found in _ORIGIN.finditer(code) if found[3][0] not in "./")
        if listing.is_program and "/" not in (listing.source.path or ""):
            yield "rm -f node_modules"  # It is a link to the project's, which must stay as it is.
        for name in dict.fromkeys(origin for origin in origins if not is_built_in(origin)):
            link = shlex.quote(f"node_modules/{name}")
            yield f"mkdir -p {shlex.quote(posixpath.dirname(f'node_modules/{name}'))}"
            if name in libraries:
                yield f"ln -sfn {absolute(libraries[name])} {link}"
                continue
            users = [one for one in libraries.values() if name in dependencies(one)][:1]
            for target in dict.fromkeys(absolute(one, "node_modules", name) for one in (self.repo, *users)):
                yield f"[ ! -e {target} ] || ln -sfn {target} {link}"


def _has_types(code: str) -> bool:
    """Tells whether the code is TypeScript: JavaScript's grammar cannot read it, or reads `f<T>(x)` amiss."""
    is_generic = re.search(r"\w<[\w\[\], ]+>\(|^import type ", code, re.M)
    return bool(is_generic) or has_faults(code, "tree_sitter_javascript:language")


def _one_name_each(part: Part) -> Iterator[Part]:
    """Yields an import as one for each name, since fragments repeat some of the names and not others."""
    found = _IMPORT.match(part.text)
    if not found:
        # `export` means nothing in a script, and cannot stand in a block.
        exported = re.match(r"export (default )?", part.text)
        yield from parts_of(part.text[exported.end() :], _GRAMMAR) if exported else [part]
    elif found["taken"]:
        is_plain = re.fullmatch(r"\{[\w$\s,]*\}", found["taken"])
        for name in sorted(part.defines) if is_plain else ():
            yield importing(f"const {{ {name} }}{part.text[found.end('taken') :]}", name)
        is_call = re.match(r"""["']\)[\w.]*\(""", part.text[found.end("origin") :])
        if not is_plain:
            yield part._replace(kind="import", variables=part.variables if is_call else frozenset[str]())
    elif not found["names"].startswith("type "):
        outside, _, inside = found["names"].partition("{")
        named = [f"{{ {one.strip()} }}" for one in inside.rstrip("} \n").split(",") if one.strip()]
        for clause in [*filter(None, map(str.strip, outside.split(","))), *named]:
            if not clause.startswith("{ type "):
                yield importing(
                    f"import {clause} from {found['origin']!r};", *re.findall(r"[\w$]+", clause)[-1:]
                )


def _served(language: _JavaScript, listing: Listing) -> Iterator[Check]:
    """Yields a check for a documented server, if its code spells the answer out."""
    code = listing.code
    port = re.search(r"(?i)(?:\.listen\(\s*(?:\{\s*port:)?|\bport *=[^\n\d]*) *(\d{4,5})\b", code)
    if (
        port
        and ".listen(" in code
        and language.own_names(language.parts(code))
        and (answer := answer_in(code))
    ):
        run = language.starting(Listing(code, listing.source), code + "\n", "node")
        request = route_request(int(port[1]), routes_in(code)[:1], answer)
        server = Server(command=run.text, port=int(port[1]))
        yield server_check(listing.source.place, server, request, listing.source, run.files, run.before)
