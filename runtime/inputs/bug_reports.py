"""A bug report as plain text, from a file, a web page or an issue tracker."""

import json
import os
import re
from html.parser import HTMLParser
from pathlib import Path
from typing import cast

from ...events.errors import BadInput
from ..adapters.github import GitHub
from .download import download, is_url
from .text import decode, read_text, shown

MAX_REPORT_BYTES = 4 << 20
_UNSEEN = ("script", "style", "nav", "svg", "template", "noscript", "footer")
_BLOCKS = ("p", "div", "br", "li", "tr", "pre", "title", "h1", "h2", "h3", "h4", "blockquote")


async def read_report(place: str, cwd: Path, github: GitHub) -> str:
    if page := github.page_at(place):
        text = decode(await page.github.get(f"repos/{page.repository}/issues/{page.number}"), shown(place))
    elif is_url(place):
        text = decode(await download(place, MAX_REPORT_BYTES), shown(place.partition("?")[0]))
    else:
        text = read_text(cwd / os.path.expanduser(place), MAX_REPORT_BYTES)
    if re.match(r"\s*<(!doctype html|html)", text, re.IGNORECASE):
        text = _words_of(text)
    if not (text := (_from_tracker(text) or text).strip()):
        raise BadInput(f"--issue {shown(place.partition('?')[0])} is empty. Describe the bug in it.")
    return f"{text}\n"


def _from_tracker(text: str) -> str | None:
    """An issue as the APIs of GitHub, GitLab and Gitea give it."""
    try:
        issue: object = json.loads(text)
    except (ValueError, RecursionError):
        return None
    fields = cast("dict[str, object]", issue) if isinstance(issue, dict) else {}
    parts = [fields.get("title"), fields.get("body") or fields.get("description")]
    whole = "\n\n".join(part for part in parts if isinstance(part, str))
    return whole.replace("\r\n", "\n").encode(errors="replace").decode() if parts[0] else None


class _Words(HTMLParser):
    def __init__(self) -> None:
        super().__init__()
        self.pieces: list[str] = []
        self._hidden = 0

    def handle_starttag(self, tag: str, attrs: object) -> None:
        self._hidden += tag in _UNSEEN
        self.pieces += ["\n"] * (tag in _BLOCKS)

    def handle_endtag(self, tag: str) -> None:
        self._hidden = max(self._hidden - (tag in _UNSEEN), 0)

    def handle_data(self, data: str) -> None:
        if not self._hidden:
            self.pieces.append(data)


def _words_of(page: str) -> str:
    words = _Words()
    words.feed(page)
    words.close()
    lines = (line.rstrip() for line in "".join(words.pieces).split("\n"))
    return re.sub(r"\n{3,}", "\n\n", "\n".join(lines))
