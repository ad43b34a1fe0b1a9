"""Autoconf projects, with Automake or with a hand-written Makefile.in."""

import posixpath
import re
import shlex
from collections.abc import Iterator

from .....events.values import Check, Source
from ....reading.c_sources import NOT_OWN, has_cpp, joined, matches
from ....reading.makefiles import Makefile, makefile_in
from ....reading.repository import Repository
from ...debian.catalogue import Need, provider
from . import make
from .build import JOBS, Build, EndToEnd, Target, command_line, is_plain, wanted_setting
from .dependencies import is_test_framework
from .end_to_end import MAX_TESTS, drives

AUTORECONF = "autoreconf -fi"
BUILD_TESTS = f"make {JOBS} check TESTS="
_BOOTSTRAPS = ("autogen.sh", "bootstrap.sh", "bootstrap", "buildconf", "buildconf.sh")
_LOOKS_FOR = re.compile(r"(?m)^([ \t]*)(PKG_CHECK_MODULES|AC_CHECK_LIB|AC_CHECK_HEADERS?)\(")
_PRIMARY = re.compile(r"(\w+)_(PROGRAMS|LTLIBRARIES|LIBRARIES)")


def read(repo: Repository) -> Build | None:
    manifest, makefile = repo.first("configure.ac", "configure.in"), makefile_in(repo, "")
    if manifest is None:
        return None
    text = re.sub(r"(?m)(^\s*#|\bdnl\b).*", "", repo.text(manifest))
    files = list(_automake_files(repo, "", True, set()))
    targets = tuple(target for file, sure in files for target in _targets(repo, file, sure))
    if makefile and not files:
        targets = _targets_by_hand(repo, makefile)
    harnessed = [file for file, _ in files if "TESTS" in file.variables]
    hooked = [file for file, _ in files if "check-local" in file.rules]
    suites = list(make.suites(repo, makefile)) if makefile else []
    if harnessed or hooked:
        first = (harnessed or hooked)[0].path
        source = Source(path=first, line=repo.line_of(first, "TESTS"), note="automake")
        # VERBOSE replays the logs of failed tests, which remedies and users need to see.
        suites = [
            Check(
                name="make check",
                kind="unit",
                command="make -k check VERBOSE=1",
                report="auto" if hooked else "automake",
                source=source,
            )
        ]
    end_to_end = [
        *_end_to_end(repo, harnessed, targets),
        *(make.end_to_end(repo, makefile, targets) if makefile and not harnessed else ()),
    ]
    project = re.search(r"AC_INIT\(\s*\[?([\w +.-]+)", text)
    options = [*_options(text), "CFLAGS=-O1", *(["CXXFLAGS=-O0"] if has_cpp(repo) else [])]
    return Build(
        system="autotools",
        manifest=manifest,
        project=project[1] if project else "",
        tools=("autoconf", "automake", "libtool"),
        needs=(*_needs(text), *_macros(repo, text)),
        configure="\n".join([*bootstraps(repo)[:1], command_line("./configure", options)]).lstrip("\n"),
        # A check-local hook would run its tests here, as root, and a failure would pass for a broken build.
        compile="\n".join([f"make {JOBS}", *([BUILD_TESTS] if harnessed and not hooked else [])]),
        install="make install" if files or makefile is None or "install" in makefile.rules else "",
        targets=targets,
        suites=tuple(suites),
        end_to_end=tuple(end_to_end),
    )


def bootstraps(repo: Repository) -> list[str]:
    """Ways to get a configure script, best first. The empty one is to use the checkout's."""
    script = repo.first(*_BOOTSTRAPS)
    ways = [AUTORECONF]
    if script:
        text = repo.text(script)
        own = f"{'NOCONFIGURE=1 ' if 'NOCONFIGURE' in text else ''}bash ./{script}"
        configures = re.search(r"(?m)^\s*(exec )?\S*/configure\"? ", text) and "NOCONFIGURE" not in text
        ways.insert(1 if configures and repo.has("Makefile.am") else 0, own)
    return ["", *ways] if repo.has("configure") else ways


def _options(text: str) -> Iterator[str]:
    for name in dict.fromkeys(re.findall(r"AC_ARG_ENABLE\(\s*\[?([\w-]+)", text)):
        wanted, spelt = wanted_setting(name), name.replace("_", "-")
        if wanted is not None and f"--{'disable' if wanted else 'enable'}-{spelt}" not in text:
            yield f"--{'enable' if wanted else 'disable'}-{spelt}"


