"""Turns a tree into its nodes and edges, a part at a time. Everything here blocks."""

import contextlib
import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Generator, Iterator
from typing import NamedTuple

from ....agents.ports.source import Tree
from ....agents.reading.ci import ci_commands
from ....agents.reading.dockerfiles import dockerfiles
from ....agents.reading.repository import Repository
from ....events.values import Checkout
from . import contents
from .grammars import GRAMMARS
from .known_modules import names_provided, squeezed
from .linking import Link, Linker, Package
from .manifests import manifests
from .options import GraphOptions
from .outline import Import, Outline, Outliner
from .schema import Node, NodeKind, Part, encodable

PART_CHARACTERS = 1 << 20
PART_IMPORTS = 5000
MAX_IMPORTS = 300_000
MAX_DEFINITIONS = 1_000_000
_PYTHON_MAIN = re.compile(r"^if +__name__ *== *.__main__.", re.MULTILINE)
_MAIN_STARTS = ("c", "go", "rust", "jvm", "dotnet")


class _Source(NamedTuple):
    path: str
    language: str
    content: bytes


class Build:
    def __init__(self, tree: Tree, options: GraphOptions) -> None:
        self._tree = tree
        self._options = options
        paths = [path for path in tree.paths if not contents.INSTALLED.search(path)]
        self.paths = sorted(paths, key=lambda path: path.count("/"))[: contents.MAX_FILES]
        self._files = {path: number for number, path in enumerate(self.paths)}
        self._ids = itertools.count(len(self.paths))
        self._part = Part()
        self._definitions = 0
        self._imports: list[tuple[str, str, Import]] = []  # With their families and paths.
        self._members: defaultdict[Package, list[str]] = defaultdict(list)
        # By family: names that look like outside packages but that other files show to be the project's.
        self._local: defaultdict[str, set[str]] = defaultdict(set)

    def parts(self) -> Generator[Part]:
        with contextlib.closing(Outliner(self._options.max_ast_depth)) as outliner:
            for sources in self._read_files():
                outliner.begin([(source.language, source.content) for source in sources])
                yield self._take()  # The text is stored while it is parsed.
                for source, outline in zip(sources, outliner.finish(), strict=True):
                    self._add_outline(source, outline)
        yield from self._link()

    def _read_files(self) -> Iterator[list[_Source]]:
        sources: list[_Source] = []
        total = waiting = 0
        for path in contents.in_reading_order(self.paths):
            if total < contents.MAX_TOTAL_CHARACTERS:
                text, remark = contents.read(self._tree, path)
            else:
                text, remark = "", "not read, as the repository is too big"
            language = contents.language_of(path, text)
            self._add_file(path, text, language, remark)
            if language and text:
                sources.append(_Source(path, language, text.encode()))
            total, waiting = total + len(text), waiting + len(text) + 200
            if waiting > PART_CHARACTERS:
                yield sources
                sources, waiting = [], 0
        yield sources

    def _add_file(self, path: str, text: str, language: str | None, remark: str) -> None:
        file, shown = self._files[path], encodable(path)
        lines = text.count("\n") + (not text.endswith("\n"))
        about = ", ".join(filter(None, (language, text and f"{lines} line{'s' * (lines > 1)}", remark)))
        name = posixpath.basename(shown)
        self._part.nodes.append(Node(file, "file", shown, 0, name, about or "empty", shown.lower(), remark))
        tag = "doc" if contents.DOC.search(path) else ""
        size, overlap = self._options.chunk_size, self._options.chunk_overlap
        for line, chunk, repeated in contents.chunks(text, size, overlap):
            node = Node(next(self._ids), "chunk", shown, line, name, chunk, shown, tag, repeated)
            self._part.nodes.append(node)
            self._part.edges.append((file, "contains", node.id))
        if language == "python" and "__main__" in text and (main := _PYTHON_MAIN.search(text)):
            self._add_program(path, text.count("\n", 0, main.start()) + 1, main[0])
        elif name == "__main__.py" or (text.startswith("#!") and re.search(r"(^|/)(bin|exe)/", path)):
            self._add_program(path, 1, text[:200].partition("\n")[0])

    def _add_outline(self, source: _Source, outline: Outline) -> None:
        path, shown, family = source.path, encodable(source.path), GRAMMARS[source.language].family
        holders = [self._files[path]]
        definitions = outline.definitions[: max(0, MAX_DEFINITIONS - self._definitions)]
        self._definitions += len(definitions)
        for found in definitions:
            term = found.name.rpartition("::")[2].lower()
            node = Node(next(self._ids), "definition", shown, found.line, found.name, found.text, term)
            self._part.nodes.append(node)
            self._part.edges.append((holders[found.depth], "contains", node.id))
            holders[found.depth + 1 :] = [node.id]
            if term == "main" and family in _MAIN_STARTS and (family != "go" or found.name == "main"):
                self._add_program(path, found.line, found.text)
            elif family == "rust" and re.search(r"\bmod ", found.text):
                self._local[family].add(found.name)
        if contents.SAMPLE.search(path):
            return  # Code that tests read as data needs nothing.
        if len(self._imports) < MAX_IMPORTS:
            self._imports += [(family, path, imported) for imported in outline.imports]
        if family == "rust":
            for imported in outline.imports:
                self._local[family].update((imported.module.partition("./")[2], *imported.names))
        elif family == "go":
            self._members[family, posixpath.dirname(path)].append(path)
        elif outline.package:
            self._members[family, outline.package].append(path)

    def _add_program(self, path: str, line: int, text: str) -> None:
        if not (contents.TEST.search(path) or contents.SAMPLE.search(path)):
            entry = self._declare("entry_point", path, line, path, text)
            self._part.edges.append((entry, "runs", self._files[path]))

    def _link(self) -> Iterator[Part]:
        """Links the imports. That comes last, when it is known what the repository itself provides."""
        repo = Repository(self._tree, Checkout(tree=""))
        own: defaultdict[str, dict[str, str]] = defaultdict(dict)
        providers: dict[tuple[str, str], int] = {}
        entries: list[tuple[str, int, str, str]] = []
        for path, family, facts in manifests(repo, self.paths):
            for line, (kind, name, text) in facts:
                if kind == "own":
                    own[family].setdefault(name, posixpath.dirname(path))
                elif kind == "entry_point":
                    entries.append((path, line, name, text))
                else:
                    dependency = self._declare(kind, path, line, name, text, family)
                    for provided in names_provided(family, name):
                        providers.setdefault((family, provided), dependency)
        for dockerfile in dockerfiles(repo):
            if command := dockerfile.command:
                entries.append((dockerfile.path, command.source.line or 1, dockerfile.path, command.text))
        linker = Linker(self.paths, self._members, own)
        for path, line, name, text in entries:
            if path in self._files:
                entry = self._declare("entry_point", path, line, name, text, "declared")
                for file in linker.named_in(path, text):
                    self._part.edges.append((entry, "runs", self._files[file]))
        for snippet in ci_commands(repo):
            if (path := snippet.source.path) and path in self._files:
                self._declare("ci", path, snippet.source.line or 1, snippet.job, snippet.text.strip())
        targets: dict[str | Package, int] = {**self._files, **self._add_packages()}
        links = [linker.link(*imported) for imported in self._imports]
        for link in links:  # `import a.b` has found a/b.py, so `import a` means the plain folder a.
            file = str(link.targets[0]) if link.targets else ""
            if file.endswith(".py") and file.removeprefix("src/").startswith(f"{link.name}/"):
                self._local["python"].add(link.name)
        for number, (imported, link) in enumerate(zip(self._imports, links, strict=True), 1):
            self._add_import(*imported, link, targets, providers)
            if number % PART_IMPORTS == 0:
                yield self._take()
        yield self._take()

    def _add_packages(self) -> dict[Package, int]:
        ids: dict[Package, int] = {}
        for (family, name), paths in self._members.items():
            package = ids[family, name] = next(self._ids)
            self._part.nodes.append(Node(package, "package", "", 0, encodable(name), family, ""))
            for path in paths:  # The files of a package use each other without saying so.
                self._part.edges.append((self._files[path], "imports", package))
            for path in [path for path in paths if not contents.TEST.search(path)] or paths:
                self._part.edges.append((package, "groups", self._files[path]))
        return ids

    def _add_import(
        self,
        family: str,
        path: str,
        imported: Import,
        link: Link,
        targets: dict[str | Package, int],
        providers: dict[tuple[str, str], int],
    ) -> None:
        origin, ends = link.origin, [targets[target] for target in link.targets if target in targets]
        if origin == "outside":
            known = (providers.get((family, squeezed(name))) for name in (*link.known_as, link.name))
            ends = [dependency for dependency in known if dependency is not None][:1]
            origin = "declared" if ends else "undeclared"
            if not ends and link.name in self._local[family]:
                origin = "own"
        text = f"{imported.text}  (optional)" if imported.optional else imported.text
        node = Node(
            next(self._ids), "import", encodable(path), imported.line, link.name, text,
            imported.module.lower(), origin,
        )  # fmt: skip
        self._part.nodes.append(node)
        verb = "includes" if family in ("c", "shell") else "imports"
        self._part.edges.append((self._files[path], verb, node.id))
        self._part.edges.extend((node.id, "resolves", end) for end in ends)

    def _declare(self, kind: NodeKind, path: str, line: int, name: str, text: str, tag: str = "") -> int:
        name, text = encodable(name[:300]), encodable(text[: self._options.chunk_size])
        node = Node(next(self._ids), kind, encodable(path), line, name, text, name.lower(), tag)
        self._part.nodes.append(node)
        self._part.edges.append((self._files[path], "declares", node.id))
        return node.id

    def _take(self) -> Part:
        part, self._part = self._part, Part()
        return part
