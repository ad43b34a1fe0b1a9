"""What a task should know of a repository before it asks anything."""

import posixpath
import re
from collections.abc import Iterable, Iterator

import msgspec

from ...ports.graph import Hit, QueryKind
from ...reading.docs import code_blocks, doc_files
from ...reading.repository import Repository

MAX_PATHS = 150
MAX_BUILD_FILES = 6
MAX_EXAMPLES = 20
_BUILD_FILE = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|requirements\.txt|package\.json|cargo\.toml|go\.mod|pom\.xml"
    r"|build\.(gradle(\.kts)?|sbt|zig|sh)|cmakelists\.txt|meson\.build|configure\.ac|(gnu)?makefile(\.pl)?"
    r"|gemfile|composer\.json|mix\.exs|rebar\.config|stack\.yaml|dune-project|package\.swift|pubspec\.yaml"
    r"|description|project\.(toml|clj)|justfile|dockerfile|tox\.ini|install(\.\w+)?"
    r"|.+\.(cabal|csproj|gemspec|rockspec|nimble|opam)",
    re.IGNORECASE,
)
# What stands before a message ("x.c:3: fatal error: ") is not how the docs would quote it.
_LABEL = re.compile(r"^.*?(?:error|exception|fatal|panic)(?:\[\w+\])?: ", re.IGNORECASE)
_QUESTIONS: dict[str, tuple[tuple[str, QueryKind], ...]] = {
    "script": (
        ("Declared dependencies", "dependencies"),
        ("Imports that no manifest declares", "undeclared"),
        ("What CI runs", "ci"),
        ("Entry points", "entry_points"),
    ),
    "pyramid": (("Entry points", "entry_points"), ("What CI runs", "ci")),
    "reproduce": (),
    "repair": (("Imports that no manifest declares", "undeclared"), ("What CI runs", "ci")),
}


class Section(msgspec.Struct, frozen=True):
    title: str
    text: str
    sources: tuple[str, ...] = ()


def questions(topic: str, error: str) -> list[tuple[str, QueryKind, str]]:
    """A title, and a query for the knowledge graph."""
    asked: list[tuple[str, QueryKind, str]] = [(title, kind, "") for title, kind in _QUESTIONS[topic]]
    if error:
        asked.insert(0, ("Passages that resemble the error", "search", _LABEL.sub("", error) or error))
    return asked


def of_hits(title: str, hits: Iterable[Hit]) -> Section:
    hits = list(hits)
    return Section(
        title, "\n".join(map(_hit, hits)), tuple(dict.fromkeys(hit.path for hit in hits if hit.path))
    )


def _hit(hit: Hit) -> str:
    place = f"{hit.path}:{hit.line}" if hit.line else hit.path
    name = "" if hit.name in hit.text or hit.path.endswith(hit.name) else hit.name
    return (
        ("\n" if "\n" in hit.text else " ").join(filter(None, [f"{place} {name}".strip(), hit.text]))
    ).strip()


def readings(repo: Repository, topic: str) -> Iterator[Section]:
    """The sections that come straight from files. Paths are shown from the tree's top, as the graph's are."""

    def whole(path: str) -> str:
        return posixpath.join(repo.root, path)

    shallow = sorted(repo.paths, key=lambda path: path.count("/"))[:MAX_PATHS]
    yield Section(f"Files ({len(shallow)} of {len(repo.paths)})", "\n".join(map(whole, sorted(shallow))))
    builds = [path for path in repo.paths if "/" not in path and _BUILD_FILE.fullmatch(path)]
    for path in dict.fromkeys([*doc_files(repo)[:1], *builds[:MAX_BUILD_FILES]]):
        yield Section(whole(path), repo.text(path), (whole(path),))
    if topic == "pyramid":
        readme = doc_files(repo)[:1]
        blocks = [block for block in code_blocks(repo) if block.source.path not in readme][:MAX_EXAMPLES]
        shown = (
            f"{block.source.path}:{block.source.line} {block.heading}\n{block.text[:800]}" for block in blocks
        )
        yield Section(
            "Examples in the docs", "\n".join(shown), tuple(block.source.path or "" for block in blocks)
        )
