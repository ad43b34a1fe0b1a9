"""Programs that are kept as files beside their modules, and are written out inside a script's text."""

import re
from functools import cache
from pathlib import Path

_HEADER = re.compile(r'\A(?:(?:#|//).*\n|"""[\s\S]*?"""\n|\n)*')


@cache
def source_of(module: str, name: str) -> str:
    """Returns the file `name` beside the file `module`, without the comment that opens it."""
    return _HEADER.sub("", Path(module).with_name(name).read_text(encoding="utf-8")).rstrip("\n")


def inlined(module: str, name: str, **words: str) -> str:
    """Returns a bash file's text, with shell words in place of each `"$NAME"` and `"${NAME[@]}"`.

    The file runs by itself where those variables are set, and the exported script needs none of them.
    """
    return re.sub(
        r'"\$([A-Z_]+)"|"\$\{([A-Z_]+)\[@\]\}"',
        lambda found: words.get(found[1] or found[2], found[0]),
        source_of(module, name),
    )


def fed(command: str, text: str, mark: str) -> str:
    """Returns bash that gives `text` to the standard input of `command`."""
    return f"{command} <<'{mark}'\n{text}\n{mark}"
