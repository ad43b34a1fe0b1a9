"""Run one command in a finished environment."""

from typing import Any

import click

from ....events.errors import BadInput
from ...batch.finding import find_batch_and_project
from ...operations.enter import enter
from ..console import run_async
from ..options import engine_options, host_from


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        """Click drops the `--`, and with it the line between a project's name and the command."""
        at = args.index("--") if "--" in args else len(args)
        ctx.meta["words"] = args[at + 1 :]
        return super().parse_args(ctx, args[:at])

    def collect_usage_pieces(self, ctx: click.Context) -> list[str]:
        return [*super().collect_usage_pieces(ctx), "-- COMMAND..."]


@click.command(cls=_Command)
@click.argument("batch", required=False)
@click.argument("project", required=False)
@click.option("--network", is_flag=True, help="Give a task the network, which a set-up has anyway.")
@engine_options
def command(batch: str | None, project: str | None, network: bool, **options: Any) -> int:
    """Run COMMAND in a new container of PROJECT's environment, and exit as it does. Nothing is kept."""
    if not (words := click.get_current_context().meta["words"]):
        raise BadInput("there is no command. Put it after `--`, as in: heragent exec BATCH -- make test")
    host = host_from(options)
    path, project = find_batch_and_project(host.settings, batch, project)
    return run_async(lambda: enter(path, project, host, command=words, network=network))
