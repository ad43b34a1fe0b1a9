"""Whether a batch would go on as it began: with the same image, model, checks and files."""

import os
from collections.abc import Iterator, Sequence

import msgspec

from ...agents.ports.source import Sources
from ...events.errors import BadInput, InfrastructureError
from ...events.masking import Masker
from ...events.models import Model
from ...events.run import RunSettings
from ...projections.state import RunState
from ..inputs.settings import Settings
from ..inputs.text import shown
from .options import RunOptions, SetupOptions


def differences(runs: Sequence[RunState], settings: Settings, options: RunOptions) -> list[str]:
    """Returns what is asked for now and is not what the log records. What is left unsaid never differs."""
    # A run that has its image knows it by name and id, even if the batch asked only for the default.
    images = {name for run in runs if run.image for name in (run.image.name, run.image.id)}
    masker = Masker(settings.secrets)  # The log holds a command only with its secrets masked.
    found: list[str] = []
    for run in runs:
        found += [*_in_flags(run, options, images, masker), *_in_models(run, settings, options.model)]
    return list(dict.fromkeys(found))


def _in_flags(run: RunState, options: RunOptions, images: set[str], masker: Masker) -> Iterator[str]:
    was, image = run.settings, options.image
    base = was.image or was.dockerfile or "the default image"
    if image and image != was.image and image not in images:
        yield f"-i asks for the image {image}, but this batch began with {base}."
    template = options.dockerfile_template
    if template and not image and os.path.abspath(template) != was.dockerfile:
        yield f"-t asks for the image of {template}, but this batch began with {base}."
    mirror = options.mirror
    if mirror and run.target.mirror not in (mirror, os.path.abspath(os.path.expanduser(mirror))):
        began = run.target.mirror or "no mirror"
        yield f"--mirror asks for {shown(mirror)}, but this batch began with {began}."
    yield from (
        f"--{name.replace('_', '-')} differs from what this batch began with."
        for name, asked in options.overrides().items()
        if asked and masker.mask(msgspec.json.encode(asked)) != msgspec.json.encode(getattr(was, name))
    )
    if isinstance(options, SetupOptions) and options.naive and not was.naive:
        yield "--naive asks for the baseline, but this batch began without it."
    for name in ("repair", "test_command", "run_command", "criterion"):
        asked, recorded = masker.mask_text(getattr(options, name, None) or ""), getattr(was, name)
        if asked and asked != recorded:
            began = repr(recorded) if recorded else "none"
            yield f"--{name.replace('_', '-')} asks for {asked!r}, but this batch began with {began}."


def _in_models(run: RunState, settings: Settings, flag: str | None) -> Iterator[str]:
    was = run.settings.model
    if was is None:
        # A key or a model in the environment may be meant for other batches.
        if flag and flag.lower() != "none":
            yield f"--model asks for {flag}, but this batch began with rules alone."
        return
    if flag and not _is_called(was.advanced, flag):
        yield f"--model asks for {flag}, but this batch began with {was.advanced.name}."
    if run.finished:
        return
    if (
        not flag
        and (name := settings.advanced_model or settings.base_model)
        and not _is_called(was.advanced, name)
    ):
        variable = "PROMETHEUS_ADVANCED_MODEL" if settings.advanced_model else "PROMETHEUS_BASE_MODEL"
        yield (
            f"{variable} names {name}, but this batch began with {was.advanced.name}. "
            f"To keep to that, pass --model {was.advanced.name}."
        )


def _is_called(model: Model, name: str) -> bool:
    return name in (model.name, f"{model.provider}:{model.name}")


def settings_without_effect(run: RunState, settings: Settings) -> list[str]:
    """Returns the recorded limits for which the user has now set other values."""
    now, default = _flat(RunOptions().without_model().run_settings(settings)), _flat(RunSettings())
    return [
        f"{name}={value}"
        for name, value in _flat(run.settings).items()
        if name not in ("secrets", "reuse") and now[name] not in (value, default[name])
    ]


def _flat(settings: RunSettings) -> dict[str, object]:
    fields = msgspec.structs.asdict(settings)
    limits = msgspec.structs.asdict(fields.pop("limits"))
    return fields | {"step_seconds": limits.pop("seconds")} | limits


async def lost_checkouts(runs: Sequence[RunState], sources: Sources) -> dict[str, str]:
    """Returns by run id why a run's files cannot be had. Left to a worker, that would end it for good."""
    lost: dict[str, str] = {}
    for run in runs:
        if run.checkout and not run.finished:
            try:
                await sources.open(run.target, run.checkout)
            except InfrastructureError:
                continue  # The fault may pass. If it does not, it suspends that run alone.
            except BadInput as error:
                began = f"commit {run.checkout.commit}" if run.checkout.commit else "a copy of its folder"
                lost[run.run_id] = f"{run.name} began with {began}, which can no longer be had. {error}"
    return lost
