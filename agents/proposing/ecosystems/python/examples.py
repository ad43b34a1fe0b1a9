"""Runnable checks for a library: its documented examples, run from outside the tree."""

import ast
import doctest
import posixpath
import re
import shlex
from collections.abc import Iterator

from .....events.values import Check, Expectation, Source
from ....reading.python.dataflow import Work, imported
from ....reading.python.distributions import STANDARD, provides
from ....reading.python.doc_code import Piece, docstring_pieces, pieces
from ....reading.python.imports import entry_modules
from ....reading.python.layout import TESTS, is_packaged, offered, own_names, python_files
from ....reading.python.manifest import manifest
from ....reading.python.syntax import parse, texts_in, tree_of
from ....reading.repository import Repository
from .needs import all_needs, names_in
from .outcomes import PRINTED, SHOWN, STATED, outcome, written_files

MAX_CHECKS = 6
MAX_FROM_ONE_FILE = 3  # If the first few of a page fail, so will the rest.
MAX_SCRIPTS = 60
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
_Ranked = tuple[int, Check]


def example_checks(repo: Repository) -> list[Check]:
    """The best few: output that the docs show, then stated effects, then a printed result."""
    found = [ranked for piece in pieces(repo) for ranked in _documented(repo, piece)]
    found += [
        (rank + STATED, check) for piece in docstring_pieces(repo) for rank, check in _documented(repo, piece)
    ]
    if manifest(repo).scripts or (not is_packaged(repo) and entry_modules(repo)):
        # A helper that works says nothing of the program, unless the project offers itself as a library.
        found = [(rank, check) for rank, check in found if _INTRODUCTION.search(check.source.path or "")]
    chosen: list[Check] = []
    for _, check in sorted([*found, *_scripts(repo)], key=lambda ranked: ranked[0]):
        is_new = all(one.name != check.name and (one.files != check.files or not one.files) for one in chosen)
        if is_new and sum(one.source.path == check.source.path for one in chosen) < MAX_FROM_ONE_FILE:
            chosen.append(check)
        if len(chosen) == MAX_CHECKS:
            break
    return chosen


def _documented(repo: Repository, piece: Piece) -> Iterator[_Ranked]:
    source, code = piece.block.source, piece.prelude_text + piece.block.text
    if _CANNOT_RUN.search(code):
        return
    if piece.transcript and _shows_a_result(repo, piece):
        tree = ast.Module([*piece.prelude, *piece.statements], [])
        starts = (ast.unparse(statement).replace("\n", "\n... ") for statement in piece.prelude)
        text = "".join(f">>> {start}\n\n" for start in starts) + piece.block.text
        # doctest compares each result with the one shown, and says "Test passed" only if all agree.
        command = f"{_python(repo)} -m doctest -v -o ELLIPSIS -o NORMALIZE_WHITESPACE example.txt"
        inputs = _inputs(repo, tree, stand_ins=False)
        check = _check(
            repo, source, command, Expectation(pattern="^Test passed"), {"example.txt": text}, inputs
        )
        yield SHOWN + _doubt(repo, tree, inputs), check
    elif not piece.transcript:
        code = re.sub(r"""(["'])[.~]?/?(?:path/to|your)[\w/-]*/(?=[\w.-]+\1)""", r"\1", code)
        if (tree := parse(code)) and (found := outcome(code, tree, own_names(repo), piece.block.shown)):
            inputs = _inputs(repo, tree, stand_ins=found.rank != SHOWN)
            command = _running(repo, "example.py")
            check = _check(repo, source, command, found.expect, {"example.py": found.code}, inputs)
            yield found.rank + _doubt(repo, tree, inputs), check


def _scripts(repo: Repository) -> Iterator[_Ranked]:
    paths = [
        path for path in python_files(repo) if re.search(r"(^|/)(examples?|samples?|demos?)(/|\.py)", path)
    ]
    paths = sorted((path for path in paths if not TESTS.search(path)), key=lambda path: path.count("/"))
    for path in paths[:MAX_SCRIPTS]:
        tree, code = tree_of(repo, path), repo.text(path)
        if tree is None or "." in imported(tree) or _CANNOT_RUN.search(code):
            continue
        found = outcome(code, tree, own_names(repo), ())
        if found and found.code == code:
            inputs = _inputs(repo, tree, stand_ins=False)
            command = _running(repo, shlex.quote(posixpath.join(repo.folder, path)))
            check = _check(repo, Source(path=path, note="example"), command, found.expect, {}, inputs)
            yield max(found.rank, PRINTED) + _doubt(repo, tree, inputs), check


def _shows_a_result(repo: Repository, piece: Piece) -> bool:
    work = Work(own_names(repo), piece.prelude)
    for example in piece.transcript:
        is_compared = example.want.strip(". \n") and not (
            example.exc_msg or example.options.get(doctest.SKIP)
        )
        for statement in (parse(example.source) or ast.Module([], [])).body:
            if is_compared and not example.want.startswith("<") and work.is_result(statement):
                return True
            work.follow(statement)
    return False


def _inputs(repo: Repository, tree: ast.Module, stand_ins: bool) -> dict[str, str | None]:
    """The repository's file for each one that the example reads: of that name, or else of that kind."""
    written = written_files(tree, Work(own_names(repo), tree.body))
    found: dict[str, str | None] = {}
    for name in (text for text in texts_in(tree) if _DATA_FILE.fullmatch(text) and text not in written):
        base, kind = posixpath.basename(name), posixpath.splitext(name)[1]
        same = [path for path in repo.paths if path.endswith(kind)]
        choices = [path for path in same if f"/{path}".endswith(f"/{base}")]
        choices += [path for path in same if stand_ins and re.search(r"(test|example|sample|data)\w*/", path)]
        found[name] = choices[0] if choices and not name.startswith(("/", "..")) else None
    return found


def _doubt(repo: Repository, tree: ast.Module, inputs: dict[str, str | None]) -> int:
    """Examples that need other packages, files or the network are tried last."""
    installed = names_in(repo, all_needs(repo))
    others = imported(tree) - own_names(repo) - STANDARD
    lacks_package = any(not any(provides(name, module) for name in installed) for module in others)
    is_online = any(re.match(r"https?://", text) for text in texts_in(tree))
    return _DOUBTFUL * (lacks_package + (None in inputs.values()) + 2 * is_online)


def _python(repo: Repository) -> str:
    """An unpackaged project is imported from where it lies; a packaged one has to be installed."""
    roots = dict.fromkeys(posixpath.dirname(f"{repo.folder}/{one.path}") for one in offered(repo).values())
    return ("" if is_packaged(repo) else f"PYTHONPATH={shlex.quote(':'.join(roots))} ") + "timeout 120 python"


def _running(repo: Repository, script: str) -> str:
    return f"{_python(repo)} {script} | tee printed\ntouch finished"


def _check(
    repo: Repository,
    source: Source,
    command: str,
    expect: Expectation,
    files: dict[str, str],
    inputs: dict[str, str | None],
) -> Check:
    copies = (["install", "-D", f"{repo.folder}/{path}", name] for name, path in inputs.items() if path)
    return Check(
        name=f"{source.path}" + (f":{source.line}" if source.line else ""),
        kind="example",
        command=command,
        source=source,
        expect=expect,
        outside=True,
        files=files,
        before="\n".join(map(shlex.join, copies)),
        guessed=not (expect.output or expect.pattern),
    )
