"""What a batch tells a run that is to reproduce a bug."""

from ..events.base import Blob
from ..events.blobs import Packed, pack
from ..events.masking import Masker
from ..events.reproduction import ReproductionStarted
from .inputs.bugs import Bug

_TITLE_CHARACTERS = 200


def opening_of(bug: Bug, repeats: int, masker: Masker) -> tuple[ReproductionStarted, list[Packed]]:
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
    )
    return started, stored
