"""What a built program's help says: its subcommands, and its synopsis and examples as lines to type."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ....reading.transcripts import Line, is_prose, synopsis_tokens
from ..ecosystem import Program

HELP = "its help"
MAX_LINE = 600
_COMMANDS = re.compile(r"(?i)[\s╭─]*(\w+ )*(sub)?commands?( are)?\b\W*")
_LISTED = re.compile(r"[\s│]{1,8}([a-z][a-z-]*)(?:[,|] ?[\w-]+)*(?: [<\[]\S+)*:?\s{2,}\S")
_USAGE = re.compile(r"(?i)\s*(?:usage|or)(?: of \S+)?:\s*(?:\$ )?")
_BATCH = re.compile(
    r"(?im)^ +(?:-\w,? )?(--[a-z-]+)([= ]<?[A-Z]+>?)? {2,}.*(?:and exit|non-?interactive|batch|to stdout)"
)
_OPERAND = re.compile(
    r"(\w+_)?(input|source|src|path|file(name)?|dir(ectory)?|folder)s?(_\w+)?|(in|out)file|output"
)


def subcommands_in(help: str) -> list[str]:
    found = [
        name for names in re.findall(r"\{([a-z][\w,-]+)\} \.\.\.", help)[:1] for name in names.split(",")
    ]
    is_listing = False
    for row in help.split("\n"):
        if (
            _COMMANDS.fullmatch(row)
            or (row[:1].isalpha() and row.rstrip().endswith(":"))
            or row.startswith("╭")
        ):
            is_listing = bool(_COMMANDS.fullmatch(row))
        elif is_listing and (listed := _LISTED.match(row)):
            found.append(listed[1])
    return list(dict.fromkeys(found))


def batch_options(help: str, value: str) -> list[str]:
    """Returns options that, by their description, make an interactive program print its result instead."""
    return [option + f"={value}" * bool(valued) for option, valued in _BATCH.findall(help)]


def lines_of_help(program: Program) -> Iterator[Line]:
    name = program.name.rpartition(" ")[2]
    source = replace(program.source, note=HELP)
    # A long synopsis goes on in lines that start with an option, or with the operands after the options.
    for row in re.sub(
        r"\n {7,}(?=[\[{<]|--?\w+ [A-Z]+(?:$| \[)|[a-z_]+(?: \[|$))", " ", program.help, flags=re.M
    ).split("\n"):
        usage = _USAGE.match(row)
        typed = re.split(r"\s{3,}", row[usage.end() :] if usage else row.strip().removeprefix("$ "))[0]
        words = synopsis_tokens(re.sub(r"\s\|\s(?=[^\[\]]*\])", "/", typed))
        if usage and words:  # It may call itself by its path, its class or its interpreter.
            skipped = 3 if words[:2] in (("python", "-m"), ("java", "-jar")) else 1
            words = (name, *(f"{{{word}}}" if _OPERAND.fullmatch(word) else word for word in words[skipped:]))
        if words and len(row) <= MAX_LINE * (3 if usage else 1) and (usage or not is_prose(row)):
            yield Line(tokens=words, source=source)
