import pytest
from heragent.agents.proposing.ecosystems.native import ECOSYSTEM
from heragent.agents.proposing.ecosystems.native.build import wanted_setting
from heragent.agents.proposing.ecosystems.native.choice import chosen_build
from support.trees import repository

MAKEFILE = "tool: main.o\n\t$(CC) -o $@ main.o\n"
CMAKE = "project(tool C)\nadd_executable(tool main.c)\n"


def project(files):
    return repository({"main.c": "int main(void) { return 0; }"} | files)


def build(files):
    return chosen_build(project(files))


def packages(files):
    return [package.name for package in ECOSYSTEM.recipe(project(files)).packages]


def checks(files, kind):
    return [check for check in ECOSYSTEM.checks(project(files)) if check.kind == kind]


def targets(files):
    return {target.name: (target.kind, target.installed, target.certain) for target in build(files).targets}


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
    assert build(both | {"Makefile": MAKEFILE}).system == "cmake"
    assert build(both | {".travis.yml": "script: meson setup out"}).system == "meson"
    assert build(both | {"Makefile": MAKEFILE + "test: tool\n\t./tool input\n"}).system == "make"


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


def test_cmake_is_followed_through_options_functions_loops_and_folders():
    files = {
        "CMakeLists.txt": """
            project(tool C)  # add_executable(comment a.c)
            option(TOOL_GUI "A window (slow)" OFF)
            include(Rules)
            foreach(name one two)
              program(${name})
            endforeach()
            if(TOOL_GUI OR WIN32)
              find_package(Qt6 REQUIRED)
              add_executable(window a.c)
            elseif(HAVE_SOMETHING)
              add_executable(maybe a.c)
            endif()
            add_executable(walk tests/walk.c)
            add_subdirectory(lib)
            add_subdirectory(examples)
        """,
        "cmake/Rules.cmake": """
            function(program name)
              add_executable(${PROJECT_NAME}-${name} a.c)
            endfunction()
        """,
        "lib/CMakeLists.txt": """
            find_package(ZLIB REQUIRED)
            find_package(PNG)
            find_package(GTest)
            pkg_check_modules(X REQUIRED IMPORTED_TARGET libuv>=1.0)
            add_library(core a.c)
            set_target_properties(core PROPERTIES OUTPUT_NAME toolcore)
            install(TARGETS core)
        """,
        "examples/CMakeLists.txt": "add_executable(hello a.c)",
    }
    assert targets(files) == {
        "tool-one": ("program", False, True),
        "tool-two": ("program", False, True),
        "maybe": ("program", False, False),
        "toolcore": ("library", True, True),
    }
    assert packages(files) == ["libgmock-dev", "libgtest-dev", "libuv1-dev", "zlib1g-dev"]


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
    assert checks(files, "install")


def test_cmake_downloads_give_way_to_debian_s_packages():
    files = {
        "CMakeLists.txt": CMAKE + "FetchContent_Declare(googletest URL x)\nFetchContent_Declare(fmt URL y)"
    }
    assert "-DFETCHCONTENT_SOURCE_DIR_GOOGLETEST=/usr/src/googletest" in build(files).configure
    assert "-DFETCHCONTENT_TRY_FIND_PACKAGE_MODE=ALWAYS" in build(files).configure
    assert {"libgtest-dev", "libfmt-dev"} <= set(packages(files))


def test_ctest_starts_where_testing_was_switched_on_and_a_tracked_build_folder_is_left_alone():
    files = {
        "CMakeLists.txt": CMAKE + "add_subdirectory(tests)",
        "tests/CMakeLists.txt": "enable_testing()\nadd_test(NAME a COMMAND a)",
        "build/notes.txt": "",
    }
    assert checks(files, "unit")[0].command.startswith("ctest --test-dir _build/tests ")


def test_a_test_program_that_ctest_does_not_know_is_run_directly():
    files = {"CMakeLists.txt": CMAKE + "add_executable(unit_tests t.cc)", "t.cc": "#include <gtest/gtest.h>"}
    assert "--gtest_output=xml:" in checks(files, "unit")[0].command


def test_a_vendored_test_framework_is_kept_and_a_downloaded_one_is_replaced():
    files = {"CMakeLists.txt": CMAKE + "option(USE_SYSTEM_GTEST a OFF)"}
    assert "GTEST=ON" in build(files).configure
    assert "GTEST" not in build(files | {"test/gtest/include/gtest.h": ""}).configure


def test_set_up_does_not_run_a_header_only_library_s_tests():
    repo = repository({"one.h": "", "test/t.c": "", "Makefile": "test:\n\t$(CC) test/t.c && ./a.out\n"})
    assert [step.layer for step in ECOSYSTEM.recipe(repo).steps] == ["system"]
    assert [check.name for check in ECOSYSTEM.checks(repo)] == ["one.h compiles", "make test"]


