"""The script: every version of its steps, and the keys that identify each prefix."""

import hashlib
import re
from collections.abc import Iterable, Sequence

import msgspec

from ..events.base import Record
from ..events.planning import ScriptEdited
from ..events.values import LAYERS, Edit, Insert, Remove, Replace, Rewrite, Step
from .stream import Fold, on

Steps = tuple[Step, ...]
# Each step is a layer of an image, and the engine allows 125.
MAX_STEPS = 60
_RELEASE = re.compile(r"# On Debian \d+ \(([a-z]+)\)\.\n")
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)


class Script(Fold):
    def __init__(self) -> None:
        self.versions: list[Steps] = [()]
        self.keys: list[str] = []  # Each step's key covers the script up to and including that step.

    @property
    def version(self) -> int:
        return len(self.versions) - 1

    @property
    def steps(self) -> Steps:
        return self.versions[-1]

    @property
    def key(self) -> str:
        return self.keys[-1] if self.keys else ""

    @on(ScriptEdited)
    def _edit(self, event: ScriptEdited, record: Record) -> None:
        self.versions.append(edited(self.versions[event.version], event.edits))
        self.keys = prefix_keys(self.steps)


def edited(steps: Steps, edits: Iterable[Edit]) -> Steps:
    """Returns the steps after the edits, in layer order. Raises ValueError if an edit does not fit."""
    result = list(steps)
    for edit in edits:
        match edit:
            case Insert(step=step, before=before):
                result.insert(len(result) if before is None else _index(result, before), step)
            case Replace(step=step):
                result[_index(result, step.name)] = step
            case Remove(name=name):
                del result[_index(result, name)]
            case Rewrite(steps=rewritten):
                result = list(rewritten)
    return tuple(sorted(result, key=lambda step: LAYERS.index(step.layer)))


def flaw_of(steps: Steps) -> str | None:
    """Returns the reason, if any, why these steps cannot be a script."""
    if not 0 < len(steps) <= MAX_STEPS:
        return f"a script has 1 to {MAX_STEPS} steps, not {len(steps)}"
    names = [step.name for step in steps]
    for step in steps:
        if names.count(step.name) > 1:
            return f"two steps are named {step.name!r}"
        if ":" in step.name:
            return f"the step name {step.name!r} holds a colon, which only the names of checks do"
        if bad := [name for name in step.env if not _VARIABLE.fullmatch(name)]:
            return f"{bad[0]!r} is not a variable's name"
    return None


def _index(steps: Sequence[Step], name: str) -> int:
    for index, step in enumerate(steps):
        if step.name == name:
            return index
    raise ValueError(f"the script has no step named {name!r}")


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts)).hexdigest()[:32]


def prefix_keys(steps: Iterable[Step]) -> list[str]:
    """Returns the key of the script up to each step.

    A step's comment is no part of its key, so projects share a prefix whatever called for it.
    """
    keys: list[str] = []
    for step in steps:
        keys.append(digest(keys[-1:], step.name, step.layer, step.command, step.env, step.author))
    return keys


def as_step(name: str, command: str, like: Step | None = None) -> Step:
    """Returns a step that runs a loose command."""
    return Step(name=name, layer=like.layer if like else "project", command=command, why="")


def release_of(steps: Steps) -> str:
    """Returns the Debian release that the first step's first line names, or nothing for the default."""
    found = _RELEASE.match(steps[0].command) if steps else None
    return found[1] if found else ""
