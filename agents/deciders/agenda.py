"""The order of the climb: what is to run next, and which failures stand in the way."""

from collections.abc import Iterator

from ...events.base import Event
from ...events.commands import CommandRequested
from ...events.planning import CheckDropped, CheckRevised, ImageRequested, ScriptEdited
from ...events.values import Check, CheckKind, Judgement, Rewrite
from ...projections.reproduction import Reproduction
from ...projections.run import Checkpoint, Run

Item = CommandRequested | Judgement
_LOWER_KINDS: tuple[CheckKind, ...] = ("criterion", "install", "unit")


def agenda(run: Run) -> Iterator[Item]:
    """Each trouble met on the way up, and then the next command if there is one."""
    if not run.pyramid.checks and run.script.version <= 1 and not (run.draft and run.draft.ecosystems):
        return
    for index, (_, judgement) in enumerate(run.step_judgements()):
        if judgement is None:
            yield step_request(run, index)
            return
        if _is_trouble(judgement):
            yield judgement
        if judgement.verdict != "passed":
            return
    for check in [one for kind in _LOWER_KINDS for one in run.pyramid.of_kind(kind)]:
        if (judgement := run.judgement_of(check)) is None:
            yield check_request(run, check)
            return
        if _is_trouble(judgement):
            yield judgement
        if check.kind == "install" and judgement.verdict != "passed":
            return
    if run.view(Reproduction).started is None:  # Reproducing a bug needs only the tests.
        yield from _top(run)


def has_more_to_run(run: Run) -> bool:
    return any(isinstance(item, CommandRequested) for item in agenda(run))


def _top(run: Run) -> Iterator[Item]:
    """Any one Runnable check will do, so all are tried before one is repaired."""
    failures: list[Judgement] = []
    for check in run.pyramid.of_level("runnable"):
        if (judgement := run.judgement_of(check)) is None:
            yield check_request(run, check)
            return
        if judgement.verdict == "passed":
            return
        failures.append(judgement)
    yield from (failure for failure in failures if failure.signature != "control")
    # Smoke checks can only raise `paper_level` to Testable, so they run only while it is lower.
    if run.standing.paper_level == "installable":
        untried = (check for check in run.pyramid.of_kind("smoke") if run.judgement_of(check) is None)
        if check := next(untried, None):
            yield check_request(run, check)


def _is_trouble(judgement: Judgement) -> bool:
    return judgement.verdict != "passed" or judgement.improvable


def image_request(run: Run) -> ImageRequested:
    name = run.target.image or run.settings.image
    return ImageRequested(name=name, dockerfile=None if name else run.settings.dockerfile)


def step_request(run: Run, index: int) -> CommandRequested:
    step = run.script.steps[index]
    return CommandRequested(
        purpose="step", command=step.command, version=run.script.version, after=index, step=step
    )


def check_request(run: Run, check: Check) -> CommandRequested:
    script = run.script
    return CommandRequested(
        purpose="check", command=check.command, version=script.version, after=len(script.steps), check=check
    )


def return_to(run: Run, checkpoint: Checkpoint, reason: str) -> Iterator[Event]:
    """The edits that put the script and the checks back. Their results are still known."""
    if run.script.steps != checkpoint.steps:
        yield ScriptEdited(
            version=run.script.version, edits=(Rewrite(steps=checkpoint.steps),), reason=reason
        )
    for name, check in run.pyramid.checks.items():
        earlier = checkpoint.checks.get(name)
        if earlier is None and check.level != "runnable" and check.certifies:
            yield CheckDropped(name=name, reason=reason)
        elif earlier is not None and earlier != check:
            yield CheckRevised(check=earlier, reason=reason)
