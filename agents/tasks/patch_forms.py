"""Finds the diffs in whatever a model or a person wrote, and puts them in the form that git writes.

Exported graders carry a copy of this file, so it imports only the standard library. It works on offsets
and slices, never on a list of lines, so that a patch of millions of short lines takes little memory.
"""

from __future__ import annotations

import codecs
import io
import posixpath
import re
from collections.abc import Iterator
from dataclasses import dataclass, field

NOTHING = b"/dev/null"
NO_NEWLINE = b"\\ No newline at end of file"

_NAMES = rb"--- (.*)\n\+\+\+ (.*)\n"
_START = re.compile(rb"^(?:diff --git |%s(?=(?:\r?\n)?@@)|@@(?!@))" % _NAMES, re.M)
_NAMES_HERE = re.compile(_NAMES)
_LAST_NAMES = re.compile(rb"^%s\n?\Z" % _NAMES, re.M)
_HEADER_LINE = re.compile(
    rb"((?:old|new|new file|deleted file) mode|(?:copy|rename) (?:from|to)|(?:dis)?similarity index|index"
    rb"|Binary files) (.*)\n"
)
_INDEX = re.compile(rb"[0-9a-f]+\.\.[0-9a-f]+(?: [0-7]{6})?")
_BINARY = re.compile(rb"GIT binary patch\r?\n")
_BINARY_BLOCK = re.compile(rb"(?:\r?\n)?(?:literal|delta) \d+\r?\n")
_AFTER_BINARY = re.compile(rb"^(?![A-Za-z][!-~]{5,65}\r?$)", re.M)
_RANGES = re.compile(rb"@@ *-(\d{1,9})(?:,(\d{1,9}))? +\+(\d{1,9})(?:,(\d{1,9}))? *(?:@@(.*))?")
# No hunk goes past one of these lines. The last is the signature of `git format-patch`.
_BORDER = re.compile(rb"^(?:@@|diff -|```|~~~|Index: |From [0-9a-f]{40} |-- ?\r?\n\d+\.\d+)", re.M)
_UNSIGNED = re.compile(rb"^(?![-+ ]|\\ |\r?$)", re.M)
_CHANGE = re.compile(rb"^[-+]", re.M)
# A change, unless it reads as well as an item of a Markdown list, a rule or a mail's signature.
_SURE_CHANGE = re.compile(rb"^(?:\+|-(?! (?:[^\s*]|\*\*)|- $|--+$))", re.M)
_LIST_OR_RULE = re.compile(rb"\n\n(?=- \S|---+\n)")
_QUOTED = rb'"(?:[^"\\]|\\[0-3][0-7]{2}|\\[abtnvfr"\\]){1,4096}"'
_DATE = re.compile(rb" \d{4}-\d\d-\d\d \d\d:\d\d")
_FIRST_DATE = re.compile(rb"\s(?:1970-01-01|1969-12-31) ")
_TREE = re.compile(rb"^(?:[ab]/)?/(?:app|testbed)/")


@dataclass
class Entry:
    """One file's part of a patch."""

    old: bytes = b""  # Both are paths from the top of the tree. A hunk that follows no name has neither.
    new: bytes = b""
    facts: dict[bytes, bytes] = field(
        default_factory=dict[bytes, bytes]
    )  # Git's extended header, by keyword.
    is_git: bool = False
    is_numbered: bool = True  # Each hunk says where it starts.
    binary: bytes = b""
    hunks: bytearray = field(default_factory=bytearray)
    next_line: int = 1  # The first line, after the change, that a further hunk can start at.
    fault: str = ""  # The first damage, with {} for its line, for a caller that accepts none.
    fault_at: int = 0  # An offset in the damaged line.

    @property
    def sign(self) -> bytes:
        """Returns the sign of a line that has lost its own."""
        return (
            b"+" if b"new file mode" in self.facts else b"-" if b"deleted file mode" in self.facts else b" "
        )

    @property
    def changes_something(self) -> bool:
        has_effect = any(key.endswith((b" mode", b" to")) for key in self.facts)
        return b"Binary files" not in self.facts and bool(self.hunks or self.binary or has_effect)

    def header(self) -> list[bytes]:
        old, new = quoted(b"a/" + self.old), quoted(b"b/" + self.new)
        lines = [b"diff --git %s %s" % (old, new), *(b"%s %s" % fact for fact in self.facts.items())]
        if self.hunks:
            old, new = NOTHING if self.sign == b"+" else old, NOTHING if self.sign == b"-" else new
            lines += [line + b"\t" * (b" " in line[4:]) for line in (b"--- " + old, b"+++ " + new)]
        return lines


