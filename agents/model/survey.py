"""What the session should know of a repository before it asks anything."""

import itertools
import posixpath
import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator

import msgspec

from ..observing.excerpt import headline
from ..ports.graph import Hit, QueryKind
from ..reading.c_sources import VENDORED
from ..reading.ci import ci_commands
from ..reading.docs import code_blocks, doc_files
from ..reading.repository import Repository

MAX_PATHS = 150
MAX_FOLDERS = 30
MAX_BUILD_FILES = 8
MAX_EXAMPLES = 10
MAX_SCRIPTS = MAX_PLACES = 3
MAX_README_CHARACTERS = 50_000
MAX_FILE_CHARACTERS = 6000
_BUILD_FILE = re.compile(
    r"pyproject\.toml|setup\.(py|cfg)|requirements\.txt|package\.json|cargo\.toml|go\.mod|pom\.xml"
    r"|build\.(gradle(\.kts)?|sbt|zig|sh)|cmakelists\.txt|meson\.build|configure\.ac|(gnu)?makefile(\.pl)?"
    r"|gemfile|composer\.json|mix\.exs|rebar\.config|stack\.yaml|dune-project|package\.swift|pubspec\.yaml"
    r"|description|project\.(toml|clj)|justfile|dockerfile|(tox|pytest)\.ini|install(\.\w+)?"
    r"|environment\.ya?ml"
    r"|.+\.(cabal|csproj|gemspec|rockspec|nimble|opam)",
    re.IGNORECASE,
)
# What stands before a message ("x.c:3: fatal error: ") is not how the docs would quote it.
_LABEL = re.compile(r"^.*?(?:error|exception|fatal|panic)(?:\[\w+\])?: ", re.IGNORECASE)
_QUESTIONS: tuple[tuple[str, QueryKind], ...] = (
    ("Entry points", "entry_points"),
    ("Imports that no manifest declares", "undeclared"),
)
_BADGE = re.compile(
    r"\[?!\[[^\]\n]*\](?:\([^)\n]*\)|\[[^\]\n]*\])(?:\](?:\([^)\n]*\)|\[[^\]\n]*\]))?|<img\b[^>]*>|</?(?:a|p|div)\b[^>]*>"
    r"|^\.\. (?:\|[^|\n]*\| )?(?:image|figure)::.*(?:\n +:.*)*|^\[[^\]\n]*\]: *https?:.*",
    re.MULTILINE,
)
_PLACE = re.compile(r"([\w./-]+\.\w+)(?::|\", line |\()(\d{1,6})\b")


class Section(msgspec.Struct, frozen=True):
    title: str
    text: str
    sources: tuple[str, ...] = ()


def questions(topic: str, error: str) -> list[tuple[str, QueryKind, str]]:
    """Returns the queries for the knowledge graph, each with a title."""
    asked: list[tuple[str, QueryKind, str]] = [(title, kind, "") for title, kind in _QUESTIONS]
    asked = [] if topic == "reproduce" else asked
    if line := headline(error):
        asked.insert(0, ("Passages that resemble the error", "search", _LABEL.sub("", line) or line))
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


def readings(repo: Repository, topic: str, error: str) -> Iterator[Section]:
    """Yields the sections that come straight from files.

    Paths are shown from the tree's top, as the graph's are.
    """

    def whole(path: str) -> str:
        return posixpath.join(repo.root, path)

    shallow = _sample(repo.paths)
    yield Section(f"Files ({len(shallow)} of {len(repo.paths)})", " ".join(map(whole, sorted(shallow))))
    folders = Counter(posixpath.dirname(path) for path in set(repo.paths).difference(shallow))
    fullest = sorted(folders, key=lambda folder: (-folders[folder], folder))[:MAX_FOLDERS]
    yield Section(
        "The fullest other folders", " ".join(f"{whole(one)}/ ({folders[one]})" for one in sorted(fullest))
    )
    readme = doc_files(repo)[:1]
    for path in readme:
        text = re.sub(r"\n\s*\n", "\n\n", _BADGE.sub("", repo.text(path)[:MAX_README_CHARACTERS]))
        yield Section(whole(path), text.strip(), (whole(path),))
    for path in [path for path in repo.paths if "/" not in path and _BUILD_FILE.fullmatch(path)][
        :MAX_BUILD_FILES
    ]:
        yield Section(whole(path), repo.text(path)[:MAX_FILE_CHARACTERS], (whole(path),))
    if topic == "reproduce":
        return
    yield from _automation(repo)
    yield from _around(repo.top, error)
    blocks = [block for block in code_blocks(repo) if block.source.path not in readme][:MAX_EXAMPLES]
    shown = (f"{one.source.path}:{one.source.line} {one.heading}\n{one.text[:500]}" for one in blocks)
    yield Section("Examples in the docs", "\n".join(shown), tuple(one.source.path or "" for one in blocks))


def _sample(paths: Iterable[str]) -> list[str]:
    """Returns the top's files, and then one of each folder in turn, so that no folder crowds out the rest."""
    taken = Counter[str]()

    def turn(path: str) -> tuple[bool, int, int]:
        folder = posixpath.dirname(path)
        taken[folder] += 1
        is_first = not folder and taken[folder] <= MAX_PATHS // 3
        is_foreign = bool(re.search(VENDORED, path, re.IGNORECASE))
        return is_foreign, 0 if is_first else taken[folder] + 2 * path.count("/"), path.count("/")

    return sorted(paths, key=turn)[:MAX_PATHS]


def _automation(repo: Repository) -> Iterator[Section]:
    """Yields what CI runs, with the jobs that test first, and the scripts that those jobs call."""
    jobs = defaultdict[str, list[str]](list)
    for snippet in ci_commands(repo):
        jobs[f"{snippet.source.path}, job {snippet.job}"].append(snippet.text.strip())
    texts = sorted(
        dict.fromkeys(f"## {job}\n" + "\n".join(run) for job, run in jobs.items()),
        key=lambda text: "test" not in text,
    )
    text = "\n".join(texts)[:MAX_FILE_CHARACTERS]
    yield Section("What CI runs", text, tuple(job.partition(",")[0] for job in jobs))
    called = (path.removeprefix("./") for path in re.findall(r"[\w./-]+", text))
    scripts = (
        path for path in dict.fromkeys(called) if repo.top.text(path).startswith("#!") or path.endswith(".sh")
    )
    for path in itertools.islice(
        (path for path in scripts if repo.top.has(path) and "gradlew" not in path and "mvnw" not in path),
        MAX_SCRIPTS,
    ):
        yield Section(f"{path}, which CI calls", repo.top.text(path)[: MAX_FILE_CHARACTERS // 2], (path,))


def _around(top: Repository, error: str) -> Iterator[Section]:
    """Yields the lines of the repository at which the failure points."""
    places = (
        (path.removeprefix("/app/").removeprefix("./"), int(line)) for path, line in _PLACE.findall(error)
    )
    for path, line in [place for place in dict.fromkeys(places) if top.has(place[0])][:MAX_PLACES]:
        numbered = list(enumerate(top.text(path).splitlines(), 1))[max(line - 9, 0) : line + 6]
        yield Section(
            f"{path}, around line {line}", "\n".join(f"{n} {text[:200]}" for n, text in numbered), (path,)
        )
