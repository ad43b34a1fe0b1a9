"""Finds the commits of a history that came as one pull request, and gives each fix its statement."""

from collections.abc import Sequence

from ..adapters.github import GitHub, Post
from .bugs import Bug

MAX_REBASED_COMMITS = 100  # GitHub rebases no larger pull request.


class PullRequests:
    """Knows the pull requests along one line of first parents. Without a `repository`, it asks nothing."""

    def __init__(self, github: GitHub, repository: str | None, line: Sequence[str]) -> None:
        self._github, self._repository = github, repository
        self._line = line  # The newest commit comes first.
        self._positions = {commit: position for position, commit in enumerate(line)}
        self._pulls: dict[str, Post | None] = {}
        self._spans: dict[str, tuple[str, str]] = {}

    async def look_up(self, commit: str) -> None:
        """Finds the commits that a rebase or a fast-forward brought together with this one."""
        if commit in self._spans or not (pull := await self._pull_of(commit)):
            return
        oldest = self._positions[commit]
        newest = self._positions.get(pull.merge_commit_sha or "", oldest + 1)
        if not 0 <= oldest - newest < MAX_REBASED_COMMITS:
            return  # The pull request ended on another branch.
        # The line's last commit stays outside, since a fix needs a commit before it.
        for earlier in self._line[oldest + 1 : min(newest + MAX_REBASED_COMMITS, len(self._line) - 1)]:
            if not (other := await self._pull_of(earlier)) or other.number != pull.number:
                break
            oldest += 1
        members = self._line[newest : oldest + 1]
        self._pulls[members[0]] = pull
        self._spans |= dict.fromkeys(members, (members[-1], members[0]))

    def span_of(self, commit: str) -> tuple[str, str]:
        """Returns the first and the last commit of the change that a commit belongs to."""
        return self._spans.get(commit, (commit, commit))

    async def with_statement(self, bug: Bug) -> Bug:
        if not (self._repository and bug.fix):
            return bug
        pull = await self._pull_of(bug.fix)
        text, is_edited = await self._github.statement(self._repository, pull, bug.problem, bug.created_at)
        return bug._replace(problem=text, is_edited_after_fix=is_edited)

    async def _pull_of(self, commit: str) -> Post | None:
        if self._repository and commit not in self._pulls:
            self._pulls[commit] = await self._github.pull_of(self._repository, commit)
        return self._pulls.get(commit)
