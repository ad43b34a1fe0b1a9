import pytest
from heragent.agents.observing.causes import causes_in
from heragent.agents.observing.text import readable
from heragent.agents.setup.proposing.debian.supplying import is_for_the_index
from heragent.agents.setup.proposing.ecosystem import Failure
from heragent.agents.setup.proposing.plan import Plan, Stage, command
from heragent.agents.setup.proposing.rendering import steps_of
from heragent.agents.setup.proposing.repairs import repairs
from heragent.events.values import Cause, Check, Source
from support.trees import repository

PLAN = Plan(stages=(Stage(name="build", why="Makefile", commands=(command("make"),)),))
SUITE = Check(name="suite", kind="unit", command="make test", source=Source())


def repaired(output, files=None, plan=PLAN, index=None, **where):
    """The plan under each repair. `index` is what the distribution's index answers."""
    output = readable(output.encode())
    failure = Failure(output=output, causes=causes_in([output]), **where or {"step": "build"})
    found = repairs(repository(files or {}), plan, failure, index or {}, lambda _: False)
    return list({one.reason: one.plan for one in found}.values())


def names(plan):
    return [package.name for package in plan.packages]


def after(output, files=None, **more):
    return list(map(names, repaired(output, files, **more)))


def sought(output, files=None):
    return [one for one in causes_in([output]) if is_for_the_index(repository(files or {}), PLAN, one)]


@pytest.mark.parametrize(
    ("output", "package"),
    [
        ("a.c:1:10: fatal error: zlib.h: No such file or directory", "zlib1g-dev"),
        ("a.c:1:10: \x1b[01;31m\x1b[Kfatal error: \x1b[m\x1b[Kopenssl/ssl.h: No such file", "libssl-dev"),
        ("/usr/bin/ld: cannot find -lsqlite3: No such file or directory", "libsqlite3-dev"),
        ("ImportError: libGL.so.1: cannot open shared object file: No such file", "libgl1"),
        ('meson.build:3:0: ERROR: Dependency "libxml-2.0" not found, tried pkgconfig', "libxml2-dev"),
        ("CMake Error at x.cmake:2 (message):\n  Could NOT find CURL (missing: A)", "libcurl4-openssl-dev"),
        ("CMake Error at x.cmake:2 (message):\n  Could NOT find BISON (missing: A)", "bison"),
        ("configure.ac:9: error: possibly undefined macro: AX_PTHREAD", "autoconf-archive"),
        ("./configure: line 80: `PKG_CHECK_MODULES(A, a)'", "pkgconf"),
        ("/bin/sh: 1: msgfmt: not found", "gettext"),
        ("/usr/bin/env: ‘python’: No such file or directory", "python-is-python3"),
        ("Error: pg_config executable not found.", "libpq-dev"),
        ("error: command 'gcc' failed: No such file or directory", "build-essential"),
        ("error: linker `cc` not found", "build-essential"),
        ("locale.Error: unsupported locale setting", "locales-all"),
        ("ZoneInfoNotFoundError: 'No time zone found with key Asia/Tokyo'", "tzdata"),
        ("checking for tgetent in -lncurses... no\nconfigure: error: giving up", "libncurses-dev"),
    ],
)
def test_a_message_leads_to_its_package(output, package):
    assert after(output)[0][0] == package
    assert sought(output) == []


