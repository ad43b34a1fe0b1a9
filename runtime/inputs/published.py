"""Reads published results: instances with their lists of tests, or a table of repositories with counts."""

import csv
import json
import re
import zlib
from collections.abc import Iterator
from pathlib import Path

import msgspec

from ...events.errors import BadInput
from .json_values import json_records
from .targets import MAX_LIST_BYTES
from .text import UNICODE, exact_text, read_bytes


class Published(msgspec.Struct):
    instance_id: str = ""
    repo: str = ""
    passed: int | None = None
    fail_to_pass: list[str] | str = msgspec.field(default="[]", name="FAIL_TO_PASS")
    pass_to_pass: list[str] | str = msgspec.field(default="[]", name="PASS_TO_PASS")

    @property
    def lists(self) -> tuple[list[str], list[str]]:
        """Returns the two lists of tests. SWE-bench keeps each as JSON in a string."""
        first, second = (
            msgspec.convert(json.loads(one), list[str]) if isinstance(one, str) else one
            for one in (self.fail_to_pass, self.pass_to_pass)
        )
        return first, second


def read_published(path: Path) -> dict[str, Published]:
    """Returns the results by the instance's id, or else by the repository's name."""
    data = read_bytes(path, MAX_LIST_BYTES)
    try:
        if path.suffix.lower() == ".gz":
            data = (unpacker := zlib.decompressobj(wbits=31)).decompress(data, MAX_LIST_BYTES)
            if not unpacker.eof:
                raise BadInput(f"{path} is cut short, or holds more than {MAX_LIST_BYTES >> 20} MiB.")
        text = exact_text(data, str(path), (*UNICODE, "cp1252"))
        if re.search(r"(?i)\.[ct]sv(\.gz)?$", path.name):
            records = _table(text)
        else:
            records = (record for _, record in json_records(text, str(path)))
        rows = [msgspec.convert(record, Published, strict=False) for record in records]
        if not rows or not all(row.lists[0] or row.passed is not None for row in rows):
            raise BadInput(f"{path}: each row needs instance_id and FAIL_TO_PASS, or repo and passed.")
    except (ValueError, zlib.error, csv.Error) as error:
        raise BadInput(f"{path} cannot be read as published results: {error}") from None
    return {row.instance_id or row.repo: row for row in rows}


def _table(text: str) -> Iterator[dict[str, str]]:
    lines = [line for line in text.splitlines() if line.strip(" \t,;")] or [""]
    header, *rows = csv.reader(lines, delimiter=max("\t,;", key=lines[0].count))
    return (
        {name.strip().lower(): cell.strip() for name, cell in zip(header, row, strict=False)} for row in rows
    )
