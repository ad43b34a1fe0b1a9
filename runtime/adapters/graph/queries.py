"""Answers the graph's questions, in the same way for both stores."""

import fnmatch
import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence

from ....agents.ports.graph import MAX_HITS, Hit, HitKind, QueryKind
from .contents import TEST
from .schema import EdgeKind, Match, Node, NodeKind, Store, encodable, words_of

CHARACTERS_A_TOKEN = 3.5
HIT_OVERHEAD = 20  # Characters that showing a hit takes, besides its own.
MAX_QUERY = 2000
MAX_WORDS = 40
MAX_NEEDED_FILES = 5000
LINES_AROUND = 4
MAX_PASSAGE = 1000
_NEEDS: tuple[EdgeKind, ...] = ("runs", "imports", "includes", "resolves", "groups")
_ASIDE = re.compile(r"(^|/)(examples?|samples?|demos?|bench\w*|docs?|scripts|contrib|[\w-]*tools)/")
_CUT = Hit(path="", line=0, kind="cut", name="", text="The answer is cut here. Ask for less, or read on.")


async def answer(store: Store, graph: str, kind: QueryKind, text: str, limit: int, tokens: int) -> list[Hit]:
    limit = max(0, min(limit, MAX_HITS))
    text = encodable(text.strip()[:MAX_QUERY])
    asking = _Questions(store, graph)
    match kind:
        case "search":
            hits = await asking.search(text, limit)
        case "definition":
            hits = await asking.definition(text)
        case "file":
            hits = await asking.file(text)
        case "files":
            hits = await asking.files(text)
        case "undeclared":
            hits = await asking.undeclared(text)
        case "includers":
            hits = await asking.includers(text)
        case "needs":
            hits = await asking.needs(text)
        case "dependencies":
            hits = await asking.listed("dependency", text)
        case "entry_points":
            hits = await asking.listed("entry_point", text)
        case "ci":
            hits = await asking.listed("ci", text)
    return _bounded(hits, limit, int(tokens * CHARACTERS_A_TOKEN))


def _bounded(hits: Iterable[Hit], limit: int, room: int) -> list[Hit]:
    kept: list[Hit] = []
    room -= HIT_OVERHEAD + len(_CUT.text)
    for _, hit in zip(range(limit), hits, strict=False):
        room -= HIT_OVERHEAD + len(hit.path) + len(hit.name) + len(hit.text)
        if room < 0:
            if not kept and (start := hit.text[:room]):
                kept.append(Hit(path=hit.path, line=hit.line, kind=hit.kind, name=hit.name, text=start))
            return [*kept, _CUT][:limit]
        kept.append(hit)
    return kept


