"""Runnable checks for a library: its documented examples, run where it is linked under its name."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from ......events.values import Check, Server
from .....reading.folders import absolute
from .....reading.node.manifest import dependencies, library_entry, offered, package_name
from .....reading.repository import Repository
from ...runnable.requests import answer_in, route_request, routes_in
from ...runnable.servers import server_check
from ...runnable.snippets import (
    SHOWN,
    Dialect,
    Listing,
    best,
    checkable,
    example_check,
    example_files,
    listings,
)
from .install_checks import is_built_in, package_of

JAVASCRIPT = Dialect(
    ("js", "javascript", "mjs", "cjs", "node", "ts", "typescript"),
    "//",
    r"console\.(?:log|info|dir)\((.*)\)",
    ';console.log("result: %j", EXPRESSION);',
)
MAX_PACKAGES = 3
_IMPORT = re.compile(
    r"""(?m)^[ \t]*(?:import\s+([^;'"]{1,400}?)\s+from\s*"""
    r"""|(?:const|let|var)\s+([^=;]{1,400}?)\s*=\s*require\()"""
    r"""["']([^"'\n]+)["'].*"""
)
_NEEDS_MORE = re.compile(
    r"\b(document|window)\.|^\s*(interface|type) \w|\b(const|let) \w+: |<[A-Z]\w*[ />]", re.M
)


def example_checks(repo: Repository) -> list[Check]:
    libraries = [
        package
        for package in offered(repo)[:MAX_PACKAGES]
        if library_entry(package) and package_name(package)
    ]
    return best(ranked for package in libraries for ranked in _examples(repo, package))


def _examples(repo: Repository, package: Repository) -> Iterator[tuple[int, Check]]:
    name = package_name(package)
    earlier: dict[str | None, str] = {}  # A page often imports the library once, for all its examples.
    for listing in (*listings(repo, JAVASCRIPT), *example_files(repo, ".js", ".mjs")):
        code = re.sub(
            r"""(require\(|from )(["'])\.\.(?:/\.\.)?/?(?:index(?:\.js)?)?\2""",
            lambda found: f"{found[1]}{name!r}",
            listing.code,
        )
        if own := [found[0] for found in _IMPORT.finditer(code) if package_of(found[3]) == name]:
            earlier.setdefault(listing.source.path, "\n".join(own))
        else:
            code = f"{earlier.get(listing.source.path, '')}\n{code}"
        imports = [(found[1] or found[2], package_of(found[3])) for found in _IMPORT.finditer(code)]
        names = {
            word for bound, origin in imports if origin == name for word in re.findall(r"[\w$]+", bound)
        } - {"as"}
        others = {origin for _, origin in imports if origin != name and not is_built_in(origin)}
        if not names or not others <= set(dependencies(package)) or _NEEDS_MORE.search(code):
            continue
        links = {name: absolute(package)} | {
            other: absolute(package, "node_modules", other) for other in sorted(others)
        }
        before = "\n".join(
            f"mkdir -p {shlex.quote(posixpath.dirname(f'node_modules/{link}'))}\n"
            f"ln -s {target} {shlex.quote(f'node_modules/{link}')}"
            for link, target in links.items()
        )
        file = "example.mjs" if re.search(r"(?m)^\s*import\s", code) else "example.cjs"
        if ".listen(" in code:
            yield from _served(listing._replace(code=code), file, before)
        elif example := checkable(listing._replace(code=code), JAVASCRIPT, names):
            yield example_check(listing.source, example, file, f"timeout 60 node {file}", before)


def _served(listing: Listing, file: str, before: str) -> Iterator[tuple[int, Check]]:
    """Yields a check for a documented server, if its code spells the answer out."""
    code = listing.code
    port = re.search(r"(?i)(?:\.listen\(\s*(?:\{\s*port:)?|\bport *=[^\n\d]*) *(\d{4,5})\b", code)
    if port and (answer := answer_in(code)):
        request = route_request(int(port[1]), routes_in(code)[:1], answer)
        server = Server(command=f"node {file}", port=int(port[1]))
        yield (
            SHOWN,
            server_check(listing.source.place, server, request, listing.source, {file: code + "\n"}, before),
        )
