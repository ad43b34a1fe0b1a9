"""Example programs in a C or C++ library's docs and folders, with the output that is shown for them."""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .....events.values import Source
from ....reading.c_sources import SOURCE, TESTS, code_files, matches
from ....reading.docs import Block, code_blocks
from ....reading.repository import Repository
from .example_output import documented_lines, shown_lines

MAX_CANDIDATES = 60
_LANGUAGES = ("c", "cpp", "c++", "cxx", "cc")
_SAMPLES = r"(?<![a-z])(example|sample|demo|tutorial)"
_MAIN = re.compile(r"\bmain\s*\([^)]*\)\s*(->\s*int\s*|try\s*)?\{")
_IS_CPP = re.compile(r"::\w|#\s*include\s*<\w+>|\.hpp|\bnamespace\b|\bauto\b")


class Example(NamedTuple):
    text: str
    source: Source
    is_cpp: bool
    shown: tuple[str, ...]  # Lines of output that the project gives for it.


def examples(repo: Repository) -> Iterator[Example]:
    blocks = code_blocks(repo)
    whole = [at for at, block in enumerate(blocks) if "#include" in block.text and _MAIN.search(block.text)]
    yield from (_from_block(blocks, at) for at in whole[:MAX_CANDIDATES])
    yield from _in_files(repo)


def _from_block(blocks: Sequence[Block], at: int) -> Example:
    block = blocks[at]
    shown = documented_lines(block.text)
    for after in blocks[at + 1 : at + 3]:
        if shown or after.source.path != block.source.path or after.language in _LANGUAGES:
            break
        if matches(r"output|prints?\b|result|produces", after.intro[-120:]):
            shown = shown_lines(after.text)
    return Example(
        block.text, block.source, block.language != "c" and bool(_IS_CPP.search(block.text)), shown
    )


def _in_files(repo: Repository) -> Iterator[Example]:
    paths = [
        p for p in code_files(repo) if matches(SOURCE, p) and matches(_SAMPLES, p) and not matches(TESTS, p)
    ]
    paths.sort(key=lambda path: not matches("simple|basic|hello|minimal", path))
    for path in paths[:MAX_CANDIDATES]:
        text, stem = repo.text(path), re.sub(SOURCE, "", path)
        if _MAIN.search(text):
            expected = repo.first(*(stem + suffix for suffix in (".output", ".out", ".expected", ".stdout")))
            shown = shown_lines(repo.text(expected)) if expected else documented_lines(text)
            yield Example(text, Source(path=path, line=1, note="example"), not path.endswith(".c"), shown)
