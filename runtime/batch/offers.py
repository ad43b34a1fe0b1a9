"""A run is offered scripts that were certified for neighbouring commits, or that a model has found.

The home folder holds only a cache. An offer counts once it is an event of the run that gets it.
"""

import contextlib
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec

from ...agents.setup.proposing.offers import is_models_work, offer_of
from ...events.offers import ScriptOffered
from ...events.values import RANK
from ...projections.kinds import setup_of
from ...projections.run import Run
from ...projections.script import digest
from ...projections.state import RunState
from ...projections.validation import Validation
from ...replay.outputs import write_atomically

# For commits that are further apart, the rules' repairs may as well be made again.
MAX_DISTANCE = timedelta(days=90)


class Offers:
    def __init__(self, home: Path) -> None:
        self._folder = home / "found"
        self._neighbours = defaultdict[str, list[ScriptOffered]](list)
        self._asked: set[str] = set()

    def note(self, whole: RunState, is_new: bool = False) -> None:
        """Notes what a run can offer to others.

        `is_new` says that the run has just ended, since a log that was only opened may be a stranger's.
        """
        run = setup_of(whole)
        if run is None or not run.finished or run.standing.level == "none" or run.started.attempt > 1:
            return
        if isinstance(whole, Validation) and run.checkout and run.checkout.committed_at:
            self._neighbours[project_of(run)].append(offer_of(run))
        if is_new and run.settings.reuse and run.checkout and is_models_work(offer := offer_of(run)):
            path = self._folder / project_of(run) / f"{digest(run.checkout.tree, offer.level)}.json"
            with contextlib.suppress(OSError):  # If this fails, only a saving of time is lost.
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, msgspec.json.encode(offer))

    def offer_to(self, whole: RunState) -> ScriptOffered | None:
        """Returns the best offer once, between a set-up's checkout and its first command."""
        run = setup_of(whole)
        if run is None or not run.checkout or run.image or run.offer:
            return None
        if run.started.attempt > 1 or run.run_id in self._asked:
            return None
        self._asked.add(run.run_id)
        date = _date(run.checkout.committed_at)

        def distance(offer: ScriptOffered) -> timedelta:
            return abs(_date(offer.committed_at) - date)

        near = self._neighbours[project_of(run)] if isinstance(whole, Validation) else []
        offers = [offer for offer in near if distance(offer) <= MAX_DISTANCE]
        offers += self._found_for(run) if run.settings.reuse else []
        return min(offers, key=lambda offer: (distance(offer).days, -RANK[offer.level]), default=None)

    def _found_for(self, run: Run) -> list[ScriptOffered]:
        found: list[ScriptOffered] = []
        for path in sorted((self._folder / project_of(run)).glob("*.json")):
            with contextlib.suppress(OSError, msgspec.DecodeError):
                found.append(msgspec.json.decode(path.read_bytes(), type=ScriptOffered))
        return found


def _date(stamp: str | None) -> datetime:
    return datetime.fromisoformat(stamp) if stamp else datetime.now(UTC)


def project_of(run: RunState) -> str:
    target, settings = run.target, run.settings
    place = target.path or (target.url or "").lower().removesuffix(".git")
    return digest(
        place,
        target.subfolder,
        target.image or settings.image or settings.dockerfile,
        *filter(None, (settings.only, settings.env)),
    )