def well_formed(patch: bytes) -> bytes:
    """Returns a patch that `git apply` reads whole. A text with no diff in it comes back unchanged."""
    whole, has_diff = bytearray(), False
    latest: dict[bytes, bytes] = {}
    for entry in entries(patch):
        has_diff = has_diff or bool(entry.new and (entry.changes_something or entry.fault))
        if not entry.changes_something:
            continue
        header = entry.header() if entry.new else []  # Git refuses a hunk without a file, as it should.
        if not entry.facts and entry.hunks.startswith(b"@@ -0,0 "):
            header[:1] = [b""]  # Without its own header, git makes the file if it is not there.
        hunks = bytes(entry.hunks)
        text = b"\n".join([*header, entry.binary + (_anchored(hunks) if entry.is_numbered else hunks)])
        if latest.get(entry.new) != text:  # An answer may show its diff twice.
            whole += text
        latest[entry.new] = text
    return bytes(whole) if has_diff else patch


def _anchored(hunks: bytes) -> bytes:
    """Keeps plain `git apply` from moving a hunk without context to the end of the file.

    It does so silently wherever the hunk fits there, as an insertion always does. It refuses one that also
    claims the first line, and `--unidiff-zero` then places the hunk by its new start alone.
    """
    if b"\n " in hunks:
        return hunks
    return re.sub(rb"(?m)^@@ -[1-9]\d*", b"@@ -1", hunks)


def entries(patch: bytes) -> Iterator[Entry]:
    """Yields each file's diff with true counts, and passes over the text around them."""
    patch = patch.removeprefix(codecs.BOM_UTF8)
    patch += b"" if patch.endswith(b"\n") else b"\n"
    entry, at = Entry(), 0
    while start := _START.search(patch, at):
        if start[0] == b"@@":
            at = patch.index(b"\n", start.start()) + 1
            at = _read_hunk(entry, patch, patch[start.start() : at], at)
        else:
            yield entry
            entry, at = _read_header(patch, start.start())
    yield entry


def _read_header(patch: bytes, at: int) -> tuple[Entry, int]:
    entry = Entry(is_git=patch.startswith(b"diff", at))
    old = new = b""
    if entry.is_git:
        line, at = patch[at + len(b"diff --git ") : (end := patch.index(b"\n", at))], end + 1
        old, new = _two_names(line.removesuffix(b"\r"))
        while fact := _HEADER_LINE.match(patch, at):
            if fact[1] != b"index" or _INDEX.fullmatch(fact[2].strip()):
                entry.facts[fact[1]] = fact[2].removesuffix(b"\r")
            at = fact.end()
    names = _NAMES_HERE.match(patch, at)
    # After a change of mode or name alone, the names may be those of the next file.
    if names and entry.facts and b"index" not in entry.facts:
        own = {posixpath.basename(name) for name in (old, new)}
        names = names if own & {posixpath.basename(_name(name)) for name in names.groups()} else None
    if names:
        at = names.end()
        ranges = _RANGES.match(patch, at)
        for side, keyword in ((1, b"new file mode"), (2, b"deleted file mode")):
            # `diff -N` gives a file that is not there the first of all dates.
            is_empty = ranges and ranges[2 * side] == b"0" and _FIRST_DATE.search(names[side])
            if is_empty or _name(names[side]) == NOTHING:
                entry.facts.setdefault(keyword, b"100644")
        first, second = map(_name, names.groups())
        if NOTHING not in (first, second) or not entry.is_git:
            old, new = second if first == NOTHING else first, first if second == NOTHING else second
    _set_paths(entry, old, new)
    if b"Binary files" in entry.facts:
        entry.fault = "line {} names a binary file without its content (git diff --binary has it)"
        entry.fault_at = at - 1
    elif binary := _BINARY.match(patch, at):
        entry.binary, at = b"GIT binary patch\n", binary.end()
        while entry.binary.count(b"\n\n") < 2 and (block := _BINARY_BLOCK.match(patch, at)):
            at = _first(_AFTER_BINARY, patch, block.end())
            entry.binary += patch[block.start() : at].replace(b"\r", b"").lstrip() + b"\n"
    elif names and patch.startswith((b"+", b"-", b" "), at) and not _START.match(patch, at):
        at = _read_hunk(entry, patch, b"@@\n", at)
    return entry, at


