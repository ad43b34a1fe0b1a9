"""Going on from any event of a run, with other settings, model or code, or with the user's own script."""

import os
from pathlib import Path
from typing import Annotated, TypeVar

import msgspec
from msgspec.structs import replace

from ...agents.model.prompting import prompt_version
from ...events.errors import BadInput
from ...events.masking import Masker
from ...events.models import ModelSettings
from ...events.reader import LOG_NAME, LogReader
from ...events.run import RunSettings
from ...replay.fork import Prefix
from ..adapters.choosing import Host
from ..batch.finding import only_run
from ..batch.ids import new_id
from ..batch.options import RunOptions
from ..inputs.settings import Settings
from ..inputs.settings_table import TABLE
from ..inputs.text import read_text
from .pending import Pending

S = TypeVar("S", bound=msgspec.Struct)
MAX_SCRIPT_BYTES = 1 << 20


class ForkOptions(RunOptions, frozen=True, kw_only=True):
    at: Annotated[int, msgspec.Meta(ge=1)] | None = None
    script: str | None = None

    @property
    def names_image(self) -> bool:
        return bool(self.image or self.dockerfile_template)


async def fork(
    batch: Path, project: str | None, out: Path | None, host: Host, options: ForkOptions
) -> Pending:
    if any(options.overrides().values()):
        raise BadInput("--only, --as-of and --env shape the first plan, which a fork keeps. Start a new run.")
    if out and (out / LOG_NAME).exists():
        raise BadInput(f"{out} already holds a batch. A fork needs a new folder: give another --out.")
    with LogReader(batch) as log:
        prefix, script = Prefix(log, only_run(log, project).run_id, options.at), options.script
        steps = prefix.steps_from(read_text(Path(script), MAX_SCRIPT_BYTES), script) if script else None
        settings = _settings(prefix.run.settings, host, options)
        parting = prefix.parting(new_id(), settings, steps, options.names_image)
        rows, blobs = prefix.forked(new_id(), parting, Masker(host.settings.secrets))
    rounded = f" ({prefix.rounding})" if prefix.rounding else ""
    changed = ", ".join([*parting.changed, *(["script"] if script else [])]) or "no setting"
    news = f"a fork of {prefix.run.name} after event {prefix.seq}{rounded}\nChanged: {changed}"
    return Pending(host=host, out=out, rows=rows, blobs=blobs, news=news)


def _settings(parent: RunSettings, host: Host, options: ForkOptions) -> RunSettings:
    """Returns the parent's settings, with those that the user has given or set in their place."""
    today = host.settings
    # Only the option changes the model: a key in the environment must not switch paid calls on.
    offered = (options if options.model else options.without_model()).run_settings(today, host.sandbox)
    given = [name for name in ("repair", "test_command", "run_command", "model") if getattr(options, name)]
    given += ["secrets", *(["image", "dockerfile"] if options.names_image else [])]
    kept = replace(
        _with_given(parent, today),
        limits=_with_given(parent.limits, today, seconds="step_seconds"),
        model=parent.model and _same_model(parent.model, today),
        outside_agent=parent.outside_agent and not options.model,
        reuse=parent.reuse,
        sandbox=host.sandbox,
    )
    return replace(kept, **{name: getattr(offered, name) for name in given})


def _same_model(model: ModelSettings, today: Settings) -> ModelSettings:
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
