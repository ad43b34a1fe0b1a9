"""Reads text files as editors and spreadsheets save them."""

import codecs
import math
import re
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

from ...events.errors import BadInput

T = TypeVar("T")
MAX_ROWS = 500_000
UNICODE = ("utf_8", "utf_16", "utf_32")
_NOT_TEXT = {
    b"PK\x03\x04": "a workbook or zip archive",
    b"\xd0\xcf\x11\xe0": "an old Office file",
    b"\x1f\x8b": "a gzip archive",
    b"PAR1": "a Parquet file",
    b"%PDF": "a PDF file",
    b"{\\rtf": "a rich-text file",
}
_INVISIBLE = re.compile("\x1b\\[[0-9;]*m|[\ufeff\u200b\u200e\u200f\u202a-\u202e\u2060\u00ad\x1a]")
_LINE = re.compile(r"[^\s\ufeff\x1a][^\r\n]*")
_ODD_SPACE = re.compile("[\u00a0\u2000-\u200a\u202f\u205f\u3000]")


def read_text(path: Path, max_bytes: int) -> str:
    return decode(read_bytes(path, max_bytes), str(path))


def read_bytes(path: Path, max_bytes: int) -> bytes:
    try:
        with path.open("rb") as file:
            data = file.read(max_bytes + 1)
    except OSError as error:
        raise BadInput(f"Cannot read {path}: {error.strerror}. Check the path and its permissions.") from None
    if len(data) > max_bytes:
        raise BadInput(f"{path} is larger than the limit of {max_bytes >> 20} MiB. Is it the right file?")
    return data


def exact(data: bytes) -> bytes:
    """Returns a patch's own bytes, which need not be text. Only UTF-16, UTF-32 and a mark are undone."""
    text = _text_of(data, UNICODE)
    return data.removeprefix(codecs.BOM_UTF8) if text is None else text.encode()


def exact_text(data: bytes, name: str, encodings: Sequence[str] = UNICODE) -> str:
    """Returns the text with every character as it was written."""
    kind = next((kind for start, kind in _NOT_TEXT.items() if data.startswith(start)), None)
    if kind:
        raise BadInput(f"{name} is {kind}, not text. Save it as plain text.")
    if (text := _text_of(data, encodings)) is None:
        raise BadInput(f"{name} is not in an encoding that can be read for certain. Save it as UTF-8.")
    if "\0" in (text := text.rstrip("\0")):
        raise BadInput(f"{name} is a binary file, or UTF-16 without a byte-order mark. Save it as UTF-8.")
    return text


def decode(data: bytes, name: str) -> str:
    """Returns what a person typed, with LF line ends and plain spaces."""
    text = exact_text(data, name, (*UNICODE, "cp1252"))
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return _ODD_SPACE.sub(" ", _INVISIBLE.sub("", text))


def numbered_lines(text: str) -> Iterator[tuple[int, str]]:
    """Yields each line that is not blank, after its number, one at a time."""
    number, counted = 1, 0
    for line in bounded(_LINE.finditer(text)):
        gap = text[counted : line.start()]
        number, counted = number + gap.count("\n") + gap.count("\r") - gap.count("\r\n"), line.end()
        yield number, gap[max(gap.rfind("\n"), gap.rfind("\r")) + 1 :].lstrip("\ufeff") + line[0]


def bounded(rows: Iterable[T]) -> Iterator[T]:
    """Yields a list's rows, and refuses a list with too many, even if they are only comments."""
    for count, row in enumerate(rows, 1):
        if count > MAX_ROWS:
            raise BadInput(f"The list holds more than the limit of {MAX_ROWS:,} rows. Is it the right file?")
        yield row


def shown(value: str) -> str:
    """Returns a value for an error message: quoted, short, printable and without a URL's credentials."""
    value = re.sub(r"(?<=://)([^/\s]*|[^/\s:]*:\S*)@", "***@", value[:2000])
    value = "".join(char if char.isprintable() else repr(char)[1:-1] for char in value[:200])
    return f'"{value}"' if len(value) < 200 else f'"{value[:197]}..."'


def _text_of(data: bytes, encodings: Sequence[str]) -> str | None:
    """Returns the text in the first of the encodings that fits all of it."""
    from charset_normalizer import from_bytes

    # A sample of one character switches scoring off. Tokens and patches look like noise to the scorer,
    # which would then take valid UTF-8 for Windows-1252.
    found = from_bytes(
        data.removeprefix(codecs.BOM_UTF8),
        cp_isolation=list(encodings),
        steps=1,
        chunk_size=1,
        threshold=math.inf,
        preemptive_behaviour=False,
    ).best()
    return None if found is None else str(found)
