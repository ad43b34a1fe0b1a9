"""Unified diffs, as git and `diff -u` write them. A text holds any bytes, through surrogate escapes."""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field

_HUNK = re.compile(r"@@ -(\d{1,9})(?:,(\d{1,9}))? \+(\d{1,9})(?:,(\d{1,9}))? @@ ?(.*)")
_GIT_HEADER = re.compile(
    r"(old|new|new file|deleted file) mode |(copy|rename) (from|to) |(dis)?similarity index |index "
    r"|--- |\+\+\+ |Binary files "
)
_BINARY = re.compile(r"(literal|delta) \d+|[A-Za-z][!-~]{5,65}|")
_SAME_PATH_TWICE = re.compile(r'diff --git "?(?:[a-z]/)?(.+?)"? "?(?:[a-z]/)?\1"?')
_PREFIXED = re.compile(r'diff --git "?a/.* "?b/')
_NOTHING = "/dev/null"


class BadDiff(Exception):
    """Says what is wrong with the text, and where."""


@dataclass
class Hunk:
    old_start: int  # Of its first line, even where it has none.
    new_start: int
    heading: str  # The nearest line above that starts with a letter, if git wrote the diff.
    lines: list[str]

    def size(self, sign: str) -> int:
        """Its number of lines before (-) or after (+) the change."""
        return sum(line[0] in (" ", sign) for line in self.lines)

    @property
    def changes(self) -> list[str]:
        return [line for line in self.lines if line[0] in "+-"]


@dataclass
class FileDiff:
    path: str
    header: list[str]
    hunks: list[Hunk] = field(default_factory=list[Hunk])

    @property
    def is_new(self) -> bool:
        return f"--- {_NOTHING}" in self.header

    @property
    def paths(self) -> list[str]:
        """With the one that it is renamed from."""
        old = (line.removeprefix("rename from ") for line in self.header if line.startswith("rename from "))
        return [_unquoted(path) for path in (self.path, *old)]

    @property
    def is_gone(self) -> bool:
        return f"+++ {_NOTHING}" in self.header

    def lines(self, sign: str) -> list[str]:
        """The text of those that it adds (+) or removes (-)."""
        return [line[1:] for hunk in self.hunks for line in hunk.lines if line[0] == sign]

    @property
    def only_edits(self) -> bool:
        """It is not added, removed or renamed, so that each hunk can be applied by itself."""
        plain = ("diff ", "index ", "--- a/", "+++ b/", '--- "a/', '+++ "b/')
        return all(line.startswith(plain) for line in self.header)


def parse(patch: bytes) -> list[FileDiff]:
    """What lies between the files' diffs, such as a mail's text and signature, is passed over."""
    text = patch.decode(errors="surrogateescape")
    if re.search(r"^@@ .*\r$", text, re.MULTILINE):  # The patch was saved with CRLF; not only its files.
        text = text.replace("\r\n", "\n")
    lines = text.removesuffix("\n").split("\n")
    files: list[FileDiff] = []
    at = 0
    while at < len(lines):
        is_plain = [line[:4] for line in lines[at : at + 3]] == ["--- ", "+++ ", "@@ -"]
        if not (is_plain or lines[at].startswith("diff --git ")):
            if _HUNK.match(lines[at]):
                raise BadDiff(f"the hunk at line {at + 1} follows neither a file's name nor a whole hunk")
            at += 1
            continue
        end = at + 2 if is_plain else _end_of_header(lines, at)
        file, at = _file(lines[at:end]), end
        while at < len(lines) and (start := _HUNK.match(lines[at])):
            file.hunks.append(_hunk(start, lines, at))
            at += 1 + len(file.hunks[-1].lines)
        files.append(file)
    return files


def _end_of_header(lines: list[str], at: int) -> int:
    end, allowed = at + 1, _GIT_HEADER.match
    while end < len(lines) and (lines[end] == "GIT binary patch" or allowed(lines[end])):
        if lines[end].startswith("Binary files "):
            raise BadDiff(
                f"line {end + 1} names a binary file without its content (git diff --binary has it)"
            )
        if lines[end] == "GIT binary patch":
            allowed = _BINARY.fullmatch
        end += 1
    return end


