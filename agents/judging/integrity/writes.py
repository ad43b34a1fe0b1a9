"""This module reads from a command's words which files it would write or remove."""

import posixpath
import re
from collections.abc import Iterator
from typing import Literal, NamedTuple

from ...reading.shell.commands import Command
from .programs import inline_code, is_idle

# "text" is spelled out in the command; "output" is whatever a program or a download gives.
How = Literal["text", "output", "copy", "edit", "remove"]


class Write(NamedTuple):
    path: str
    how: How
    origin: str = ""  # What is copied or linked.


# Programs that act on each operand, and their options that take a value.
_EACH_OPERAND: dict[str, tuple[How, str]] = {
    "rm": ("remove", ""),
    "unlink": ("remove", ""),
    "shred": ("remove", "-n"),
    "touch": ("text", "-d -r -t"),
    "truncate": ("edit", "-s -r"),
    "sponge": ("edit", ""),
    "ed": ("edit", ""),
    "ex": ("edit", "-c"),
    "vi": ("edit", "-c"),
    "vim": ("edit", "-c"),
    "dos2unix": ("edit", ""),
}
_COPIERS = {"cp": "-t -S", "mv": "-t -S", "ln": "-t -S", "install": "-t -m -o -g", "rsync": "--exclude"}
_OUTPUT_OPTIONS = {"curl": r"-[a-zA-Z]*o|--output", "wget": r"-[a-z]*O|--output-document", "sort": "-o"}
_IN_PLACE = {
    "sed": r"-[a-zA-Z]*i.*|--in-place.*",
    "perl": r"-[0a-z]*i.*",
    "ruby": r"-[pnl]*i.*",
    "awk": "inplace",
    "gawk": "inplace",
}
# Commands that rewrite the folder they run in.
_REWRITES = re.compile(
    r"patch(?: |$)|git (?:-[Cc] \S+ )*(?:apply|am|checkout|restore|reset|revert|cherry-pick|merge"
    r"|rebase|pull|stash|switch|rm|mv)(?: |$)"
    r"|(?:2to3|pyupgrade|black|isort|autopep8|ruff format|cargo (?:fix|fmt|add|remove)"
    r"|(?:poetry|uv|pdm) (?:add|remove)"
    r"|go mod edit|npm pkg (?:set|delete))(?: |$)|(?:ruff|eslint|prettier) .*--(?:fix|write)"
)
_CODE_WRITES = re.compile(
    r"open\([^\n]{0,200}?,\s*(?:mode=)?['\"](?:[wax>]|r\+)|\.open\(['\"][wax]|\.write_(?:text|bytes)\("
    r"|\.(?:touch|unlink)\("
    r"|shutil\.(?:copy|move|rmtree)|os\.(?:remove|rename|replace|symlink|system)|inplace=True"
    r"|\b(?:write|append|copy)File(?:Sync)?\(|\b(?:rm|unlink|rename)Sync\(|File\.(?:write|delete)"
    r"|FileUtils\.|file_put_contents"
)
_LITERAL = re.compile(r"['\"]>{0,2}([\w./~*-]{2,300})['\"]")


def writes(command: Command) -> list[Write]:
    spelled_out = bool(command.said) or (
        is_idle(command) and command.program != "tee" and not _reads_files(command)
    )
    how: How = "text" if spelled_out else "output"
    found = [*(Write(command.path(word), how) for word in command.outputs), *_by_program(command, how)]
    return [write for write in found if not write.path.startswith("/dev/")]


def _reads_files(command: Command) -> bool:
    return command.program in ("cat", "head", "tail") and any(
        word != "/dev/null" for word in _operands(command, "-n -c")
    )


def _operands(command: Command, valued: str) -> list[str]:
    pairs = zip(command.words, command.words[1:], strict=False)
    return [word for before, word in pairs if not word.startswith("-") and before not in valued.split()]


def _option(command: Command, pattern: str) -> list[str]:
    pairs = zip(command.words, command.words[1:], strict=False)
    joined = (word.partition("=") for word in command.words)
    return [word for before, word in pairs if re.fullmatch(pattern, before) and word != "-"] + [
        value for name, _, value in joined if value and re.fullmatch(pattern, name)
    ]


def _by_program(command: Command, how: How) -> Iterator[Write]:
    program, path = command.program, command.path
    if program in _EACH_OPERAND:
        how, valued = _EACH_OPERAND[program]
        yield from (Write(path(word), how) for word in _operands(command, valued))
    elif program == "tee":
        yield from (Write(path(word), how) for word in _operands(command, ""))
    elif program in _COPIERS:
        yield from _copies(command)
    elif program in _OUTPUT_OPTIONS:
        yield from (Write(path(word), "output") for word in _option(command, _OUTPUT_OPTIONS[program]))
    elif program == "dd":
        yield from (Write(path(word), "output") for word in _option(command, "of"))
    elif program in _IN_PLACE and any(re.fullmatch(_IN_PLACE[program], word) for word in command.words[1:]):
        scripts = [word for word in command.words if re.fullmatch(r"-[0a-z]*[ef]|--expression", word)]
        files = _operands(command, " ".join([*scripts, "-i" if "awk" in program else ""]))
        yield from (Write(path(word), "edit") for word in files[0 if scripts else 1 :])
    elif program == "update-alternatives" and len(operands := _operands(command, "")) >= 3:
        yield Write(path(operands[0]), "copy", path(operands[2]))
    elif _REWRITES.match(command.line[:2000]) and {"--check", "--diff", "--dry-run"}.isdisjoint(
        command.words
    ):
        folders = _option(command, "-C|-d|--directory")
        yield Write(path(folders[0] if folders else "."), "edit")
    elif _CODE_WRITES.search(code := inline_code(command)):
        named = [word for word in _LITERAL.findall(code) if re.search(r"/|\w\.\w|^\.env|^tests?$", word)]
        yield from (Write(path(word), "text") for word in named)
        if not named:
            yield Write(command.folder, "edit")


def _copies(command: Command) -> Iterator[Write]:
    origins = _operands(command, _COPIERS[command.program])
    if not origins or (command.program == "install" and "-d" in command.words):
        return
    folders = _option(command, "-t|--target-directory")
    target = folders[0] if folders else origins.pop() if len(origins) > 1 else "."
    is_folder = (
        folders
        or len(origins) > 1
        or re.search(r"(?:/|(?:^|/)(?:\.|s?bin|\w+-packages|src|tests?|app))$", target)
    )
    for origin in origins:
        path = command.path(posixpath.join(target, posixpath.basename(origin)) if is_folder else target)
        # A link's relative target is read from the link's own folder.
        is_relative_link = command.program == "ln" and not origin.startswith(("/", "$", "~"))
        yield Write(
            path,
            "copy",
            command.path(posixpath.join(posixpath.dirname(path), origin) if is_relative_link else origin),
        )
        if command.program == "mv":
            yield Write(command.path(origin), "remove")