def test_the_words_of_a_function_call_are_not_taken_for_targets():
    rules = (
        "LIB = libtool.so.$(shell echo `sed s/[(]//`)\nall: $(LIB)\n$(LIB):\n\t$(CC) -shared -o $@ main.c\n"
    )
    assert list(targets({"Makefile": rules})) == ["tool"]


def test_a_committed_binary_counts_only_if_it_is_made_anew():
    files = {"Makefile": MAKEFILE, "tool": b"\x7fELF", "bin/other": b"\x7fELF"}
    command = checks(files, "install")[0].command
    assert build(files).compile.endswith(" -B")
    assert "! -path ./bin/other" in command
    assert "./tool" not in command


def test_a_project_without_tests_gets_no_suite():
    assert checks({"CMakeLists.txt": CMAKE}, "unit") == []
    assert checks({"Makefile": MAKEFILE + "check:\n\tcppcheck .\n"}, "unit") == []
    assert checks({"Makefile": MAKEFILE + "test: tool\n\t./tool --version\n\t@echo ok\n"}, "unit") == []


def test_autoconf_gives_what_configure_cannot_do_without():
    files = {
        "configure.ac": """
            AC_INIT([tool], [1])
            AX_PTHREAD
            dnl PKG_CHECK_MODULES([OLD], [libpng])
            PKG_CHECK_MODULES([A], [libuv >= 1.0])
            PKG_CHECK_MODULES([B], [libcurl], [yes=1], [yes=0])
            PKG_CHECK_MODULES([C], [cmocka], [yes=1], [yes=0])
            AC_CHECK_LIB([z], [deflate], [], [AC_MSG_ERROR([no zlib, sorry])])
            AC_ARG_ENABLE([werror], [--disable-werror])
            AC_ARG_ENABLE([tests], [--enable-tests])
        """,
        "Makefile.am": "SUBDIRS = src\nif GUI\nSUBDIRS += gui\nendif\n",
        "src/Makefile.am": "bin_PROGRAMS = \\\n\ttool\ncheck_PROGRAMS = unit\nTESTS = $(check_PROGRAMS)\n",
        "gui/Makefile.am": "if WIN32\nbin_PROGRAMS = tray\nelse\nbin_PROGRAMS = window\nendif\n",
    }
    assert packages(files) == ["autoconf-archive", "libcmocka-dev", "libuv1-dev", "zlib1g-dev"]
    assert build(files).configure == "autoreconf -fi\n./configure --disable-werror --enable-tests CFLAGS=-O1"
    assert targets(files) == {"tool": ("program", True, True), "window": ("program", True, False)}
    assert checks(files, "unit")[0].report == "automake"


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
    assert "-Dtests=enabled" in build(files).configure
    assert targets(files) == {"tool": ("program", True, True)}


def test_make_is_followed_into_includes_and_folders():
    files = {
        "Makefile": "include config.mk\nall install:\n\t$(MAKE) -C src $@\n",
        "config.mk": "PREFIX = $(HOME)\nLIBS = -lz -lm\nifdef GUI\nLIBS += -lX11\nendif\n",
        "src/Makefile": "N = tool\nall: $(N)\n$(N): a.o\n\t$(CC) -o $@ a.o\ninstall:\n\tcp $(N) x\n",
    }
    assert packages(files) == ["zlib1g-dev"]
    assert targets(files) == {"tool": ("program", True, True)}
    assert build(files).install == "make install PREFIX=/usr/local"


@pytest.mark.parametrize(
    ("files", "expected"),
    [
        (
            {"CMakeLists.txt": CMAKE + "add_test(NAME sum COMMAND tool in.txt)\nadd_test(u unit)"},
            "-R '^(sum)$'",
        ),
        ({"CMakeLists.txt": CMAKE + "add_test(NAME s COMMAND sh s.sh $<TARGET_FILE:tool>)"}, "-R '^(s)$'"),
        (
            {"Makefile": MAKEFILE + "test:\n\tsh t/run.sh\n", "t/run.sh": "./tool in | diff - out"},
            "make test",
        ),
        ({"meson.build": "t = executable('tool', install: true)\ntest('a b', t, args: 'in')"}, "-- 'a b'"),
    ],
)
def test_tests_that_drive_the_program_are_end_to_end(files, expected):
    (check,) = checks(files, "integration")
    assert check.command.endswith(expected)
    assert "tool$" in check.expect.effect


@pytest.mark.parametrize(
    "files",
    [
        {"CMakeLists.txt": CMAKE + "add_test(NAME v COMMAND tool --version)\nadd_test(NAME u COMMAND unit)"},
        {"Makefile": MAKEFILE + "test: tool\n\t./unit\n\t./tool --help > /dev/null\n\techo ./tool works\n"},
        {"meson.build": "t = executable('tool', install: true)\ntest('t', unit)\ntest('h', t, args: ['-h'])"},
    ],
)
def test_unit_tests_and_help_are_not_end_to_end(files):
    assert checks(files, "integration") == []
