"""Autoconf projects, with Automake or with a hand-written Makefile.in."""

import re
from collections.abc import Iterator, Sequence

from ......events.values import Source
from .....reading.c_sources import VENDORED, has_cpp, matches
from .....reading.makefiles import makefile_in
from .....reading.repository import Repository
from ...ecosystem import Call
from ...plan import Suite, command
from . import make
from .build import COMPILE, CONFIGURE, JOBS, Build, stated_options, wanted_setting

BOOTSTRAP, BUILD_TESTS = "bootstrap", "build tests"  # Tags.
_BOOTSTRAPS = ("autogen.sh", "bootstrap.sh", "bootstrap", "buildconf", "buildconf.sh")


def read(repo: Repository, recipe: Sequence[Call]) -> Build | None:
    manifest, makefile = repo.first("configure.ac", "configure.in"), makefile_in(repo, "")
    if manifest is None:
        return None
    text = re.sub(r"(?m)(^\s*#|\bdnl\b).*", "", repo.text(manifest))
    files = [path for path in repo.glob("*.am") if not matches(VENDORED, path)]
    harnessed = [path for path in files if re.search(r"(?m)^\s*TESTS\s*\+?=", repo.text(path))]
    hooked = [path for path in files if re.search(r"(?m)^check-local\s*:", repo.text(path))]
    suites = list(make.suites(repo, makefile, recipe)) if makefile else []
    for path in (harnessed or hooked)[:1]:
        source = Source(path=path, line=repo.line_of(path, "TESTS"), note="automake")
        # VERBOSE replays the logs of failed tests, which repairs and users need to see.
        runner = command("make -k check VERBOSE=1")
        suites = [
            Suite(name="make check", source=source, report="auto" if hooked else "automake", runner=runner)
        ]
    project = re.search(r"AC_INIT\(\s*\[?([\w +.-]+)", text)
    options = [*_options(text), "CFLAGS=-O1", *(["CXXFLAGS=-O0"] if has_cpp(repo) else [])]
    options = stated_options(recipe, "configure", r"--(enable|disable|with|without)-.+", options)
    bootstrap = [command(way, tag=BOOTSTRAP) for way in bootstraps(repo)[:1] if way]
    # A check-local hook would run its tests here, as root, and a failure would pass for a broken build.
    tests = [command("make", JOBS, "check TESTS=", tag=BUILD_TESTS)] if harnessed and not hooked else []
    return Build(
        system="autotools",
        manifest=manifest,
        project=project[1] if project else "",
        tools=("autoconf", "automake", "libtool"),
        configure=(*bootstrap, command("./configure", *options, tag=CONFIGURE)),
        compile=(command("make", JOBS, tag=COMPILE), *tests),
        install=(command("make install"),)
        if files or makefile is None or "install" in makefile.rules
        else (),
        suites=tuple(suites),
    )


def bootstraps(repo: Repository) -> list[str]:
    """Ways to get a configure script, best first. The empty one is to use the checkout's."""
    script = repo.first(*_BOOTSTRAPS)
    ways = ["autoreconf -fi"]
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
