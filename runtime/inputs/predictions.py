"""Candidate patches: one file, or SWE-bench's predictions."""

import json
import math
import os
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple, cast

from ...events.errors import BadInput
from ...projections.results import Json
from .bugs import MAX_PATCH_BYTES
from .json_values import fields_of, json_records
from .targets import MAX_LIST_BYTES, MAX_PROJECTS, note_fault, refuse_faults
from .text import exact, exact_text, read_bytes, shown

MAX_DEPTH = 50
_KEYS = ("instance_id", "model_name_or_path", "model_patch")


class Prediction(NamedTuple):
    instance_id: str
    model: str
    patch: bytes
    own_keys: str = "{}"  # JSON.


def read_patch(place: str | os.PathLike[str], instance_id: str) -> Prediction:
    return Prediction(instance_id, Path(place).name, exact(read_bytes(Path(place), MAX_PATCH_BYTES)))


def read_predictions(place: str | os.PathLike[str]) -> list[Prediction]:
    """Reads SWE-bench's predictions: JSON Lines, an array, or an object keyed by instance."""
    name = str(place)
    text = exact_text(read_bytes(Path(place), MAX_LIST_BYTES), name)
    return checked_predictions(_unkeyed(json_records(text, name, "prediction", has_numbers=True)), name)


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
    """Returns the predictions, or raises one `BadInput` that names the bad ones."""
    found: list[Prediction] = []
    faults: list[str] = []
    for where, record in records:
        try:
            found.append(_prediction(fields_of(record)))
        except BadInput as error:
            note_fault(faults, f"{name}, {where}: {error}")
        if len(found) > MAX_PROJECTS:
            raise BadInput(f"{name} holds more than the limit of {MAX_PROJECTS:,} predictions. Split it.")
    refuse_faults(
        faults if faults or found else [f"{name} holds no prediction. Write one JSON object a line."]
    )
    return found


def _prediction(fields: Mapping[str, object]) -> Prediction:
    instance, model, patch = (fields.get(key) or "" for key in _KEYS)
    instance = str(instance) if isinstance(instance, int | float) else instance
    if not (instance and "model_patch" in fields and isinstance(instance, str) and isinstance(patch, str)):
        raise BadInput('a prediction is an object with "instance_id" and "model_patch" as text.')
    try:
        # Python writes the bytes of a patch that are not UTF-8 as these escapes.
        content = patch.encode(errors="surrogateescape")
    except UnicodeEncodeError:
        raise BadInput("the patch holds half of a character. Make the predictions again.") from None
    if len(content) > MAX_PATCH_BYTES:
        raise BadInput(
            f"the patch for {shown(instance)} is larger than the limit of {MAX_PATCH_BYTES >> 20} MiB. "
            "Leave build output and dependencies out of it."
        )
    own_keys = _as_json({key: value for key, value in fields.items() if key not in _KEYS}, MAX_DEPTH)
    return Prediction(instance.strip(), str(model) or "unnamed", content, json.dumps(own_keys))


def _as_json(value: object, depth: int) -> object:
    """Returns a value that any JSON writer takes. Rows from Python may hold dates or half a character."""
    if depth < 0:
        raise BadInput(f"its other keys nest more than {MAX_DEPTH} levels deep. Leave them out.")
    if isinstance(value, Mapping):
        items = cast("Mapping[object, object]", value).items()
        return {_as_json(str(key), depth): _as_json(item, depth - 1) for key, item in items}
    if isinstance(value, list | tuple):
        return [_as_json(item, depth - 1) for item in cast("Iterable[object]", value)]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value).encode(errors="replace").decode()
