"""Candidate patches, and the runs that grade them. A grading batch holds all that it needs of the tasks'."""

import itertools
import json
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import NamedTuple, cast

import msgspec
from msgspec.structs import replace

from ..agents.tasks.diffs import render
from ..agents.tasks.kit import files_in
from ..events.base import Blob
from ..events.blobs import Packed, pack
from ..events.errors import BadInput
from ..events.masking import Masker
from ..events.reader import LOG_NAME, LogReader
from ..events.reproduction import GradeStarted, KitMade
from ..events.run import RunSettings
from ..events.values import Target
from ..projections.reproduction import Reproduction
from ..projections.results import Json
from ..replay.flaky import KnownFlaky
from ..replay.outputs import runs_in
from ..replay.tasks import Task, task_name, task_of
from .adapters.git.sources import GitSources
from .inputs.bugs import MAX_PATCH_BYTES
from .inputs.json_values import json_records
from .inputs.targets import MAX_LIST_BYTES, MAX_PROJECTS, refuse_faults
from .inputs.text import exact, read_bytes, shown


class Prediction(NamedTuple):
    instance_id: str
    model: str
    patch: bytes


class Gradings(NamedTuple):
    """The arguments of `Batch.start`."""

    targets: list[Target]
    settings: RunSettings
    openings: list[tuple[GradeStarted, list[Packed]]]


def read_patch(place: str | os.PathLike[str], instance_id: str) -> Prediction:
    return Prediction(instance_id, Path(place).name, exact(read_bytes(Path(place), MAX_PATCH_BYTES)))


def read_predictions(place: str | os.PathLike[str]) -> list[Prediction]:
    """SWE-bench's: JSON Lines, an array, or an object keyed by instance."""
    text = exact(read_bytes(Path(place), MAX_LIST_BYTES)).decode(errors="surrogateescape")
    return checked_predictions(_unkeyed(json_records(text, str(place))), str(place))


def _unkeyed(records: Iterator[tuple[str, object]]) -> Iterator[tuple[str, object]]:
    for where, record in records:
        fields = cast("dict[str, object]", record) if isinstance(record, dict) else {}
        if fields and all(isinstance(value, dict) for value in fields.values()):
            yield from (
                (shown(key), {"instance_id": key} | cast("Json", value)) for key, value in fields.items()
            )
        else:
            yield where, cast("object", record)


def checked_predictions(records: Iterable[tuple[str, object]], name: str) -> list[Prediction]:
    """Raises one `BadInput` that names every bad one."""
    found: list[Prediction] = []
    faults: list[str] = []
    for where, record in records:
        fields = cast("Mapping[str, object]", record if isinstance(record, Mapping) else {})
        instance, model, patch = (
            fields.get(key) or "" for key in ("instance_id", "model_name_or_path", "model_patch")
        )
        if instance and "model_patch" in fields and isinstance(instance, str) and isinstance(patch, str):
            found.append(
                Prediction(instance.strip(), str(model) or "unnamed", patch.encode(errors="replace"))
            )
        elif isinstance(record, ValueError):
            faults.append(f"{name}, {where}: this is not valid JSON ({record}).")
        else:
            faults.append(
                f'{name}, {where}: a prediction is an object with "instance_id" and "model_patch" as text.'
            )
        if len(found) > MAX_PROJECTS:
            raise BadInput(f"{name} holds more than the limit of {MAX_PROJECTS:,} predictions. Split it.")
    refuse_faults(
        faults if faults or found else [f"{name} holds no prediction. Write one JSON object a line."]
    )
    return found


async def gradings_for(
    log: LogReader, predictions: Sequence[Prediction], sources: GitSources, masker: Masker
) -> Gradings:
    wanted = {one.instance_id for one in predictions}
    tasks: dict[str, Task | None] = {}
    settings, known = RunSettings(), KnownFlaky(runs_in(log))
    for run in runs_in(log):
        if names := wanted & {run.name, task_name(run)}:
            tasks |= dict.fromkeys(names, await task_of(run, log, sources, known))
            settings = replace(run.settings, model=None, outside_agent=False, reuse=False, run_seconds=None)
    refuse_faults(
        [
            f"{shown(name)} is no task: it reproduced no bug with a fix, and has no passing tests."
            if name in tasks
            else f"{log.path.parent} has no project {shown(name)}. `heragent status` lists them."
            for name in sorted(wanted)
            if not tasks.get(name)
        ]
    )
    pairs = [(one, task) for one in predictions if (task := tasks[one.instance_id])]
    has_models = len({one.model for one in predictions}) > 1
    return Gradings(
        [
            replace(task.bench.target, name=one.instance_id + f" ({one.model})" * has_models)
            for one, task in pairs
        ],
        settings,
        [_opening(one, task, masker) for one, task in pairs],
    )


def _opening(prediction: Prediction, task: Task, masker: Masker) -> tuple[GradeStarted, list[Packed]]:
    stored: list[Packed] = []

    def store(content: bytes) -> Blob:
        blob, packed = pack(masker.mask(content))
        stored.append(packed)
        return blob

    # What our reader cannot read, git gets as it is.
    patch = render(files_in(prediction.patch)) or prediction.patch
    started = GradeStarted(
        instance_id=prediction.instance_id,
        model=prediction.model,
        patch=store(patch) if patch.strip() else None,
        bench=replace(task.bench, plan=None, suites=()),
        kit=KitMade(kit=store(msgspec.json.encode(task.kit)), steps=len(task.kit.first_steps)),
        checks=tuple(replace(check, stands_for=msgspec.UNSET) for check in task.checks),
        witnessed=tuple(task.witnessed),
        required=store(json.dumps([task.fail_to_pass, task.pass_to_pass]).encode()),
    )
    return started, stored


def grades_in(results: Mapping[str, Json]) -> list[Json]:
    return [result["grade"] for result in results.values() if "grade" in result]


def refuse_other_batch(folder: Path | None) -> None:
    """Grades may join earlier grades, but not the tasks themselves."""
    if folder and (folder / LOG_NAME).exists():
        with LogReader(folder) as log:
            if any(run.view(Reproduction).grade is None for run in itertools.islice(runs_in(log), 1)):
                raise BadInput(f"{folder} holds a batch that is not of grades. Give another --out.")
