"""GitHub's `${{ … }}` expressions, as far as the file can settle them. None stands for an unknown value."""

import json
import re
from typing import Any

from ..repository import items, table
from .jobs import UNKNOWN

MAX_TOKENS = 200
_EXPRESSION = re.compile(r"\$\{\{(.*?)\}\}", re.DOTALL)
_TOKEN = re.compile(r"'(?:[^']|'')*'|[\w.*-]+|&&|\|\||[=!<>]=|\S")
# In these, a name that is not given is empty. Elsewhere it is known only to GitHub.
_WHOLLY_KNOWN = ("matrix", "inputs", "env")


def expanded(value: Any, context: dict[str, Any], depth: int = 1) -> Any:
    """The value with its expressions filled in. `depth` bounds nests of YAML aliases."""
    if isinstance(value, str):
        return _EXPRESSION.sub(lambda found: _text(evaluated(found[1], context)), value)
    if not depth:
        return ""
    if (entries := table(value)) or value == {}:
        return {key: expanded(item, context, depth - 1) for key, item in entries.items()}
    return [expanded(item, context, depth - 1) for item in items(value)]


def may_hold(condition: str, context: dict[str, Any]) -> bool:
    return not condition or _truth(evaluated(condition, context)) is not False


def evaluated(text: str, context: dict[str, Any]) -> Any:
    tokens = _TOKEN.findall(_EXPRESSION.sub(r"\1", text))
    try:
        return _Evaluation(tokens, context).either() if len(tokens) <= MAX_TOKENS else None
    except (IndexError, TypeError, ValueError):
        return None


def _called(function: str, arguments: list[Any]) -> Any:
    texts = [_text(argument) for argument in arguments]
    match function:
        case "contains":
            return any(texts[1].lower() in _text(each).lower() for each in items(arguments[0]))
        case "startswith":
            return texts[0].lower().startswith(texts[1].lower())
        case "endswith":
            return texts[0].lower().endswith(texts[1].lower())
        case "format":
            return re.sub(r"\{(\d)\}", lambda place: texts[int(place[1]) + 1], texts[0])
        case "fromjson":
            return json.loads(texts[0], parse_float=str, parse_int=str)
        case _:
            return False if function in ("failure", "cancelled") else None


def _text(value: object) -> str:
    return UNKNOWN if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _truth(value: object) -> bool | None:
    """Our YAML has only text, so the word "false" is false too."""
    return None if value is None or value == UNKNOWN else bool(value) and value != "false"


class _Evaluation:
    def __init__(self, tokens: list[str], context: dict[str, Any]) -> None:
        self._tokens = tokens
        self._context = context

    def _takes(self, *wanted: str) -> str:
        return self._tokens.pop(0) if self._tokens and self._tokens[0] in wanted else ""

    def either(self) -> Any:
        value = self._both()
        while self._takes("||"):
            other = self._both()
            value = value if _truth(value) or (value is None and not _truth(other)) else other
        return value

    def _both(self) -> Any:
        value = self._comparison()
        while self._takes("&&"):
            other = self._comparison()
            value = other if _truth(value) or (value is None and _truth(other) is False) else value
        return value

    def _comparison(self) -> Any:
        left = self._operand()
        if not (sign := self._takes("==", "!=", "<", ">", "<=", ">=")):
            return left
        sides = _text(left).lower(), _text(self._operand()).lower()
        return (
            None if UNKNOWN.lower() in sides or sign[0] in "<>" else (sides[0] == sides[1]) == (sign == "==")
        )

    def _operand(self) -> Any:
        token = self._tokens.pop(0)
        if token == "!":
            return None if (truth := _truth(self._operand())) is None else not truth
        if token == "(":
            value = self.either()
            self._takes(")")
            return value
        if self._takes("("):
            arguments: list[Any] = []
            while not self._takes(")"):
                arguments.append(self.either())
                self._takes(",")
            return None if None in arguments else _called(token.lower(), arguments)
        if token[0] == "'" or token[0].isdigit() or token in ("true", "false"):
            return token.strip("'")
        *outer, last = token.split(".")
        return table(self._context, *outer).get(last, "" if outer and outer[0] in _WHOLLY_KNOWN else None)
