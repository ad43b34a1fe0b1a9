"""From a target to a first script and pyramid, and every later change to either."""

from .base import Blob, Event, Outcome, Request, Value
from .values import Author, Check, Checkout, Edit, Image, Level, Step, Target
from .wire import named


@named("setup.begun")
class SetupBegun(Event, frozen=True, kw_only=True):
    """Another kind of run needs an environment of its own, and says what the set-up is for."""

    goal: Level
    scope: tuple[str, ...] = ()  # The files to whose tests the suites are narrowed.
    tools: tuple[str, ...] = ()  # Those of a later phase. A model is offered the same tools all along.


@named("checkout.requested")
class CheckoutRequested(Request, frozen=True, kw_only=True):
    target: Target


@named("checkout.finished")
class CheckoutFinished(Outcome, frozen=True, kw_only=True):
    checkout: Checkout


@named("draft.requested")
class DraftRequested(Request, frozen=True, kw_only=True):
    """Asks the rules for the first script."""


class Fallback(Value, frozen=True, kw_only=True):
    """The stock plan, to be tried if the project's own recipe does not reach Testable."""

    plan: Blob
    steps: tuple[Step, ...]
    checks: tuple[Check, ...]


@named("draft.finished")
class DraftFinished(Outcome, frozen=True, kw_only=True):
    ecosystems: tuple[str, ...]  # Empty if no rule applies.
    steps: tuple[Step, ...]
    root: str = ""  # The project's folder inside the tree.
    disable: str  # Switches the project's own code off, for the negative control.
    inventory: str = ""  # Prints what was installed.
    plan: Blob | None = None  # What `steps` were rendered from.
    recipe: str = ""  # Where the project's own recipe was found; empty for stock commands.
    left_out: tuple[str, ...] = ()  # The recipe's commands that are not in the script, each with the reason.
    fallback: Fallback | None = None
    unreached: tuple[str, ...] = ()  # Manifests of packages that have tests, and are no part of the build.
    scope: tuple[str, ...] = ()  # The paths to which the suites were narrowed.


@named("plan.changed")
class PlanChanged(Event, frozen=True, kw_only=True):
    """Comes with the edits that were rendered from the new plan."""

    plan: Blob


@named("fallback.started")
class FallbackStarted(Event, frozen=True, kw_only=True):
    reason: str


@named("fallback.ended")
class FallbackEnded(Event, frozen=True, kw_only=True):
    """If the stock plan is not kept, the edits that bring the recipe back follow."""

    kept: bool
    reason: str


@named("mining.requested")
class MiningRequested(Request, frozen=True, kw_only=True):
    """Asks the rules for checks: first from the files, and again after each observation."""


@named("mining.finished")
class MiningFinished(Outcome, frozen=True, kw_only=True):
    checks: tuple[Check, ...]
    question: Check | None = None  # What to ask the built container before the next round.
    tried: tuple[str, ...] = ()  # Calls that were started and led to no check.


@named("image.requested")
class ImageRequested(Request, frozen=True, kw_only=True):
    name: str | None
    dockerfile: str | None


@named("image.prepared")
class ImagePrepared(Outcome, frozen=True, kw_only=True):
    image: Image


@named("script.edited")
class ScriptEdited(Event, frozen=True, kw_only=True):
    """Turns the script's `version` into the next. Version 0 is empty."""

    version: int
    edits: tuple[Edit, ...]
    reason: str
    author: Author = "rule"


@named("checks.proposed")
class ChecksProposed(Event, frozen=True, kw_only=True):
    """One round of mining. Each check is screened before it joins the pyramid."""

    checks: tuple[Check, ...]


@named("checks.added")
class ChecksAdded(Event, frozen=True, kw_only=True):
    checks: tuple[Check, ...]


@named("check.refused")
class CheckRefused(Event, frozen=True, kw_only=True):
    check: Check
    reason: str


@named("check.revised")
class CheckRevised(Event, frozen=True, kw_only=True):
    """Replaces the check of the same name."""

    check: Check
    reason: str


@named("check.dropped")
class CheckDropped(Event, frozen=True, kw_only=True):
    name: str
    reason: str
