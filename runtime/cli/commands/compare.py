"""Compare a batch with published lists or counts of tests."""

from pathlib import Path

import click

from ....projections.results import Json
from ....replay.published import SHARE_OF_PEER
from ....replay.tables import aligned
from ...batch.finding import find_batch
from ...operations.history import compare
from ..console import json_option, say, say_json, settings_from


@click.command()
@click.argument("batch", required=False)
@click.option(
    "--published",
    type=click.Path(path_type=Path),
    metavar="FILE",
    required=True,
    help="SWE-bench's instances, or a table with repo and passed.",
)
@json_option
def command(batch: str | None, published: Path, as_json: bool) -> None:
    """Say of each project of BATCH that FILE has, how its tests compare. Ids may be spelled differently."""
    rows = compare(find_batch(settings_from(), batch), published)
    if as_json:
        say_json(rows)
    else:
        say("\n".join(_counts(rows) if "matches" in next(iter(rows.values())) else _lists(rows)))


def _lists(rows: dict[str, Json]) -> list[str]:
    table = [
        (
            name,
            "exact" if row["exact"] else f"{len(row['missed'])} missed, {len(row['more'])} more",
            f"{row['pass_to_pass_held']} of {row['pass_to_pass_possible']}",
        )
        for name, row in rows.items()
    ]
    holds, exact, held, possible = (
        sum(row[key] for row in rows.values())
        for key in ("holds", "exact", "pass_to_pass_held", "pass_to_pass_possible")
    )
    return [
        *aligned([("instance", "FAIL_TO_PASS", "PASS_TO_PASS"), *table]),
        f"\nFAIL_TO_PASS holds every published test in {holds} of {len(rows)}, and is exact in {exact}.",
        f"PASS_TO_PASS holds {held} of the {possible} published tests that need no network.",
    ]


def _counts(rows: dict[str, Json]) -> list[str]:
    table = [
        (name, str(row["passed"]), str(row["published"]), "yes" if row["matches"] else "no")
        for name, row in rows.items()
    ]
    matches = sum(row["matches"] for row in rows.values())
    return [
        *aligned([("project", "passed", "published", "matches"), *table]),
        f"\n{matches} of {len(rows)} are Testable with at least {SHARE_OF_PEER:.0%} of the published passes.",
    ]
