"""Calls that a suite makes are observed by the real observers, repeated, and made into checks."""

import shutil

import pytest
from support import missing
from support.cli import project as written
from support.cli import set_up

PYTEST = "python -m pytest -q -p hook -p no:cacheprovider --basetemp=$(mktemp -d)/t tests"
COUNTER = """
    import argparse, os, sys

    def main(argv=None):
        parser = argparse.ArgumentParser()
        parser.add_argument("--into")
        parser.add_argument("path")
        given = parser.parse_args(argv)
        text = sys.stdin.read() if given.path == "-" else open(given.path).read()
        result = f"{len(text.split())} {os.environ.get('TALLY_UNIT', 'words')}, ending in {text.split()[-1:]}"
        print(result, file=open(given.into, "w") if given.into else sys.stdout, flush=True)

    if __name__ == "__main__":
        main()
"""
TALLY = "program tally 'python /app/tally.py'"


def in_process(project, body, code=COUNTER, more=None):
    tests = "import io, os, shutil, subprocess, sys\nimport tally\n\ndef test_it(tmp_path, monkeypatch):\n"
    tests += "".join(f"    {line}\n" for line in body.split("; "))
    files = {"tally.py": code, "tests/test_tally.py": tests, "tests/poem.txt": "a rose is a rose\n" * 20}
    return project(files | (more or {}), suite=PYTEST, programs=TALLY)


def by_script(project, tool, script, **more):
    return project(
        {"tests/run.sh": script, "tests/poem.txt": "a rose is red\n"},
        tool,
        suite="bash -e tests/run.sh",
        **more,
    )


def needs(program):
    if not shutil.which(program):
        missing(program)


def test_a_call_of_main_is_repeated_with_its_temporary_file_and_its_variable(project):
    made = in_process(
        project,
        "path = tmp_path / 'in.txt'; path.write_text('one two three'); "
        "monkeypatch.setenv('TALLY_UNIT', 'items'); "
        "tally.main([str(path)]); path.unlink()",
    )
    (check,) = made.observed
    assert check.command == "export TALLY_UNIT=items\npython /app/tally.py in.txt"
    assert (check.files, check.expect.output) == (
        {"in.txt": "one two three"},
        ("3 items, ending in ['three']",),
    )
    assert str(check.source) == "tests/test_tally.py:8 (rule: seen in the test test_it)"
    assert made.passes(check)
    (made.folder / "tally.py").write_text("print('3 things')")
    assert not made.passes(check)


@pytest.mark.parametrize(
    ("body", "arguments", "before"),
    [
        (
            "monkeypatch.setattr(sys, 'argv', ['x', os.path.abspath('tests/poem.txt')]); tally.main()",
            "tests/poem.txt",
            "mkdir -p tests\ncp -r /app/tests/poem.txt tests/poem.txt",
        ),
        (
            "shutil.copy('tests/poem.txt', tmp_path / 'a'); monkeypatch.chdir(tmp_path); tally.main(['a'])",
            "a",
            "cp -r /app/tests/poem.txt a",
        ),
        (
            "monkeypatch.setattr(sys, 'stdin', io.StringIO('x y')); tally.main(['-'])",
            "- < standard-input",
            "",
        ),
        (
            "subprocess.run([sys.executable, 'tally.py', '-'], input=b'x y', check=True)",
            "- < standard-input",
            "",
        ),
    ],
)
def test_the_input_is_the_repositorys_own_file_or_what_was_typed(project, body, arguments, before):
    made = in_process(project, body)
    check = made.observed[0]
    assert (check.command, check.before) == (f"python /app/tally.py {arguments}", before)
    assert made.passes(check)


def test_a_file_that_the_call_writes_is_expected(project):
    made = in_process(project, "tally.main(['tests/poem.txt', '--into', str(tmp_path / 'out.txt')])")
    check = made.observed[0]
    assert "100 words" in check.expect.effect and check.expect.effect.endswith(" out.txt")
    assert made.passes(check)


@pytest.mark.parametrize(
    "body",
    [
        "tally.main(['tests/poem.txt']); assert False",
        "subprocess.run([sys.executable, 'tally.py', 'tests/poem.txt']); assert False",
        "subprocess.run([sys.executable, 'tally.py', '--help'])",
        "subprocess.run([sys.executable, 'tally.py', 'absent.txt'])",
        "tally.main(['tally.py'])",  # The negative control would change this input.
        "tally.open = lambda path: io.StringIO('made up'); tally.main(['tests/poem.txt'])",
    ],
)
def test_no_check_comes_of_a_failed_test_help_an_error_or_a_result_that_needs_a_mock(project, body):
    made = in_process(project, body)
    assert any(one.question and one.question.name == "what the tests call" for one in made.rounds)
    assert made.observed == []


