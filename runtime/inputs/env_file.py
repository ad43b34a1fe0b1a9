"""Reads a .env file, keeping the line of each value."""

import io
import re
from pathlib import Path
from typing import NamedTuple

from ...events.errors import BadInput
from .settings_table import TABLE
from .text import read_text

MAX_ENV_BYTES = 1 << 20
_USUAL = "|".join(name for setting in TABLE.values() for name in setting.about.usual)
_OURS = re.compile(rf"\W*(?:\w+[\s:]+)?((?:PROMETHEUS|HERAGENT)_\w+|GITHUB_TOKEN|{_USUAL})", re.IGNORECASE)
_CURLY = tuple("“”„‘’")


class Entry(NamedTuple):
    value: str
    line: int


def read_env_file(path: Path) -> dict[str, Entry]:
    """Returns the values by upper-case name.

    None is expanded: `${KEY}` could leak a key of the environment.
    """
    from dotenv.parser import parse_stream

    entries: dict[str, Entry] = {}
    faults: list[str] = []
    for binding in parse_stream(io.StringIO(read_text(path, MAX_ENV_BYTES))):
        source = binding.original.string
        line = binding.original.line + source[: len(source) - len(source.lstrip())].count("\n")
        value = binding.value
        # Curly quotes would silently become part of the value.
        if binding.key and binding.key.isidentifier() and value is not None and value[:1] not in _CURLY:
            # python-dotenv takes the comment in "NAME= # comment" for the value.
            blank = re.match(r"[^=]*=[ \t]+#", source)
            entries[binding.key.upper()] = Entry("" if blank else value, line)
        elif (binding.error or binding.key) and (ours := _OURS.match(source)):
            # The file may be shared with another program, so only our own lines must be readable.
            faults.append(
                f"{path}, line {line}: cannot read {ours[1]}. Write NAME=value, with nothing before the "
                "name, and with the value in straight quotes or none."
            )
    if faults:
        raise BadInput("\n".join(faults))
    return entries