def _file(header: list[str]) -> FileDiff:
    """With git's own header and prefixes, whichever the diff had, so that all patches are applied alike."""
    names = [line for line in header if line.startswith(("--- ", "+++ "))]
    twice = _SAME_PATH_TWICE.fullmatch(header[0])
    if header[0].startswith("diff --git ") and (_PREFIXED.match(header[0]) or not (twice and names[1:])):
        return FileDiff(twice[1] if twice else header[0].rpartition(" b/")[2].rstrip('"'), header)
    old, new = (line[4:].partition("\t")[0] for line in names[-2:])
    # `diff -N` gives a file that is not there the first of all dates.
    is_new, is_gone = (bool(re.search(r" /dev/null|\t(1970-01-01|1969-12-31)", line)) for line in names[-2:])
    path = twice[1] if twice else old if new == _NOTHING else new
    has_prefix = old != new and old.partition("/")[2] == new.partition("/")[2] != ""
    if not twice and (has_prefix or (_NOTHING in (old, new) and path.startswith(("a/", "b/")))):
        path = path.partition("/")[2]
    path = path.removeprefix("./")
    modes = header[1:-2] or ["new file mode 100644"] * is_new + ["deleted file mode 100644"] * is_gone
    old, new = _NOTHING if is_new else f"a/{path}", _NOTHING if is_gone else f"b/{path}"
    return FileDiff(path, [f"diff --git a/{path} b/{path}", *modes, f"--- {old}", f"+++ {new}"])


def _hunk(start: re.Match[str], lines: list[str], at: int) -> Hunk:
    old, new = int(start[2] or 1), int(start[4] or 1)
    hunk = Hunk(int(start[1]) + (old == 0), int(start[3]) + (new == 0), start[5], [])
    for index in range(at + 1, len(lines)):
        line = lines[index] or " "  # Editors and mailers take the space off an empty line.
        if line[0] != "\\" and (line[0] not in " +-" or (old <= 0 and new <= 0)):
            break
        old, new = old - (line[0] in " -"), new - (line[0] in " +")
        hunk.lines.append(line)
    if old or new:
        raise BadDiff(f"the hunk at line {at + 1} does not have the lines that it announces")
    return hunk


def render(files: Iterable[FileDiff]) -> bytes:
    lines = (line for file in files for line in (*file.header, *_hunk_lines(file)))
    return "".join(f"{line}\n" for line in lines).encode(errors="surrogateescape")


def _hunk_lines(file: FileDiff) -> Iterator[str]:
    for hunk in file.hunks:
        old, new = hunk.size("-"), hunk.size("+")
        ranges = f"-{hunk.old_start - (old == 0)},{old} +{hunk.new_start - (new == 0)},{new}"
        yield f"@@ {ranges} @@ {hunk.heading}".rstrip()
        yield from hunk.lines


def adding(files: Mapping[str, str]) -> bytes:
    """The patch that makes these files."""

    def diff(path: str, text: str) -> FileDiff:
        mode = "100755" if text.startswith("#!") else "100644"
        header = [f"diff --git a/{path} b/{path}", f"new file mode {mode}"]
        if not text:
            return FileDiff(path, header)
        lines = [f"+{line}" for line in text.removesuffix("\n").split("\n")]
        return FileDiff(path, [*header, f"--- {_NOTHING}", f"+++ b/{path}"], [Hunk(1, 1, "", lines)])

    return render(diff(path, text) for path, text in sorted(files.items()))


def _unquoted(path: str) -> str:
    """Git writes the bytes of a name that is not ASCII as octal escapes."""
    raw = path.strip('"').encode(errors="surrogateescape")
    return re.sub(rb"\\([0-3][0-7]{2})", lambda found: bytes([int(found[1], 8)]), raw).decode(
        errors="surrogateescape"
    )
