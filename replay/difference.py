"""Where two events first differ, in words."""

import difflib
import json
from collections.abc import Collection
from typing import Any, cast

import msgspec

from ..events.base import Event
from ..events.wire import name_of

_MAX_LINES = 24
_MAX_CHARACTERS = 300
_ABSENT = "(absent)"


class Difference(msgspec.Struct, frozen=True):
    field: str  # This is a path into the payload, such as `check.command`, or else `type`.
    left: Any
    right: Any

    def lines(self, left_label: str, right_label: str) -> list[str]:
        left, right = self.left, self.right
        if isinstance(left, str) and isinstance(right, str) and "\n" in left.strip() + right.strip():
            changes = changed_lines(left, right)[:_MAX_LINES]
            return [f"{self.field} (- {left_label}, + {right_label}):", *(f"  {line}" for line in changes)]
        width = max(len(left_label), len(right_label)) + 1
        return [
            f"{self.field}:",
            f"  {left_label + ':':<{width}} {_brief(left)}",
            f"  {right_label + ':':<{width}} {_brief(right)}",
        ]


def difference(left: Event, right: Event, ignoring: Collection[str] = ()) -> Difference | None:
    """Returns how two events differ, or None if they are the same but for the ignored fields at any depth."""
    if left == right:
        return None
    if name_of(left) != name_of(right):
        return Difference("type", name_of(left), name_of(right))
    return first_difference(msgspec.to_builtins(left), msgspec.to_builtins(right), ignoring)


def first_difference(left: Any, right: Any, ignoring: Collection[str], path: str = "") -> Difference | None:
    left_parts, right_parts = _parts(left), _parts(right)
    if left_parts is None or right_parts is None:
        return None if left == right else Difference(path.lstrip("."), left, right)
    for key in left_parts | right_parts:
        if key not in ignoring:
            inner = f"{path}[{key}]" if isinstance(key, int) else f"{path}.{key}"
            pair = left_parts.get(key, _ABSENT), right_parts.get(key, _ABSENT)
            if found := first_difference(*pair, ignoring, inner):
                return found
    return None


def changed_lines(old: str, new: str, context: int = 2) -> list[str]:
    """Returns a unified diff without its file names."""
    return list(difflib.unified_diff(old.split("\n"), new.split("\n"), lineterm="", n=context))[2:]


def _parts(value: object) -> dict[Any, Any] | None:
    if isinstance(value, list | tuple):
        return dict(enumerate(cast("list[Any]", value)))
    return cast("dict[Any, Any]", value) if isinstance(value, dict) else None


def _brief(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _MAX_CHARACTERS else f"{text[: _MAX_CHARACTERS - 3]}..."
