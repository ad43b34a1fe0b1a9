"""Unified diffs, as git and `diff -u` write them. A text holds any bytes, through surrogate escapes."""

import difflib
import io
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field

from unidiff.patch import PatchSet

from .patch_forms import NO_NEWLINE, Entry, entries, quoted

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
    renamed_from: str = ""

    @property
    def is_new(self) -> bool:
        return any(line.startswith(("new file mode ", f"--- {_NOTHING}")) for line in self.header)

    @property
    def paths(self) -> list[str]:
        """Returns its path, and the one that it is renamed from."""
        return [self.path, self.renamed_from] if self.renamed_from else [self.path]

    @property
    def is_gone(self) -> bool:
        return any(line.startswith(("deleted file mode ", f"+++ {_NOTHING}")) for line in self.header)

    def lines(self, sign: str) -> list[str]:
        """The text of those that it adds (+) or removes (-)."""
        return [line[1:] for hunk in self.hunks for line in hunk.lines if line[0] == sign]

    @property
    def only_edits(self) -> bool:
        """It is not added, removed or renamed, so that each hunk can be applied by itself."""
        plain = ("diff ", "index ", "--- a/", "+++ b/", '--- "a/', '+++ "b/')
        return all(line.startswith(plain) for line in self.header)


def parse(patch: bytes) -> list[FileDiff]:
    """Returns the files' diffs, with git's own headers. Text around them, such as a mail's, is passed over.

    A damaged patch raises `BadDiff`. `patch_forms.well_formed` repairs one.
    """
    files: list[FileDiff] = []
    for entry in entries(patch):
        if entry.fault:
            raise BadDiff(entry.fault.format(patch.count(b"\n", 0, entry.fault_at) + 1))
        if entry.changes_something:
            renamed_from = _text(entry.old) if b"rename from" in entry.facts else ""
            header = [*map(_text, [*entry.header(), *entry.binary.splitlines()])]
            files.append(FileDiff(_text(entry.new), header, _hunks(entry), renamed_from))
    return files


def _hunks(entry: Entry) -> list[Hunk]:
    """Reads the hunks under stand-in names, since unidiff refuses some names that hold spaces."""
    [file] = PatchSet(f"--- a\n+++ b\n{_text(bytes(entry.hunks))}")
    return [
        Hunk(
            hunk.source_start + (hunk.source_length == 0),
            hunk.target_start + (hunk.target_length == 0),
            hunk.section_header,
            [str(line).removesuffix("\n") for line in hunk],
        )
        for hunk in file
    ]


def _text(raw: bytes) -> str:
    return raw.decode(errors="surrogateescape")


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
    """Returns the patch that makes these files, each with a last newline."""
    ended = {path: text and text.removesuffix("\n") + "\n" for path, text in files.items()}
    return render(changing(path, None, text) for path, text in sorted(ended.items()))


def changing(path: str, old: str | None, new: str) -> FileDiff:
    """Returns the diff from one text to another. `old` is None for a new file.

    Equal texts give a diff without hunks, which git refuses.
    """
    before, after = _lines(old or ""), _lines(new)
    hunks: list[Hunk] = []
    for group in difflib.SequenceMatcher(None, before, after).get_grouped_opcodes():
        signed: list[str] = []
        for kind, old_from, old_to, new_from, new_to in group:
            signed += [(" " if kind == "equal" else "-") + line for line in before[old_from:old_to]]
            signed += [f"+{line}" for line in after[new_from:new_to] if kind != "equal"]
        ended = (line if line.endswith("\n") else f"{line}\n{NO_NEWLINE.decode()}\n" for line in signed)
        hunks.append(Hunk(group[0][1] + 1, group[0][3] + 1, "", "".join(ended).split("\n")[:-1]))
    source, target = (_text(quoted(f"{side}/{path}".encode(errors="surrogateescape"))) for side in "ab")
    header = [f"diff --git {source} {target}"]
    if old is None:
        header.append(f"new file mode {'100755' if new.startswith('#!') else '100644'}")
    if hunks:
        header += [f"--- {_NOTHING if old is None else source}", f"+++ {target}"]
    return FileDiff(path, header, hunks)


def applied(file: FileDiff, text: str) -> str:
    """Returns a file's text after its hunks. Each goes to the nearest place where its lines are found."""
    if "GIT binary patch" in file.header:
        raise BadDiff(f"{file.path} is changed by a binary patch")
    lines = _lines(text)
    result: list[str] = []
    done = offset = 0
    for number, hunk in enumerate(file.hunks, 1):
        old = _side(hunk, "-")
        # As git does, this goes by the new start, which counts the lines that earlier hunks added.
        stated = hunk.new_start - 1 - (len(result) - done)
        at = _nearest(lines, old, stated + offset, done)
        if at is None:
            raise BadDiff(f"hunk {number} of {file.path} does not fit the file")
        result += [*lines[done:at], *_side(hunk, "+")]
        done, offset = at + len(old), at - stated
    return "".join([*result, *lines[done:]])


def added_lines(file: FileDiff) -> set[int]:
    """Returns the numbers, from 1, that the added lines have after the change."""
    return {
        number
        for hunk in file.hunks
        for number, line in enumerate((line for line in hunk.lines if line[0] in " +"), hunk.new_start)
        if line[0] == "+"
    }


def _lines(text: str) -> list[str]:
    """Splits at line feeds alone, as git does, and keeps them."""
    return io.StringIO(text, newline="\n").readlines()


def _side(hunk: Hunk, sign: str) -> list[str]:
    """Returns the hunk's lines before (-) or after (+) the change, as they stand in the file."""
    return [
        line[1:] + ("" if following.startswith("\\") else "\n")
        for line, following in zip(hunk.lines, [*hunk.lines[1:], ""], strict=True)
        if line[0] in (" ", sign)
    ]


def _nearest(lines: Sequence[str], wanted: list[str], near: int, first: int) -> int | None:
    if near >= first and wanted and lines[near : near + len(wanted)] == wanted:
        return near
    places = sorted(range(first, len(lines) - len(wanted) + 1), key=lambda at: abs(at - near))
    starts = (at for at in places if not wanted or lines[at] == wanted[0])
    return next((at for at in starts if lines[at : at + len(wanted)] == wanted), None)