class _Questions:
    def __init__(self, store: Store, graph: str) -> None:
        self._store = store
        self._graph = graph

    async def search(self, text: str, limit: int) -> Iterable[Hit]:
        """Searches for the words in a row, then for all of them, and for any of them only if neither is
        found.
        """
        words = [word[:200] for word in words_of(text)[:MAX_WORDS]]
        found: dict[tuple[str, int], Hit] = {}
        matches: Sequence[Match] = ("phrase", "all", "any") if len(words) > 1 else ("phrase",) * len(words)
        for match in matches:
            if len(found) < limit and not (match == "any" and found):
                for chunk in await self._store.search(self._graph, words, match, limit * 2):
                    hit = _passage(chunk, words)
                    found.setdefault((hit.path, hit.line), hit)  # Chunks overlap.
        return found.values()

    async def definition(self, text: str) -> Iterable[Hit]:
        *holders, name = re.split(r"\.|::|#", text.removesuffix("()"))
        if not name:
            return ()
        nodes = await self._store.select(self._graph, "definition", term=name.lower())
        if holders and nodes:  # `Parser.parse`, or `module.parse`
            outer = await self._store.select(self._graph, "definition", term=holders[-1].lower())
            inner = await self._store.follow(self._graph, _ids(outer), ["contains"])
            named = [node for node in nodes if holders[-1] in f"{node.path} {node.text}"]
            nodes = [node for node in inner if node.term == name.lower()] or named or nodes
        if not nodes and len(name) > 2:
            nodes = await self._store.select(self._graph, "definition", holds=name.lower())
        return map(_hit, sorted(nodes, key=lambda node: (node.name != name, len(node.name))))

    async def file(self, text: str) -> Iterable[Hit]:
        files, wanted = await self._files_at(text), 1
        if not files and (place := re.fullmatch(r"(.+?):(\d{1,9})([-:]\d*)*", text)):
            files, wanted = await self._files_at(place[1]), int(place[2])
        if len(files) != 1:
            return map(_hit, files)  # The asker chooses.
        hits: list[Hit] = []
        for chunk in await self._store.select(self._graph, "chunk", term=files[0].path):
            line = chunk.line + chunk.text.count("\n", 0, chunk.overlap)
            lines = chunk.text[chunk.overlap :].split("\n", max(0, wanted - line))
            if len(lines) > wanted - line and lines[-1]:
                hits.append(_hit(chunk, lines[-1], max(line, wanted)))
        return hits if hits and not files[0].tag else [*hits, _hit(files[0])]

    async def files(self, text: str) -> Iterable[Hit]:
        pattern = _relative(text).lower()
        if not re.search(r"[*?]", pattern):
            return map(_hit, await self._store.select(self._graph, "file", holds=pattern))
        literal = max(re.split(r"\[.*\]|[*?/]", pattern), key=len)
        matches = re.compile(f"(?s:.*/)?{fnmatch.translate(pattern.replace('**/', '*'))}").match
        return (
            _hit(n) for n in await self._store.select(self._graph, "file", holds=literal) if matches(n.term)
        )

    async def undeclared(self, text: str) -> Iterable[Hit]:
        folder = f"{_relative(text).rstrip('/')}/".lstrip("/")
        nodes = await self._store.select(self._graph, "import", tag="undeclared")
        return _one_for_each_module(node for node in nodes if f"{node.path}/".startswith(folder))

    async def includers(self, text: str) -> Iterable[Hit]:
        name = text.strip("<>\"'")
        if not name:
            return ()
        whole = re.compile(rf"(^|[/.\\:]){re.escape(name.lower())}($|[/.\\])").search
        written = await self._store.select(self._graph, "import", holds=name.lower())
        files = await self._files_at(name) or await self._files_at(f"{name.replace('.', '/')}.py")
        packages = await self._store.follow(self._graph, _ids(files), ["groups"], backwards=True)
        resolved = await self._store.follow(self._graph, _ids(files + packages), ["resolves"], backwards=True)
        nodes = {node.id: node for node in (*resolved, *(node for node in written if whole(node.term)))}
        return map(_hit, nodes.values())

    async def needs(self, text: str) -> Iterable[Hit]:
        starts = await self._store.select(self._graph, "entry_point", term=text.lower())
        edge = [node for node in starts if node.tag] or await self._files_at(text)
        seen = set(_ids(edge))
        files: list[Node] = []
        outside: list[Node] = []
        while edge and len(files) < MAX_NEEDED_FILES:
            edge = [n for n in await self._store.follow(self._graph, _ids(edge), _NEEDS) if n.id not in seen]
            seen.update(_ids(edge))
            files += [node for node in edge if node.kind == "file"]
            outside += [n for n in edge if n.kind == "import" and n.tag in ("declared", "undeclared")]
        return [*_one_for_each_module(outside), *map(_hit, files)]

    async def listed(self, kind: NodeKind, text: str) -> Iterable[Hit]:
        nodes = await self._store.select(self._graph, kind)
        nodes = [node for node in nodes if text.lower() in f"{node.name} {node.text} {node.path}".lower()]
        nodes.sort(key=lambda node: (bool(_ASIDE.search(node.path)), not node.tag))  # Declared is surer.
        return map(_hit, nodes)

    async def _files_at(self, text: str) -> list[Node]:
        """Returns the file at this path, or else those whose paths end with it."""
        path = _relative(text)
        nodes = await self._store.select(self._graph, "file", holds=path.lower()) if path else []
        exact = [node for node in nodes if node.path == path]
        return exact or [node for node in nodes if f"/{node.term}".endswith(f"/{path.lower()}")]


def _one_for_each_module(imports: Iterable[Node]) -> list[Hit]:
    """Returns each module at its most telling place: needed rather than optional, and outside the tests."""

    def weakness(node: Node) -> tuple[bool, bool]:
        return node.text.endswith("(optional)"), bool(TEST.search(node.path))

    modules: defaultdict[str, list[Node]] = defaultdict(list)
    for node in imports:
        modules[node.name].append(node)
    best = [(min(nodes, key=weakness), len({node.path for node in nodes})) for nodes in modules.values()]
    best.sort(key=lambda pair: (pair[0].tag == "declared", weakness(pair[0]), -pair[1]))
    return [_hit(node, f"{node.text}  ({node.tag}; in {n} file{'s' * (n > 1)})") for node, n in best]


def _passage(chunk: Node, words: Sequence[str]) -> Hit:
    """Returns the lines around the one that holds most of the words."""
    lines = chunk.text.split("\n")
    phrase, wanted = f" {' '.join(words)} ", set(words)
    held = map(words_of, lines)
    scores = [(phrase in f" {' '.join(line)} ", len(wanted.intersection(line))) for line in held]
    best = scores.index(max(scores))
    first = max(0, best - LINES_AROUND)
    while first < best and (not lines[first].strip() or sum(map(len, lines[first:best])) > MAX_PASSAGE // 3):
        first += 1
    text = "\n".join(lines[first : best + LINES_AROUND + 1]).rstrip()
    return _hit(chunk, text[: max(MAX_PASSAGE, len(lines[best]) + MAX_PASSAGE // 2)], chunk.line + best)


def _relative(path: str) -> str:
    """Returns a path from the repository's top, since error messages name files by their place in a
    container.
    """
    path = posixpath.normpath(path).removeprefix("/app/")
    return "" if path in (".", "/app") else path


def _ids(nodes: Iterable[Node]) -> list[int]:
    return [node.id for node in nodes]


def _hit(node: Node, text: str | None = None, line: int | None = None) -> Hit:
    kind: HitKind = "file" if node.kind == "package" else node.kind
    return Hit(path=node.path, line=line or node.line, kind=kind, name=node.name, text=text or node.text)
