import pytest
from heragent.agents.setup.proposing.plan import Plan, Service, Stage, Suite, Toolchain, command
from heragent.agents.setup.proposing.rendering import APT_INSTALL, WIDTH, check_of, steps_of
from heragent.events.values import Source
from support.python_projects import bash


def stage_text(*commands, **more):
    return steps_of(Plan(stages=(Stage(name="build", why="a test", commands=commands, **more),)))[-1].command


def suite_check(runner, plan=None, **more):
    return check_of(plan or Plan(), Suite(name="all", source=Source(), report="auto", runner=runner, **more))


def test_steps_go_from_the_system_to_the_project_and_an_empty_stage_has_none():
    plan = Plan(
        toolchains=(
            Toolchain(name="ruby", why="Gemfile", debian=("ruby",)),
            Toolchain(name="compilers", why="sources", debian=("gcc",), layer="system"),
        ),
        stages=(
            Stage(name="empty", why=""),
            Stage(name="build", why="Makefile", commands=(command("make"),)),
        ),
    )
    plan = plan.installing(["bc"], "tests", for_checks=True).installing(["jq"], "CI")
    assert [(step.name, step.layer) for step in steps_of(plan)] == [
        ("base", "system"),
        ("compilers", "system"),
        ("ruby", "toolchain"),
        ("packages", "toolchain"),
        ("build", "project"),
        ("packages-for-checks", "project"),
    ]


def test_packages_share_one_command_that_gives_each_reason_once_and_omits_the_base_step_s():
    plan = Plan().installing(["git"], "notes").installing(["jq", "bc"], "CI").installing(["zip"], "apt.txt")
    assert (steps_of(plan)[-1].command, steps_of(plan)[-1].why) == (f"{APT_INSTALL} jq bc zip", "CI, apt.txt")


def test_commands_that_share_a_folder_enter_it_once():
    assert stage_text(command("a"), command("b"), folder="/app/web ui") == "cd '/app/web ui'\na\nb"


def test_a_command_s_own_folder_and_variables_end_with_it(tmp_path):
    (tmp_path / "sub").mkdir()
    show = command("""sh -c 'echo "$(pwd) ${A:-unset}"'""")
    text = stage_text(command(*show.words, folder=f"{tmp_path}/sub").having(A="set"), show)
    assert bash(text, tmp_path).stdout.splitlines() == [f"{tmp_path}/sub set", f"{tmp_path} unset"]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("", ""),
        ("it's $(echo odd) `echo odd` $HOME", "it's $(echo odd) `echo odd` $HOME"),
        ("a b:$LIBS", "a b:old one"),
        ("$LIBS:more", "old one:more"),
    ],
)
def test_a_value_is_text_except_where_it_adds_to_the_variable_s_own(value, expected, tmp_path):
    text = stage_text(command("printenv LIBS").having(LIBS=value))
    assert bash(text, tmp_path, LIBS="old one").stdout == f"{expected}\n"


def test_a_long_command_is_wrapped_and_means_the_same(tmp_path):
    words = [f"word{number}" for number in range(60)]
    text = stage_text(command("echo", *words))
    assert max(len(line.removesuffix(" \\")) for line in text.splitlines()) <= WIDTH
    assert bash(text, tmp_path).stdout.split() == words


def test_a_suite_and_its_listing_have_the_same_folder_variables_preparation_and_targets(tmp_path):
    (tmp_path / "sub").mkdir()
    check = suite_check(
        command('echo run "$A"', folder="sub").having(A="1"),
        before=(command("ls .."),),
        targets=("one",),
        then="| tr a-z A-Z",
        listing=command('echo list "$A"'),
    )
    assert bash(check.command, tmp_path).stdout == "sub\nRUN 1 ONE\n"
    assert bash(check.listing, tmp_path).stdout == "sub\nlist 1 one\n"


def test_reports_are_gathered_after_a_failure_which_is_not_hidden(tmp_path):
    done = bash(suite_check(command("sh -c 'exit 3'"), after="echo gathered").command, tmp_path)
    assert (done.returncode, done.stdout) == (3, "gathered\n")


def test_services_are_started_by_the_check_and_not_by_the_script():
    plan = Plan(services=(Service(name="Redis", port=6400, settings={"CACHE": "localhost:6400"}),))
    before = suite_check(command("pytest"), plan).before
    assert "--port 6400" in before and before.endswith("export CACHE=localhost:6400")
    assert steps_of(plan) == steps_of(Plan())
