"""Check that a batch's log is unaltered, and that today's code would decide the same."""

import os
from collections.abc import Iterator
from pathlib import Path

import click
import msgspec

from ....replay.audit import Audit
from ....replay.findings import Finding
from ...batch.finding import find_batch
from ...operations.history import audit
from ..console import json_option, say, say_json, settings_from
from ..main import BELOW_REQUIREMENT

_MAX_SHOWN = 10


@click.command()
@click.argument("batch", required=False)
@click.option(
    "--results",
    type=click.Path(path_type=Path),
    metavar="FILE",
    help="The project_results.json that was published, instead of the one in the batch.",
)
@click.option("--no-deciders", is_flag=True, help="Only check that nothing was altered.")
@json_option
def command(batch: str | None, results: Path | None, no_deciders: bool, as_json: bool) -> int:
    """Check the chains, blobs and published heads of BATCH, then run its deciders again. It works offline."""
    found = audit(find_batch(settings_from(), batch), results, not no_deciders, processes=os.cpu_count() or 1)
    if as_json:
        say_json(msgspec.to_builtins(found))
    else:
        say("\n".join(_lines(found, not no_deciders)))
    return 0 if found.ok else BELOW_REQUIREMENT


def _lines(found: Audit, with_deciders: bool) -> Iterator[str]:
    for finding in found.findings[:_MAX_SHOWN]:
        yield from _explain(finding)
    if len(found.findings) > _MAX_SHOWN:
        yield f"... and {len(found.findings) - _MAX_SHOWN} more; --json lists them all."
    if found.findings:
        yield ""
    if not found.intact:
        yield "This log, or its published results, were altered. Get a fresh copy from whoever made them."
        return
    yield f"The log is intact. Runs: {found.runs}, events: {found.events}, blobs: {found.blobs}."
    unpinned = " The others' chains could have been cut short or rewritten." * (found.heads < found.runs)
    yield f"Runs pinned by a published head: {found.heads} of {found.runs}.{unpinned}"
    if with_deciders:
        yield f"Runs that today's code decides exactly as recorded: {found.redecided} of {found.runs}."
    if unchecked := sum(finding.kind == "unchecked" for finding in found.findings):
        yield f"Runs whose decisions are unchecked: {unchecked} of {found.runs}."
    if not found.ok:
        yield "Today's code would decide otherwise. `heragent fork` continues a run with it from any event."


def _explain(finding: Finding) -> Iterator[str]:
    parts = {"": finding.project, "run ": finding.run_id, "seq ": finding.seq}
    place = ", ".join(f"{label}{value}" for label, value in parts.items() if value)
    yield f"{finding.kind}: {place or 'the log'}: {finding.message}"
    if finding.difference:
        other = "published" if finding.kind == "altered" else "today"
        yield from (f"  {line}" for line in finding.difference.lines("log", other))
