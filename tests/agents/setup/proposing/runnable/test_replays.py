import pytest
from heragent.agents.setup.proposing.runnable.shown import expectation

SHOUT = 'if [ $# = 0 ]; then tr a-z A-Z; else tr a-z A-Z < "$1"; fi'


def console(text):
    return {"README.md": f"```console\n{text}\n```\n"}


def replays(made):
    return [check for check in made.checks if "documented" in check.name]


@pytest.mark.parametrize(
    "files",
    [
        console("$ echo quiet words | tool\nQUIET WORDS"),
        console("$ echo quiet words > a.txt\n$ tool a.txt\nQUIET WORDS"),
        console("$ cat a.txt\nquiet words\n$ npx tool a.txt  # Loudly.\nQUIET WORDS\n\n# Next:\n$ ls"),
        console("$ cat > a.txt <<EOF\nquiet words\nEOF\n$ ./build/tool \\\n    a.txt\nQUIET WORDS"),
        console("$ tool > b.txt\nquiet words\n^D\n$ cat b.txt\nQUIET WORDS"),
        console("$ tool data/a.txt\nQUIET WORDS") | {"data/a.txt": "quiet words"},
        {
            "README.md": "Create `a.txt`:\n```\nquiet words\n```\n```sh\ntool a.txt\n```\n"
            "It prints:\n```\nQUIET WORDS\n```"
        },
        {"README.rst": "Try it::\n\n    $ echo quiet words | python -m tool\n    QUIET WORDS\n"},
    ],
)
def test_a_transcript_is_repeated_with_its_inputs(project, files):
    made = project(files, SHOUT)
    assert made.checks[0].expect.output == ("QUIET WORDS",)
    assert made.first_passes


def test_other_output_than_the_documented_one_fails(project):
    assert not project(console("$ echo quiet words | tool\nQUIET WORDS"), "cat").first_passes


@pytest.mark.parametrize(("tool", "passes"), [("echo $(($1))", True), ("echo 142", False)])
def test_a_short_answer_must_be_the_whole_line(project, tool, passes):
    assert project(console("$ tool 40+2\n42"), tool).first_passes is passes


@pytest.mark.parametrize(
    "text",
    [
        "$ tool --version\ntool version one",
        "$ tool help convert\nConverts files",
        "$ tool config\ncolour = always",
        "$ tool plugins\nspelling grammar",
        "$ tool plugins list\nspelling grammar",
        "$ tool fetch https://example.org/a\nSaved the page",
        "$ tool login --token abc.def\nWelcome back",
        "$ tool absent.txt\nQUIET WORDS",
        "$ tool 1/0\nerror: division by zero",
        "$ tool $FILE\nQUIET WORDS",
        "$ tool 'quiet words'\nquiet words",
        "$ tool 1 2; echo all done\nall done",
    ],
)
def test_what_shows_no_work_or_cannot_be_repeated_is_left_alone(project, text):
    files = console(text) | {"src/main.c": "void do_plugins_list(void);"}
    assert replays(project(files, SHOUT)) == []


@pytest.mark.parametrize(("tool", "passes"), [('echo new words >> "$1"', True), ("true", False)])
def test_only_what_the_program_adds_to_a_file_is_evidence(project, tool, passes):
    text = "$ echo old words > a.txt\n$ tool a.txt\n$ cat a.txt\nold words\nnew words"
    assert project(console(text), tool).first_passes is passes


@pytest.mark.parametrize(
    ("shown", "piece"),
    [
        ("2024-05-01 12:00:01 Converted 3 pages in 0.52s", "Converted 3 pages in"),
        ("Saved the report to /home/ann/report.txt", "Saved the report to"),
        ("75:the matching line", "the matching line"),
        ("✨ Sorted the imports ... 1.2.3", "Sorted the imports"),
    ],
)
def test_volatile_parts_are_not_expected(shown, piece):
    assert expectation([shown], "tool").output == (piece,)


@pytest.mark.parametrize(
    ("tool", "passes"),
    [
        ('echo "$1:1:6: W1 a needless word here"; exit 1', True),
        ('echo "$1:1: could not parse"; exit 1', False),
    ],
)
def test_a_linter_must_report_the_documented_finding(project, tool, passes):
    readme = (
        "Given `a.md` with the following text:\n```\nIt is very unique.\n```\nRun:\n```sh\ntool a.md\n```\n"
        "For example:\n```\na.md:0:6: W1 a needless word\n```"
    )
    assert project({"README.md": readme}, tool).first_passes is passes


@pytest.mark.parametrize(("tool", "passes"), [('echo "/usr/share/${1%.*}"', True), ("echo /usr", False)])
def test_output_that_starts_with_a_slash_is_expected_like_any_other(project, tool, passes):
    made = project(console("$ tool 'garden plans.d'\n/usr/share/garden plans"), tool)
    assert made.checks[0].expect.output == ("/usr/share/garden plans",)
    assert made.first_passes is passes


def test_what_the_docs_promise_is_checked_even_if_the_program_fails(project):
    (check,) = replays(project(console("$ echo quiet words | tool\nQUIET WORDS"), "exit 3"))
    assert not check.guessed


def test_no_experiment_of_ours_overrules_the_answer_that_the_docs_show(project):
    readme = "```console\n$ tool 24\n576\n```"
    assert not project({"README.md": readme}, "echo $(($1 + $1))").any_passes


@pytest.mark.parametrize(
    ("help", "is_input"),
    [("usage: tool WORD", True), ("usage: tool COMMAND", False), ("usage: tool [motto | WORD]", False)],
)
def test_a_lone_word_is_an_input_where_the_help_knows_no_such_subcommand(project, help, is_input):
    made = project({"README.md": "```console\n$ tool motto\nTwelve beds\n```"}, "echo Twelve beds", help)
    assert any(check.expect.output for check in made.checks) == is_input


def test_a_fixed_text_behind_the_name_of_a_setting_is_no_work(project):
    page = console("$ tool -c app.config.settings --splash\nWelcome to the tool")
    assert not replays(project(page, "echo Welcome to the tool"))
    assert replays(project(console("$ tool --times 3\nthree of them"), "echo three of them"))


@pytest.mark.parametrize("operand", [".", "poem.txt"])
def test_a_file_that_the_repository_has_elsewhere_is_the_documented_calls_input(project, operand):
    docs = f"```console\n$ tool {operand}\npoem.txt\n  four words\n```\n"
    files = {"README.md": docs, "tests/data/poem.txt": "four words"}
    made = project(files, 'for file in *.txt; do echo "$file"; cat "$file"; done')
    assert made.checks[0].before == "install -D -m 644 /app/tests/data/poem.txt poem.txt"
    assert made.first_passes


def test_a_path_from_the_authors_checkout_is_found_in_ours(project):
    readme = "```\n$ tool $BASE/pond/examples/fish.dat\npike and perch\n```"
    assert project({"README.md": readme, "examples/fish.dat": "pike and perch"}, 'cat "$1"').first_passes
