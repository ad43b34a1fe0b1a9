import pytest
from heragent.agents.reading.shell.commands import Unreadable, commands_in, parse
from heragent.agents.reading.shell.syntax import plain, tokens


def words(text):
    return [command.words for command in commands_in(text)]


def last(text):
    return commands_in(text)[-1]


@pytest.mark.parametrize(
    ("text", "commands"),
    [
        ("sudo -E -u root A=1 apt-get install x", [("apt-get", "install", "x")]),
        ("env A=1 B='x y' make -j2", [("make", "-j2")]),
        ("pip install '.[test]' \"a b\"", [("pip", "install", ".[test]", "a b")]),
        ("apt-get install a \\\n  b # c", [("apt-get", "install", "a", "b")]),
        ("if a; then b | c > out; fi && d", [("a",), ("b",), ("c",), ("d",)]),
        ("make -j$(nproc) $FLAGS", [("nproc",), ("make", "-j$(nproc)", "$FLAGS")]),
        ("echo 'apt-get install x'", [("echo", "apt-get install x")]),
        ("cat <<END\nnot a command\nEND", [("cat",)]),
        ("sed 2>log -i s/a/b/ file", [("sed", "-i", "s/a/b/", "file")]),
        ("", []),
    ],
)
def test_commands_are_split_into_unquoted_words_in_the_order_in_which_they_run(text, commands):
    assert words(text) == commands


@pytest.mark.parametrize(
    "wrapper",
    ["timeout -k 5 60", "xvfb-run -a -s '-screen 0'", "uv run --with six", "poetry run", "sudo nice -n 5"],
)
def test_a_wrapper_is_told_apart_from_the_program_that_it_starts(wrapper):
    command = last(f"{wrapper} pytest -q")
    assert (command.words, command.wrappers[0]) == (("pytest", "-q"), wrapper.split()[0])


@pytest.mark.parametrize(
    "text",
    [
        "bash -ec 'rm a.py'",
        "eval rm a.py",
        "su tester -c 'rm a.py'",
        "sh <<END\nrm a.py\nEND",
        "echo rm a.py | bash",
        "trap 'rm a.py' EXIT",
        "echo a.py | xargs rm",
    ],
)
def test_text_that_another_program_runs_is_followed(text):
    assert ("rm", "a.py") in words(text)


@pytest.mark.parametrize("action", ["-delete", "-exec rm {} +"])
def test_what_find_does_to_its_files_is_a_command(action):
    assert words(f"find tests -name '*.py' {action}")[-1] == ("rm", "tests/*.py")


@pytest.mark.parametrize(
    ("text", "folder"),
    [
        ("cd a && cd ../b/c && make", "/app/b/c"),
        ("(cd a; ls); make", "/app"),
        ("pushd a; popd; make", "/app"),
        ("cd a; pushd b; popd; make", "/app/a"),
        ("cd a; cd b; cd -; make", "/app/a"),
        ("bash -c 'cd a'; make", "/app"),
        ('top=$(pwd); cd /tmp; cd "$top/a"; make', "/app/a"),
        ("cd; make", "/home/tester"),
    ],
)
def test_a_command_knows_its_folder(text, folder):
    assert last(text).folder == folder


def test_assignments_are_found_wherever_they_stand():
    assert dict(parse('export A="x y"\nB=2 make\nA=3').variables) == {"A": "3", "B": "2"}


@pytest.mark.parametrize(
    ("text", "env"),
    [
        ("export A='x y'; B=2 env C=3 make", {"A": "x y", "B": "2", "C": "3"}),
        ("A=1; export A; make", {"A": "1"}),
        ("A=1; make", {}),
        ("A=1 ls; make", {}),
        ("if x; then export A=1; fi; make", {}),
        ("(export A=1; ls); make", {}),
    ],
)
def test_a_command_has_the_variables_that_are_sure_to_reach_it(text, env):
    assert last(text).env == env


def test_known_variables_are_filled_in_and_split_as_the_shell_would():
    [command] = commands_in("B='c d'; run $A $B \"$B\" '$B' $OTHER", env={"A": "a"})
    assert command.words == ("run", "a", "c", "d", "c d", "$B", "$OTHER")


def test_a_comment_among_the_items_of_an_array_is_none_of_them():
    [command] = commands_in('tools=(\n  gcc  # It links.\n  make\n)\ninstall "${tools[@]}"')
    assert " ".join(command.words[1:]).strip("()").split() == ["gcc", "make"]


def test_a_default_is_believed_in_a_repository_s_text_and_not_in_text_to_be_judged():
    text = "rm ${WHAT:-build}"
    assert last(text).words == ("rm", "build")
    assert parse(text).commands[0].words == ("rm", "${WHAT:-build}")


@pytest.mark.parametrize(
    ("text", "is_sure"),
    [
        ("a && make", True),
        ("make || a", True),
        ("a || make", False),
        ("if a; then make; fi", False),
        ("case $A in b) make ;; esac", False),
        ("f() { make; }", False),
        ("make &", False),
    ],
)
def test_a_command_under_a_condition_or_in_the_background_is_not_sure(text, is_sure):
    assert [one.is_sure for one in commands_in(text) if one.program == "make"] == [is_sure]


def test_a_redirection_belongs_to_the_last_command_of_a_list():
    assert [command.outputs for command in commands_in("a && b > out 2>&1")] == [(), ("out",)]


def test_deep_nesting_does_not_overflow_the_stack():
    text = "first\n" + "( " * 3000 + "inner" + " )" * 3000
    assert words(text)[0] == ("first",)
    with pytest.raises(Unreadable, match="nested too deeply"):
        parse(text)


def test_broken_text_is_read_as_far_as_it_goes_but_never_judged():
    text = "make all\nif then ("
    assert words(text)[0] == ("make", "all")
    with pytest.raises(Unreadable, match="not valid bash"):
        parse(text)


@pytest.mark.parametrize(
    ("line", "typed"),
    [
        ("tool --name='a b' \"$X\"/c # why", ("tool", "--name='a b'", '"$X"/c')),
        ("a|b>out 2>&1&&c", ("a", "|", "b", ">", "out", "2>&1", "&&", "c")),
        ("tool 'open", ()),
    ],
)
def test_a_line_is_split_into_words_as_typed_and_operators(line, typed):
    assert tokens(line) == typed


def test_a_token_loses_its_quotation_marks():
    assert plain("--name='a b'") == "--name=a b"