def _needs(text: str) -> Iterator[Need]:
    """What configure stops without, and test frameworks."""
    for call in _LOOKS_FOR.finditer(text):
        arguments = _arguments(text, call.end())
        if call[2] == "PKG_CHECK_MODULES":
            needs = [
                Need("pkg-config module", name)
                for name in re.findall(r"(?<![$\w.])[a-z][\w.+-]*", "".join(arguments[1:2]), re.I)
            ]
        else:
            needs = [
                Need("library" if call[2] == "AC_CHECK_LIB" else "header", name)
                for name in arguments[0].split()
            ]
        is_fatal = "AC_MSG_ERROR" in arguments[-1] or (call[2] == "PKG_CHECK_MODULES" and len(arguments) < 4)
        yield from (need for need in needs if (is_fatal and not call[1]) or is_test_framework(provider(need)))


def _arguments(text: str, start: int) -> list[str]:
    arguments, depth = [""], 0
    for character in text[start : start + 4000]:
        depth += (character in "([") - (character in ")]")
        if depth < 0:
            break
        if character == "," and depth == 0:
            arguments.append("")
        elif character not in "[]":
            arguments[-1] += character
    return arguments


def _macros(repo: Repository, text: str) -> Iterator[Need]:
    own = text + "".join(map(repo.text, repo.glob("*.m4")))
    defined = set(re.findall(r"(?:AC_DEFUN\w*|AU_ALIAS|m4_define)\(\s*\[?(\w+)", own))
    used = dict.fromkeys(re.findall(r"(?m)^[A-Z]{2,}_[A-Z_\d]+\b(?!=)", text))
    yield from (Need("m4 macro", name) for name in used if name not in defined or "GETTEXT" in name)


def _automake_files(
    repo: Repository, folder: str, sure: bool, seen: set[str]
) -> Iterator[tuple[Makefile, bool]]:
    makefile = makefile_in(repo, folder)
    if makefile and makefile.path.endswith(".am") and folder not in seen:
        seen.add(folder)
        yield makefile, sure
        for below in makefile.words("SUBDIRS"):
            yield from _automake_files(
                repo, joined(folder, below), sure and below in makefile.words("SUBDIRS", True), seen
            )


def _targets(repo: Repository, makefile: Makefile, sure: bool) -> Iterator[Target]:
    for variable in makefile.variables:
        primary = _PRIMARY.fullmatch(variable)
        if primary is None or primary[1] in ("check", "EXTRA"):
            continue
        source = Source(path=makefile.path, line=repo.line_of(makefile.path, variable), note="automake")
        for path in makefile.words(variable):
            is_program, installed = primary[2] == "PROGRAMS", primary[1] in ("bin", "sbin", "lib")
            name = (
                posixpath.basename(path)
                if is_program
                else re.sub(r"^lib|\.l?a$", "", posixpath.basename(path))
            )
            if is_plain(name) and (installed or not matches(NOT_OWN, joined(makefile.folder, path))):
                certain = sure and path in makefile.words(variable, True)
                yield Target(
                    kind="program" if is_program else "library",
                    name=name,
                    source=source,
                    installed=installed,
                    certain=certain,
                )


def _targets_by_hand(repo: Repository, makefile: Makefile) -> tuple[Target, ...]:
    """A Makefile.in often borrows Automake's variable names."""
    return tuple(_targets(repo, makefile, True)) or make.targets(repo, makefile)


def _end_to_end(repo: Repository, files: list[Makefile], targets: tuple[Target, ...]) -> Iterator[EndToEnd]:
    for program in (target.name for target in targets if target.kind == "program" and target.installed):
        for file in files:
            if tests := [
                test for test in file.words("TESTS") if drives(repo, joined(file.folder, test), program)
            ]:
                # check-TESTS, unlike check, stays out of the folders below, which lack these tests.
                chosen = shlex.quote(" ".join(tests[:MAX_TESTS]))
                command = f"{make.make_in(file.folder)} check-TESTS TESTS={chosen}"
                source = Source(path=joined(file.folder, tests[0]), note="automake")
                yield EndToEnd(program=program, command=command, report="automake", source=source)
                break
