import subprocess

import pytest
from heragent.agents.observing.questions import ask_for_programs, observation_in
from heragent.agents.setup.proposing.ecosystems.native import ECOSYSTEM
from heragent.agents.setup.proposing.ecosystems.native.build import wanted_setting
from heragent.agents.setup.proposing.ecosystems.native.choice import chosen_build
from heragent.events.observations import FoundProgram, Observation
from heragent.events.values import Cause
from support.cli import project as written
from support.plans import Plan
from support.recipes import examples_after, project_commands, unwrapped
from support.trees import repository

MAKEFILE = "tool: main.o\n\t$(CC) -o $@ main.o\n"
CMAKE = "project(tool C)\nadd_executable(tool main.c)\n"
CTEST = f"{CMAKE}enable_testing()\n"
MAIN = {"main.c": "int main(void) { return 0; }"}


def project(files):
    return repository(MAIN | files)


def drafted(files):
    return Plan(MAIN | files)


def system(files):
    return chosen_build(project(files)).system


def command(files, step):
    return unwrapped(drafted(files).steps[step].command)


def packages(files):
    return sorted(package.name for package in drafted(files).plan.packages)


def added_when_configure_fails(files):
    """What no table of ours knows is looked up in the distribution's index."""
    index = {Cause(kind="pkg-config module", name="libuv"): ["libuv1-dev"]}
    repaired = drafted(files).after("configure", "no luck", index)
    return [one.name for one in repaired.plan.packages if one.name not in packages(files)]


def end_to_end(files, *programs):
    seen = Observation(programs=programs or (FoundProgram(name="tool", command="tool"),))
    return [check for check in examples_after(drafted(files), seen) if check.kind == "integration"]


@pytest.mark.parametrize(
    ("files", "claimed"),
    [
        ({"Makefile": MAKEFILE}, True),
        ({"src/CMakeLists.txt": CMAKE}, True),
        ({"CMakeLists.txt": CMAKE, "pyproject.toml": "[tool.ruff]", "release.py": ""}, True),
        ({}, False),
        ({"Makefile": "test:\n\tpytest\n", "setup.py": ""}, False),
        ({"Makefile": MAKEFILE, "go.mod": "", "a.go": "", "b.go": ""}, False),
        ({"CMakeLists.txt": CMAKE, "pyproject.toml": 'build-backend = "scikit_build_core.build"'}, False),
    ],
)
def test_only_a_c_project_in_its_own_right_is_claimed(files, claimed):
    assert bool(ECOSYSTEM.claims(project(files))) == claimed


def test_vendored_code_is_not_claimed():
    assert ECOSYSTEM.claims(repository({"Makefile": MAKEFILE, "third_party/main.c": ""})) == 0


def test_the_build_with_tests_is_chosen_and_ci_breaks_ties():
    both = {"CMakeLists.txt": CMAKE, "meson.build": "project('tool', 'c')"}
    assert system(both | {"Makefile": MAKEFILE}) == "cmake"
    assert command(
        both | {".travis.yml": "script: [meson setup out, meson test -C out]"}, "configure"
    ).startswith("meson")
    assert system(both | {"Makefile": MAKEFILE + "test: tool\n\t./tool input\n"}) == "make"


@pytest.mark.parametrize(
    ("wanted", "options"),
    [
        (
            True,
            "BUILD_TESTING FOO_BUILD_TESTS ENABLE_TOOL_TEST unit-tests FooBuildTests NO_WERROR",
        ),
        (False, "FOO_WERROR WARNINGS_AS_ERRORS BUILD_DOCS man-pages DISABLE_TESTS FOO_POST_BUILD_UNITTEST"),
        (
            None,
            "FOO_CUDA_TESTS FOO_FUZZ_TEST ENABLE_SSL_TESTS USE_LATEST INSTALL_GTEST TEST_DIR",
        ),
    ],
)
def test_switches_are_set_by_what_they_are_called(wanted, options):
    assert {option: wanted_setting(option, "tool") for option in options.split()} == dict.fromkeys(
        options.split(), wanted
    )


def test_cmake_gives_required_packages_and_test_frameworks():
    files = {
        "CMakeLists.txt": """
            project(tool C)  # find_package(CURL REQUIRED)
            add_subdirectory(lib)
            add_subdirectory(examples)
        """,
        "lib/CMakeLists.txt": """
            find_package(ZLIB REQUIRED)
            find_package(PNG)
            find_package(GTest)
            pkg_check_modules(X REQUIRED IMPORTED_TARGET libuv>=1.0)
        """,
        "examples/CMakeLists.txt": "find_package(OpenSSL REQUIRED)",
    }
    assert packages(files) == ["libgmock-dev", "libgtest-dev", "zlib1g-dev"]
    assert added_when_configure_fails(files) == ["libuv1-dev"]


