import pytest
from heragent.agents.observing.causes import sought_before
from heragent.agents.observing.signs import build_warnings
from heragent.events.values import Cause
from support.plans import Plan

PROJECTS = {
    "cmake": {"CMakeLists.txt": "project(tool C)\noption(TOOL_TESTS a OFF)\nFetchContent_Declare(fmt)"},
    "autotools": {"configure.ac": "", "Makefile.am": "bin_PROGRAMS = tool\nTESTS = a", "autogen.sh": ""},
    "meson": {"meson.build": "project('tool', 'c')"},
    "make": {"Makefile": "tool:\n\t$(CC) -o $@ main.c\ntest:\n\t./unit"},
}
OLD_C = "a.c:1:1: error: implicit declaration of function 'f' [-Wimplicit-function-declaration]"
INDEX = {Cause(kind="library", name="yaml"): ["libyaml-dev"]}


def project(system):
    return Plan({"main.c": ""} | PROJECTS[system])


def repaired(system, where, output, **more):
    planned = project(system)
    return [planned.following(repair.plan) for repair in planned.repairs(where, output, INDEX, **more)]


def after_warnings(output):
    """The repairs of a configure step that passed."""
    causes = [cause for line in build_warnings(output) for cause in sought_before(output.splitlines(), line)]
    return repaired("autotools", "configure", output, passed=True, causes=tuple(causes))


@pytest.mark.parametrize(
    ("system", "setting"),
    [
        ("cmake", "-DCMAKE_C_FLAGS_RELEASE='-O1 -fpermissive'"),
        ("autotools", "CFLAGS='-O1 -fpermissive'"),
        ("meson", "-Dc_args=-fpermissive"),
    ],
)
def test_old_c_gets_a_lenient_compiler_in_each_build_system_s_own_way(system, setting):
    assert setting in repaired(system, "compile", OLD_C)[1].steps["configure"].command


@pytest.mark.parametrize("step", ["compile", "unit"])
def test_a_makefile_s_flags_reach_every_later_make(step):
    last = repaired("make", step, OLD_C)[-1]
    assert last.steps["compile"].env == {"MAKEFLAGS": r"CC=cc\ -fpermissive"}


@pytest.mark.parametrize(
    ("output", "package"),
    [
        ("configure: WARNING: cmocka.pc not found.  Unit tests disabled", "libcmocka-dev"),
        ("checking for parse in -lyaml... no\nconfigure: WARNING: not building the tests", "libyaml-dev"),
        ("-- Could NOT find Check (missing: CHECK_LIBRARY)", "check"),
    ],
)
def test_a_configure_that_drops_its_tests_gets_their_library(output, package):
    assert [[one.name for one in each.plan.packages] for each in after_warnings(output)] == [[package]]


def test_a_configure_that_drops_only_a_feature_is_left_alone():
    assert (
        after_warnings("checking for libpng... no\nconfigure: WARNING: libpng not found; no pictures") == []
    )


def test_a_named_package_is_tried_before_downloads_and_tests_are_given_up_last():
    package, downloads, tests = repaired("cmake", "compile", "fatal error: zlib.h: No such file")
    assert package.steps["packages"].command.endswith("zlib1g-dev")
    assert "FETCHCONTENT" not in downloads.script
    assert "TOOL_TESTS=ON" in downloads.script
    assert "TOOL_TESTS" not in tests.script


def test_all_that_a_build_lacks_is_installed_at_once():
    output = "fatal error: zlib.h: No such file\n/usr/bin/ld: cannot find -lyaml"
    first = repaired("make", "compile", output)[0]
    assert first.steps["packages"].command.endswith("zlib1g-dev libyaml-dev")


def test_a_broken_bootstrap_script_gives_way_to_autoreconf():
    first = repaired("autotools", "configure", "no luck")[0]
    assert first.steps["configure"].command == "autoreconf -fi\n./configure CFLAGS=-O1"


def test_a_failed_installation_is_left_out_and_the_build_stays():
    (first,) = repaired("autotools", "install-build", "no luck")
    assert list(first.steps)[-2:] == ["configure", "compile"]


def test_another_ecosystem_s_step_is_not_ours_to_repair():
    assert repaired("cmake", "compilers", OLD_C) == []
