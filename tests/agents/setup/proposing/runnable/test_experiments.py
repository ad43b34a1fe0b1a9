import pytest
from heragent.agents.setup.proposing.runnable.launching import MAX_CHECKS


def usage(line, opening=""):
    return {"README.md": f"{opening}\n\n```sh\n{line}\n```\n"}


@pytest.mark.parametrize(
    "tool",
    [
        'od -An -tx1 "$1"',
        'sha256sum < "$1"',
        'gzip -n "$1"',
        'sed -i "s/ /_/g" "$1"',
        'date +%N; cat "$1"',
        '(date +%N; cat "$1") > report.html',
    ],
)
def test_a_result_that_depends_on_the_input_passes(project, tool):
    assert project(usage("tool FILE"), tool).first_passes


@pytest.mark.parametrize(
    "tool",
    [
        "true",
        'echo "Processed $1"',
        "date +%N",
        'echo "Tip $RANDOM$RANDOM"',
        "echo done > out.txt",
        "date +%N > tool.log",
        'touch "$1"',
        'rm -f "$1"',
        'echo "# checked" >> "${1:-x}"',
        'echo "Could not read: $(cat "$@")"',
        'echo "error: bad input" >&2; cat "$@"',
        'cat "$@"; exit 1',
    ],
)
def test_a_program_that_ignores_or_rejects_its_input_passes_nothing(project, tool):
    assert not project(usage("tool FILE"), tool).any_passes


@pytest.mark.parametrize(
    ("line", "opening", "name"),
    [
        ("usage: tool [-h] [--width N] [FILE ...]", "", "tool sample.txt"),
        ("tool <options> [files...]", "Reformats Java source code.", "tool sample.java"),
        ("tool {source_file_or_directory}", "Written in Python.", "tool sample.txt"),
        ("tool convert <input> <output>", "Turns CSV into tables.", "tool convert sample.csv result"),
        ("tool -i notes.md --output=site/notes.html", "", "tool -i notes.md --output=notes.html"),
        ("tool check src/*.py", "", "tool check sample.py"),
        ("tool path/to/directory --hidden", "", "tool folder --hidden"),
        ("tool PATTERN [PATH ...]", "", "tool garden sample.txt"),
        ("cat data.json | tool --sort | less", "", "tool --sort < data.json"),
        ("java -jar /path/to/tool-${VERSION}-all.jar FILE", "", "tool sample.txt"),
        ("tool add FILE\ntool add --yes FILE\ntool add -a -b FILE", "", "tool add --yes sample.txt"),
    ],
)
def test_placeholders_get_an_input_of_the_right_type(project, line, opening, name):
    code = {"src/Main.java": "class Main {}", "src/main.py": "print('garden')"}
    check = project(usage(line, opening) | code, "true").checks[0]
    assert (check.name, check.source.path) == (name, "README.md")


def test_a_documented_file_that_is_not_there_gives_way_to_the_repositorys_own(project):
    code = {"pkg/one.py": "def one(): pass\n", "pkg/two.py": "def a(): pass\ndef b(): pass\n"}
    docs = {"README.md": "```console\n$ tool count other/project/two.py -a\n41 functions\n```\n"}
    made = project(docs | code, 'echo "$(grep -c def "$2") functions"')
    assert made.checks[0].files == {"first/two.py": code["pkg/two.py"], "other/two.py": code["pkg/one.py"]}
    assert made.first_passes


@pytest.mark.parametrize(
    ("tool", "passes"), [('mkdir "$2"; seq 99 > "$2/main"', True), ('mkdir "$2"', False)]
)
def test_a_generator_must_fill_what_it_names(project, tool, passes):
    assert project(usage("tool new blog"), tool).any_passes is passes


def test_checks_are_few_however_long_the_docs_are(project):
    lines = "\n".join(f"$ tool {n}+1\n{n + 1}\n$ tool {'x' * n}y FILE" for n in range(1, 200))
    checks = project(usage(lines), "true").checks
    assert len({check.command for check in checks}) == len(checks) == MAX_CHECKS


def test_a_library_gets_no_checks(project):
    assert project(usage("pip install tool\npython setup.py test")).checks == []


def test_a_sentence_that_opens_with_the_programs_name_is_no_command(project):
    made = project(
        usage("tool may change FILE when the disk is full\ntool 'when the end is near' FILE"), "cat"
    )
    names = " ".join(check.name for check in made.checks)
    assert "is near" in names and "may change" not in names


def test_a_program_that_the_docs_never_call_is_given_a_file(project):
    made = project({"README.md": "tool compresses data."}, 'gzip -n "$@"')
    assert made.checks[0].guessed
    assert made.first_passes


def test_a_guess_that_the_program_rejects_is_no_check_and_is_named_as_tried(project):
    made = project({"README.md": "tool rolls dice."}, 'echo "not a number of sides: $1" >&2; exit 2')
    assert made.checks == []
    assert "tool sample.txt" in made.tried


def test_a_guess_that_lacks_something_is_kept_so_that_it_can_be_repaired(project):
    made = project(usage("tool FILE"), 'set -e; no-such-typesetter "$1"')
    assert made.checks[0].name == "tool sample.txt"


def test_the_built_programs_own_help_says_how_to_call_it(project):
    tool = '[ "$1" = --count ] || exit 2; wc -c < "$2"'
    made = project({"README.md": "Counts."}, tool, help="usage: tool --count FILE\n")
    assert (made.checks[0].name, made.checks[0].source.note) == ("tool --count sample.txt", "its help")
    assert made.first_passes


def test_a_documented_operand_with_no_output_shown_is_work(project):
    made = project(usage("tool 24"), "echo $(($1 * $1))")
    assert (made.checks[0].name, made.checks[0].source.path) == ("tool 24", "README.md")
    assert made.first_passes


@pytest.mark.parametrize(
    "tool",
    [
        "true",
        "echo 576",
        'echo "You said $1"',
        "echo $RANDOM$RANDOM",
        'echo "invalid size, try $((${#1} + ${1//[^0-9]/}))"',
        "echo $((${1//[^0-9]/} * 2)); exit 1",
    ],
)
def test_a_program_that_ignores_repeats_or_rejects_its_operand_passes_nothing(project, tool):
    assert not project(usage("tool 24"), tool).any_passes


def notes(add, show):
    return f'case "$1" in add) {add} ;; list) {show} ;; *) exit 2 ;; esac'


@pytest.mark.parametrize("place", ["notes", '"$HOME/.notes"'])
def test_a_later_call_gives_back_what_an_earlier_one_was_told(project, place):
    made = project(usage("tool add x\ntool list"), notes(f'echo "$2" >> {place}', f"cat {place}"))
    assert made.checks[0].name == "tool add x, then list"
    assert made.first_passes


@pytest.mark.parametrize(
    "tool",
    [notes("true", "echo x"), notes('echo "Added $2"', "true"), notes('echo "Added $2" >&2', "echo Empty")],
)
def test_a_sequence_that_forgets_passes_nothing(project, tool):
    assert not project(usage("tool add x\ntool list"), tool).any_passes


@pytest.mark.parametrize(("action", "passes"), [('grep "${1#*=}"', True), ("echo garden", False)])
def test_an_interactive_program_is_tried_with_the_option_that_makes_it_print(project, action, passes):
    tool = f'case "$1" in --match=*) {action} ;; *) echo "no terminal" >&2; exit 2 ;; esac'
    help = "usage: tool [options]\n  -m, --match=TEXT    Print the lines that match and exit\n"
    assert project({"README.md": "A picker."}, tool, help).any_passes == passes
