"""Checks that repeat a console transcript, and expect the output that it shows."""

import posixpath
import re
import shlex
from collections.abc import Iterator, Sequence
from itertools import pairwise

from msgspec.structs import replace

from .....events.values import Check, Expectation
from ....reading.docs import code_blocks
from ....reading.folders import absolute
from ....reading.repository import Repository
from ....reading.shell.syntax import OPERATOR, plain
from ....reading.transcripts import Line, documented_lines
from .attempts import Attempt
from .invocations import Invocation, calls_in
from .samples import FILE_NAME, files_before, product_code, repository_files
from .shown import escaped, expectation

MAX_STEPS = 6
# What the base image has, and a transcript may use around the program.
_TOOLS = {"echo", "printf", "cat", "seq", "mkdir", "touch", "sort", "uniq", "wc", "tail", "tr", "cut", "grep"}
_UNSETTLED = re.compile(r"^[^']*([$`~]|\{\w|\.\.\.)|^\[|path/to|^/(home|Users|path|your)\b")


def replay_attempts(repo: Repository, calls: Sequence[Invocation]) -> Iterator[Attempt]:
    for typed in calls:
        call = replace(typed, arguments=tuple(_in_checkout(repo, word) for word in typed.arguments))
        if call.is_work and call.line.block >= 0 and (check := _replay(repo, call) or _findings(repo, call)):
            yield Attempt(
                title=" ".join([call.program.name, *call.arguments]),
                command=check.command,
                source=check.source,
                files=check.files,
                before=check.before,
                check=check,
                line=call.line,
            )


def _in_checkout(repo: Repository, word: str) -> str:
    """Returns the repository's file for a path that starts where its author keeps the checkout."""
    parts = plain(word).split("/") if _UNSETTLED.search(word) else []
    tails = ("/".join(parts[at:]) for at in range(1, len(parts) - 1))
    return next(map(shlex.quote, filter(repo.has, tails)), word)


def _replay(repo: Repository, call: Invocation) -> Check | None:
    block = [line for line in documented_lines(repo) if line.block == call.line.block]
    at = block.index(call.line)
    steps, shown = [_typed(call.text, call.line)], call.line.shown
    after = block[at + 1] if at + 1 < len(block) else None
    reads_result = bool(not shown and after and after.tokens[0] == "cat" and is_plain(after.tokens))
    if after and reads_result:
        steps, shown = [*steps, " ".join(after.tokens)], after.shown
    if not shown or not is_plain((*call.feed, "|", "cat", *call.arguments, *call.rest)):
        return None
    files = files_before(repo, call.line)
    before: list[str] = []
    for line in block[max(at - MAX_STEPS, 0) : at]:
        earlier = next(calls_in(line, [call.program]), None)
        if line.tokens[0] == "cat" and len(line.tokens) == 2 and line.shown:
            files[posixpath.normpath(line.tokens[1])] = "\n".join(line.shown) + "\n"
        elif is_plain(line.tokens) and not line.shown:
            before.append(_typed(" ".join(line.tokens), line))
        elif (
            earlier
            and earlier.is_work
            and not line.shown
            and is_plain(("cat", *earlier.arguments, *earlier.rest))
        ):
            before.append(_typed(earlier.text, line))
    words = [plain(token) for token in (*call.feed, *call.arguments, *call.rest)]
    paths = {posixpath.normpath(word) for word in words if not word.startswith("-")}
    files = {name: text for name, text in files.items() if name in paths and _is_inside(name)}
    copied = sorted(path for path in paths - set(files) if _is_in_tree(repo, path))
    made = " ".join([*before, *steps[1:]])
    missing = [path for path in paths - {*files, *copied} if _is_path(path, words) and path not in made]
    # A call on the whole folder names its files only in its output.
    wanted = [*missing, *(FILE_NAME.findall("\n".join(shown))[:MAX_STEPS] if "." in words else ())]
    elsewhere = {
        name: path
        for name in wanted
        for path in repository_files(repo, posixpath.basename(name))[:1]
        if _is_inside(name) and name not in files and path not in product_code(repo)
    }
    missing = [name for name in missing if name not in elsewhere]
    before[:0] = [
        f"install -D -m 644 {absolute(repo, path)} {shlex.quote(name)}" for name, path in elsewhere.items()
    ]
    if "." in words and not (files or copied or before or call.feed or call.line.typed):
        return None
    text = "\n".join(steps)
    expect = expectation(shown, text)
    has_input = files or copied or before or call.feed or call.line.typed or _has_literal_input(call, shown)
    if missing or not expect or not has_input:
        return None
    if (
        after
        and reads_result
        and not set(after.tokens[1:]).isdisjoint([*files, *copied, *" ".join(before).split()])
    ):
        # The file is there already, so only what the program changes in it is evidence.
        given = "\n".join([*files.values(), *before, *map(repo.text, copied)])
        if not (expect := expectation(shown, given)):
            return None
    copies = (
        [f'(cd {shlex.quote(repo.folder)} && cp -r --parents {shlex.join(copied)} "$OLDPWD")']
        if copied
        else []
    )
    check = Check(
        name=f"{call.program.name} as documented",
        kind="cli",
        command=text,
        source=call.line.source,
        expect=expect,
        outside=True,
        files=files,
        before="\n".join(copies + before),
    )
    # The docs may have meant another file of that name.
    return replace(check, guessed=True) if elsewhere else check