def _two_names(line: bytes) -> tuple[bytes, bytes]:
    """Splits the rest of a `diff --git` line, where a name may hold spaces."""
    middle = len(line) // 2
    old, new = line[:middle], line[middle + 1 :]
    if line[middle : middle + 1] != b" " or old.split(b"/", 1)[-1] != new.split(b"/", 1)[-1]:
        gap = re.search(rb' (?="?b/)', line) or re.search(rb" ", line)
        old, new = (line[: gap.start()], line[gap.end() :]) if gap else (line, line)
    return _unquoted(old), _unquoted(new)


def _name(text: bytes) -> bytes:
    """Returns the name in a `---` or `+++` line, without its date."""
    name, tab, _ = text.partition(b"\t")
    return _unquoted(name if tab else _DATE.split(name, maxsplit=1)[0].strip())


def _set_paths(entry: Entry, old: bytes, new: bytes) -> None:
    for verb in (b"rename", b"copy"):
        if (keys := (verb + b" from", verb + b" to"))[0] in entry.facts and keys[1] in entry.facts:
            entry.old, entry.new = (_TREE.sub(b"", _unquoted(entry.facts[key])) for key in keys)
            entry.facts.update(zip(keys, (quoted(entry.old), quoted(entry.new))))  # noqa: B905
            return
    is_prefixed = old.startswith(b"a/") and new.startswith(b"b/")
    old, new = _without_prefixes(old, new, entry.is_git)
    if old != new and entry.is_git and is_prefixed and not new.startswith(old) and not old.startswith(new):
        entry.facts.update({b"rename from": quoted(old), b"rename to": quoted(new)})
        entry.old, entry.new = old, new
    else:  # One of the two may be a copy, such as `a.py.orig` or `a.py.new`.
        entry.old = entry.new = old if new.startswith(old) else new


def _without_prefixes(old: bytes, new: bytes, is_git: bool) -> tuple[bytes, bytes]:
    if rooted := [name for name in (new, old) if _TREE.match(name)]:
        old, new = (_TREE.sub(b"", name if name in rooted else rooted[0]) for name in (old, new))
    elif old == new and is_git:
        pass  # It is from `git diff --no-prefix`, so `a/` would be a real folder.
    elif old.startswith((b"a/", b"b/")) or new.startswith((b"a/", b"b/")):
        old, new = (re.sub(rb"^[ab]/", b"", name) for name in (old, new))
    elif old != new:  # They lie in two copies of the tree.
        shared = posixpath.commonpath([old[::-1].strip(b"/"), new[::-1].strip(b"/")])[::-1]
        old, new = shared or old, shared or new
    return old.removeprefix(b"./"), new.removeprefix(b"./")


def quoted(path: bytes) -> bytes:
    """Returns a path as git writes it in a header."""
    escaped = re.sub(rb'[^ -~]|["\\]', lambda found: b"\\%03o" % found[0][0], path)
    return path if escaped == path else b'"%s"' % escaped


def _unquoted(name: bytes) -> bytes:
    return name[1:-1].decode("unicode_escape").encode("latin-1") if re.fullmatch(_QUOTED, name) else name


def _first(pattern: re.Pattern[bytes], text: bytes, start: int = 0) -> int:
    found = pattern.search(text, start)
    return found.start() if found else len(text)


def _read_hunk(entry: Entry, patch: bytes, line: bytes, start: int) -> int:
    """Adds the hunk whose lines begin at `start`, and returns where to read on."""
    end = _first(_BORDER, patch, start)
    text = patch[start:end]
    if line.endswith(b"\r\n"):  # The patch was saved with CRLF. Git never ends this line so.
        text = text.replace(b"\r\n", b"\n")
    ranges = _RANGES.match(line.rstrip())
    stated = (int(ranges[2] or 1), int(ranges[4] or 1)) if ranges else None
    names = _LAST_NAMES.search(text) if patch.startswith(b"@@", end) else None
    if names and _starts_a_file(names, entry, _counts(text, entry.sign) == stated):
        text, end = text[: names.start()], patch.rindex(b"\n--- ", start - 1, end) + 1
    body = _signed(_own_lines(text, stated, entry.sign), entry.sign)
    old, new = _counts(body, entry.sign)
    has_change = bool(_CHANGE.search(body))
    if (has_change or ranges) and not entry.fault and ((old, new) != stated or not entry.new):
        fault = "does not have the lines that it announces" if entry.new else "follows no file's name"
        entry.fault, entry.fault_at = "the hunk at line {} " + fault, start - 1
    if has_change:
        # Git holds a hunk that starts at line 1 to the top of the file, and looks for any other.
        starts = (int(ranges[1]), int(ranges[3])) if ranges else (entry.next_line + 1, entry.next_line)
        starts = {b"+": (0, 1), b"-": (1, 0)}.get(entry.sign, starts)
        heading = (ranges[5] or b"") if ranges else b""
        sides = (_range(starts[0], old), _range(starts[1], new))
        entry.hunks += b"@@ -%s +%s @@%s\n%s" % (*sides, heading, body)
        entry.next_line, entry.is_numbered = starts[1] + new, entry.is_numbered and bool(ranges)
    return end


