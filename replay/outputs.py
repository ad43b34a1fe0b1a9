"""Every output file, from the log alone. A live run and a replay write them with this same code."""

import json
import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from ..events.errors import BadInput
from ..events.reader import LogReader
from ..projections.exported import exported_scripts
from ..projections.reproduction import Reproduction
from ..projections.results import Json, pyramid_of, result_of
from ..projections.run import Run
from ..projections.setup_script import SCRIPT_NAME, comment

RESULTS_NAME = "project_results.json"


def runs_in(log: LogReader, until: int | None = None) -> Iterator[Run]:
    """One at a time, so that memory does not grow with the batch."""
    for run_id in log.run_ids():
        run = Run.of(log.records(run_id, until=until))
        if run.seq:
            yield run


def as_json(data: object) -> bytes:
    return (json.dumps(data, indent=2, ensure_ascii=False) + "\n").encode()


def files_of(run: Run, log: LogReader) -> dict[str, bytes]:
    """What a project's folder holds."""
    files = {name: text.encode() for name, text in exported_scripts(run).items()}
    task = {name: b"".join(map(log.load, blobs)) for name, blobs in run.view(Reproduction).files().items()}
    if (verdict := run.view(Reproduction).verdict) and verdict.script:
        task["reproduce.sh"] = verdict.script.encode()
    if not files:
        return task if run.bench else {}
    files["prometheus_testsuite_commands.json"] = as_json(pyramid_of(run.pyramid.checks.values()))
    for number, checks in enumerate(run.pyramid.rounds, 1):
        files[f"prometheus_testsuite_states_{number}.json"] = as_json(pyramid_of(checks))
    files["tests.json"] = as_json(tests_of(run, log))
    if run.image:
        files["Dockerfile"] = _dockerfile(run.name, run.image.name).encode()
    if run.inventory:
        files["installed.txt"] = log.load(run.inventory)
    return files | task


def tests_of(run: Run, log: LogReader) -> list[Json]:
    tests: list[Json] = []
    for item in run.standing.testable.evidence:
        if item.judgement and item.judgement.tests:
            tests += json.loads(log.load(item.judgement.tests))
        elif item.judgement:
            status = "passed" if item.judgement.verdict == "passed" else "errored"
            tests.append({"id": item.check.name, "status": status, "message": item.judgement.reason})
    return tests


def _dockerfile(name: str, image: str) -> str:
    return f"""\
{comment(f"The environment of {name}. Copy this file and the scripts into a checkout, and build there.")}
FROM {image}
COPY . /app
WORKDIR /app
RUN bash /app/{SCRIPT_NAME}
CMD ["bash", "/app/test.sh"]
"""


def plain_folder(run: Run) -> str:
    folder = run.started.folder
    # A log may be a stranger's, and must not choose where we write.
    if not folder or folder in (".", "..") or re.search(r"[/\0]", folder):
        raise BadInput(f"the log gives {run.name} the folder {folder!r}, which is not a plain name.")
    return folder


def write_project(run: Run, log: LogReader, batch: Path) -> None:
    folder = plain_folder(run)
    for name, content in files_of(run, log).items():
        write_atomically(batch / folder / name, content)


def write_results(results: Iterable[Json], batch: Path) -> None:
    write_atomically(batch / RESULTS_NAME, as_json({result["project_name"]: result for result in results}))


def write_batch(log: LogReader, batch: Path, until: int | None = None) -> dict[str, Json]:
    results: dict[str, Json] = {}
    for run in runs_in(log, until):
        write_project(run, log, batch)
        results[run.name] = result_of(run)
    write_results(results.values(), batch)
    return results


def write_atomically(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{path.name}.partial")
    partial.write_bytes(content)
    if path.suffix == ".sh":
        partial.chmod(0o755)
    os.replace(partial, path)
