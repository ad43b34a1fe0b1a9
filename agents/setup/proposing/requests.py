"""The requests that carry out a run's script and checks."""

from collections.abc import Iterator

from ....events.commands import CommandRequested
from ....events.planning import ImageRequested
from ....events.values import Check
from ....projections.pyramid import check_key
from ....projections.run import Run
from ....projections.script import release_of


def image_request(run: Run) -> ImageRequested:
    name = run.target.image or run.settings.image
    if (release := release_of(run.script.steps)) and not (name or run.settings.dockerfile):
        name = f"debian:{release}"
    return ImageRequested(name=name, dockerfile=None if name else run.settings.dockerfile)


def step_request(run: Run, index: int) -> CommandRequested:
    step = run.script.steps[index]
    return CommandRequested(
        purpose="step", command=step.command, version=run.script.version, after=index, step=step
    )


def check_request(run: Run, check: Check) -> CommandRequested:
    return CommandRequested(
        purpose="check",
        command=check.command,
        version=run.script.version,
        after=len(run.script.steps),
        check=check,
        listed=run.observations.listings.get(check_key(run.script.key, check)),
    )


def inventory_request(run: Run) -> Iterator[CommandRequested]:
    if run.draft:
        script = run.script
        yield CommandRequested(
            purpose="inventory", command=run.draft.inventory, version=script.version, after=len(script.steps)
        )
