"""Continue a run from any event, with other settings, model or code, or with your own script."""

import contextlib
import os
from pathlib import Path
from typing import Any, TypeVar

import click
import msgspec
from msgspec.structs import replace

from ....agents.roster import built_in
from ....events.errors import BadInput
from ....events.masking import Masker
from ....events.models import ModelSettings
from ....events.reader import LOG_NAME, LogReader
from ....events.run import RunSettings
from ....replay.fork import Prefix
from ....replay.release import code_version
from ...batch import Batch, new_id
from ...inputs.settings import Settings
from ...inputs.settings_table import TABLE
from ...inputs.text import read_text
from ..batches import find_batch_and_project, mark_newest, new_batch_folder, only_run
from ..console import json_option, run_async, tell
from ..options import Options, course_options, host_from, run_settings_from, wishes_in, work_options
from ..working import work_on

S = TypeVar("S", bound=msgspec.Struct)
MAX_SCRIPT_BYTES = 1 << 20


@click.command()
@click.argument("batch", required=False)
@click.argument("project", required=False)
@click.option("--at", type=click.IntRange(1), metavar="SEQ", help="The last event to keep (the run's end).")
@click.option("--out", type=click.Path(path_type=Path), metavar="DIR", help="The new batch folder.")
@click.option("--script", type=click.Path(path_type=Path), metavar="FILE", help="Your edit of the script.")
@click.option("-g", "--github-token", help="For private repositories; also GITHUB_TOKEN.")
@course_options
@work_options
@json_option
def command(
    batch: str | None,
    project: str | None,
    at: int | None,
    out: Path | None,
    script: Path | None,
    **options: Any,
) -> int:
    """Copy PROJECT's events up to SEQ into a new batch, and go on from there. BATCH is left as it is.

    The parent's settings hold, except those that you give.
    """
    host = host_from(options)
    if any(wishes_in(options).values()):
        raise BadInput("--only, --as-of and --env shape the first plan, which a fork keeps. Start a new run.")
    path, project = find_batch_and_project(host.settings, batch, project)
    if out and (out / LOG_NAME).exists():
        raise BadInput(f"{out} already holds a batch. A fork needs a new folder: give another --out.")
    with LogReader(path) as log:
        prefix = Prefix(log, only_run(log, project).run_id, at)
        parent = prefix.run
        steps = prefix.steps_from(read_text(script, MAX_SCRIPT_BYTES), str(script)) if script else None
        settings = _settings(parent.settings, host.settings, options)
        parting = prefix.parting(new_id(), code_version(), settings, steps, _names_image(options))
        rows, blobs = prefix.forked(new_id(), parting, built_in(), Masker(host.settings.secrets))

    async def fork() -> int:
        with contextlib.closing(Batch(out or new_batch_folder(host.settings), host)) as child:
            await child.writer.append(rows, blobs)
            mark_newest(host.settings, child.folder)
            rounded = f" ({prefix.rounding})" if prefix.rounding else ""
            news = [*parting.changed, *(["script"] if script else [])]
            tell(f"Batch {child.folder}: a fork of {parent.name} after event {prefix.seq}{rounded}")
            tell(f"Changed: {', '.join(news) or 'no setting'}")
            return await work_on(child, options)

    return run_async(fork)


def _names_image(options: Options) -> bool:
    return bool(options["docker_image_name"] or options["dockerfile_template"])


def _settings(parent: RunSettings, today: Settings, options: Options) -> RunSettings:
    # Only the flag changes the model: a key in the environment must not switch paid calls on.
    offered = run_settings_from(today, options | {"model": options["model"] or "none"})
    flags = [name for name in ("repair", "test_command", "run_command", "model", "sandbox") if options[name]]
    flags += ["secrets", *(["image", "dockerfile"] if _names_image(options) else [])]
    kept = replace(
        _with_given(parent, today),
        limits=_with_given(parent.limits, today, seconds="step_seconds"),
        model=parent.model and _same_model(parent.model, today),
        outside_agent=parent.outside_agent and not options["model"],
        reuse=parent.reuse,
    )
    return replace(kept, **{name: getattr(offered, name) for name in flags})


def _same_model(model: ModelSettings, today: Settings) -> ModelSettings:
    from ....agents.setup.proposing.model.prompting import prompt_version

    budget = _with_given(
        model.budget, today, calls="run_max_calls", tokens="run_max_tokens", cost="run_max_cost"
    )
    return replace(_with_given(model, today), budget=budget, prompts=prompt_version())


def _with_given(recorded: S, today: Settings, **spellings: str) -> S:
    """Each field takes the value of the setting of its name, if the user has set that."""
    given: dict[str, object] = {}
    for field in recorded.__struct_fields__:
        if setting := TABLE.get(spellings.get(field, field)):
            value = getattr(today, setting.name)
            if value != setting.default or os.environ.get(setting.variable):
                given[field] = value
    return replace(recorded, **given)
