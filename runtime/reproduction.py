"""What a batch tells a run that is to reproduce a bug."""

import itertools
from collections.abc import Iterator
from pathlib import Path

from ..events.base import Blob
from ..events.blobs import Packed, pack
from ..events.masking import Masker
from ..events.reader import LOG_NAME, LogReader
from ..events.reproduction import ReproductionStarted
from .inputs.bugs import Bug

_TITLE_CHARACTERS = 200


def opening_of(
    bug: Bug, repeats: int, masker: Masker, only_touched: bool = False
) -> tuple[ReproductionStarted, list[Packed]]:
    stored: list[Packed] = []

    def store(content: bytes) -> Blob | None:
        if not content:
            return None
        blob, packed = pack(masker.mask(content))
        stored.append(packed)
        return blob

    problem = masker.mask_text(bug.problem)
    started = ReproductionStarted(
        instance_id=bug.instance_id,
        fix=bug.fix,
        patch=store(bug.patch),
        test_patch=store(bug.test_patch),
        problem=store(problem.encode()),
        title=problem.lstrip("# \n").partition("\n")[0][:_TITLE_CHARACTERS],
        needs_test=bug.needs_test,
        repeats=repeats,
        only_touched=only_touched,
        created_at=bug.created_at,
        is_edited_after_fix=bug.is_edited_after_fix,
        is_harvested=bug.passed_over is not None,
        passed_over=bug.passed_over or {},
    )
    return started, stored


def openings_in(log: LogReader) -> Iterator[ReproductionStarted]:
    seconds = (record for run_id in log.run_ids() for record in itertools.islice(log.records(run_id), 1, 2))
    return (record.event for record in seconds if isinstance(record.event, ReproductionStarted))


def fixes_in(folder: Path | None) -> set[str]:
    """Those that a batch folder has runs for."""
    if folder is None or not (folder / LOG_NAME).exists():
        return set()
    with LogReader(folder) as log:
        return {started.fix for started in openings_in(log) if started.fix}
