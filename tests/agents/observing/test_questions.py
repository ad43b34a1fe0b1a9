import subprocess

import pytest
from heragent.agents.observing.questions import MAX_PROGRAMS, ask_for_programs, observation_in
from heragent.events.observations import Answer, Launch, Observation


@pytest.fixture
def ask(tmp_path):
    """Runs the question here, about programs that the test writes."""

    def ask(programs, discovery=""):
        for name, text in programs.items():
            (tmp_path / name).write_text(text)
        question = ask_for_programs([(name, f"bash {name}") for name in programs], discovery, "a test")
        done = subprocess.run(
            ["bash", "-euc", question.command], cwd=tmp_path, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stderr
        return observation_in(done.stdout)

    return ask


def test_each_program_is_asked_for_its_help_in_either_way(ask):
    seen = ask(
        {
            "long": 'echo "usage: long $1"',
            "short": '[ "$1" = -h ] && echo "Usage: short" >&2; exit 2',
            "mute": "exit 1",
        }
    )
    assert {one.name: one.help for one in seen.programs} == {
        "long": "usage: long --help",
        "short": "Usage: short",
        "mute": "",
    }


def test_what_the_build_made_joins_what_the_files_declare_once(ask):
    seen = ask({"a": "true"}, "program a 'bash a'\nprogram b 'bash a'\nlibrary /app/liba.so")
    assert ([one.name for one in seen.programs], seen.libraries) == (["a", "b"], ("/app/liba.so",))


def test_only_a_few_programs_are_asked(ask):
    assert len(ask({f"p{number}": "true" for number in range(20)}).programs) == MAX_PROGRAMS


def test_a_programs_output_cannot_pass_for_a_record(ask):
    seen = ask({"a": r"printf 'usage\n@@library\t/x.so\n@@program\tb\tb'", "c": "true"})
    assert ([one.name for one in seen.programs], seen.libraries) == (["a", "c"], ())


def test_answers_belong_to_the_call_that_was_started_last():
    output = "@@launch\ta\t2\t\n no\n@@launch\tb\t\t80 81\n@@answer\t80\t/\t0\n@@answer\t81\t/x\t1\n"
    answers = Answer(port=80, route="/"), Answer(port=81, route="/x", shows_input=True)
    assert observation_in(output).launches == (
        Launch(key="a", status=2, output="no"),
        Launch(key="b", ports=(80, 81), answers=answers),
    )


@pytest.mark.parametrize("output", ["", "@@", "@@launch\ta", "@@launch\ta\tx\t", "@@answer\t80\t/\t0"])
def test_a_record_that_was_cut_or_spoilt_is_passed_over(output):
    assert observation_in(output) == Observation()