@pytest.mark.parametrize(
    "files",
    [
        {"CMakeLists.txt": "function(f)\nf()\nf()\nendfunction()\nf()\nadd_subdirectory(.)\nif(\n"},
        {"CMakeLists.txt": "set(a x)\n" + "set(a ${a}${a})\n" * 60 + ')))\nendif()\nadd_test()\n"'},
        {"Makefile": "include Makefile\nA = $(A)$(A)$(A)\n$(A): $(A)\n\t$(MAKE) -C . $(CC)\nendif\n"},
        {"configure.ac": "AC_CHECK_LIB(\nPKG_CHECK_MODULES(", "Makefile.am": "SUBDIRS = . ..\n"},
        {"meson.build": "project(\nexecutable('''"},
    ],
)
def test_broken_or_endless_build_files_still_give_a_plan(files):
    assert [check.kind for check in drafted(files).plan.checks] == ["install"]


def test_cmake_downloads_give_way_to_debian_s_packages():
    files = {
        "CMakeLists.txt": CMAKE + "FetchContent_Declare(googletest URL x)\nFetchContent_Declare(fmt URL y)"
    }
    assert "-DFETCHCONTENT_SOURCE_DIR_GOOGLETEST=/usr/src/googletest" in command(files, "configure")
    assert "-DFETCHCONTENT_TRY_FIND_PACKAGE_MODE=ALWAYS" in command(files, "configure")
    assert {"libgtest-dev", "libfmt-dev"} <= set(packages(files))


def test_ctest_starts_where_testing_was_switched_on_and_a_tracked_build_folder_is_left_alone():
    files = {
        "CMakeLists.txt": CMAKE + "add_subdirectory(tests)",
        "tests/CMakeLists.txt": "enable_testing()\nadd_test(NAME a COMMAND a)",
        "build/notes.txt": "",
    }
    assert drafted(files).of("unit")[0].command.startswith("ctest --test-dir _build/tests ")


def test_a_test_program_that_ctest_does_not_know_is_run_directly():
    files = {"CMakeLists.txt": CMAKE + "add_executable(unit_tests t.cc)", "t.cc": "#include <gtest/gtest.h>"}
    assert "-name unit_tests" in drafted(files).of("unit")[0].command


def test_a_vendored_test_framework_is_kept_and_a_downloaded_one_is_replaced():
    files = {"CMakeLists.txt": CMAKE + "option(USE_SYSTEM_GTEST a OFF)"}
    assert "GTEST=ON" in command(files, "configure")
    assert "GTEST" not in command(files | {"test/gtest/include/gtest.h": ""}, "configure")


def test_set_up_does_not_run_a_header_only_library_s_tests():
    found = Plan({"one.h": "", "test/t.c": "", "Makefile": "test:\n\t$(CC) test/t.c && ./a.out\n"})
    assert project_commands(found) == []
    assert [one.name for one in (*found.plan.checks, *found.plan.suites)] == ["one.h compiles", "make test"]


def test_a_program_that_only_proves_the_headers_does_not_make_a_library_compiled():
    files = dict.fromkeys(["tools/stray.c", *(f"include/{name}.h" for name in "abcd")], "")
    files["CMakeLists.txt"] = "project(a C)\nadd_executable(alone ${PROJECT_BINARY_DIR}/all.c)\n"
    assert [one.name for one in Plan(files).plan.checks] == ["a.h compiles"]


def test_a_committed_binary_counts_only_if_it_is_made_anew():
    files = {"Makefile": MAKEFILE, "tool": b"\x7fELF", "bin/other": b"\x7fELF"}
    (check,) = drafted(files).plan.checks
    assert command(files, "compile").endswith(" -B")
    assert "! -path ./bin/other" in check.command
    assert "./tool" not in check.command


def test_what_the_build_made_is_found_without_its_tests_examples_and_probes(tmp_path):
    programs = ["tool-two", "src/tool", "tests/walk", "examples/hello", "CMakeFiles/probe"]
    files = {f"build/{path}": "#!/bin/sh\necho 'usage: \x7fELF'" for path in programs}
    files |= {"build/lib/libcore.a": "\x7fELF", "build/script": "#!/bin/sh"}
    folder = written(tmp_path / "pond", files)
    discovery = drafted({"CMakeLists.txt": CMAKE}).plan.discovery.replace("/app", str(folder))
    question = ask_for_programs([], discovery, "what the build made").command
    seen = observation_in(subprocess.check_output(["bash", "-c", question], cwd=tmp_path, text=True))
    assert [(one.name, one.command) for one in seen.programs] == [
        ("tool", f"{folder}/build/src/tool"),
        ("tool-two", f"{folder}/build/tool-two"),
    ]
    assert seen.libraries == (f"{folder}/build/lib/libcore.a",)


def test_a_project_without_tests_gets_no_suite():
    assert drafted({"CMakeLists.txt": CMAKE}).of("unit") == []
    assert drafted({"Makefile": MAKEFILE + "check:\n\tcppcheck .\n"}).of("unit") == []
    assert drafted({"Makefile": MAKEFILE + "test: tool\n\t./tool --version\n\t@echo ok\n"}).of("unit") == []


