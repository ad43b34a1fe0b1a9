"""What a recipe's commands mean to Python: which install, which test, and what they ask for."""

import posixpath
import re
from collections.abc import Iterator
from itertools import pairwise

from ...ecosystem import Call, Role, options_in

_RUNNER = re.compile(r"py\.?test|unittest|nose2|nosetests|django(-admin)?|(\S*/)?(manage|run_?tests?)\.py")
_STARTS_RUNNERS = re.compile(r"(python|pypy)[\d.]*|coverage\d?")
_INSTALLS = re.compile(
    r"(python\S* (-\w+ )*-[A-Za-z]*m )?(pip[\d.]*|pipx|uv|poetry|pdm|pipenv|flit|hatch|maturin)( |$)"
    r"|python\S* (\./)?setup\.py (install|develop|build\w*)"
)
_PUBLISHES = re.compile(r"(uv|poetry|pdm|flit|hatch) (build|publish|check|lock|run)\b")
# After any other option comes its value. To take that for a package would install a stranger's.
_BEFORE_A_PACKAGE = re.compile(
    r"(?!-).*|-[UqvIe]+|-r\S+|--\S+=.*|--no-(?!binary)[\w-]+|--(editable|upgrade|user|pre|quiet|verbose|system"
    r"|(force-)?reinstall|ignore-installed|break-system-packages|prefer-binary|disable-pip-version-check"
    r"|use-pep517|compile(-bytecode)?|isolated|require-hashes|all-extras)"
)


def role_of(call: Call) -> Role | None:
    if runner_of(call) or re.match(r"python\S* setup\.py (py)?test", call.line):
        return "test"
    if _PUBLISHES.match(call.line):
        return "aside"
    return "install" if _INSTALLS.match(call.line) else None


def runner_of(call: Call) -> tuple[str, ...]:
    """Returns a test runner's command, without the `python -m` or `coverage run` in front of it."""
    words = (posixpath.basename(call.words[0]), *call.words[1:])
    if not _STARTS_RUNNERS.fullmatch(words[0]):
        places = [0]
    else:
        places = list(range(1, 1 if {"pip", "install"} & set(words) else len(words)))
    at = next((at for at in places if _RUNNER.fullmatch(words[at])), None)
    if at is None or (re.search("django|manage", words[at]) and "test" not in words[at:]):
        return ()
    return words[at].replace("py.test", "pytest").removeprefix("./"), *words[at + 1 :]


def asked_by(call: Call, folder: str) -> Iterator[str]:
    """Returns what a call installs for `folder`: names, `-r FILE`, `.[extra]`, `--group NAME`."""
    words = (*call.wrappers, *call.words) if call.role == "install" else call.wrappers
    for option in options_in(
        words, "--all-(extras|groups)", "-r|--requirement|-E|--extras?|--group|--with|--only|-d?G"
    ):
        name, _, value = option.partition("=")
        if name in ("-r", "--requirement"):
            yield f"-r {posixpath.relpath(posixpath.join(call.folder, value), folder)}"
        elif name == "--with" and "uv" in words:
            yield value
        elif name in ("-E", "--extra", "--extras", "--all-extras", "--all-groups"):
            yield f".[{value.replace(' ', ',')}]" if value else name
        else:
            yield from (f"--group {group}" for group in value.split(","))
            yield from [f".[{value}]"] * name.endswith("G")  # To PDM, an extra is a group too.
    if call.role == "install" and re.search(
        r"\b(uv sync|(poetry|pdm) (install|sync)|pipenv .*--dev)", call.line
    ):
        yield "--group dev"  # These install it unless they are told not to.
    elif call.role == "install" and re.search(r"\bpip[\d.]* install", call.line):
        rest = call.words[call.words.index("install") :]
        for before, word in pairwise(rest):
            is_value = not _BEFORE_A_PACKAGE.fullmatch(before)
            if (
                word in call.known_words
                and not is_value
                and (not word.startswith("-") or re.match(r"-r\w", word))
            ):
                yield word