def _findings(repo: Repository, call: Invocation) -> Check | None:
    """Makes the check of a linter on a file that the docs give with its findings.

    Linters exit 1 when they find something.
    """
    files = {name: text for name, text in files_before(repo, call.line, 3).items() if name in call.words}
    nearby = "".join(block.text for block in code_blocks(repo)[call.line.block : call.line.block + 4])
    for name in files:
        finding = re.search(rf"(?m)^{re.escape(name)}:\d+(?::\d+)?:? (.*)", nearby)
        phrases = re.findall(r"(?=\b([A-Za-z]+ [A-Za-z]+ [A-Za-z]+)\b)", finding[1]) if finding else []
        if phrases and not call.feed and not call.rest:
            return Check(
                name=f"{call.program.name} reports the documented finding",
                kind="cli",
                command=f"{call.text} || test $? = 1",
                source=call.line.source,
                expect=Expectation(pattern=f"{escaped(name)}:[0-9]+.*({'|'.join(phrases[:6])})"),
                outside=True,
                files=files,
            )
    return None


def _typed(command: str, line: Line) -> str:
    if not line.typed:
        return command
    return f"printf %s {shlex.quote(line.typed)} | {command}"


def is_plain(tokens: Sequence[str]) -> bool:
    """Says whether this is a pipeline of everyday tools, with nothing left for the reader to fill in."""
    starts = [
        token for before, token in zip(("|", *tokens), tokens, strict=False) if before == "|" and token != "|"
    ]
    operators = {token for token in tokens if OPERATOR.fullmatch(token)}
    is_settled = not any(map(_UNSETTLED.search, tokens))
    return set(starts) <= _TOOLS and operators <= {"|", ">", ">>", "<"} and is_settled


def _has_literal_input(call: Invocation, shown: Sequence[str]) -> bool:
    """Says whether a call is given data. A lone word may be a subcommand, unless the help knows of none."""
    operands, help = [word for word in call.words if not re.match(r"--?[A-Za-z]", word)], call.program.help
    is_echoed = any(word in " ".join(shown) for at, word in enumerate(operands) if at or word[:1].isupper())
    # A name that follows an option only chooses a setting, as in `-c app.settings --banner`.
    names = {b for a, b in pairwise(call.words) if a[:1] == "-" and re.fullmatch(r"[A-Za-z_.:-]+", b)}
    is_data = any(not re.fullmatch(r"[A-Za-z][\w:-]*", word) for word in set(operands) - names)
    has_no_commands = re.search(r"(?i)usage", help) and not re.search(r"(?i)command|cmd|action", help)
    return is_data or is_echoed or bool(has_no_commands and any(word not in help for word in operands))


def _is_path(path: str, words: Sequence[str]) -> bool:
    is_written = any(word in (">", "-o", "--output") and after == path for word, after in pairwise(words))
    return not is_written and bool(FILE_NAME.fullmatch(path) or f"{path}/" in words)


def _is_inside(path: str) -> bool:
    return not path.startswith(("/", ".."))


def _is_in_tree(repo: Repository, path: str) -> bool:
    return repo.has(path) or ("/" in path and any(known.startswith(f"{path}/") for known in repo.paths))
