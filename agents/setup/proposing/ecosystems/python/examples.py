"""Runnable checks for a library: its documented examples, run from outside the tree."""

import ast
import builtins
import doctest
import posixpath
import re
import shlex
from collections.abc import Iterator

from ......events.values import Check, Expectation, Source
from .....reading.python.dataflow import bound, imported, used
from .....reading.python.doc_code import Piece, docstring_pieces, pieces
from .....reading.python.imports import entry_modules
from .....reading.python.layout import is_installed, offered, own_names
from .....reading.python.manifest import manifest
from .....reading.python.syntax import parse, texts_in
from .....reading.repository import Repository
from ...runnable.snippets import (
    SHOWN,
    Dialect,
    Example,
    Listing,
    best,
    checkable,
    example_check,
    example_files,
)

PYTHON = Dialect((), "#", r"p?print\((.*)\)", 'print("result:", EXPRESSION)')
_Function = ast.FunctionDef | ast.AsyncFunctionDef
_DOUBTFUL = 4
# It would wait, or reach for what a check does not have.
_CANNOT_RUN = re.compile(
    r"\binput\(|while True|(?<!asyncio)(?<!trio)(?<!anyio)\.(run|serve\w*|mainloop|launch|run_forever)\("
    r"|sys\.(argv|stdin)|(?i:api_?key|password|token *=|cuda|from_pretrained)"
)
_DATA_FILE = re.compile(
    r"[\w./-]*\w\.(txt|md|csv|tsv|jsonl?|ya?ml|toml|ini|xml|html|pdf|docx|xlsx|pptx|png|jpe?g|svg|wav|mp3|zip"
    r"|parquet|npy|h5|nc|fits|fasta|pdb|sql|db)"
)
_INTRODUCTION = re.compile(
    r"(?i)^readme|(^docs?/(source/)?index|quick\w*|tutorial|usage|started|examples?)\.(md|rst)$"
)


def example_checks(repo: Repository) -> list[Check]:
    found = [
        ranked for piece in (*pieces(repo), *docstring_pieces(repo)) for ranked in _documented(repo, piece)
    ]
    if manifest(repo).scripts or (not is_installed(repo) and entry_modules(repo)):
        # A helper that works says nothing of the program, unless the project offers itself as a library.
        found = [(rank, check) for rank, check in found if _INTRODUCTION.search(check.source.path or "")]
    return best([*found, *(ranked for one in example_files(repo, ".py") for ranked in _script(repo, one))])


def _documented(repo: Repository, piece: Piece) -> Iterator[tuple[int, Check]]:
    block = piece.block
    if not piece.transcript:
        code = re.sub(r"""(["'])[.~]?/?(?:path/to|your)[\w/-]*/(?=[\w.-]+\1)""", r"\1", block.text)
        yield from _script(repo, Listing(piece.prelude_text + code, block.source, block.shown))
        return
    tree = ast.Module([*piece.prelude, *piece.statements], [])
    # As a script with its results in comments, it shows whether any of them is the library's.
    compared = "# => shown\n"
    code = piece.prelude_text + "".join(one.source + compared * _is_compared(one) for one in piece.transcript)
    example = checkable(Listing(code, block.source), PYTHON, _names(repo, tree))
    if example and example.rank == SHOWN and not _CANNOT_RUN.search(code):
        starts = (ast.unparse(statement).replace("\n", "\n... ") for statement in piece.prelude)
        text = "".join(f">>> {start}\n\n" for start in starts) + block.text
        # doctest compares each result with the one shown, and says "Test passed" only if all agree.
        example = Example(SHOWN, text, Expectation(pattern="^Test passed"))
        yield _check(
            repo, block.source, example, tree, "-m doctest -v -o ELLIPSIS -o NORMALIZE_WHITESPACE example.txt"
        )


def _is_compared(example: doctest.Example) -> bool:
    is_passed_over = example.exc_msg or example.options.get(doctest.SKIP) or example.want.startswith("<")
    return bool(example.want.strip(". \n")) and not is_passed_over


def _script(repo: Repository, listing: Listing) -> Iterator[tuple[int, Check]]:
    tree, lines = parse(listing.code), listing.code.split("\n")
    if tree is None or "." in imported(tree) or _CANNOT_RUN.search(listing.code):
        return
    for node in reversed(tree.body):  # What a function would show does not count unless it is called.
        if isinstance(node, _Function) and not node.decorator_list and node.name not in used(tree):
            del lines[node.lineno - 1 : node.end_lineno]
    if example := checkable(listing._replace(code="\n".join(lines)), PYTHON, _names(repo, tree)):
        yield _check(repo, listing.source, example, tree, "example.py")


def _names(repo: Repository, tree: ast.Module) -> set[str]:
    """Returns the names that an example imports from the project. A `*` brings whatever is not defined."""
    imports = (node for node in ast.walk(tree) if isinstance(node, ast.Import | ast.ImportFrom))
    names = {name for node in imports if imported(node) & own_names(repo) for name in bound(node)}
    return names | (used(tree) - bound(tree) - set(dir(builtins))) if "*" in names else names


def _check(
    repo: Repository, source: Source, example: Example, tree: ast.Module, arguments: str
) -> tuple[int, Check]:
    """Returns an example's rank and its check. Examples that lack a file are tried last."""
    read = (
        text for text in texts_in(tree) if _DATA_FILE.fullmatch(text) and text not in example.expect.effect
    )
    inputs = {name: _input(repo, name, is_exact=example.rank == SHOWN) for name in read}
    copies = (["install", "-D", f"{repo.folder}/{path}", name] for name, path in inputs.items() if path)
    # An unpackaged project is imported from where it lies; a packaged one has to be installed.
    roots = dict.fromkeys(posixpath.dirname(f"{repo.folder}/{one.path}") for one in offered(repo).values())
    setting = "" if is_installed(repo) else f"PYTHONPATH={shlex.quote(':'.join(roots))} "
    command, before = f"{setting}timeout 120 python {arguments}", "\n".join(map(shlex.join, copies))
    rank, check = example_check(source, example, arguments.split()[-1], command, before)
    return rank + _DOUBTFUL * ("" in inputs.values()), check


def _input(repo: Repository, name: str, is_exact: bool) -> str:
    """Returns the repository's file for one that the example reads: of that name, or else of that kind."""
    same = [path for path in repo.paths if path.endswith(posixpath.splitext(name)[1])]
    choices = [path for path in same if posixpath.basename(path) == posixpath.basename(name)]
    choices += [path for path in same if not is_exact and re.search(r"(test|example|sample|data)\w*/", path)]
    return "" if name.startswith(("/", "..")) else "".join(choices[:1])
