import msgspec
import pytest
from heragent.agents.setup.proposing.plan import Plan, Service, Stage, Suite, Toolchain, command
from heragent.events.values import Check, Source

BUILD = Stage(name="build", why="Makefile", commands=(command("./configure"), command("make", tag="compile")))
SUITE = Suite(name="all", source=Source(), report="auto", runner=command("make", "test"))
PLAN = Plan(stages=(BUILD, Stage(name="data", why="README", folder="/app/data")), suites=(SUITE,))


def build_commands(plan):
    return [" ".join(one.words) for one in plan.stage("build").commands]


def test_a_word_is_added_once_and_taken_out_only_if_it_matches_as_a_whole():
    make = command("make", "", "-j4").adding("-j4", "all", "install-all")
    assert make.words == ("make", "-j4", "all", "install-all")
    assert make.without(r"all|-j\d").words == ("make", "install-all")


def test_a_setting_grows_and_stays_one_word():
    once = command("./configure", "XCFLAGS=-g").extending("CFLAGS", "-O1")
    assert once.extending("CFLAGS", "-w").extending("CFLAGS", "-fPIC").words == (
        "./configure",
        "XCFLAGS=-g",
        "CFLAGS='-O1 -w -fPIC'",
    )


def test_a_part_takes_the_place_of_its_namesake_or_else_comes_last():
    plan = PLAN.using(Stage(name="extra", why="new")).using(Stage(name="build", why="other"))
    assert [(one.name, one.why) for one in plan.stages] == [
        ("build", "other"),
        ("data", "README"),
        ("extra", "new"),
    ]
    assert [one.name for one in plan.without("data").stages] == ["build", "extra"]


def test_only_the_tagged_command_is_changed_repeated_or_dropped():
    assert build_commands(PLAN.adding("compile", "-k")) == ["./configure", "make -k"]
    assert build_commands(PLAN.changing("compile", lambda old: [old, old])) == ["./configure", "make", "make"]
    assert build_commands(PLAN.changing("compile", lambda _: [])) == ["./configure"]


def test_a_change_to_what_the_plan_lacks_changes_nothing():
    assert PLAN.adding("absent", "-k") == PLAN.setting("absent", A="1") == PLAN.without("absent") == PLAN


def test_a_stage_keeps_its_earlier_variables():
    assert PLAN.setting("build", A="1", B="1").setting("build", B="2").stage("build").env == {
        "A": "1",
        "B": "2",
    }


def test_a_package_is_installed_once_for_the_first_reason_given():
    plan = Plan(toolchains=(Toolchain(name="c", why="sources", debian=("gcc",)),))
    plan = plan.installing(["jq", "gcc", "jq"], "first").installing(["jq", "bc"], "second")
    assert [(one.name, one.why) for one in plan.packages] == [("jq", "first"), ("bc", "second")]


@pytest.mark.parametrize(("first", "expected"), [(False, [False]), (True, [True, False])])
def test_what_the_build_has_serves_the_checks_but_not_the_other_way_round(first, expected):
    plan = Plan().installing(["jq"], "one", for_checks=first).installing(["jq"], "two", for_checks=not first)
    assert [one.for_checks for one in plan.packages] == expected


def test_a_part_in_a_subfolder_moves_all_that_has_no_place_of_its_own():
    inside = Check(name="builds", kind="install", command="ls out", source=Source())
    outside = Check(name="loads", kind="install", command="tool", source=Source(), outside=True)
    plan = msgspec.structs.replace(PLAN, checks=(inside, outside)).inside("/app/web ui")
    assert [stage.folder for stage in plan.stages] == ["/app/web ui", "/app/data"]
    assert plan.suites[0].runner.folder == "/app/web ui"
    assert [check.command for check in plan.checks] == ["cd '/app/web ui'\nls out", "tool"]


def test_a_plan_comes_back_from_the_log_as_it_was():
    plan = PLAN.using(Service(name="Redis", port=6379)).using(
        Toolchain(name="go", why="go.mod", conda=("go",))
    )
    plan = plan.installing(["jq"], "CI", for_checks=True).setting("build", A="1")
    assert msgspec.json.decode(msgspec.json.encode(plan), type=Plan) == plan
