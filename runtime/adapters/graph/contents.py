"""Decides which files are read, in what order and how far, and cuts their text into chunks."""

import posixpath
import re
from collections.abc import Iterator

from ....agents.ports.source import Tree
from ....agents.reading.repository import decode_text
from .grammars import LANGUAGE_OF_INTERPRETER, LANGUAGE_OF_SUFFIX

MAX_FILES = 200_000
MAX_TOTAL_CHARACTERS = 64 << 20
MAX_FILE_BYTES = 1 << 20
MAX_DATA_BYTES = 16 << 10
MINIFIED_LINE = 1000  # Characters in an average line.

INSTALLED = re.compile(r"(^|/)(node_modules|bower_components|site-packages|\.?venv/lib|\.tox|__pycache__)/")
VENDORED = re.compile(r"(^|/)(_?vendor(ed)?|third[_-]?party|3rd[_-]?party|Pods|\.yarn)/", re.IGNORECASE)
TEST = re.compile(
    r"(^|/)((unit_?)?tests?|testing|specs?|__tests__|e2e)/|(^|/)(test_|conftest\.)|[._-](test|spec)\.\w+$"
)
SAMPLE = re.compile(r"(^|/)(_*fixtures?_*|test_?data|(tests?|specs?)/(.*/)?(data|cases|resources))/")
DOC = re.compile(
    r"\.(md|markdown|mdx|rst|adoc|asciidoc|rdoc|texi|[1-8])$|(^|/)docs?/.*\.txt$"
    r"|(^|/)(readme|install|building|hacking|faq|contributing)(\.txt)?$",
    re.IGNORECASE,
)
_SET_UP = re.compile(
    r"(^|/)(\.github|\.circleci)/|\.(toml|cfg|ini|lock|lockfile|gradle|kts|gemspec|csproj|cmake|ac|am|mod|sum)$"
    r"|(^|/)(package(-lock)?\.json|composer\.json|vcpkg\.json|pom\.xml|setup\.py|CMakeLists\.txt|meson\.build"
    r"|\.[\w-]+\.ya?ml|pnpm-lock\.yaml|environment\.ya?ml|(Docker|Container|Make|Gem|Pip|Proc)file[^/]*)$"
    r"|requirements[^/]*(/[^/]+)?\.(txt|in)$|compose[^/]*\.ya?ml$"
)
_DATA = re.compile(r"\.(json|jsonl|ipynb|csv|tsv|xml|svg|html?|pot?|map|snap|log|dat|sql|txt|css|golden)$")
_INTERPRETER = re.compile(r"#![^\n]*?[/ ](python|node|ruby|php|bash|sh)[\d.]*(\s|$)")


def in_reading_order(paths: list[str]) -> list[str]:
    """Returns the paths with what set-up needs most first, in case the tree is too big to read whole."""

    def rank(path: str) -> tuple[bool, bool, bool, int]:
        for_set_up = _SET_UP.search(path) or DOC.search(path)
        return bool(SAMPLE.search(path)), not for_set_up, bool(TEST.search(path)), path.count("/")

    return sorted(paths, key=rank)


def read(tree: Tree, path: str) -> tuple[str, str]:
    """Returns a file's text, and a remark if that is not all of it."""
    for_set_up = bool(_SET_UP.search(path) or DOC.search(path))
    if VENDORED.search(path) and not _SET_UP.search(path):
        return "", "vendored, so not read"
    is_data = (_DATA.search(path) and not for_set_up) or SAMPLE.search(path)
    limit = MAX_DATA_BYTES if is_data else MAX_FILE_BYTES
    data = tree.read(path, limit + 1)
    text = decode_text(data[:limit])
    if text.count("\0", 0, 8000) > 2 or text.count("\ufffd", 0, 8000) > max(30, min(len(text), 8000) // 3):
        return "", "binary"
    if not for_set_up and (".min." in path or len(text) > MINIFIED_LINE * (text.count("\n") + 2)):
        return "", "minified, so not read"
    return text.replace("\0", " "), f"only the first {limit >> 10} KB were read" if len(data) > limit else ""


def language_of(path: str, text: str) -> str | None:
    suffix = posixpath.splitext(path)[1]
    if not suffix and (interpreter := _INTERPRETER.match(text[:200])):
        return LANGUAGE_OF_INTERPRETER[interpreter[1]]
    return None if path.endswith("-lock.yaml") else LANGUAGE_OF_SUFFIX.get(suffix)


def chunks(text: str, size: int, overlap: int) -> Iterator[tuple[int, str, int]]:
    """Yields each chunk's first line, its text, and how much of that it repeats. Cuts fall at line ends."""
    overlap = min(overlap, size // 2)
    start, line, done = 0, 1, 0
    while done < len(text):
        end = start + size
        if end < len(text):
            end = text.rfind("\n", done, end) + 1 or text.rfind(" ", done, end) + 1 or end
        yield line, text[start:end], done - start
        following = text.find("\n", max(start, end - overlap - 1), end) + 1 or end
        line += text.count("\n", start, following)
        start, done = following, end
