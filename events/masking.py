"""The one place where secrets are taken out of whatever is about to be stored."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from urllib.parse import quote

LONG_SECRET = 12  # A value of this length is in no text by chance, so it is masked even inside a word.
_SHORTEST_UNUSUAL = 6
_STAND_IN = re.compile(r"dummy|fake|example|placeholder|change_?-?me|not[-_]?(a[-_]?)?(real|secret)", re.I)
_COMMON_WORD = re.compile(
    r"neo4j|test(ing|s)?|pass(word|wd)?|secret|token|api|key|sk|my|user|admin|root|guest|dev|local|ci|none"
    r"|null|empty|unused|default|true|false|yes|no|on|off|foo|bar|x+|postgres(ql)?|mysql|redis|mongo|minio"
    r"|python|sha|base|utf|1234567?8?9?|(?<!\d)\d{1,4}(?!\d)|[-_. ]",
    re.IGNORECASE,
)
# In JSON, in a URL and in coloured output, a word may also start right after an escape.
_WORD_START = rb"(?:(?<![A-Za-z0-9\\])|(?<=\\[nrt\\])|(?<=%[0-9A-F]{2})|(?<=[\[0-9]m))"
_WORD_END = rb"(?![A-Za-z0-9])"


def is_stand_in(value: str) -> bool:
    """Tells whether a value is plainly made up or known to all, such as `postgres` or `dummy-key`."""
    return bool(_STAND_IN.search(value)) or not _COMMON_WORD.sub("", value)


class Masker:
    """A masker replaces each secret with its name in brackets.

    A short secret that could be a word, such as `password`, is in innocent scripts and patches too, and
    masking it there would change a run's result. It is masked after its own variable's name, and by the
    adapter that sends it, in whatever the service says back (see `without`).
    """

    def __init__(self, secrets: Mapping[str, str] | None = None) -> None:
        rules = [rule for name, value in (secrets or {}).items() if value for rule in _rules(name, value)]
        # The longest comes first, in case one secret holds another.
        self._rules = sorted(rules, key=lambda rule: -len(rule[0]))

    def mask(self, data: bytes) -> bytes:
        for secret, pattern, label in self._rules:
            if secret in data:
                data = pattern.sub(rb"\1" + label, data)
        return data

    def mask_text(self, text: str) -> str:
        return self.mask(text.encode(errors="replace")).decode()


def without(secret: str | None, said: str) -> str:
    """Returns what a service said, without the secret that it was sent, however short or common that is."""
    data = said.encode(errors="replace")
    for form in sorted(_forms(secret), key=len, reverse=True) if secret else ():
        data = _pattern(form, _WORD_START).sub(b"[masked]", data)
    return data.decode()


def _rules(name: str, value: str) -> Iterator[tuple[bytes, re.Pattern[bytes], bytes]]:
    is_unusual = (
        len(value) >= _SHORTEST_UNUSUAL
        and not re.fullmatch(r"[\d.]+|(?:[A-Z]?[a-z]+|[A-Z]+)(?:[-_ ][A-Za-z]+)*", value)
        and not is_stand_in(value)
    )
    assignment = re.escape(name.partition(" ")[0].encode()) + rb"""[\\"']*\s*[=:]\s*[\\"']*"""
    for form in _forms(value):
        yield form, _pattern(form, _WORD_START if is_unusual else assignment), f"[{name}]".encode()


def _pattern(form: bytes, before: bytes) -> re.Pattern[bytes]:
    """Returns a pattern for a secret. Its group holds what must stand `before` a short one."""
    if len(form) >= LONG_SECRET:
        return re.compile(b"()" + re.escape(form))
    return re.compile(b"(" + before + b")" + re.escape(form) + _WORD_END)


def _forms(value: str) -> set[bytes]:
    """Returns a secret as it stands in plain text, in JSON, in a URL and in basic authentication."""
    users = ("", "x-access-token:") if len(value) >= LONG_SECRET else ("x-access-token:",)
    encoded = (base64.b64encode(f"{user}{value}".encode()).decode() for user in users)
    forms = {value, json.dumps(value, ensure_ascii=False)[1:-1], quote(value, safe=""), *encoded}
    return {form.encode() for form in forms}
