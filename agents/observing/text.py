"""This module turns a command's bytes into text, and makes untrusted text safe for a terminal."""

import re

LINE_CHARS = 500

_ESCAPES = re.compile(
    r"\x1b(?:\[[0-?]{0,64}[ -/]{0,4}[@-~]"  # Colours and cursor moves.
    r"|[\]PX^_][^\x07\x1b\n]{0,4096}(?:\x07|\x1b\\)"  # Titles, links and other strings.
    r"|[ -/]{0,4}[0-~])"
)
_RESTART_LINE = re.compile(r"\x1b\[[01]?G")
_OVERSTRUCK = re.compile(r"[^\n\x08]\x08")
_CONTROLS = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")
_UNSAFE = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060-\u2069\ufeff\ud800-\udfff"
    r"\U000e0000-\U000e007f]"
)


def readable(data: bytes) -> str:
    """Returns what a terminal would have been left showing, without colours."""
    text = _ESCAPES.sub("", _RESTART_LINE.sub("\r", data.decode("utf-8-sig", "replace")))
    if "\r" in text:  # A progress bar redraws its line; only the last drawing stays.
        text = "\n".join(map(_last_drawing, text.split("\n")))
    if "\x08" in text:
        text = _OVERSTRUCK.sub("", text)
    return _CONTROLS.sub("", text.replace("\x00", "\ufffd"))


def _last_drawing(line: str) -> str:
    if "\r" not in line:
        return line
    return next((part for part in reversed(line.split("\r")) if part.strip()), "")


def printable(text: str) -> str:
    """Returns the text with escapes for characters that could move the cursor, or reorder or hide text."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text)


def clipped_lines(text: str) -> list[str]:
    """Returns lines of bounded length, which keeps every search of them linear in the size of the text."""
    half = LINE_CHARS // 2
    lines = text.split("\n")
    return [line if len(line) <= LINE_CHARS else f"{line[:half]} … {line[-half:]}" for line in lines]