def test_a_click_subcommand_that_a_test_invokes_directly_gets_its_name(project):
    code = """
        import click

        @click.group()
        def cli(): ...

        @cli.command(help="Makes it loud.")
        @click.argument("file", type=click.File())
        def shout(file):
            click.echo(file.read().upper())

        if __name__ == "__main__":
            cli()
    """
    made = in_process(
        project,
        "from click.testing import CliRunner; CliRunner().invoke(tally.shout, ['-'], input='hush now')",
        code,
    )
    check = made.observed[0]
    assert (check.name, check.expect.output) == ("tally shout -", ("HUSH NOW",))
    assert made.passes(check)


def test_what_moves_is_not_expected(project):
    tool = 'echo "ticket $RANDOM$RANDOM"; echo "read $PWD at $(date +%T)"; tr a-z A-Z < "$1"; rev "$1"'
    made = by_script(project, tool, "tool tests/poem.txt")
    assert made.observed[0].expect.output == ("A ROSE IS RED", "der si esor a")
    assert made.passes(made.observed[0])


@pytest.mark.parametrize(
    ("tool", "script"),
    [
        ('echo "Processed $1, all done"', "tool tests/poem.txt"),
        ("echo 'plugins: one, two'", "tool plugins"),
        ('echo "$1"', "tool 'say this'"),
        ('rev "$1"', "tool tests/poem.txt; false"),
    ],
)
def test_a_result_that_no_input_shapes_is_no_work_and_nor_is_a_failing_scripts_call(project, tool, script):
    made = by_script(project, tool, script)
    assert made.observed == []
    assert any(seen.calls for seen in made.seen) == ("false" not in script)


def test_a_file_that_is_changed_in_place_is_given_as_it_was_before(project):
    made = by_script(project, 'sed -i "s/ /_/g" "$1"', 'cd "$(mktemp -d)"; echo "a b c d" > f; tool f; rm f')
    assert made.observed[0].files == {"f": "a b c d\n"}
    assert made.passes(made.observed[0])


def test_a_compiled_program_is_observed_in_a_pipeline(project):
    needs("cc")
    code = """
        #include <stdio.h>
        int main(void) { int a, b; if (scanf("%d %d", &a, &b) == 2) printf("%d\\n", a * b); }
    """
    files = {"times.c": code, "tests/run.sh": "echo 6 7 | ./times | grep -q 42"}
    made = project(
        files, suite="bash -e tests/run.sh", build="cc -o times times.c", programs="program times /app/times"
    )
    check = made.observed[0]
    assert (check.files, check.expect.pattern) == ({"standard-input": "6 7\n"}, "^ *42 *$")
    assert made.passes(check)


@pytest.mark.parametrize(
    "test",
    [
        "require('child_process').execFileSync('node', ['bin/up.js', 'tests/poem.txt']);",
        "process.argv = ['node', 'up', 'tests/poem.txt']; require('../bin/up.js');",
    ],
)
def test_a_node_program_is_observed_as_a_process_and_in_the_tests_own(project, test):
    needs("node")
    code = "console.log(require('fs').readFileSync(process.argv[2], 'utf8').toUpperCase());"
    files = {"bin/up.js": code, "tests/up.js": test, "tests/poem.txt": "a rose"}
    made = project(files, suite="node tests/up.js", programs="program shout 'node /app/bin/up.js'")
    assert made.observed[0].expect.output == ("A ROSE",)
    assert made.passes(made.observed[0])


def test_the_docs_come_before_the_tests_are_observed_and_guesses_after(project):
    files = {"README.md": "```console\n$ echo abcd | tool\ndcba\n```\n", "tests/run.sh": "echo wxyz | tool"}
    made = project(files, 'rev "$@"', suite="bash tests/run.sh")
    guesses, tests = [one for one in made.rounds if one.can_wait]
    assert [check.name for check in guesses.checks if check.certifies] == ["tool as documented"]
    assert (guesses.question.name, tests.question.name) == ("what each call does", "what the tests call")
    assert "tool as documented" not in [check.name for check in tests.checks]
    assert made.checks[1] == made.observed[0] and made.checks[-1].name.endswith("sample.txt")


@pytest.mark.docker
def test_a_project_without_docs_is_runnable_by_the_call_of_its_passing_test(tmp_path):
    tests = """
        import subprocess

        def test_fails():
            subprocess.run(["tally", "-", "--unit", "x"], input=b"a b", check=True)
            assert False

        def test_counts():
            subprocess.run(["tally", "-", "--unit", "roses"], input=b"one two three", check=True)
    """ + "".join(f"\n        def test_{number}(): ...\n" for number in range(4))
    files = {
        "pyproject.toml": '[project]\nname = "tally"\nversion = "1"\n'
        '[project.scripts]\ntally = "tally:main"\n',
        "tally.py": COUNTER.replace('"--into")', '"--into"); parser.add_argument("--unit", required=True)'),
        "tests/test_tally.py": tests,
    }
    assert set_up(tmp_path, written(tmp_path / "tally", files))["tally"]["level"] == "runnable"
    script = (tmp_path / "batch/tally/run.sh").read_text()
    assert "tally - --unit roses < standard-input" in script and "seen in the test test_counts" in script
