"""From a failure to repairs: first all that is missing, at once, and then what each ecosystem knows."""

from collections.abc import Callable, Iterator, Sequence

from ....events.values import Cause
from ...observing.signs import blocked_by
from ...reading.repository import Repository
from .claims import ecosystems_of
from .conda_forge import nearest_versions
from .debian import supplying as debian
from .debian.releases import neighbours
from .ecosystem import Failure, RepairedPlan
from .plan import Plan, Stage, command
from .services import needs as services

MAX_SINGLES = 6
MAX_NAMED = 6
_KEYS = "placeholder-keys"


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
) -> Iterator[RepairedPlan]:
    yield from debian.without_refused_names(plan, failure)
    yield from nearest_versions(plan, failure)
    causes = [cause for cause in foreseen(repo, plan, failure) if not is_defeated(cause)]
    shown = [cause for cause in causes if cause in failure.causes]
    # One bad name spoils a whole installation, so smaller groups stand behind the first.
    for group in dict.fromkeys([tuple(causes), tuple(shown), *zip(shown[:MAX_SINGLES])]):
        if repair := _supplying(repo, plan, failure, group, holders):
            yield repair
    yield from neighbours(plan, failure)
    for ecosystem in ecosystems_of(repo):
        yield from ecosystem.repairs(repo, plan, failure)
    if (stage := plan.stage(failure.step)) and stage.is_optional and not failure.passed:
        reason, parts = f"{stage.name} fails, so it is left out: {stage.why}", (stage.why,)
        yield RepairedPlan(
            reason, plan.without(stage.name), left_out=parts if blocked_by(failure.output) else ()
        )


def _supplying(
    repo: Repository, plan: Plan, failure: Failure, causes: Sequence[Cause], holders: debian.Holders
) -> RepairedPlan | None:
    supplied: list[Cause] = []
    for cause in causes:
        if changed := next(
            (new for new in _suppliers(repo, plan, failure, cause, holders) if new and new != plan), None
        ):
            plan = changed
            supplied.append(cause)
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
    if cause == Cause(kind="setting", name="git identity"):
        names = (
            command("git config --system user.name tester"),
            command("git config --system user.email tester@localhost"),
        )
        yield plan.using(Stage(name="git-identity", why="git commits need an author", commands=names))
    yield debian.supply(repo, plan, failure, cause, holders)
