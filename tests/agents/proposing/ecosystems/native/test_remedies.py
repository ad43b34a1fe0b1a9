import pytest
from heragent.agents.proposing.ecosystem import Failure
from heragent.agents.proposing.ecosystems.native import ECOSYSTEM
from support.trees import repository

PROJECTS = {
    "cmake": {"CMakeLists.txt": "project(tool C)\noption(TOOL_TESTS a OFF)\nFetchContent_Declare(fmt)"},
    "autotools": {"configure.ac": "", "Makefile.am": "bin_PROGRAMS = tool\nTESTS = a", "autogen.sh": ""},
    "meson": {"meson.build": "project('tool', 'c')"},
    "make": {"Makefile": "tool:\n\t$(CC) -o $@ main.c\ntest:\n\t./unit"},
}
OLD_C = "a.c:1:1: error: implicit declaration of function 'f' [-Wimplicit-function-declaration]"


def remedies(system, output, step=None, passed=False):
    repo = repository({"main.c": ""} | PROJECTS[system])
    steps = ECOSYSTEM.recipe(repo).steps
    failed = next((each for each in steps if each.name == step), None)
    suite = None if step else next(check for check in ECOSYSTEM.checks(repo) if check.kind == "unit")
    failure = Failure(steps=steps, step=failed, check=suite, passed=passed, output=output)
    return list(ECOSYSTEM.remedies(repo, failure))


def commands(*arguments, **options):
    return [remedy.edits[0].step.command for remedy in remedies(*arguments, **options)]


@pytest.mark.parametrize(
    ("system", "setting"),
    [
        ("cmake", "-DCMAKE_C_FLAGS_RELEASE='-O1 -fpermissive'"),
        ("autotools", "CFLAGS='-O1 -fpermissive'"),
        ("meson", "-Dc_args=-fpermissive"),
    ],
)
def test_old_c_gets_a_lenient_compiler_in_each_build_system_s_own_way(system, setting):
    assert setting in commands(system, OLD_C, "compile")[0]


@pytest.mark.parametrize("step", ["compile", None])
def test_a_makefile_s_flags_reach_every_later_make(step):
    (remedy, *_) = remedies("make", OLD_C, step)
    assert remedy.edits[0].step.env == {"MAKEFLAGS": r"CC=cc\ -fpermissive"}


@pytest.mark.parametrize(
    ("output", "package"),
    [
        ("configure: WARNING: cmocka.pc not found.  Unit tests disabled", "libcmocka-dev"),
        ("checking for parse in -lyaml... no\nconfigure: WARNING: not building the tests", "libyaml-dev"),
        ("-- Could NOT find Check (missing: CHECK_LIBRARY)", "check"),
    ],
)
def test_a_configure_that_drops_its_tests_gets_their_library(output, package):
    assert commands("autotools", output, "configure", passed=True)[0].endswith(f" {package}")


def test_a_configure_that_drops_only_a_feature_is_left_alone():
    assert remedies("autotools", "WARNING: libpng not found; no pictures", "configure", passed=True) == []


def test_a_named_package_is_tried_before_downloads_and_tests_are_given_up_last():
    package, downloads, tests = commands("cmake", "fatal error: zlib.h: No such file", "compile")
    assert package.endswith("zlib1g-dev")
    assert "FETCHCONTENT" not in downloads
    assert "TOOL_TESTS=ON" in downloads
    assert "TOOL_TESTS" not in tests


def test_a_broken_bootstrap_script_gives_way_to_autoreconf():
    assert "autoreconf -fi\n./configure CFLAGS=-O1" in commands("autotools", "no luck", "configure")


def test_a_failed_installation_still_leaves_the_program_on_the_path():
    assert commands("autotools", "no luck", "install-build")[0].startswith("ln -sf")


def test_another_ecosystem_s_step_is_not_ours_to_repair():
    assert remedies("cmake", OLD_C, "compilers") == []
