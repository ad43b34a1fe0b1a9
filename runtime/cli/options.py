"""The options that several commands share, and what they mean."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, TypeVar

import click

from ...events.errors import BadInput
from ...events.run import RunSettings
from ...events.values import LEVELS, Limits, Step
from ..adapters.choosing import Host
from ..adapters.cluster.connection import check_cluster_settings
from ..adapters.models.setup import model_settings
from ..inputs.secrets import refuse_secrets
from ..inputs.settings import Settings
from ..inputs.text import shown
from .console import settings_from, tell

F = TypeVar("F", bound=Callable[..., Any])
Options = dict[str, Any]
DAY = click.DateTime(["%Y-%m-%d", "%Y-%m-%dT%H:%M:%S", "%Y-%m-%dT%H:%M:%S%z"])


def _together(options: Sequence[Callable[[F], F]]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def source_options(command: F) -> F:
    return _together(
        [
            click.option("-g", "--github-token", help="For private repositories; also GITHUB_TOKEN."),
            click.option(
                "--mirror",
                metavar="TEMPLATE",
                help="Clone owner/repo from this URL or path, with {owner} and {repo}.",
            ),
        ]
    )(command)


def engine_options(command: F) -> F:
    return _together(
        [
            click.option(
                "--install-engine",
                is_flag=True,
                help="Install a container engine from the system's packages if there is none.",
            ),
            click.option("--no-pull", is_flag=True, help="Never contact an image registry."),
        ]
    )(command)


def work_options(command: F) -> F:
    return _together(
        [
            click.option(
                "-w",
                "--max-workers",
                type=click.IntRange(1),
                help="Projects at work at once (two for each core, and at most one for each 4 GB).",
            ),
            click.option(
                "--require",
                type=click.Choice(["none", *LEVELS], case_sensitive=False),
                help="Exit 1 if a project's own set-up ends below this level (installable).",
            ),
            click.option(
                "--cluster", metavar="ADDRESS", help="Run containers on the workers of this Dask scheduler."
            ),
            click.option(
                "--sandbox",
                type=click.Choice(["docker", "local"]),
                help="`local` needs no Docker, and does not isolate this machine.",
            ),
            click.option("--keep", is_flag=True, help="Leave the final container running, and print its id."),
        ]
    )(engine_options(command))


def course_options(command: F) -> F:
    """Those that decide a run's course, and so are recorded in its log."""
    return _together(
        [
            click.option(
                "-t",
                "--dockerfile-template",
                metavar="FILE",
                help="Build the base image from this Dockerfile.",
            ),
            click.option("-i", "--docker-image-name", metavar="IMAGE", help="The base image; beats -t."),
            click.option("--model", metavar="NAME", help="The model, or `none` for rules alone."),
            click.option(
                "--repair",
                type=click.Choice(["hybrid", "single", "whole", "none"]),
                help="How scripts are repaired (hybrid).",
            ),
            click.option(
                "--only", metavar="PATH", multiple=True, help="Run only the tests of this file or folder."
            ),
            click.option(
                "--as-of",
                type=DAY,
                metavar="DATE",
                help="Take tools and dependencies of this day, not the commit's.",
            ),
            click.option(
                "-e",
                "--env",
                metavar="NAME=VALUE",
                multiple=True,
                help="A variable for the set-up and the checks.",
            ),
            click.option("--no-reuse", is_flag=True, help="Ignore what a model found for other commits."),
            click.option(
                "--test-command", metavar="COMMAND", help="Your own test command, judged by the same rules."
            ),
            click.option(
                "--run-command", metavar="COMMAND", help="Your own Runnable check, judged by the same rules."
            ),
        ]
    )(command)


def task_options(command: F) -> F:
    return _together(
        [
            click.option(
                "--repeats", type=click.IntRange(1, 100), default=3, help="Rounds that must all agree (3)."
            ),
            click.option("--touched", is_flag=True, help="Run only the tests that each fix touches."),
        ]
    )(command)


def host_from(options: Options) -> Host:
    settings = settings_from(github_token=options.get("github_token"), max_workers=options.get("max_workers"))
    if cluster := options.get("cluster"):
        check_cluster_settings(cluster, settings)
    sandbox = options.get("sandbox") or "docker"
    if sum(map(bool, (cluster, options.get("keep"), sandbox == "local"))) > 1:
        raise BadInput("--cluster, --keep and --sandbox local do not go together. Give one of them.")
    return Host(
        sandbox=sandbox,
        cluster=cluster,
        settings=settings,
        install_engine=options.get("install_engine", False),
        pull=not options.get("no_pull", False),
        notify=tell,
    )


def run_settings_from(settings: Settings, options: Options) -> RunSettings:
    image, template = options.get("docker_image_name"), options.get("dockerfile_template")
    if template and not image and not Path(template).is_file():
        raise BadInput(f"-t {template}: there is no such file. Give the path of a Dockerfile.")
    asked = RunSettings(
        image=image,
        dockerfile=os.path.abspath(template) if template and not image else None,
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
        repair=options.get("repair") or "hybrid",
        max_repairs=settings.max_repairs,
        test_command=options.get("test_command"),
        run_command=options.get("run_command"),
        **wishes_in(options),
        model=model_settings(settings, options.get("model")),
        reuse=settings.reuse and not options.get("no_reuse"),
        sandbox=options.get("sandbox") or "docker",
        secrets=tuple(sorted(settings.secrets)),
    )
    return refuse_secrets(asked, settings.secrets)


def wishes_in(options: Options) -> Options:
    """The settings that shape the first plan."""
    return {
        "only": tuple(options.get("only") or ()),
        "as_of": (day := options.get("as_of")) and str(day.date()),
        "env": _variables(options.get("env") or ()),
    }


def _variables(given: Sequence[str]) -> dict[str, str]:
    if bare := [one for one in given if "=" not in one]:
        raise BadInput(f"--env {shown(bare[0])}: write it as NAME=VALUE.")
    env = {name: value for name, _, value in (one.partition("=") for one in given)}
    if env:
        from ...agents.judging.integrity.screen import refuse_step  # It loads a parser of bash.

        if reason := refuse_step(Step(name="", layer="toolchain", command="", why="", env=env)):
            raise BadInput(f"--env is refused: {reason}")
    return env
