"""Reads a bug report as plain text from a file, a web page or an issue tracker."""

import json
import os
import re
from pathlib import Path
from typing import cast

from ...events.errors import BadInput
from ..adapters.github import GitHub
from .download import download, is_url
from .text import decode, read_text, shown

MAX_REPORT_BYTES = 4 << 20
_UNSEEN = "script, style, nav, svg, template, noscript, footer"


async def read_report(place: str, cwd: Path, github: GitHub) -> str:
    if page := github.page_at(place):
        text = decode(await page.github.get(f"repos/{page.repository}/issues/{page.number}"), shown(place))
    elif is_url(place):
        text = decode(await download(place, MAX_REPORT_BYTES), shown(place.partition("?")[0]))
    else:
        text = read_text(cwd / os.path.expanduser(place), MAX_REPORT_BYTES)
    if re.match(r"\s*<(!doctype html|html)", text, re.IGNORECASE):
        text = _markdown_of(text, shown(place.partition("?")[0]))
    if not (text := (_from_tracker(text) or text).strip()):
        raise BadInput(f"--issue {shown(place.partition('?')[0])} is empty. Describe the bug in it.")
    return f"{text}\n"


def _from_tracker(text: str) -> str | None:
    """Returns the text of an issue that is given as JSON by the API of GitHub, GitLab or Gitea."""
    try:
        issue: object = json.loads(text)
    except (ValueError, RecursionError):
        return None
    fields = cast("dict[str, object]", issue) if isinstance(issue, dict) else {}
    parts = [fields.get("title"), fields.get("body") or fields.get("description")]
    whole = "\n\n".join(part for part in parts if isinstance(part, str))
    return whole.replace("\r\n", "\n").encode(errors="replace").decode() if parts[0] else None


def _markdown_of(page: str, name: str) -> str:
    from bs4 import BeautifulSoup
    from markdownify import markdownify

    try:
        document = BeautifulSoup(page, "html.parser")
        for element in document.select(_UNSEEN):
            element.extract()
        text = markdownify(
            str(document), heading_style="ATX", escape_asterisks=False, escape_underscores=False
        )
    except RecursionError:
        raise BadInput(f"--issue {name} is nested too deeply. Save the report as plain text.") from None
    return re.sub(r"\n\s*\n", "\n\n", text)
