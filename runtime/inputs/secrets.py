"""Refuses a secret in an option that is stored.

A variable or a command becomes part of the script, which is logged and exported. Masking a secret there
would leave a script that does not do what was certified, so the option is refused before any work.
"""

import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from ...events.errors import BadInput
from ...events.masking import Masker, is_stand_in
from ...events.run import RunSettings
from ..adapters.git.key_files import holds_issued_key
from .text import read_text

MAX_TEMPLATE_BYTES = 1 << 20
_SECRET_NAME = re.compile(
    r"(token|secret|password|passwd|passphrase|credentials?|(api|access|secret|private|license)_?key(_base)?"
    r"|(^|_)(pass|pat|auth|cookie)|_pwd)(_?\d+)?$",
    re.IGNORECASE,
)
_SIGNED_OR_PRIVATE = re.compile(r"\beyJ[\w-]{10,}\.eyJ[\w-]{10,}\.[\w-]{10}|-----BEGIN [A-Z0-9 ]*PRIVATE KEY")
_LOGIN = re.compile(
    r"""://[^\s/:@]*:([^\s/@]+)@|https?://([^\s/:@]{16,})@|\b(?:Bearer|Authorization: *\w+) +([^\s"']+)"""
    r"""|\bcurl\b[^\n|;&]{0,300} (?:-u|--user)[ =]["']?[^\s:]*:([^\s"']+)""",
    re.IGNORECASE,
)
_VALUE = r"""("[^"\n]*"|'[^'\n]*'|[^\s"'&;]+)"""
_ASSIGNMENT = re.compile(rf"(?:(?<![\w-])([\w-]+)=|^[ \t]*ENV[ \t]+(\w+)[ \t]+)(?={_VALUE})", re.I | re.M)
_ARGUMENT = re.compile(rf"""(?:\s--([\w-]+)[ \t]+(?!-)|["']([\w-]+): *)(?={_VALUE})""")


def refuse_secrets(asked: RunSettings, configured: Mapping[str, str]) -> RunSettings:
    """Returns the run's settings as they are, if none of them holds a secret."""
    for name, value in asked.env.items():
        if is_secret(name, value) or (value in configured.values() and not is_stand_in(value)):
            raise _refusal(f"--env {name}", "its value")
        refuse_secret(f"--env {name}", value, configured)
    refuse_secret("--test-command", asked.test_command or "", configured)
    refuse_secret("--run-command", asked.run_command or "", configured)
    if asked.dockerfile:
        lines = read_text(Path(asked.dockerfile), MAX_TEMPLATE_BYTES).split("\n")
        instructions = "\n".join(line for line in lines if not line.lstrip().startswith("#"))
        refuse_secret(f"-t {asked.dockerfile}", instructions, configured)
    return asked


def refuse_secret(option: str, text: str, configured: Mapping[str, str] | None = None) -> None:
    """Raises `BadInput`, which never shows the value, if an option's text holds a secret."""
    if text and (found := next(_secrets_in(text, configured or {}), None)):
        raise _refusal(option, found)


def is_secret(name: str, value: str) -> bool:
    """Tells whether a variable's name calls it a secret, and its value could really be one."""
    name = name.replace("-", "_")
    is_named = _SECRET_NAME.search(name) or (re.search(r"(?i)(^|_)key$", name) and _is_random(value, 16))
    return bool(is_named) and _could_be_real(value)


def _secrets_in(text: str, configured: Mapping[str, str]) -> Iterator[str]:
    """Yields a description of each secret in a text."""
    # The user's shell may have put the value of any of its variables there.
    own = {name: value for name, value in os.environ.items() if is_secret(name, value)}
    for name, value in (*configured.items(), *own.items()):
        if Masker({name: value}).mask_text(text) != text.encode(errors="replace").decode():
            yield f"the value of {name} in it"
    if _SIGNED_OR_PRIVATE.search(text) or holds_issued_key(text):
        yield "a key in it"
    if any(_could_be_real("".join(groups)) for groups in _LOGIN.findall(text)):
        yield "a login in it"
    for assigned, declared, value in _ASSIGNMENT.findall(text):
        if is_secret(assigned or declared, value.strip("\"'")):
            yield f"the value of {assigned or declared}"
    for flag, header, value in _ARGUMENT.findall(text):
        # The word after a flag may be no value of that flag at all, so it must look like a secret too.
        if is_secret(flag or header, value.strip("\"'")) and _is_random(value, 6):
            yield f"the value of {flag or header}"


def _could_be_real(value: str) -> bool:
    """Tells a value from a stand-in, a path, and what the container's shell will work out."""
    return not (is_stand_in(value) or re.fullmatch(r"(~|\.{0,2})(/[\w.-]+)+/?|\$[({A-Z_].*|`.*", value))


def _is_random(value: str, length: int) -> bool:
    return len(value) >= length and bool(re.search(r"[A-Za-z]\d+[A-Za-z]|[A-Za-z]\d+$|\d{3}[A-Za-z]", value))


def _refusal(option: str, found: str) -> BadInput:
    return BadInput(
        f"{option} is refused: {found} looks like a secret, and would be stored in the log, the script or "
        "an export. Leave it out. If the project only needs some value, give one with `dummy` in it."
    )
