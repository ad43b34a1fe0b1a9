"""Finding the batch and the projects that a command is about."""

import difflib
import itertools
from datetime import datetime
from pathlib import Path

from ...events.errors import BadInput
from ...events.lookups import run_named
from ...events.reader import LOG_NAME, LogReader
from ...events.run import RunStarted
from ...projections.kinds import state_of
from ...projections.state import RunState
from ..inputs.settings import Settings

_NEWEST = "newest-batch"


def new_batch_folder(settings: Settings) -> Path:
    stamp = datetime.now().strftime("%Y%m%d_%H%M%S")
    for number in itertools.count(1):
        folder = settings.working_directory / "projects" / (stamp if number == 1 else f"{stamp}_{number}")
        try:
            folder.mkdir(parents=True)
            return folder
        except FileExistsError as error:
            if not folder.exists():
                raise BadInput(f"cannot make {folder}: {error.strerror}") from error
    raise AssertionError


def mark_newest(settings: Settings, folder: Path) -> None:
    """Makes a batch the default one, even if it was given its own --out."""
    try:
        settings.working_directory.mkdir(parents=True, exist_ok=True)
        (settings.working_directory / _NEWEST).write_text(str(folder.resolve()))
    except OSError:
        pass  # Without the mark, only a convenience is lost.


def find_batch(settings: Settings, given: str | None) -> Path:
    """Returns the log of the batch that was named, or of the newest."""
    projects = settings.working_directory / "projects"
    if given is not None:
        for log in (Path(given) / LOG_NAME, Path(given), projects / given / LOG_NAME):
            if log.is_file():
                return log
        raise BadInput(f"{given} is not a batch: there is no {Path(given) / LOG_NAME}.")
    mark = settings.working_directory / _NEWEST
    marked = [Path(mark.read_text()) / LOG_NAME] if mark.is_file() else []
    for log in [*marked, *sorted(projects.glob(f"*/{LOG_NAME}"), reverse=True)]:
        if log.is_file():
            return log
    raise BadInput(f"there is no batch in {projects} yet. Start one with `heragent run`, or name its folder.")


def find_batch_and_project(
    settings: Settings, batch: str | None, project: str | None
) -> tuple[Path, str | None]:
    """Returns the batch and project that the arguments name.

    A lone argument that is not a batch is a project of the newest batch.
    """
    try:
        return find_batch(settings, batch), project
    except BadInput as error:
        if batch is None or project is not None:
            raise
        try:
            newest = find_batch(settings, None)
            with LogReader(newest) as log:
                select(log, batch)
        except BadInput:
            raise error from None
        return newest, batch


def select(log: LogReader, project: str | None) -> dict[str, str]:
    """Returns project names by run id: all of them, or the one that has this name, folder, task or run id."""
    found = run_named(log, project) if project is not None else None
    starts = ((run_id, next(log.records(run_id)).event) for run_id in ([found] if found else log.run_ids()))
    names = {run_id: start.target.name for run_id, start in starts if isinstance(start, RunStarted)}
    if project is None or found:
        return names
    near = difflib.get_close_matches(project, names.values(), n=1, cutoff=0.4)
    hint = f"Did you mean {near[0]}?" if near else "`heragent status` lists them."
    raise BadInput(f"{log.path.parent} has no project {project!r}. {hint}")


def only_run(log: LogReader, project: str | None) -> RunState:
    names = select(log, project)
    if len(names) != 1:
        some = ", ".join(itertools.islice(names.values(), 5))
        raise BadInput(f"{log.path.parent} holds {len(names)} projects ({some}). Name one.")
    return state_of(log.records(next(iter(names))))
