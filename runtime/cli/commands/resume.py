"""Continue every unfinished run of a batch."""

from typing import Any

import click

from ...batch.finding import find_batch
from ...batch.options import RunOptions
from ...operations.run import resume
from ..console import json_option, run_async
from ..options import host_from, run_options, source_options, work_options
from ..working import carry_out


@click.command()
@click.argument("batch", required=False)
@source_options
@run_options
@work_options
@json_option
def command(batch: str | None, **options: Any) -> int:
    """Continue every unfinished run of BATCH (the newest by default) from its last event.

    A batch keeps the options that it began with, so --mirror, -t, -i, --model, --repair and the
    commands are only compared with its log. `heragent fork` changes them.
    """
    host, chosen = host_from(options), RunOptions.among(options)

    async def work() -> int:
        return await carry_out(await resume(find_batch(host.settings, batch), host, chosen), options)

    return run_async(work)