@pytest.mark.parametrize(
    ("output", "kind", "name"),
    [
        ("a.c:1:10: fatal error: 'netlink/genl/genl.h' file not found", "header", "netlink/genl/genl.h"),
        ("ImportError: failed to find libmagic.  Check your installation", "shared object", "libmagic"),
        ("Package 'glib-2.0', required by 'virtual:world', not found", "pkg-config module", "glib-2.0"),
        (
            "The system library `alsa` required by crate `alsa-sys` was not found.",
            "pkg-config module",
            "alsa",
        ),
        (
            '  Could not find a package configuration file provided by\n  "yaml-cpp" with',
            "CMake package",
            "yaml-cpp",
        ),
        ("ValueError: Namespace Gst not available", "typelib", "Gst"),
        ("make[1]: makeinfo: No such file or directory", "program", "makeinfo"),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'ffprobe'", "program", "ffprobe"),
        ('exec: "hg": executable file not found in $PATH', "program", "hg"),
        ("Can't locate XML/Parser.pm in @INC (you may need", "Perl module", "XML/Parser.pm"),
        ("CMake Error at x.cmake:2 (message):\n  Could NOT find libz (missing: A)", "CMake package", "libz"),
        ("libfrob.so.3: cannot open shared object file", "shared object", "libfrob.so.3"),
        ("checking for libevent... no\nconfigure: error: libevent is required", "dependency", "libevent"),
    ],
)
def test_what_the_table_lacks_comes_from_the_index_and_is_never_guessed(output, kind, name):
    cause = Cause(kind=kind, name=name)
    assert cause in sought(output)
    assert after(output, index={cause: ["likeliest", "another"]}) == [["likeliest"]]
    assert after(output) == []


@pytest.mark.parametrize(
    "output",
    [
        "FileNotFoundError: [Errno 2] No such file or directory: 'settings'",
        "-- Could NOT find Doxygen (missing: DOXYGEN_EXECUTABLE)\nmake: *** [all] Error 2",
        "a.c:1:10: fatal error: config.h: No such file or directory",
        "a.c:1:10: fatal error: own.h: No such file or directory",
        "configure: error: could not check the file in time",
    ],
)
def test_a_failure_that_no_package_explains_gets_no_repair(output):
    assert after(output, {"src/own.h.in": ""}) == []
    assert [one for one in sought(output, {"src/own.h.in": ""}) if one.kind != "program"] == []


def test_all_that_is_known_to_be_missing_comes_in_one_repair():
    assert after("fatal error: png.h: No such file\nsh: 1: flex: not found")[0] == ["libpng-dev", "flex"]


def test_neither_an_installed_package_nor_the_project_s_own_copy_is_offered():
    output = "fatal error: zstd.h: No such file"
    assert after(output, plan=PLAN.installing(["libzstd-dev"], "CI")) == []
    assert after(output, {"meson.build": "project('zstd', 'c')"}) == []


def test_the_index_can_bring_neither_the_project_s_own_copy_nor_an_order_to_apt():
    index = {Cause(kind="header", name="frob.h"): ["libfrob-dev", "bash-", "$(id)"]}
    assert after("fatal error: frob.h: No such file", {"configure.ac": "AC_INIT([frob])"}, index=index) == []


def test_a_heavy_program_is_installed_only_where_the_run_cannot_go_on_without_it():
    index = {Cause(kind="program", name="pdflatex"): ["texlive-latex-base"]}
    assert after("sh: 1: pdflatex: not found", index=index, check=SUITE) == [["texlive-latex-base"]]
    assert after("sh: 1: pdflatex: not found", index=index, check=SUITE, passed=True) == []


@pytest.mark.parametrize(
    ("output", "order"),
    [
        ("sh: 1: flex: not found", ["base", "build", "packages-for-checks"]),
        ("fatal error: png.h: No such file", ["base", "packages", "build"]),
    ],
)
def test_what_a_check_lacks_comes_after_the_build_unless_it_is_compiled_in(output, order):
    (plan,) = repaired(output, check=SUITE)
    assert [step.name for step in steps_of(plan)] == order


def refused(wanted, output):
    (plan,) = repaired(output, plan=PLAN.installing(wanted, "CI"), step="packages")
    return plan


def test_names_that_apt_does_not_know_are_dropped_or_renamed():
    output = "E: Unable to locate package oddity\nE: Package 'libtiff5-dev' has no installation candidate"
    plan = refused(["jq", "oddity", "libtiff5-dev"], output)
    assert names(plan) == ["jq", "libtiff-dev"]
    assert refused(["oddity"], output) == PLAN


def test_of_two_packages_in_conflict_the_first_stays():
    plan = refused(["one-dev", "two-dev"], " one-dev : Conflicts: two-dev\n two-dev : Conflicts: one-dev")
    assert names(plan) == ["one-dev"]
