"""Splits a project list into rows, whichever of its formats it has."""

import csv
import io
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import msgspec

from ...events.errors import BadInput
from .json_values import fields_of, json_records
from .text import bounded, numbered_lines, shown


class Row(NamedTuple):
    """A row is one project as it was written, or the reason why its line cannot be read."""

    place: str  # This is like "line 7".
    repository: str = ""
    ref: str = ""
    path: str = ""
    image: str = ""
    name: str = ""
    fault: str = ""


# What a column or a JSON key may be called, the most telling name first.
HEADINGS = {
    "repository": (
        *("url", "repourl", "repositoryurl", "projectrepourl", "giturl", "githuburl", "cloneurl"),
        *("repository", "repo", "ownerrepo", "reponame", "repositoryname", "fullname", "github", "project"),
        *("projectname", "name"),
    ),
    "ref": (
        *("ref", "revision", "basecommit", "commit", "sha", "commitsha", "commithash", "commitid", "gitref"),
        *("rev", "hash", "tag", "branch"),
    ),
    "path": ("projectpath", "path", "subfolder", "folder", "directory"),
    "image": ("dockerimagename", "dockerimage", "image", "baseimage"),
    "name": ("name", "projectname"),
}
_POSITIONS = ("repository", "ref", "path", "image")
_WORD = re.compile(r"""#.*|"([^"]*)"(?!\S)|'([^']*)'(?!\S)|(\S+)""")
_QUOTES = str.maketrans("“”„‘’", '"""\'\'')
_TITLES = ("projects", "repositories", "repos", "targets", "dataset", "benchmark", "list", "sheet1")
_PLAINLY_A_REF = re.compile(r"[0-9a-f]{6,40}|v?\d+(\.\d+)+|main|master")
_MAX_ROW = 4096
_TOO_LONG = f"this is longer than the limit of {_MAX_ROW} characters. Is it the right file?"
_END = "\uffff"
_MAX_TITLE_LINES = 10


def rows(text: str, name: str) -> Iterator[Row]:
    """Yields the rows one at a time, so that a caller can give up on a file that is no list."""
    lines = (
        (number, line.translate(_QUOTES))
        for number, line in numbered_lines(text)
        if line.strip(' \t,;"') and not _is_comment(line)
    )
    head = list(itertools.islice(lines, _MAX_TITLE_LINES + 1))
    start = "\n".join(line[:_MAX_ROW] for _, line in head[:2])
    if re.match(r'\s*\[\s*[{"\]]', start) or re.search(r"(?m)^\s*\{", start):
        found = itertools.starmap(_record, json_records(text, name, "entry"))
    else:
        found = _table(head, lines, text)
    for row in found:
        yield Row(row.place, fault=_TOO_LONG) if len("".join(row[1:6])) > _MAX_ROW else row


def _columns(names: Sequence[str]) -> dict[str, int]:
    """Returns the column of each field, if these names are headings."""
    plain = [re.sub(r"[^a-z0-9]", "", name.lower()) for name in names]
    found = {
        field: next((plain.index(name) for name in choices if name in plain), -1)
        for field, choices in HEADINGS.items()
    }
    if found["name"] == found["repository"]:
        del found["name"]
    return (
        {field: column for field, column in found.items() if column >= 0} if found["repository"] >= 0 else {}
    )


def _record(place: str, record: object) -> Row:
    if isinstance(record, str):
        return Row(place, record)
    try:
        given = {key: value for key, value in fields_of(record).items() if value not in (None, "")}
        keys = list(given)
        named = {field: given[keys[column]] for field, column in _columns(keys).items()}
        values = {field: msgspec.convert(value, str).strip() for field, value in named.items()}
    except BadInput as error:
        return Row(place, fault=str(error))
    except msgspec.ValidationError as error:
        return Row(place, fault=f"a repository, ref, path, image or name is not text ({error}). Quote it.")
    if not values:
        return Row(place, fault='this names no repository. Give an object with "repository" or "repo".')
    return Row(place, **values)


def _table(lines: list[tuple[int, str]], rest: Iterator[tuple[int, str]], text: str) -> Iterator[Row]:
    """Yields the rows of a table with or without headings. `lines` are its first few, and `rest` follows."""
    csv.field_size_limit(1 << 30)  # Data sets hold whole patches in a cell.
    for index, (number, line) in enumerate(lines[:_MAX_TITLE_LINES]):
        line = line[:_MAX_ROW]
        delimiter = _delimiter(line)
        cells = _cells(line, delimiter)
        if any(_is_project(cell) for cell in cells):
            break
        if (columns := _columns(cells)) and (len(columns) > 1 or delimiter or len(cells) == 1):
            # A title such as "Project list" can look like headings, so the last such line counts.
            following = _cells(lines[index + 1][1][:_MAX_ROW], delimiter) if index + 1 < len(lines) else []
            if not _columns(following) or any(map(_is_project, following)):
                yield from _headed(text, number, delimiter, cells)
                return
    if len(lines) > 1 and all(len(line) <= _MAX_ROW for _, line in lines[:_MAX_TITLE_LINES]):
        starts = (i for i, (_, line) in enumerate(lines[:_MAX_TITLE_LINES]) if not _is_title(line))
        lines = lines[next(starts, 0) :]
    for number, line in itertools.chain(lines, rest):
        place, too_long = f"line {number}", len(line) > _MAX_ROW
        yield (
            Row(place, fault=_TOO_LONG) if too_long else _positional(place, _cells(line, _delimiter(line)))
        )


