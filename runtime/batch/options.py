"""What the user asks of a batch's runs, and the settings that the log records of it."""

import os
from collections.abc import Mapping
from datetime import date, datetime
from pathlib import Path
from typing import Annotated, Any, Literal, Self, cast

import msgspec
from msgspec.structs import replace

from ...events.errors import BadInput
from ...events.run import RepairMode, RunSettings
from ...events.values import Limits, Step
from ..adapters.models.setup import model_settings
from ..inputs.secrets import refuse_secrets
from ..inputs.settings import Settings
from ..inputs.text import shown

Criterion = Literal["envbench", "repo2run", "installamatic", "executionagent"]
Count = Annotated[int, msgspec.Meta(ge=1, le=100)]


class Options(msgspec.Struct, frozen=True, kw_only=True):
    """A group of options is checked in the same way whether a command or a program gives it."""

    @classmethod
    def among(cls, given: Mapping[str, object]) -> Self:
        """Takes the options of this group from `given`. None stands for an option that was left out."""
        plain = {
            field.name: _plain(given[field.name], isinstance(field.default, tuple))
            for field in msgspec.structs.fields(cls)
            if given.get(field.name) is not None
        }
        for name, value in plain.items():
            try:
                msgspec.convert({name: value}, cls)
            except msgspec.ValidationError as error:
                raise BadInput(f"{name} is not valid: {str(error).partition(' - at ')[0]}.") from None
        return msgspec.convert(plain, cls)


def _plain(value: object, is_list: bool = False) -> object:
    """Returns paths and dates as text, a mapping as NAME=VALUE words, and one item as a list of it."""
    if isinstance(value, Mapping):
        return [f"{name}={item}" for name, item in cast("Mapping[object, object]", value).items()]
    if isinstance(value, list | tuple):
        return [_plain(item) for item in cast("list[object]", value)]
    if isinstance(value, os.PathLike):
        value = os.fspath(cast("os.PathLike[str]", value))
    return [value] if is_list else value.isoformat() if isinstance(value, date) else value


def moment_of(text: str | None) -> datetime | None:
    try:
        return datetime.fromisoformat(text) if text else None
    except ValueError:
        raise BadInput(f"{shown(text or '')} is not a date. Write it like 2024-05-01.") from None


def day_of(text: str | None) -> str | None:
    return str(moment.date()) if (moment := moment_of(text)) else None


class RunOptions(Options, frozen=True, kw_only=True):
    """These options decide what a run does. A batch that exists only compares them with its log."""

    mirror: str | None = None
    dockerfile_template: str | None = None
    image: str | None = None
    model: str | None = None
    repair: RepairMode | None = None
    only: tuple[str, ...] = ()
    as_of: str | None = None
    env: tuple[str, ...] = ()
    test_command: str | None = None
    run_command: str | None = None

    def overrides(self) -> dict[str, Any]:
        """Returns the settings that shape the first plan."""
        return {"only": self.only, "as_of": day_of(self.as_of), "env": self._variables()}

    def _variables(self) -> dict[str, str]:
        if bare := [one for one in self.env if "=" not in one]:
            raise BadInput(f"--env {shown(bare[0])}: write it as NAME=VALUE.")
        env = {name: value for name, _, value in (one.partition("=") for one in self.env)}
        if env:
            # The import is late because it loads a parser of bash.
            from ...agents.judging.integrity.screen import refuse_step

            if reason := refuse_step(Step(name="", layer="toolchain", command="", why="", env=env)):
                raise BadInput(f"--env is refused: {reason}")
        return env

    def without_model(self) -> Self:
        return replace(self, model="none")

    def run_settings(self, settings: Settings, sandbox: str = "docker") -> RunSettings:
        template = None if self.image else self.dockerfile_template
        if template and not Path(template).is_file():
            raise BadInput(f"-t {template}: there is no such file. Give the path of a Dockerfile.")
        asked = RunSettings(
            image=self.image,
            dockerfile=os.path.abspath(template) if template else None,
            limits=Limits(
                seconds=settings.step_seconds,
                memory_mb=settings.memory_mb,
                processes=settings.processes,
                output_bytes=settings.output_bytes,
            ),
            test_seconds=settings.test_seconds,
            check_seconds=settings.check_seconds,
            run_seconds=settings.run_seconds,
            pass_ratio=settings.pass_ratio,
            check_network=settings.check_network,
            check_as_root=settings.check_as_root,
            repair=self.repair or "hybrid",
            max_repairs=settings.max_repairs,
            test_command=self.test_command,
            run_command=self.run_command,
            **self.overrides(),
            model=model_settings(settings, self.model),
            reuse=settings.reuse,
            sandbox=sandbox,
            secrets=tuple(sorted(settings.secrets)),
        )
        return refuse_secrets(asked, settings.secrets)


class SetupOptions(RunOptions, frozen=True, kw_only=True):
    """These are the options of `run`."""

    dataset_file_path: str | None = None
    benchmark: str | None = None
    criterion: Criterion | None = None
    naive: bool = False
    attempts: Count = 1
