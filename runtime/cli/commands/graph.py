"""Search a repository's knowledge graph as the agents do."""

import textwrap
from pathlib import Path
from typing import Any, cast

import anyio
import click
import msgspec

from ....agents.ports.graph import MAX_HITS, QUERY_HELP, Hit, QueryKind
from ....events.errors import BadInput
from ...adapters.graph.stores import open_graphs
from ...inputs.targets import gather_targets
from ..console import json_option, run_async, say, say_json, tell
from ..options import host_from, source_options

_TEXT_IS_OPTIONAL = ("files", "undeclared", "dependencies", "entry_points", "ci")
_KINDS = "\n".join(
    textwrap.fill(line, 100, initial_indent=f"  {kind:<14}", subsequent_indent=" " * 16)
    for kind, line in QUERY_HELP.items()
)


@click.command(epilog=f"\b\nKinds:\n{_KINDS}")
@click.argument("target")
@click.argument("query")
@click.option("--kind", type=click.Choice(list(QUERY_HELP)), metavar="KIND", help="Take QUERY as it stands.")
@click.option("--limit", type=click.IntRange(1, MAX_HITS), default=50, help="The most hits to show (50).")
@source_options
@json_option
def command(target: str, query: str, kind: QueryKind | None, limit: int, **options: Any) -> None:
    """Ask the knowledge graph of TARGET. QUERY is words to search for, `KIND:TEXT`, or just a kind."""
    asked, text = (kind, query) if kind else _understood(query)
    if not text.strip() and asked not in _TEXT_IS_OPTIONAL:
        raise BadInput(f'A "{asked}" query needs some text. Write it as {asked}:TEXT. {QUERY_HELP[asked]}')
    host = host_from(options)
    hits: list[Hit] = []

    async def ask() -> None:
        (project,) = await gather_targets([target], None, options["mirror"], Path.cwd())
        sources = host.sources()
        async with open_graphs(host.graph_options()) as graphs:
            checkout = await sources.checkout(project)
            for warning in checkout.warnings:
                tell(f"warning: {warning}")
            await graphs.index(checkout.tree, await sources.open(project, checkout))
            hits.extend(await graphs.query(checkout.tree, asked, text, limit))

    async def ask_as_a_task() -> None:
        """Ctrl-C then waits for the thread at work, instead of closing its files under it."""
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(ask)

    run_async(ask_as_a_task)
    if options["as_json"]:
        say_json(msgspec.to_builtins(hits))
        return
    for hit in hits:
        (tell if hit.kind == "cut" else say)(_shown(hit, asked))
    if not hits:
        tell("Nothing found.")
    elif len(hits) == limit:
        tell(f"These are the first {limit}. Raise --limit for more.")


def _understood(query: str) -> tuple[QueryKind, str]:
    word, _, text = query.partition(":")
    word = word.replace("-", "_")
    is_kind = word in QUERY_HELP and not text.startswith(":")  # `file::open` is a name.
    return (cast("QueryKind", word), text) if is_kind else ("search", query)


def _shown(hit: Hit, asked: QueryKind) -> str:
    text = hit.text.removesuffix("\n")
    if hit.kind == "cut" or (asked, hit.kind) == ("file", "chunk"):
        return text
    place = f"{hit.path}:{hit.line}" if hit.line else hit.path
    named = hit.name != hit.path and (hit.kind in ("entry_point", "ci") or asked in ("undeclared", "needs"))
    title = f"{place}  {hit.name}" if named and hit.kind != "file" else place
    return f"{title}\n{textwrap.indent(text, '    ')}" if "\n" in text else f"{title}  {text}"
