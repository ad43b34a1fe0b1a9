"""A set-up may start from the script that another one certified for a nearby commit."""

from .base import Event, Input
from .values import Check, Reached, Step
from .wire import named


@named("script.offered")
class ScriptOffered(Input, frozen=True, kw_only=True):
    """The run is offered the script that was certified for a nearby commit.

    That proves nothing about this commit.
    """

    name: str  # This is the other run's project.
    level: Reached
    steps: tuple[Step, ...]
    checks: tuple[Check, ...] = ()  # These checks were found or changed for that commit.
    # The rules first wrote these steps for that commit. Only the later changes are carried over.
    draft: tuple[Step, ...] = ()
    dropped: tuple[str, ...] = ()  # That run did without the first checks of these names.
    commit: str | None = None
    committed_at: str | None = None


@named("offer.taken")
class OfferTaken(Event, frozen=True, kw_only=True):
    """The offer is taken. The edits that carry its script and checks over come next."""


@named("offer.dropped")
class OfferDropped(Event, frozen=True, kw_only=True):
    """The offer is dropped. The edits that bring the run's own draft back come next."""

    reason: str
