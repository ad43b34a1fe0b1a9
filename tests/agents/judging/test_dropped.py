"""Tests that do not run, because of a repair or for want of a browser, give no pass."""

import pytest
from heragent.agents.judging.evidence import Facts
from heragent.agents.judging.verdicts import judge_check
from heragent.events.values import Counts, Repair, Replace
from support.cli import project, set_up
from support.scripted import Scenario, check, failed, healthy, installing, play, step, suite
from support.trees import MemoryTree

CMAKE = """
cmake_minimum_required(VERSION 3.16)
project(tool C)
add_executable(tool main.c)
enable_testing()
add_test(NAME starts COMMAND tool)
option(TOOL_TESTS "Build the unit tests" OFF)
if(TOOL_TESTS)
  add_executable(test_tool test_tool.c)
  foreach(case one two three)
    add_test(NAME ${case} COMMAND test_tool ${case})
  endforeach()
endif()
"""


@pytest.mark.parametrize(
    ("first", "then", "result", "verdict"),
    [
        ("cmake -DTOOL_TESTS=ON", "cmake", suite(5), "failed"),
        ("cmake", "cmake -DBUILD_TESTING=OFF", suite(5), "failed"),
        ("cmake", "cmake -DTOOL_SKIP_TESTS=ON", suite(5), "failed"),
        ("meson setup -Dtests=enabled", "meson setup -Dtests=disabled", suite(5), "failed"),
        ("./configure --enable-unit-tests", "./configure", suite(5), "failed"),
        ("make check TESTS=", "make", suite(9, failed=1), "failed"),
        ("make check TESTS=", "make", suite(9), "passed"),
        ("cmake -DTOOL_TESTS=ON -DUSE_SYSTEM_GTEST=ON", "cmake -DTOOL_TESTS=ON", suite(5), "passed"),
        ("mvn install -DskipTests=true", "mvn install", suite(5), "passed"),
        ("cmake -DFUZZ_TESTS=OFF", "cmake -DFUZZ_TESTS=OFF -DA=1", suite(5), "passed"),
    ],
)
def test_a_build_that_a_repair_has_taken_tests_from_is_not_testable(tmp_path, first, then, result, verdict):
    def behave(call):
        if "do-first" in call.text:
            return failed("error: it does not build")
        return result if "do-unit" in call.text else healthy(call)

    repair = Repair(key="less", reason="less", edits=(Replace(step=step("build", then)),))
    scenario = Scenario(behave, (step("build", f"{first}\ndo-first"),), repairs={"build": [repair]})
    standing = play(tmp_path / "batch", scenario).standing
    assert (standing.installable.verdict, standing.testable.verdict) == ("passed", verdict)


def test_tests_that_vanish_after_a_repair_count_against_the_share(tmp_path):
    def behave(call):
        if "do-unit" not in call.text:
            return healthy(call)
        return suite(4) if "libold" in call.done else suite(3, failed=7)

    standing = play(
        tmp_path / "batch", Scenario(behave, repairs={"unit:unit": [installing("libold")]})
    ).standing
    assert (standing.testable.verdict, standing.tests) == ("failed", Counts(passed=4, excluded=6))


def test_a_suite_that_cannot_start_fails_the_level_even_if_it_was_stored_as_a_guess(tmp_path):
    def behave(call):
        return failed("error: cannot start ChromeHeadless") if "do-karma" in call.text else healthy(call)

    checks = (check("install"), check("unit"), check("unit", "karma", guessed=True))
    assert play(tmp_path / "batch", Scenario(behave, checks=checks)).standing.testable.verdict == "failed"


@pytest.mark.parametrize(("cases", "verdict"), [(2, "passed"), (3, "failed")])
def test_a_browser_suite_that_is_left_out_weighs_as_much_as_its_tests(cases, verdict):
    tree = MemoryTree({"cypress/e2e/shop.cy.js": "it('buys', () => cy.visit('/'))\n" * cases})
    unit = check("unit", excluded=("test:e2e (needs a browser)",))
    assert judge_check(unit, Facts(suite(9)).of_check(unit, tree), 0.8).verdict == verdict


@pytest.mark.docker
@pytest.mark.full
def test_the_one_test_that_is_left_when_the_others_do_not_build_is_not_enough(tmp_path):
    files = {"CMakeLists.txt": CMAKE, "main.c": "int main(void) { return 0; }", "test_tool.c": "no C at all"}
    result = set_up(tmp_path, project(tmp_path / "tool", files))["tool"]
    assert (result["level"], result["tests"]["passed"]) == ("installable", 1)
    assert "the build now leaves out TOOL_TESTS" in str(result)
