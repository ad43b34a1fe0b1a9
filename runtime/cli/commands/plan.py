"""Print the first script and pyramid, without starting a container."""

from pathlib import Path
from typing import Any

import click
import msgspec

from ....agents.judging.integrity.screen import refuse_check
from ....agents.reading.repository import Repository
from ....agents.setup.proposing.claims import ecosystems_of
from ....agents.setup.proposing.drafting import plans
from ....agents.setup.proposing.overrides import repository_for
from ....agents.setup.proposing.rendering import steps_of
from ....agents.setup.proposing.runnable.mining import foreseeable
from ....agents.setup.proposing.user_checks import with_user_checks
from ....events.run import RunSettings
from ....events.values import LEVELS, Check
from ....projections.results import pyramid_of
from ....projections.setup_script import comment, whole_script
from ...inputs.targets import gather_targets
from ..console import json_option, run_async, say, say_json, tell
from ..options import course_options, host_from, source_options, wishes_in


@click.command()
@click.argument("target")
@source_options
@course_options
@json_option
def command(target: str, **options: Any) -> None:
    """Print what the rules make of TARGET. The pyramid follows as comments, so the output is a script."""
    sources = host_from(options).sources()

    async def fetch() -> tuple[str, Repository]:
        (project,) = await gather_targets([target], None, options["mirror"], Path.cwd())
        checkout = await sources.checkout(project)
        return project.name, Repository(await sources.open(project, checkout), checkout)

    name, whole = run_async(fetch)
    for warning in whole.checkout.warnings:
        tell(f"warning: {warning}")
    own = RunSettings(
        image=options["docker_image_name"],
        dockerfile=options["dockerfile_template"],
        test_command=options["test_command"],
        run_command=options["run_command"],
        **wishes_in(options),
    )
    repo = repository_for(whole.tree, whole.checkout, own)
    plan, _, left_out = plans(repo, own)
    steps = steps_of(plan)
    checks = [check for check in with_user_checks(foreseeable(repo, plan), own) if not refuse_check(check)]
    script = whole_script(name, steps, repo.root)
    if options["as_json"]:
        found = {
            "project_name": name,
            "ecosystems": [one.name for one in ecosystems_of(repo)],
            "steps": steps,
        }
        found |= {"script": script, "recipe": plan.recipe, "left_out": left_out}
        say_json(msgspec.to_builtins(found) | {"pyramid": pyramid_of(checks)})
        return
    say(script)
    if plan.recipe:
        say(
            "\n".join(
                map(comment, [f"It follows {plan.recipe}.", *(f"Left out {note}" for note in left_out)])
            )
        )
    for level in LEVELS:
        say(f"# {level.capitalize()}")
        say("\n".join([_shown(check) for check in checks if check.level == level] or ["#   nothing found"]))


def _shown(check: Check) -> str:
    lines = [*([f"{check.server.command} &"] if check.server else []), *check.command.strip().splitlines()]
    lines = lines if len(lines) <= 6 else [*lines[:5], "..."]
    title = comment(f"{check.kind} {check.name.removeprefix(f'{check.kind}:')}, from {check.source}")[2:]
    return "\n".join([f"#   {title}", *(f"#     {comment(line, 140)[2:]}" for line in lines)])