def test_autoconf_is_configured_with_tests_and_without_fatal_warnings():
    files = {
        "configure.ac": """
            AC_INIT([tool], [1])
            AC_ARG_ENABLE([werror], [--disable-werror])
            AC_ARG_ENABLE([tests], [--enable-tests])
        """,
        "Makefile.am": "SUBDIRS = src\n",
        "src/Makefile.am": "bin_PROGRAMS = \\\n\ttool\ncheck_PROGRAMS = unit\nTESTS = $(check_PROGRAMS)\n",
    }
    assert (
        command(files, "configure")
        == "autoreconf -fi\n./configure --disable-werror --enable-tests CFLAGS=-O1"
    )
    assert drafted(files).of("unit")[0].report == "automake"


def test_meson_gives_required_dependencies_and_switches_tests_on():
    files = {
        "meson.build": """
            project('tool', 'c')
            zlib = dependency('zlib')  # dependency('libpng')
            curl = dependency('libcurl', required: false)
            tool = executable('tool', 'main.c',
              install: true)
        """,
        "meson.options": "option('tests', type: 'feature', value: 'auto')",
    }
    assert packages(files) == ["zlib1g-dev"]
    assert "-Dtests=enabled" in command(files, "configure")


def test_meson_takes_the_system_s_library_in_place_of_one_that_it_would_download():
    names = ("use_system_lib_tide", "system_reeds", "lib_tide_extras")
    files = {
        "meson.build": "project('tool', 'c')\nexecutable('tool', 'main.c')",
        "meson.options": "\n".join(f"option('{name}', type: 'boolean', value: false)" for name in names),
        "subprojects/lib-tide.wrap": "",
        "subprojects/reeds.wrap": "",
        "subprojects/reeds-1.2/meson.build": "",
    }
    configure = command(files, "configure")
    assert (
        "-Duse_system_lib_tide=true" in configure and "reeds" not in configure and "extras" not in configure
    )


def test_make_installs_to_the_usual_place():
    files = {
        "Makefile": "include config.mk\nLIBS = -lz -lm\nall install:\n\t$(MAKE) -C src $@\n",
        "config.mk": "PREFIX = $(HOME)\n",
        "src/Makefile": "N = tool\nall: $(N)\n$(N): a.o\n\t$(CC) -o $@ a.o\ninstall:\n\tcp $(N) x\n",
    }
    assert command(files, "install-build") == "make install PREFIX=/usr/local\nldconfig"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"CMakeLists.txt": CTEST + "add_test(NAME sum COMMAND tool in.txt)\nadd_test(u unit)"},
            "ctest",
        ),
        ({"CMakeLists.txt": CTEST + "add_test(NAME s COMMAND sh s.sh $<TARGET_FILE:tool>)"}, "ctest"),
        (
            {"Makefile": MAKEFILE + "test:\n\tsh t/run.sh\n", "t/run.sh": "./tool in | diff - out"},
            "make -k test",
        ),
        ({"meson.build": "t = executable('tool', install: true)\ntest('a b', t, args: 'in')"}, "meson test"),
    ],
)
def test_tests_that_drive_the_program_are_end_to_end(files, expected):
    (check,) = end_to_end(files)
    assert f"\n{expected}" in check.command
    assert "tool$" in check.expect.effect


@pytest.mark.parametrize(
    "files",
    [
        {"CMakeLists.txt": CTEST + "add_test(NAME v COMMAND tool --version)\nadd_test(NAME u COMMAND unit)"},
        {"Makefile": MAKEFILE + "test: tool\n\t./unit\n\t./tool --help > /dev/null\n\techo ./tool works\n"},
        {"meson.build": "t = executable('tool', install: true)\ntest('t', unit)\ntest('h', t, args: ['-h'])"},
    ],
)
def test_unit_tests_and_help_are_not_end_to_end(files):
    assert drafted(files).of("unit") and end_to_end(files) == []


def test_a_helper_that_only_the_tests_use_is_not_the_product():
    files = {"CMakeLists.txt": CTEST + "add_test(NAME a COMMAND maker in.txt)"}
    assert end_to_end(files, FoundProgram(name="maker", command="/app/build/maker")) == []
    assert len(end_to_end(files, FoundProgram(name="maker", command="maker"))) == 1


def test_tests_and_lint_settings_in_python_do_not_take_a_project_from_make():
    files = {"Makefile": "tool: a.o\n\t$(CC) -o $@ a.o", "pyproject.toml": "[tool.ruff]"}
    files |= {f"tests/t{number}.py": "" for number in range(30)}
    assert (drafted(files).draft.ecosystems, drafted(files).draft.root) == (("native",), "")


def test_a_build_that_fails_for_no_known_cause_gets_what_debian_builds_the_project_with():
    holders = {Cause(kind="build dependencies of", name="tool"): ["libonig-dev"]}
    planned = drafted({"configure.ac": "AC_INIT([tool], [1])", "Makefile.am": ""})
    repaired = planned.after("compile", "make: *** No rule to make target 'all'.", holders)
    assert "libonig-dev" in repaired.steps["packages"].command