def _range(start: int, count: int) -> bytes:
    return b"%d" % start if count == 1 else b"%d,%d" % (start, count)


def _starts_a_file(names: re.Match[bytes], entry: Entry, counts_fit: bool) -> bool:
    """Tells a file's names from a removed line that starts with `-- ` and an added one with `++ `."""
    old, new = map(_name, names.groups())
    agree = NOTHING in (old, new) or posixpath.basename(old) == posixpath.basename(new)
    if counts_fit:
        return agree and not entry.is_git and bool(re.search(rb"[./]", new))
    return agree or not entry.is_git


def _counts(lines: bytes, sign: bytes) -> tuple[int, int]:
    """Returns the number of lines before and after the change. A line without a sign counts as `sign`."""
    removed, added, kept, notes = (
        lines.count(b"\n" + start) + lines.startswith(start) for start in (b"-", b"+", b" ", b"\\ ")
    )
    bare = lines.count(b"\n") - removed - added - kept - notes
    return removed + kept + bare * (sign != b"+"), added + kept + bare * (sign != b"-")


def _own_lines(text: bytes, stated: tuple[int, int] | None, sign: bytes) -> bytes:
    """Returns the hunk at the start of the text. Its stated counts hold unless they would cut it short."""
    run = text[: _first(_UNSIGNED, text)]
    if sign != b" ":
        run = _without_last_blanks(run)
    if _counts(run, sign) == stated:
        return run
    if stated and (size := _size_of(run, stated, sign)):
        counted, rest = run[:size], run[size:]
        last = counted[counted.rfind(b"\n", 0, -1) + 1 :]
        # Context that follows a change is kept, since git takes a hunk without any for the file's last.
        is_context = last.startswith((b"+", b"-")) and rest.strip() and not _CHANGE.search(rest)
        is_list_or_signature = rest.startswith((b"\n", b"-- \n")) or not last.startswith((b"+", b"-"))
        goes_on = (_SURE_CHANGE if is_list_or_signature else _CHANGE).search(rest)
        if _CHANGE.search(counted) and not (goes_on or is_context):
            return counted
    # Where changes follow lines without a sign, those lines are context that has lost its space.
    end = len(run)
    for change in _SURE_CHANGE.finditer(text, end):
        end = change.end()
    if end > len(run):
        run = text[: _first(_UNSIGNED, text, end)]
    sure = max((change.end() for change in _SURE_CHANGE.finditer(run)), default=len(run))
    prose = _LIST_OR_RULE.search(run, sure)
    return _without_last_blanks(run[: prose.end()] if prose else run)


def _without_last_blanks(lines: bytes) -> bytes:
    return lines[: lines.find(b"\n", len(lines.rstrip(b"\r\n"))) + 1]


def _size_of(run: bytes, stated: tuple[int, int], sign: bytes) -> int:
    """Returns the length of the first lines that have just the stated counts, or 0 if none do."""
    (old, new), size = stated, 0
    for line in io.BytesIO(run):
        if not line.startswith(b"\\"):
            if old <= 0 and new <= 0:
                break
            first = sign if line[:1] in b"\r\n" else line[:1]
            old, new = old - (first != b"+"), new - (first != b"-")
        size += len(line)
    return size if old == new == 0 else 0


def _signed(lines: bytes, sign: bytes) -> bytes:
    """Gives each line its sign, and words each note of a missing newline as git does."""
    if not re.search(rb"(?m)^[^-+ ]", lines):
        return lines
    signed = bytearray()
    for line in io.BytesIO(lines):
        is_note = line.startswith(b"\\ ")
        signed += NO_NEWLINE + b"\n" if is_note else line if line[:1] in b"-+ " else sign + line
    return bytes(signed)
