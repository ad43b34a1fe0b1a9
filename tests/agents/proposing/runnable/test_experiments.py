import pytest
from heragent.agents.proposing.runnable.mining import MAX_CHECKS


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
    check = project(usage(line, opening), "true").checks[0]
    assert (check.name, check.source.path) == (name, "README.md")


def test_a_folder_is_filled_from_an_example_with_the_programs_manifest(project):
    files = usage("tool path/to/project/") | {
        "examples/blog/tool.json": '{"site_name": "My Blog"}',
        "examples/blog/page.txt": "Welcome to site_name",
    }
    render = 'sed "s/site_name/$(cut -d\\" -f4 "$1/tool.json")/" "$1/page.txt"'
    assert project(files, render).first_passes


@pytest.mark.parametrize(("tool", "passes"), [('gzip "$@"', True), ("cat", False), ("head -c 9", False)])
def test_a_round_trip_must_change_the_input_and_give_it_back(project, tool, passes):
    made = project({"README.md": "tool compresses data.\n\n-d, --decompress"}, tool)
    assert made.checks[0].name == "tool round trip"
    assert made.first_passes is passes


@pytest.mark.parametrize(
    ("tool", "passes"), [('mkdir "$2"; seq 99 > "$2/main"', True), ('mkdir "$2"', False)]
)
def test_a_generator_must_fill_what_it_names(project, tool, passes):
    assert project(usage("tool new blog"), tool).first_passes is passes


def test_checks_are_few_and_named_apart(project):
    lines = "\n".join(f"$ tool {n}+1\n{n + 1}\n$ tool {'x' * n}y FILE" for n in range(1, 200))
    names = [check.name for check in project(usage(lines), "true").checks]
    assert len(set(names)) == len(names) == MAX_CHECKS


def test_a_library_gets_no_checks(project):
    assert project(usage("pip install tool\npython setup.py test")).checks == []


def test_a_sentence_that_opens_with_the_programs_name_is_no_command(project):
    made = project(
        usage("tool may change FILE when the disk is full\ntool 'when the end is near' FILE"), "cat"
    )
    names = " ".join(check.name for check in made.checks)
    assert "is near" in names and "may change" not in names
