"""What GitHub's API knows of a commit: its pull request, and the issues that it closes."""

import logging
import re
import time
from typing import NamedTuple, TypeVar

import anyio
import msgspec

from ...events.errors import BadInput
from ..inputs.download import RateLimited, download

API = "https://api.github.com"
MAX_ANSWER_BYTES = 16 << 20
MAX_WAIT_SECONDS = 3700  # Its limits are by the hour.
MAX_ISSUES = 3
_REPOSITORY = re.compile(
    r"(?:https?://(?:www\.)?|(?:ssh://)?git@)github\.com[/:]([\w.-]+/[\w.-]+?)(?:\.git)?/?", re.I
)
_CLOSES = r"(?i)\b(?:(?:clos|resolv)(?:e[sd]?|ing)|fix(?:e[sd]|ing)?):? +(?:#|gh-|\S*{}/issues/)(\d{{1,9}})"
T = TypeVar("T")
logger = logging.getLogger(__name__)


class _Post(msgspec.Struct):
    title: str = ""
    body: str | None = None
    merged_at: str | None = None
    pull_request: object = None

    @property
    def text(self) -> str:
        body = re.sub(r"(?s)<!--.*?-->", "", self.body or "")
        return f"{self.title}\n\n{body}".replace("\r\n", "\n").strip()


class GitHub(NamedTuple):
    api: str
    token: str | None

    async def get(self, path: str, accept: str = "application/vnd.github+json") -> bytes:
        for _ in range(3):
            try:
                return await download(f"{self.api.rstrip('/')}/{path}", MAX_ANSWER_BYTES, self.token, accept)
            except RateLimited as limit:
                if (wait := limit.until - time.time()) > MAX_WAIT_SECONDS:
                    raise
                logger.warning("GitHub's rate limit is reached. Waiting for %.0f s.", max(wait, 1))
                await anyio.sleep(max(wait, 1))
        return await download(f"{self.api.rstrip('/')}/{path}", MAX_ANSWER_BYTES, self.token, accept)

    async def statement(self, url: str, commit: str, message: str) -> str | None:
        """The issues that the commit closes, or else its pull request."""
        if not (self.token and (found := _REPOSITORY.fullmatch(url))):
            return None
        pulls = await self._read(f"repos/{found[1]}/commits/{commit}/pulls", list[_Post]) or []
        pull = next((one for one in pulls if one.merged_at), None)
        numbers = re.findall(_CLOSES.format(re.escape(found[1])), f"{pull.text if pull else ''}\n{message}")
        issues = [
            await self._read(f"repos/{found[1]}/issues/{n}", _Post)
            for n in [*dict.fromkeys(numbers)][:MAX_ISSUES]
        ]
        texts = [issue.text for issue in issues if issue and not issue.pull_request] or (
            [pull.text] if pull else []
        )
        return "\n\n".join(texts) + "\n" if texts else None

    async def _read(self, path: str, kind: type[T]) -> T | None:
        try:
            return msgspec.json.decode(await self.get(path), type=kind)
        except (BadInput, msgspec.DecodeError) as error:
            if " answered 401 " in str(error):
                raise BadInput("GitHub refused the token. Correct GITHUB_TOKEN, or leave it out.") from None
            return None  # It was deleted, or is not for this token to see.
