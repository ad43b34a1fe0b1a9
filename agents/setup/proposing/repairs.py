"""From a failure to repairs: first all that is missing, at once, and then what each ecosystem knows."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence

from msgspec.structs import replace

from ....events.values import Cause
from ...judging.integrity.changes import ASKED_FOR
from ...judging.reports.results import is_bad
from ...observing.signs import blocked_by
from ...reading.repository import Repository
from .claims import ecosystems_of
from .conda_forge import nearest_versions
from .debian import supplying as debian
from .debian.releases import neighbours
from .ecosystem import Failure, RepairedPlan
from .plan import Plan, Stage, command
from .services import needs as services
from .spellings import with_other_spellings

MAX_SINGLES = 6
MAX_NAMED = 6
_KEYS = "placeholder-keys"
Obstacles = Mapping[Cause, Sequence[Cause]]  # The step that was to supply each key lacked these.


def foreseen(repo: Repository, plan: Plan, failure: Failure) -> list[Cause]:
    """The failure's own causes, and those that would show once these are gone."""
    more = (cause for ecosystem in ecosystems_of(repo) for cause in ecosystem.foresee(repo, plan, failure))
    return list(dict.fromkeys([*failure.causes, *more]))


def repairs(
    repo: Repository,
    plan: Plan,
    failure: Failure,
    holders: debian.Holders,
    is_defeated: Callable[[Cause], bool],
    obstacles: Obstacles | None = None,
) -> Iterator[RepairedPlan]:
    def supplying(groups: Iterable[Sequence[Cause]]) -> Iterator[RepairedPlan]:
        for group in dict.fromkeys(map(tuple, groups)):
            if repair := _supplying(repo, plan, failure, group, holders):
                yield _past_obstacles(repo, repair, obstacles or {}, holders)

    yield from debian.without_refused_names(plan, failure)
    yield from nearest_versions(plan, failure)
    yield from with_other_spellings(repo, plan, failure)
    causes = [cause for cause in foreseen(repo, plan, failure) if not is_defeated(cause)]
    # What may well not help is tried alone, so that it cannot stay in the script on another's merit.
    doubtful = [
        cause
        for cause in causes
        if cause.kind == "command" or (cause.kind == "service" and _is_only_skipped_for(failure, cause))
    ]
    causes = [cause for cause in causes if cause not in doubtful]
    shown = [cause for cause in causes if cause in failure.causes]
    needed = [cause for cause in shown if not _is_only_skipped_for(failure, cause)]
    half = len(shown) // 2
    # One bad name spoils a whole installation, so smaller groups stand behind the first.
    yield from supplying([causes, shown, needed, shown[:half], shown[half:], *zip(shown[:MAX_SINGLES])])
    yield from supplying(zip(doubtful[:MAX_SINGLES]))
    # The other repairs answer errors, and are judged by a whole run.
    is_faultless = failure.passed and failure.tests and not any(map(is_bad, failure.tests))
    if failure.is_retest or is_faultless:
        return
    yield from neighbours(plan, failure)
    for ecosystem in ecosystems_of(repo):
        yield from ecosystem.repairs(repo, plan, failure)
    if (stage := plan.stage(failure.step)) and stage.is_optional and not failure.passed:
        reason, parts = f"{stage.name} fails, so it is left out: {stage.why}", (stage.why,)
        yield RepairedPlan(
            reason, plan.without(stage.name), left_out=parts if blocked_by(failure.output) else ()
        )


def _is_only_skipped_for(failure: Failure, cause: Cause) -> bool:
    groups = [group for group in failure.remaining if cause in group.causes]
    return bool(groups) and not any(group.failed for group in groups)


def _past_obstacles(
    repo: Repository, repair: RepairedPlan, obstacles: Obstacles, holders: debian.Holders
) -> RepairedPlan:
    """Returns the repair with what its own steps were seen to lack, as a dependency's native build may."""
    for obstacle in dict.fromkeys(one for cause in repair.causes for one in obstacles.get(cause, ())):
        if plan := before_the_build(repo, repair.plan, obstacle, holders):
            repair = replace(repair, plan=plan, reason=f"{repair.reason}, and for that {obstacle}")
    return repair


def before_the_build(repo: Repository, plan: Plan, cause: Cause, holders: debian.Holders) -> Plan | None:
    changed = debian.supply(repo, plan, Failure(step="build", causes=(cause,)), cause, holders)
    return changed if changed != plan else None


def _supplying(
    repo: Repository, plan: Plan, failure: Failure, causes: Sequence[Cause], holders: debian.Holders
) -> RepairedPlan | None:
    supplied: list[Cause] = []
    for cause in causes:
        # What only skipped tests want is never worth more than it is to a suite that passes.
        wanting = replace(failure, passed=True) if _is_only_skipped_for(failure, cause) else failure
        if changed := next(
            (new for new in _suppliers(repo, plan, wanting, cause, holders) if new and new != plan), None
        ):
            plan = changed
            supplied.append(cause)
    if failure.causes and set(supplied).isdisjoint(failure.causes):
        return None  # What was only foreseen would leave the failure as it is.
    names = ", ".join(map(str, supplied[:MAX_NAMED]))
    more = f" and {len(supplied) - MAX_NAMED} more" if supplied[MAX_NAMED:] else ""
    return RepairedPlan(f"missing {names}{more}", plan, tuple(supplied)) if supplied else None


def _suppliers(
    repo: Repository, plan: Plan, failure: Failure, cause: Cause, holders: debian.Holders
) -> Iterator[Plan | None]:
    yield from (ecosystem.supply(repo, plan, failure, cause) for ecosystem in ecosystems_of(repo))
    if failure.check:
        yield services.supply(repo, plan, cause)
    if (
        cause.kind == "variable"
        and failure.check
        and failure.check.level != "runnable"
        and not failure.passed
    ):
        # Clients are often made on import, and insist on a key that offline tests never use.
        keys = plan.stage(_KEYS) or Stage(
            name=_KEYS, why="the code will not load without these; real calls need real values"
        )
        yield plan.using(keys).setting(_KEYS, **{cause.name: "placeholder"})
    if cause.kind == "command":
        stage = plan.stage(ASKED_FOR) or Stage(name=ASKED_FOR, why="the tests say to run this first")
        if (asked := command(cause.name)) not in stage.commands:
            yield plan.using(replace(stage, commands=(*stage.commands, asked)))
    if cause == Cause(kind="setting", name="git identity"):
        names = (
            command("git config --system user.name tester"),
            command("git config --system user.email tester@localhost"),
        )
        yield plan.using(Stage(name="git-identity", why="git commits need an author", commands=names))
    yield debian.supply(repo, plan, failure, cause, holders)
