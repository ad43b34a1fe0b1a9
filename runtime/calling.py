"""What the functions of the Python API share."""

import functools
import os
from collections.abc import Awaitable, Callable, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, ParamSpec, TypeVar

import anyio

from ..events.errors import BadInput
from .inputs.settings import load_settings
from .inputs.settings_table import TABLE

if TYPE_CHECKING:
    from .adapters.choosing import Host

Place = str | os.PathLike[str]
Arguments = ParamSpec("Arguments")
T = TypeVar("T")


def blocking(work: Callable[Arguments, Awaitable[T]]) -> Callable[Arguments, T]:
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> T:
        return anyio.run(functools.partial(work, *args, **kwargs), backend_options={"use_uvloop": True})

    return functools.update_wrapper(call, work, assigned=("__doc__",))


def host_for(settings: Mapping[str, object], install_engine: bool, pull: bool) -> "Host":
    from .adapters.choosing import Host

    if unknown := sorted(settings.keys() - TABLE.keys()):
        raise BadInput(f"{unknown[0]} is not a setting. docs/settings.md lists them.")
    return Host(
        settings=load_settings(settings, os.environ, Path.cwd()), install_engine=install_engine, pull=pull
    )


def names_of(places: Place | Sequence[Place]) -> list[str]:
    return [os.fspath(one) for one in ([places] if isinstance(places, str | os.PathLike) else places)]
