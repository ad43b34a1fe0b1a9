"""What the model is told of a bug report, and what becomes of the test that it writes."""

from ...events.base import Blob
from ...events.models import Note
from ...events.reproduction import CandidateProposed
from ...events.values import Check, Source
from ...projections.reproduction import Reproduction
from ...projections.run import Run
from ..setup.proposing.model.tools import BadCall, WriteTest
from .course import suites_of


def reproduction_note(run: Run, survey: Blob, project: str) -> Note:
    """The fix is never shown, so that the test follows from the report alone."""
    state = run.view(Reproduction)
    assert state.started and state.started.problem
    values = {
        "project": project,
        "suites": "\n".join(check.command for check in suites_of(run)),
        "refusal": state.refusal,
    }
    blobs = {"facts": survey, "report": state.started.problem}
    return Note(template="reproduce_task", values=values, blobs=blobs)


def candidate_from(run: Run, given: WriteTest, model: str) -> CandidateProposed:
    suites = suites_of(run)
    if not (given.command or suites):
        raise BadCall("The project has no known suite, so give the `command` that runs your test.")
    if not given.symptom.strip():
        raise BadCall("Give a `symptom`: text that the test's failure will show.")
    check = Check(
        name="unit:reproduction",
        kind="unit",
        command=given.command,
        source=Source(author="model", note=model),
        report="auto",
        before=suites[0].before if suites else "",
    )
    return CandidateProposed(
        files={file.path.removeprefix("/app/"): file.content for file in given.files},
        symptom=given.symptom,
        check=check if given.command else None,
    )
