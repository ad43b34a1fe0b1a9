"""Repairs that any ecosystem may need: Debian packages to add, and names that apt refuses."""

import posixpath
import re
import shlex
from collections.abc import Iterable, Iterator

from ....events.values import Remedy, Remove, Replace
from ...reading.repository import Repository
from ..ecosystem import PACKAGES_STEP, Failure, install_packages, packages_in, packages_step
from .catalogue import Need, guesses, library_called, provider, rows
from .needs import SYMPTOMS, certain_needs, clipped, complaints, mentioned, possible_needs
from .unwanted import is_for_another_job, is_own_copy

MAX_GUESSED_NEEDS = 3
MAX_REASONS = 3

_UNKNOWN = r"Unable to locate package (\S+)|Package '(\S+)' has no installation candidate"
_CONFLICTING = r"(?m)^ (\S+) : (?:Conflicts|Breaks|Depends|PreDepends): |error processing package (\S+)"
_FILE_OF = {
    "header": "*/{}",
    "library": "*/lib{}.*",
    "shared object": "*/{}*",
    "pkg-config module": "*/{}.pc",
    "typelib": "*/{}-*.typelib",
    "Perl module": "*/{}",
}


def remedies(repo: Repository, failure: Failure) -> Iterator[Remedy]:
    if failure.step and failure.step.name == PACKAGES_STEP:
        yield from _for_refused_names(failure)
        return
    if failure.step and failure.passed:
        return  # A build that works is not given every optional library that it looked for.
    messages = dict.fromkeys(test.message for test in failure.tests if test.status != "passed")
    text = clipped("\n".join([failure.output, *messages]))
    certain = [need for need in certain_needs(text) if not _is_in_checkout(repo, need)]
    yield from supply(repo, failure, certain + possible_needs(text))
    for what, pattern, packages in SYMPTOMS:
        if re.search(pattern, text) and (new := _new(repo, failure, packages)):
            yield install_packages(failure, new, f"{what} is missing")
    yield from _guessed(repo, failure, [need for need in certain if not provider(need)])
    if failure.step:
        yield from supply(repo, failure, _named_by_configure(text))
    else:
        lines = complaints("\n".join(messages) if any(messages) else text)
        yield from supply(repo, failure, [need for line in lines for need in mentioned(line, "program")])


def supply(repo: Repository, failure: Failure, needs: Iterable[Need]) -> Iterator[Remedy]:
    """One remedy for all the needs that the tables know, if any of their packages is new."""
    wanted = {package: need for need in needs if (package := provider(need))}
    if new := _new(repo, failure, wanted):
        names = [str(wanted[package]) for package in new]
        reason = "missing " + ", ".join(names[:MAX_REASONS]) + (" and more" if names[MAX_REASONS:] else "")
        yield install_packages(failure, new, reason, _proof(wanted[new[0]]) or f"dpkg -s {new[0]}")


def _guessed(repo: Repository, failure: Failure, needs: list[Need]) -> Iterator[Remedy]:
    for need in needs[:MAX_GUESSED_NEEDS]:
        # In a check, an unknown command is often one that a test makes up on purpose.
        if need.kind != "program" or not failure.passed:
            for package in _new(repo, failure, guesses(need)):
                yield install_packages(failure, [package], f"missing {need}", _proof(need))


def _new(repo: Repository, failure: Failure, packages: Iterable[str]) -> list[str]:
    """A heavy tool is worth its weight only where the run cannot go on without it."""
    present = packages_in(failure.step_named(PACKAGES_STEP))
    return [
        name
        for name in packages
        if name not in present
        and not is_own_copy(repo, name)
        and not (failure.passed and is_for_another_job(name))
    ]


def _proof(need: Need) -> str:
    if need.kind == "program":
        return f"command -v {shlex.quote(need.name)}"
    if need.kind not in _FILE_OF or (need.kind != "header" and provider(need)):
        return ""
    path = shlex.quote(_FILE_OF[need.kind].format(need.name))
    return f'test -n "$(find /usr/include /usr/lib /usr/share -path {path} -print -quit)"'


def _is_in_checkout(repo: Repository, need: Need) -> bool:
    """The project's own header, or one that its build should have made: no package is the answer."""
    if need.kind != "header" or provider(need):
        return False
    name = posixpath.basename(need.name)
    return name == "config.h" or any(posixpath.basename(path).startswith(name) for path in repo.paths)


def _named_by_configure(text: str) -> list[Need]:
    """What a configure script's own error message names, or else the last thing that it looked for."""
    error = re.search(r"(?m)(?:configure: error:|^CMake Error|\bERROR:|^\*\*+ ?Error).*(?:\n.+){0,4}", text)
    if error is None:
        return []
    sought = re.findall(r"(?m)^checking (?:for )?(.*)\.\.\. (?:no|not found)$", text[: error.start()])
    for line in [error[0].replace("-l", " lib"), *(last.replace("-l", " lib") for last in sought[-1:])]:
        if needs := mentioned(line, "library", "program"):
            return needs
    return []


def _for_refused_names(failure: Failure) -> Iterator[Remedy]:
    present = packages_in(failure.step)
    for pattern, fault in ((_UNKNOWN, "Debian has no"), (_CONFLICTING, "apt cannot install")):
        named = {name for groups in re.findall(pattern, failure.output) for name in groups}
        refused = [name for name in present if name in named]
        if pattern == _CONFLICTING:
            refused = refused[-1:]  # Of two that exclude each other, the one named first stays.
        if refused and failure.step:
            kept = [new for name in present for new in (_successors(name) if name in refused else [name])]
            kept = [name for name in kept if name not in refused]
            edit = Replace(step=packages_step(kept, failure.step.why)) if kept else Remove(name=PACKAGES_STEP)
            names = " ".join(refused)
            yield Remedy(key=f"apt:without {names}", reason=f"{fault} {names}", edits=(edit,))


def _successors(name: str) -> list[str]:
    """Another release's libfoo3 or libfoo2-dev is met by this release's development package."""
    library = re.fullmatch(r"(lib.+?)[-\d.]*(t64)?(-dev)?", name)
    successor = library_called(library[1]) if library else None
    return rows("renamed").get(name) or ([successor] if successor else [])
