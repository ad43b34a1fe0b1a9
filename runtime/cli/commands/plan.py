"""Print the first script and pyramid, without starting a container."""

from typing import Any

import click
import msgspec

from ....events.values import LEVELS, Check
from ....projections.results import pyramid_of
from ....projections.setup_script import comment
from ...batch.options import RunOptions
from ...operations.plan import plan
from ..console import json_option, run_async, say, say_json
from ..options import host_from, run_options, source_options


@click.command()
@click.argument("target")
@source_options
@run_options
@json_option
def command(target: str, **options: Any) -> None:
    """Print what the rules make of TARGET. The pyramid follows as comments, so the output is a script."""
    host, chosen = host_from(options), RunOptions.among(options)
    found = run_async(lambda: plan(target, host, chosen))
    if options["as_json"]:
        data = msgspec.to_builtins(found)
        del data["checks"]
        say_json(data | {"pyramid": pyramid_of(found.checks)})
        return
    say(found.script)
    if found.recipe:
        notes = [f"It follows {found.recipe}.", *(f"Left out {note}" for note in found.left_out)]
        say("\n".join(map(comment, notes)))
    for level in LEVELS:
        say(f"# {level.capitalize()}")
        say(
            "\n".join(
                [_shown(check) for check in found.checks if check.level == level] or ["#   nothing found"]
            )
        )


def _shown(check: Check) -> str:
    lines = [*([f"{check.server.command} &"] if check.server else []), *check.command.strip().splitlines()]
    lines = lines if len(lines) <= 6 else [*lines[:5], "..."]
    title = comment(f"{check.kind} {check.name.removeprefix(f'{check.kind}:')}, from {check.source}")[2:]
    return "\n".join([f"#   {title}", *(f"#     {comment(line, 140)[2:]}" for line in lines)])
