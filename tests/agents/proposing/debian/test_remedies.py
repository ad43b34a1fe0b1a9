import pytest
from heragent.agents.proposing.debian.remedies import remedies
from heragent.agents.proposing.ecosystem import Failure, packages_in, packages_step
from heragent.events import values
from support.trees import repository

BUILD = values.Step(name="build", layer="project", command="make", why="Makefile")
SUITE = values.Check(name="suite", kind="unit", command="make test", source=values.Source())


def offered(failure, files=None):
    return [packages_in(remedy.edits[0].step) for remedy in remedies(repository(files or {}), failure)]


def after(output, files=None):
    return offered(Failure(steps=(BUILD,), step=BUILD, output=output), files)


def after_skip(message):
    tests = (values.TestResult(id="one", status="skipped", message=message),)
    return offered(Failure(steps=(BUILD,), check=SUITE, passed=True, output="", tests=tests))


@pytest.mark.parametrize(
    ("output", "package"),
    [
        ("a.c:1:10: fatal error: zlib.h: No such file or directory", "zlib1g-dev"),
        ("a.c:1:10: \x1b[01;31m\x1b[Kfatal error: \x1b[m\x1b[Kopenssl/ssl.h: No such file", "libssl-dev"),
        ("a.c:1:10: fatal error: 'netlink/genl/genl.h' file not found", "libnl-genl-3-dev"),
        ("/usr/bin/ld: cannot find -lsqlite3: No such file or directory", "libsqlite3-dev"),
        ("ImportError: libGL.so.1: cannot open shared object file: No such file", "libgl1"),
        ("ImportError: failed to find libmagic.  Check your installation", "libmagic-dev"),
        ("Package 'glib-2.0', required by 'virtual:world', not found", "libglib2.0-dev"),
        ('meson.build:3:0: ERROR: Dependency "libxml-2.0" not found, tried pkgconfig', "libxml2-dev"),
        ("The system library `alsa` required by crate `alsa-sys` was not found.", "libasound2-dev"),
        ("CMake Error at x.cmake:2 (message):\n  Could NOT find CURL (missing: A)", "libcurl4-openssl-dev"),
        ("CMake Error at x.cmake:2 (message):\n  Could NOT find BISON (missing: A)", "bison"),
        ('  Could not find a package configuration file provided by\n  "yaml-cpp" with', "libyaml-cpp-dev"),
        ("configure.ac:9: error: possibly undefined macro: AX_PTHREAD", "autoconf-archive"),
        ("./configure: line 80: `PKG_CHECK_MODULES(A, a)'", "pkgconf"),
        ("ValueError: Namespace Gst not available", "gir1.2-gstreamer-1.0"),
        ("/bin/sh: 1: msgfmt: not found", "gettext"),
        ("make[1]: makeinfo: No such file or directory", "texinfo"),
        ("/usr/bin/env: ‘python’: No such file or directory", "python-is-python3"),
        ("FileNotFoundError: [Errno 2] No such file or directory: 'ffprobe'", "ffmpeg"),
        ("Error: pg_config executable not found.", "libpq-dev"),
        ("error: command 'gcc' failed: No such file or directory", "build-essential"),
        ("error: linker `cc` not found", "build-essential"),
        ('exec: "hg": executable file not found in $PATH', "mercurial"),
        ("Can't locate XML/Parser.pm in @INC (you may need", "libxml-parser-perl"),
        ("locale.Error: unsupported locale setting", "locales-all"),
        ("ZoneInfoNotFoundError: 'No time zone found with key Asia/Tokyo'", "tzdata"),
        ("checking if it is new enough... configure: error: GnuTLS is too old", "libgnutls28-dev"),
        ("configure: error: libevent is required to build this", "libevent-dev"),
        ("checking for tgetent in -lncurses... no\nconfigure: error: giving up", "libncurses-dev"),
    ],
)
def test_a_message_leads_to_its_package(output, package):
    assert after(output)[0][0] == package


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
def test_a_failure_that_no_package_explains_gets_no_remedy(output):
    assert after(output, {"src/own.h.in": ""}) == []


def test_all_that_is_known_to_be_missing_comes_in_one_remedy():
    assert after("fatal error: png.h: No such file\nsh: 1: flex: not found") == [["libpng-dev", "flex"]]


def test_an_unknown_name_is_guessed_by_convention_and_each_guess_must_prove_itself():
    failure = Failure(steps=(BUILD,), step=BUILD, output="fatal error: frob2/api.h: No such file")
    guessed = list(remedies(repository({}), failure))
    assert [remedy.trial.split()[-1] for remedy in guessed] == ["libfrob2-dev", "libfrob-dev", "frob2-dev"]
    assert all("*/frob2/api.h" in remedy.proof for remedy in guessed)
    assert after("libfrob.so.3: cannot open shared object file")[0] == ["libfrob3"]


def test_neither_an_installed_package_nor_the_project_s_own_copy_is_offered():
    output = "fatal error: zstd.h: No such file"
    assert (
        offered(Failure(steps=(packages_step(["libzstd-dev"], ""), BUILD), step=BUILD, output=output)) == []
    )
    assert after(output, {"meson.build": "project('zstd', 'c')"}) == []


def test_tests_skipped_for_want_of_a_program_get_it_unless_it_is_heavy():
    assert after_skip("requires tmux") == [["tmux"]]
    assert after_skip("FFmpeg is not installed") == [["ffmpeg"]]
    assert after_skip("needs pdflatex") == []
    assert after_skip("needs more time than a file check should") == []


def refused(names, output):
    step = packages_step(names, "CI")
    return [
        remedy.edits[0]
        for remedy in remedies(repository({}), Failure(steps=(step,), step=step, output=output))
    ]


def test_names_that_apt_does_not_know_are_dropped_or_renamed():
    output = "E: Unable to locate package oddity\nE: Package 'libicu66' has no installation candidate"
    (edit,) = refused(["jq", "oddity", "libicu66"], output)
    assert packages_in(edit.step) == ["jq", "libicu-dev"]
    assert refused(["oddity"], output) == [values.Remove(name="packages")]


def test_of_two_packages_in_conflict_the_first_stays():
    (edit,) = refused(["one-dev", "two-dev"], " one-dev : Conflicts: two-dev\n two-dev : Conflicts: one-dev")
    assert packages_in(edit.step) == ["one-dev"]