def _headed(text: str, start: int, delimiter: str, headings: list[str]) -> Iterator[Row]:
    columns, width = _columns(headings), len(headings)
    for number, cells in _records(text, start, delimiter):
        place = f"line {number}"
        if cells is None:
            yield Row(place, fault="a quote is opened and never closed. Close it.")
        elif not any(cells) or (_is_comment(cells[0]) and not any(map(_is_project, cells[1:]))):
            continue
        elif any(cells[width:]) and not delimiter:
            yield _positional(place, cells)
        elif any(cells[width:]):
            yield Row(
                place, fault=f"this has more cells than the {width} headings. Quote a cell with a comma."
            )
        elif (
            any(map(_is_project, cells)) or _columns(cells) != columns
        ):  # Joined files repeat their headings.
            yield Row(place, **{field: cells[at] for field, at in columns.items() if at < len(cells)})


def _records(text: str, start: int, delimiter: str) -> Iterator[tuple[int, list[str] | None]]:
    """Yields the first line and the cells of each record after line `start`, or None for an unclosed one."""
    if not delimiter:
        yield from ((number, _cells(line, "")) for number, line in numbered_lines(text) if number > start)
        return
    # Curly quotes are left alone inside straight ones. The end mark shows whether a quote swallowed it.
    lines = itertools.islice(io.StringIO(text), start, None)
    plain = (line.translate(_QUOTES) if _is_unquoted(line) else line for line in lines)
    reader = csv.reader(itertools.chain(plain, [_END]), delimiter=delimiter, skipinitialspace=True)
    number = start + 1
    for cells in bounded(reader):
        if cells and cells != [_END]:
            yield number, None if cells[-1].endswith(_END) else list(map(_unwrapped, cells))
        number = start + reader.line_num + 1


def _is_unquoted(line: str) -> bool:
    return '"' not in line and bool(re.match(r"\s*“", line))


def _is_comment(line: str) -> bool:
    return line.lstrip(' \t"').startswith(("#", "//", "```"))


def _positional(place: str, cells: list[str]) -> Row:
    while cells and not cells[0]:
        cells = cells[1:]
    while cells and not cells[-1]:
        cells = cells[:-1]
    name = cells.pop(0) if len(cells) > 1 and _is_url(cells[1]) and not _is_url(cells[0]) else ""
    if len(cells) > len(_POSITIONS):
        return Row(
            place,
            fault=f"{shown(' '.join(cells))} has {len(cells)} columns. "
            "Write <owner/repo> [ref] [project_path] [docker_image_name], and quote a path with spaces.",
        )
    return Row(place, name=name, **dict(zip(_POSITIONS, cells, strict=False)))


def _delimiter(line: str) -> str:
    """Returns what separates a line's cells, which is empty for spaces."""
    bare = re.sub(r'"[^"]*"', "x", line).partition(" #")[0]
    first = re.search(r"[\t,;|]", bare.strip())
    if not first:
        return ""
    before = bare.strip()[: first.start()].split()
    return "" if len(before) > 1 and any(map(_is_project, before)) else first[0]


def _cells(line: str, delimiter: str) -> list[str]:
    if not delimiter:
        words = [match for match in _WORD.finditer(line) if match.lastindex]
        cells = [match[match.lastindex or 0].strip() for match in words]
        # A spreadsheet quotes a whole line that was pasted into one cell.
        whole = len(cells) == 1 and " " in cells[0] and not cells[0].startswith(("/", ".", "~"))
        return _cells(cells[0], "") if whole else cells
    line = re.sub(r'\s+#[^"]*$', "", line)
    cells = [
        _unwrapped(cell) for cell in next(csv.reader([line], delimiter=delimiter, skipinitialspace=True))
    ]
    if delimiter == "\t":
        # Tabs that only line up columns leave the ref's place empty, followed by what is plainly a commit.
        filled = [cell for cell in cells if cell]
        if len(filled) > 1 and _PLAINLY_A_REF.fullmatch(filled[1].partition(" ")[0]):
            cells = filled
        if len(cells) > 1 and _PLAINLY_A_REF.fullmatch(cells[1].partition(" ")[0]):
            cells[1:2] = _cells(cells[1], "")
    return cells


def _unwrapped(cell: str) -> str:
    """Returns a cell without the marks that make a spreadsheet keep it as text: ="0123" and '0123."""
    return re.sub(r"""^="(.*)"$|^'(.*?)'?$""", lambda match: match[1] or match[2] or "", cell.strip())


def _is_url(cell: str) -> bool:
    return bool(re.match(r"[\w+]+://|[\w.-]+@[\w.-]+:", cell))


def _is_project(cell: str) -> bool:
    heading = re.sub(r"[^a-z/]", "", cell.lower()) == "owner/repo"
    return _is_url(cell) or (
        not heading and bool(re.match(r"[\w.~-]*/[\w.]", cell)) and not re.match(r"[\d/]+$", cell)
    )


def _is_title(line: str) -> bool:
    """Tells whether a line is a title.

    A lone word, or a word and a ref, is more likely a project misspelt.
    """
    cells = [cell for cell in _cells(line, _delimiter(line)) if cell]
    words = " ".join(cells).split()
    if any(map(_is_project, words[:2])):
        return False
    if len(words) <= 1:
        word = "".join(words)
        return not word or word.endswith(":") or word.startswith("sep=") or word.lower() in _TITLES
    return (
        not words[0][0].islower() and not _PLAINLY_A_REF.fullmatch(words[1]) and not any(map(_is_url, words))
    )
