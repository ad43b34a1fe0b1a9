"""What GitHub's API knows of a commit: its pull request, and the issues that it closes."""

import functools
import logging
import re
import time
from collections.abc import Iterator
from typing import NamedTuple, TypeVar
from urllib.parse import urlsplit

import anyio
import msgspec

from ...events.errors import BadInput, InfrastructureError
from ...events.values import Target
from ..inputs.download import RateLimited, Refused, download
from .git.addresses import GITHUB, OWNER_REPO, mirrored

API = "https://api.github.com"
MAX_ANSWER_BYTES = 16 << 20
MAX_WAIT_SECONDS = 3700  # GitHub's primary limits are by the hour.
PAUSES_SECONDS = (1, 2, 4, 8, 16)  # One comes before each further attempt.
LIMIT_PAUSE_FACTOR = 60  # GitHub asks for a minute or more when a limit names no time.
MAX_ISSUES = 3
_JSON = "application/vnd.github+json"
_NAME = r"[A-Za-z0-9][\w.-]*/\.?[\w-][\w.-]*"
_CLOSES = r"\b(?:(?:clos|resolv)(?:e[sd]?|ing)|fix(?:e[sd]|ing)?):?[ \t]+"
# The REST API moves `updated_at` for a comment or a label too. Only GraphQL tells when the text changed.
_EDITS = "lastEditedAt timelineItems(last: 1, itemTypes: [RENAMED_TITLE_EVENT]) { nodes { ...Renamed } }"
_EDITS_QUERY = (
    f"query($id: ID!) {{ node(id: $id) {{ ... on Issue {{ {_EDITS} }} ... on PullRequest {{ {_EDITS} }} }} }}"
    " fragment Renamed on RenamedTitleEvent { createdAt }"
)
T = TypeVar("T")
logger = logging.getLogger(__name__)


class Post(msgspec.Struct):
    """An issue or a pull request. Its times are in UTC and in one format, so they compare as text."""

    number: int = 0
    node_id: str = ""
    title: str = ""
    body: str | None = None
    created_at: str = ""
    updated_at: str = ""
    merged_at: str | None = None
    merge_commit_sha: str | None = None  # After a rebase, this is the last of the rebased commits.
    pull_request: object = None

    @property
    def text(self) -> str:
        body = re.sub(r"(?s)<!--.*?-->", "", self.body or "")
        return f"{self.title}\n\n{body}".replace("\r\n", "\n").strip()


class Statement(NamedTuple):
    text: str
    is_edited_after_fix: bool = False


class _Rename(msgspec.Struct, rename="camel"):
    created_at: str


class _Renames(msgspec.Struct):
    nodes: list[_Rename]


class _Edits(msgspec.Struct, rename="camel"):
    last_edited_at: str | None
    timeline_items: _Renames


class _EditsAnswer(msgspec.Struct):
    data: dict[str, _Edits]


class Page(NamedTuple):
    """The page of an issue or a pull request, and the API that may be asked about it."""

    github: "GitHub"
    repository: str
    is_pull: bool
    number: str


