"""An audit: first whether the log is as it was written, then whether today's code would write the same."""

from collections.abc import Iterator
from pathlib import Path

import msgspec
from msgspec.structs import replace

from ..agents.roster import Roster
from ..events.errors import BadInput
from ..events.reader import LogReader, wal_advice
from ..projections.results import Json, result_of
from ..projections.run import Run
from .difference import first_difference
from .findings import Finding
from .integrity import Inspection, Trail
from .outputs import RESULTS_NAME
from .redecide import redecide
from .release import code_version

# What a published result claims. Its other keys may be worded otherwise by a later release.
_CLAIMS = ("level", "paper_level", "success", "outcome", "tests", "commit")


class Audit(msgspec.Struct, frozen=True, kw_only=True):
    intact: bool  # Nothing was found altered.
    ok: bool  # And nothing diverged.
    runs: int
    events: int
    blobs: int
    heads: int  # Runs that a published result pins.
    redecided: int  # Runs for which today's deciders said exactly the same, to the end.
    findings: list[Finding]


def audit(log: LogReader, roster: Roster | None, results: Path | None = None) -> Audit:
    """Without a roster no decider is run. `results` defaults to the file beside the log, if there is one."""
    # Read first: during a run the log only grows, so it then holds all that was published.
    published = _published(results or log.path.with_name(RESULTS_NAME), required=results is not None)
    seen = Inspection(log)
    findings = {run_id: trail.fault for run_id, trail in seen.trails.items() if trail.fault}
    heads = redecided = 0
    for name, result in published.items():
        run_id = str(result.get("run_id"))
        if run_id in findings:
            continue
        if found := next(_disagreements(log, seen.trails.get(run_id), run_id, result), None):
            findings[run_id] = replace(found, project=name, run_id=run_id)
        else:
            heads += bool(result.get("log_head"))
    for run_id, trail in seen.trails.items():
        if roster is None or seen.fault or run_id in findings:
            continue
        if found := _from_another_release(trail) or redecide(log.rows(run_id, until=seen.position), roster):
            findings[run_id] = replace(found, project=trail.project, run_id=run_id)
        else:
            redecided += 1
    listed = sorted([*findings.values(), *filter(None, [seen.fault])], key=lambda found: found.kind)
    kinds = {found.kind for found in listed}
    return Audit(
        intact="altered" not in kinds,
        ok=kinds <= {"unchecked"},
        runs=len(seen.trails),
        events=seen.events,
        blobs=len(seen.blobs),
        heads=heads,
        redecided=redecided,
        findings=listed,
    )


def _from_another_release(trail: Trail) -> Finding | None:
    """Deciders change between releases, so a difference from today's would say nothing about the log.

    That holds to the stream's end: what today's code added rests on a state that it did not make.
    """
    if others := sorted(trail.releases - {code_version()}):
        message = (
            f"HerAgent {' and '.join(others)} wrote events of this run and this is {code_version()}, "
            "so its decisions are unchecked"
        )
        return Finding(kind="unchecked", message=message)
    return None


def _published(path: Path, required: bool) -> dict[str, Json]:
    if not required and not path.exists():
        return {}
    try:
        text = path.read_text("utf-8-sig")
        return msgspec.json.decode(text, type=dict[str, Json])
    except (OSError, ValueError) as error:
        raise BadInput(
            f"{path} cannot be read as a batch's results: {error}. "
            "Give the published copy with --results, or remove it to audit the log alone."
        ) from error


def _disagreements(log: LogReader, trail: Trail | None, run_id: str, result: Json) -> Iterator[Finding]:
    head = result.get("log_head")
    copied = f". {wal_advice(log.path)}" if log.lacks_wal else ""
    if trail is None:
        yield Finding(
            kind="altered", message=f"the published results name this run, but the log has none of it{copied}"
        )
    elif not head:
        if result.get("outcome") not in ("unfinished", "infrastructure_error"):
            yield Finding(kind="altered", message="its published result has an outcome but no log_head")
    elif trail.finished is None:
        message = f"the stream ends before its published head {head}, so its last events were removed"
        yield Finding(kind="altered", message=message + copied, seq=trail.seq + 1)
    elif trail.finished[1] != head:
        message = f"its head is {trail.finished[1]}, but {head} was published: one of the two was rewritten"
        yield Finding(kind="altered", message=message, seq=trail.finished[0])
    else:
        logged = result_of(Run.of(log.records(run_id)))
        claims = [{key: side.get(key) for key in _CLAIMS} for side in (logged, result)]
        if found := first_difference(claims[0], claims[1], ()):
            message = "its published result is not what the log says"
            yield Finding(kind="altered", message=message, seq=trail.finished[0], difference=found)
