"""Decides what a provider's error means for this call, and for the batch."""

import email.utils
import math
import re
import time
from collections.abc import Mapping

from ....agents.ports.model import Completion, NoReply, Prompt
from ....events.errors import BatchStopped
from ....events.masking import without
from ....events.models import Message
from .routing import NO_KEY, Access

CALL_SECONDS = 600
_SLOWEST_TOKENS_A_SECOND = 35
_KEPT_CHARACTERS = 2000
# Providers disagree on the status for each of these, so the words decide.
_BAD_KEY = re.compile(r"api[ _]key (?:not valid|expired)|api_key_invalid|pass a valid api key", re.I)
_NO_CREDIT = re.compile(
    r"insufficient_quota|credit balance is too low|reached your (?:\w+ ){0,3}usage limit", re.I
)
_BAD_SETTING = re.compile(
    r"unsupported[ _](?:parameter|value)|does not support tools|tool.choice requires", re.I
)
_RETRY_DELAY = re.compile(r'"retryDelay"\s*:\s*"(\d{1,9}(?:\.\d+)?)s"')  # Gemini's.
_TOO_LONG = re.compile(
    r"context[ _](?:length|window|size|limit)|prompt is too long|exceeds the maximum number of tokens", re.I
)
_OUTPUT_LIMIT = re.compile(
    r"max_?(?:output_?|completion_)?tokens\b.{0,80}(?:too large|maximum|range|less than|at most|exceed)", re.I
)


def seconds_for(prompt: Prompt) -> float:
    """Returns how long a reply may take. One that is given up on part-way is still billed."""
    return max(CALL_SECONDS, prompt.max_output_tokens / _SLOWEST_TOKENS_A_SECOND)


def status_fault(way: Access, model: str, status: int, headers: Mapping[str, str], body: str) -> Exception:
    said = f"{way.url} answered {status}: {' '.join(_without_key(way, body).split())[:500]}"
    is_about_workspace = "anthropic-workspace-id" in body.lower() or (way.workspace and way.workspace in body)
    if status in (400, 401, 403, 404) and is_about_workspace and not _NO_CREDIT.search(body):
        return BatchStopped(
            f"The key needs a workspace that it may use. {said} "
            "Set HERAGENT_ANTHROPIC_WORKSPACE_ID to its id, then run `heragent resume`."
        )
    if status in (401, 403) or _BAD_KEY.search(body):
        return BatchStopped(
            f"The key was refused. {said} Correct {way.key_name}, then run `heragent resume`."
        )
    if status == 402 or _NO_CREDIT.search(body):
        return BatchStopped(f"The account has no credit left. {said} Add some, then run `heragent resume`.")
    if status in (404, 405) or 300 <= status < 400:
        return BatchStopped(f"There is no model {model!r} there. {said} Check its name and the base URL.")
    if status in (408, 409, 429):
        delay = _RETRY_DELAY.search(body)
        return NoReply("busy", said, retry_after(headers) or (float(delay[1]) if delay else 0))
    if status == 413 or _TOO_LONG.search(body):
        return NoReply("too_long", said)
    if status >= 500:
        return NoReply("busy", said, retry_after(headers))
    if _OUTPUT_LIMIT.search(body):
        return NoReply("output_limit", said)
    if _BAD_SETTING.search(body):
        return BatchStopped(f"{model} cannot be used with these settings. {said}")
    return NoReply("rejected", said)


def connection_fault(way: Access, error: Exception) -> NoReply:
    cause = _without_key(way, str(error.__cause__ or "") or str(error))
    return NoReply("busy", f"{way.url} did not answer: {cause}")


def garbled(way: Access, body: bytes) -> Completion:
    """Returns the completion for a success whose body is no reply, such as a proxy's sign-in page."""
    text = _without_key(way, body.decode(errors="replace"))[:_KEPT_CHARACTERS]
    return Completion(message=Message(role="assistant", text=text), fault="garbled")


def retry_after(headers: Mapping[str, str]) -> float:
    """Returns the seconds that `Retry-After` asks for, as a number or a date; 0 if it cannot be read."""
    value = headers.get("retry-after", "")
    try:
        seconds = float(value)
    except ValueError:
        date = email.utils.parsedate_tz(value)
        seconds = email.utils.mktime_tz(date) - time.time() if date else 0
    return max(seconds, 0) if math.isfinite(seconds) else 0


def _without_key(way: Access, text: str) -> str:
    # The log's mask cannot recognise a key that was cut in two here first, nor one that is a plain word.
    return text if way.key == NO_KEY else without(way.key, text)