class GitHub(NamedTuple):
    api: str
    token: str | None

    @property
    def site(self) -> str:
        """Returns the address of the site that the API serves. The token belongs to that site alone."""
        api = urlsplit(self.api.lower())
        if api.path.rstrip("/").endswith("/api/v3"):  # This is Enterprise Server.
            return f"{api.scheme}://{api.netloc}"
        cloud = re.fullmatch(r"api\.([\w-]+\.ghe\.com)", api.netloc)
        return f"https://{cloud[1]}" if cloud else GITHUB

    def repository_of(self, target: Target) -> str | None:
        """Returns the target's `owner/repo`, if there is a token and the target is on the API's site."""
        host = re.escape(urlsplit(self.site).hostname or "")
        pattern = rf"(?:\w+://(?:[\w-]+@|www\.)?{host}(?::\d+)?/|[\w-]+@{host}:){OWNER_REPO}"
        urls = (target.url, mirrored(target.url, target.mirror)) if target.url and self.token else ()
        found = next(filter(None, (re.fullmatch(pattern, url, re.IGNORECASE) for url in urls)), None)
        return f"{found[1]}/{found[2]}" if found else None

    def page_at(self, url: str) -> Page | None:
        """Returns the issue or pull request that a URL shows, on the API's site or on github.com."""
        for github in (self, GitHub(API, None)):
            site = re.escape(urlsplit(github.site).netloc)
            page = (
                rf"https?://(?:www\.)?{site}/({_NAME})/(issues|pull)/(\d+)(?:/\w*|\.diff|\.patch)?([?#].*)?"
            )
            if found := re.fullmatch(page, url, re.IGNORECASE):
                return Page(github, found[1], found[2].lower() == "pull", found[3])
        return None

    async def get(self, path: str, accept: str = _JSON) -> bytes:
        return await self._ask(f"{self.api.rstrip('/')}/{path}", accept)

    async def pull_of(self, repository: str, commit: str) -> Post | None:
        """Returns the merged pull request that brought the commit."""
        pulls = await self._read(f"repos/{repository}/commits/{commit}/pulls", list[Post]) or []
        merged = [pull for pull in pulls if pull.merged_at]
        return min(merged, key=lambda pull: pull.merged_at or "", default=None)

    async def statement(
        self, repository: str, pull: Post | None, message: str, committed_at: str | None
    ) -> Statement:
        """Returns the issues that a fix closes, or else its pull request, or else its message."""
        closed = dict.fromkeys(self._closed_by(f"{pull.text if pull else ''}\n{message}", repository))
        issues = [await self._read(path, Post) for path in [*closed][:MAX_ISSUES]]
        posts = [issue for issue in issues if issue and not issue.pull_request] or ([pull] if pull else [])
        if not posts:
            return Statement(message)
        fixed_at = max(committed_at or "", (pull and pull.merged_at) or "")
        edits = [await self._is_written_after(post, fixed_at) for post in posts]
        return Statement("\n\n".join(post.text for post in posts) + "\n", any(edits))

    def _closed_by(self, text: str, repository: str) -> Iterator[str]:
        """Yields the API's path for each issue that the text says it closes."""
        site = re.escape(urlsplit(self.site).netloc)
        issue = rf"(?:({_NAME})?#|gh-|(?:\[[^\]\n]*\]\()?<?(?:https?://)?(?:www\.)?{site}/({_NAME})/issues/)"
        for short, linked, number in re.findall(rf"{_CLOSES}\[??{issue}(\d{{1,9}})", text, re.IGNORECASE):
            name = short or linked or repository
            yield f"repos/{repository if name.lower() == repository.lower() else name}/issues/{number}"

    async def _is_written_after(self, post: Post, moment: str) -> bool:
        if post.updated_at <= moment or post.created_at > moment:
            return post.created_at > moment
        url = self.api.rstrip("/").removesuffix("/v3") + "/graphql"
        try:
            answer = await self._ask(url, _JSON, {"query": _EDITS_QUERY, "variables": {"id": post.node_id}})
            edits = msgspec.json.decode(answer, type=_EditsAnswer).data["node"]
        except (Refused, msgspec.DecodeError, KeyError):
            return True  # Something changed after the fix, and nothing shows that it was not the text.
        times = [edits.last_edited_at or "", *(rename.created_at for rename in edits.timeline_items.nodes)]
        return max(times) > moment

    async def _read(self, path: str, kind: type[T]) -> T | None:
        """Returns None for what was deleted, was never there, or is not for this token to see."""
        try:
            return msgspec.json.decode(await self.get(path), type=kind)
        except msgspec.DecodeError:
            raise BadInput(
                f"{self.api} does not answer as GitHub's API does. Correct HERAGENT_GITHUB_API_URL: "
                "an Enterprise server's ends in /api/v3."
            ) from None
        except Refused as refusal:
            if refusal.status == 401:
                raise BadInput("GitHub refused the token. Correct GITHUB_TOKEN, or leave it out.") from None
            if refusal.status == 403:
                _warn_of_permission("/".join(path.split("/")[1:3]))
            return None

    async def _ask(self, url: str, accept: str, query: object = None) -> bytes:
        """Waits out a rate limit, and tries again after a fault of the server or the network."""
        attempt = functools.partial(download, url, MAX_ANSWER_BYTES, self.token, accept, query)
        for pause in PAUSES_SECONDS:
            try:
                return await attempt()
            except RateLimited as limit:
                wait = max(limit.until - time.time(), pause) if limit.until else pause * LIMIT_PAUSE_FACTOR
                if wait > MAX_WAIT_SECONDS:
                    raise
                logger.warning("GitHub's rate limit is reached. Waiting for %.0f s.", wait)
                await anyio.sleep(wait)
            except InfrastructureError:
                await anyio.sleep(pause)
        return await attempt()


@functools.cache
def _warn_of_permission(repository: str) -> None:
    logger.warning(
        "GITHUB_TOKEN may not read the issues or pull requests of %s, so statements do without them.",
        repository,
    )
