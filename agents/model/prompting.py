"""From notes to messages: templates, with bounded and fenced room for what strangers wrote."""

import functools
import hashlib
import re
from collections import defaultdict
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import msgspec

from ...events.models import Message
from ...events.values import TestResult
from ..observing.excerpt import excerpt, headline
from ..observing.text import printable
from .tools import TOOLS, definition

if TYPE_CHECKING:
    from jinja2 import Environment

# Each kind of run keeps its own templates beside its code.
PROMPTS = [Path(__file__).parents[1] / folder / "prompts" for folder in ("model", "setup/session", "tasks")]
SECTION_BREAK = "\n\f\n"
MAX_OUTPUT_CHARACTERS = 8000
_RECENT_MESSAGES = 6
_MAX_GROUPS = 15
_CUT_NOTE_CHARACTERS = 40
_FENCE_TAG = re.compile(r"<(?=\s*/?\s*untrusted)", re.IGNORECASE)


def clipped(text: str, limit: int) -> str:
    """Returns the start and the end of a text, in at most about `limit` characters."""
    if len(text) <= limit:
        return text
    head = limit * 2 // 3
    return f"{text[:head]}\n[… {len(text) - limit} characters left out …]\n{text[len(text) - limit + head :]}"


def fenced(text: str, label: str, limit: int) -> str:
    """Returns a text inside a fence.

    Nothing in it can close the fence, or hide behind characters that do not show.
    """
    inside = _FENCE_TAG.sub(
        "&lt;", clipped(printable(text.replace(SECTION_BREAK, "\n\n")).strip("\n"), limit)
    )
    return f'<untrusted content="{label}">\n{inside}\n</untrusted>'


def render(template: str, values: Mapping[str, str], max_characters: int) -> str:
    """Returns a template's text.

    The template gives each untrusted text a share of the message's room, through one of the functions below.
    """

    def data(text: str, label: str, share: float = 1) -> str:
        return fenced(text, label, int(max_characters * share))

    def output(text: str, share: float = 1) -> str:
        limit = min(int(max_characters * share), MAX_OUTPUT_CHARACTERS)
        return data(excerpt(text, limit) or "(no output)", "output", share)

    def sections(text: str, label: str, share: float) -> str:
        return data(_shared_out(text.split(SECTION_BREAK), int(max_characters * share)), label, share)

    def survey(text: str, share: float) -> str:
        return sections(text, "repository", share)

    def earlier(share: float) -> str:
        messages = [msgspec.json.decode(values[key], type=Message) for key in values if key.isdigit()]
        return data(_digest(messages, int(max_characters * share)), "earlier conversation", share)

    functions = {"data": data, "output": output, "sections": sections, "survey": survey, "earlier": earlier}
    given = {**values, **functions, "failed_tests": _failed_tests}
    return _templates().get_template(f"{template}.j2").render(given).strip()


def _digest(messages: Sequence[Message], limit: int) -> str:
    """Returns a digest of the messages, in which the newest few get half of the room."""
    texts = [
        "\n".join(filter(None, [one.text, *(f"> {call.name} {call.arguments}" for call in one.calls)]))
        for one in messages
    ]
    old, recent = texts[:-_RECENT_MESSAGES], texts[-_RECENT_MESSAGES:]
    kept = _shared_out(recent, limit // 2 if old else limit)
    return f"{_shared_out(old, limit - len(kept) - 2)}\n\n{kept}".strip()


def _shared_out(sections: list[str], limit: int) -> str:
    """Returns the sections within `limit`.

    Each gets an equal share, and what a short one leaves goes to the longer ones.
    """
    fitted: dict[int, str] = {}
    for index in sorted(range(len(sections)), key=lambda index: len(sections[index])):
        share = limit // (len(sections) - len(fitted))
        fitted[index] = clipped(sections[index], max(share - _CUT_NOTE_CHARACTERS, 0))
        limit -= len(fitted[index]) + 2
    return "\n\n".join(fitted[index] for index in sorted(fitted))


def _failed_tests(report: str) -> str:
    """Returns one entry for each kind of failure in a report, the commonest first."""
    groups = defaultdict[str, list[TestResult]](list)
    for test in msgspec.json.decode(report, type=list[TestResult]):
        if test.status in ("failed", "errored"):
            groups[re.sub(r"0x\w+|\d+", "", headline(test.message))].append(test)
    return "\n".join(
        f"{len(tests)} like {tests[0].id[:200]}:\n  {clipped(tests[0].message, 400)}"
        for tests in sorted(groups.values(), key=len, reverse=True)[:_MAX_GROUPS]
    )


@functools.cache
def _templates() -> "Environment":
    import jinja2

    return jinja2.Environment(
        loader=jinja2.FileSystemLoader(PROMPTS),
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )


@functools.cache
def prompt_version() -> str:
    paths = (path for folder in PROMPTS for path in sorted(folder.glob("*.j2")))
    templates = {path.name: path.read_text(encoding="utf-8") for path in paths}
    return hashlib.sha256(msgspec.json.encode([templates, [definition(name) for name in TOOLS]])).hexdigest()[
        :12
    ]
