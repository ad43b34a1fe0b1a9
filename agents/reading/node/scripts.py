"""A script of package.json as the simple commands that it comes down to."""

import fnmatch
import posixpath
import re
from collections.abc import Iterator
from typing import NamedTuple

from ..repository import Repository, once
from ..shell.syntax import plain, tokens
from .manifest import scripts

Words = tuple[str, ...]
MAX_CALLS = 100
_SEPARATORS = ("&&", "||", ";", "&", "|")
_MANAGERS = ("npm", "yarn", "pnpm", "bun")
_RUNS_MANY = ("npm-run-all", "npm-run-all2", "run-s", "run-p", "concurrently")
_STARTS_THE_NEXT = ("cross-env", "env", "npx", "bunx", "exec")
_MEASURES = ("nyc", "c8", "istanbul")
_STARTED = re.compile(r"_?mocha|jest|vitest|ava|tape?|jasmine|uvu|qunit|node|tsx|npm|yarn|pnpm|grunt|gulp")
_WRAPPED = re.compile(r"_?mocha|jest|vitest|karma|cross-env")


class Leaf(NamedTuple):
    script: str
    settings: Words  # VAR=x words.
    words: Words  # Still quoted.
    within: Words  # The scripts that led to it, and its own.

    @property
    def program(self) -> str:
        return _program(self.words[0])

    @property
    def text(self) -> str:
        return " ".join((*self.settings, *self.words))


@once
def leaves(repo: Repository, name: str, arguments: Words = ()) -> list[Leaf]:
    """Returns the commands that a script comes to, with its `pre` scripts.

    What follows a suite cannot matter to it. No call is followed twice.
    """
    seen: set[Words] = set()

    def run(name: str, settings: Words, extra: Words, within: Words) -> Iterator[Leaf]:
        if name not in scripts(repo) or (name, *extra) in seen or len(seen) > MAX_CALLS:
            return
        seen.add((name, *extra))
        yield from run(f"pre{name}", settings, (), within)
        for command in _commands((*tokens(scripts(repo)[name]), *extra)):
            own, words = unwrapped(command)
            called, passed_on = scripts_called(repo, words) if words else ([], ())
            for inner in called:
                yield from run(inner, (*settings, *own), passed_on, (*within, name))
            if words and not called:
                yield Leaf(name, (*settings, *own), words, (*within, name))

    return list(run(name, (), arguments, ()))


def _program(word: str) -> str:
    return re.sub(r"\.[cm]?js$", "", posixpath.basename(plain(word)))


def _commands(words: Words) -> Iterator[Words]:
    """Finds a script's commands, without fallbacks, redirections and the formatters they are piped to."""
    start, before = 0, "&&"
    for end, word in enumerate((*words, ";")):
        if word in _SEPARATORS:
            cut = next((at for at in range(start, end) if re.match(r"\d?>", words[at])), end)
            if before not in ("|", "||"):
                yield words[start:cut]
            start, before = end + 1, word


def unwrapped(words: Words) -> tuple[Words, Words]:
    """Strips a command's wrappers. Coverage tools go too, since a threshold would fail a passing suite."""
    settings: list[str] = []
    while words:
        program, following = _program(words[0]), "".join(words[1:2])
        if re.match(r"\w+=", words[0]):
            settings.append(words[0])
        elif program in _MEASURES:
            inner = (at for at, word in enumerate(words) if _STARTED.fullmatch(_program(word)))
            words = tuple(word for word in words[next(inner, len(words)) :] if word != "--" or "run" in words)
            continue
        elif program == "node" and _WRAPPED.fullmatch("".join(words[2:3])):
            words = words[1:]  # A script of the project's that only starts the runner.
        elif not (
            program in _STARTS_THE_NEXT
            or (program in _MANAGERS and (following == "exec" or _STARTED.fullmatch(following)))
        ):
            break
        words = words[1:]
    return tuple(settings), words


def scripts_called(repo: Repository, words: Words) -> tuple[list[str], Words]:
    """Returns the package's own scripts that a command runs, and the arguments that it passes on."""
    program, bare = _program(words[0]), [plain(word) for word in words]
    if program in _RUNS_MANY:
        globs = [re.sub(r"^(npm|yarn|pnpm)(:| run | )", "", word) for word in bare[1:]]
        return [
            name
            for glob in globs
            for name in scripts(repo)
            if fnmatch.fnmatchcase(name, glob) and ("**" in glob or name.count(":") == glob.count(":"))
        ], ()
    is_buns_own = bare[:2] in (["bun", "test"], ["bun", "build"])
    if (program in _MANAGERS and not is_buns_own) or bare[:2] == ["node", "--run"]:
        skipped = ("run", "run-script", "--run", "-s", "--silent")
        at = next((at for at, word in enumerate(bare) if at and word not in skipped), 0)
        rest = words[at + 1 :]
        is_elsewhere = any(re.match(r"--workspaces?|-ws?$|--prefix|--filter|-r$", word) for word in rest[:2])
        if at and bare[at] in scripts(repo) and not is_elsewhere:
            return [bare[at]], tuple(word for word in rest if word not in ("--", "-s", "--silent"))
    return [], ()
