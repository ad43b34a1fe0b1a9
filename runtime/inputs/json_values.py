"""Reads the records of a JSON file: JSON Lines, an array, or one object."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import cast

from ...events.errors import BadInput
from .text import MAX_ROWS, numbered_lines

MAX_VALUES = 8_000_000  # Each costs up to 100 bytes of memory, however short its text is.
# No string of JSON spans lines, so such a line is never part of a value.
_COMMENT = re.compile(r"^[ \t]*(?:#|//|```)[^\r\n]*", re.MULTILINE)


def json_records(
    text: str, name: str, noun: str = "instance", has_numbers: bool = False
) -> Iterator[tuple[str, object]]:
    """Yields each record after its place in the file. A line that cannot be read is given as its error.

    Unless the file `has_numbers`, they stay text, since 88e7472 and 1234567 are commits.
    """
    if sum(map(text.count, ",[{")) > MAX_VALUES:
        raise BadInput(f"{name} holds more than the limit of {MAX_VALUES:,} JSON values. Split it.")
    text = _COMMENT.sub("", text, count=MAX_ROWS)
    if not re.match(r"\s*(\[|\{\s*\n)", text):
        yield from ((f"line {number}", _loaded(line, has_numbers)) for number, line in numbered_lines(text))
        return
    if isinstance(whole := _loaded(text, has_numbers), Exception):
        raise BadInput(f"{name} is not valid JSON ({whole}). Correct it.")
    records = cast("list[object]", whole if isinstance(whole, list) else [whole])
    yield from ((f"{noun} {number}", record) for number, record in enumerate(records, 1))


def fields_of(record: object) -> dict[str, object]:
    """Returns a record's fields, or raises `BadInput` if the record is no JSON object."""
    if isinstance(record, Exception):
        raise BadInput(f"this is not valid JSON ({getattr(record, 'msg', record)}). Write one object a line.")
    if not isinstance(record, Mapping):
        raise BadInput("this is not a JSON object. Write one for each record.")
    return dict(cast("Mapping[str, object]", record))


def _loaded(text: str, has_numbers: bool) -> object:
    try:
        number = None if has_numbers else str
        # NaN is how pandas writes a missing value.
        return json.loads(text, parse_int=number, parse_float=number, parse_constant=lambda _: None)
    except ValueError as error:
        return error
    except RecursionError:
        return ValueError("it is nested too deeply")
