"""A set-up may start from the script that another one certified for a nearby commit."""

from .base import Event, Input
from .values import Check, Reached, Step
from .wire import named


@named("script.offered")
class ScriptOffered(Input, frozen=True, kw_only=True):
    """The script that another run certified for a nearby commit. It proves nothing about this one."""

    name: str  # That run's project.
    level: Reached
    steps: tuple[Step, ...]
    checks: tuple[Check, ...] = ()  # Those that were found or changed for it.
    # What the rules first wrote for that commit, so that only the later changes are carried over.
    draft: tuple[Step, ...] = ()
    dropped: tuple[str, ...] = ()  # The names of first checks that it did without.
    commit: str | None = None
    committed_at: str | None = None


@named("offer.taken")
class OfferTaken(Event, frozen=True, kw_only=True):
    """The edits that carry the offered script and checks over follow."""


@named("offer.dropped")
class OfferDropped(Event, frozen=True, kw_only=True):
    """The edits that bring the run's own draft back follow."""

    reason: str
