"""Events to and from their stored form: a stable dotted name, a version and JSON."""

import functools
import importlib
import json
import pkgutil
from collections.abc import Callable
from types import ModuleType
from typing import Any, TypeVar

import msgspec

from .base import Event, Input
from .errors import BadInput

E = TypeVar("E", bound=Event)
Upcaster = Callable[[dict[str, Any]], dict[str, Any]]

_kinds: dict[str, type[Event]] = {}
_upcasters: dict[tuple[str, int], Upcaster] = {}
_retired: set[str] = set()


class Foreign(Input, frozen=True, kw_only=True):
    """This stands for an event of an unregistered type, such as one from another user's agent."""

    name: str
    payload: dict[str, Any]


class Retired(Foreign, frozen=True, kw_only=True):
    """This stands for an event of an earlier release that no longer means anything to a run."""


def named(name: str, version: int = 1) -> Callable[[type[E]], type[E]]:
    """Gives an event class its wire name."""

    def register(kind: type[E]) -> type[E]:
        taken = _kinds.get(name)
        if taken is not None and taken.__qualname__ != kind.__qualname__:
            raise ValueError(f"the event name {name!r} already belongs to {taken.__qualname__}")
        kind.wire_name, kind.wire_version = name, version
        _kinds[name] = kind
        _decoder.cache_clear()
        return kind

    return register


def upcasts(name: str, version: int) -> Callable[[Upcaster], Upcaster]:
    """Registers the function that turns a payload of `version` into one of the next version."""

    def register(upcaster: Upcaster) -> Upcaster:
        _upcasters[name, version] = upcaster
        return upcaster

    return register


def retire(*names: str) -> None:
    _retired.update(names)


def name_of(event: Event) -> str:
    return event.name if isinstance(event, Foreign) else event.wire_name


def import_modules(package: ModuleType) -> list[ModuleType]:
    """Imports a package's modules in name order, so that what they register has a fixed order."""
    names = sorted(found.name for found in pkgutil.iter_modules(package.__path__))
    return [importlib.import_module(f"{package.__name__}.{name}") for name in names]


@functools.cache
def kinds() -> dict[str, type[Event]]:
    """Returns every event class by its wire name."""
    import_modules(importlib.import_module(__name__.rpartition(".")[0]))
    return _kinds


@functools.cache
def _decoder(name: str, version: int) -> Callable[[str | bytes], Event]:
    kind = kinds().get(name)
    if kind is None:
        unknown = Retired if name in _retired else Foreign
        return lambda payload: unknown(name=name, payload=msgspec.json.decode(payload))
    if version == kind.wire_version:
        return msgspec.json.Decoder(kind).decode
    if version > kind.wire_version:
        raise BadInput(
            f"the log holds {name} version {version}, but this HerAgent reads up to version "
            f"{kind.wire_version}. Upgrade HerAgent."
        )

    def upcast(payload: str | bytes) -> Event:
        fields: dict[str, Any] = msgspec.json.decode(payload)
        try:
            for step in range(version, kind.wire_version):
                fields = _upcasters[name, step](fields)
        except (LookupError, TypeError) as error:
            raise ValueError(f"it is no {name} of version {version}") from error
        return msgspec.convert(fields, kind)

    return upcast


def decode(name: str, version: int, payload: str | bytes) -> Event:
    return _decoder(name, version)(payload)


_encode = msgspec.json.Encoder().encode


def encode(event: Event) -> tuple[bytes, bool]:
    """Returns an event's payload, and whether anything had to be replaced to make it."""
    try:
        return _encode(event), False
    except UnicodeEncodeError:
        # File names that are not UTF-8 arrive as lone surrogates, which JSON cannot hold.
        text = json.dumps(msgspec.to_builtins(event), ensure_ascii=False, separators=(",", ":"))
        return text.encode(errors="replace"), True
