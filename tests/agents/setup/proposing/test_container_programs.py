"""The programs that plans write out, each run from its own file on a small project."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from heragent.agents.setup.proposing import inlining
from support import missing
from support.cli import project

PROPOSING = Path(inlining.__file__).parent
REPORTING = 'program() { echo "program $1"; }; library() { echo "library ${1##*/}"; }'


def needs(*programs):
    for program in programs:
        if not shutil.which(program):
            missing(program)


def shell(folder, command, **env):
    return subprocess.run(
        ["bash", "-c", command], cwd=folder, env=os.environ | env, capture_output=True, text=True, timeout=300
    )


def run(folder, name, setting=":", **env):
    """`setting` is bash that gives the program its arrays and functions."""
    done = shell(folder, f'{REPORTING}; {setting}; set -eo pipefail; source "{PROPOSING / name}"', **env)
    assert done.returncode == 0, done
    return done.stdout.splitlines()


def test_a_program_is_written_out_without_its_opening_comment_and_with_its_words(tmp_path):
    (tmp_path / "a.sh").write_text('#!/bin/bash\n# About.\n\nls "$ONE" "${MANY[@]}" "$HOME"  # Stays.\n')
    text = inlining.inlined(str(tmp_path / "a.py"), "a.sh", ONE="'\"$MANY\" \\1'", MANY="b c")
    assert text == 'ls \'"$MANY" \\1\' b c "$HOME"  # Stays.'


def test_nodes_own_files_throw_while_its_tests_and_packages_stay(tmp_path):
    needs("node")
    names = ["lib/a.js", "bin/tool", "test/a.js", "a.config.js", "node_modules/@b/c/index.js"]
    project(tmp_path, dict.fromkeys(names, "#!/usr/bin/env node\n"))
    project(tmp_path, {"node_modules/@b/c/package.json": '{"name": "@b/c", "version": "1.2.0"}'})
    run(tmp_path, "ecosystems/node/disable.sh")
    assert [name for name in names if "Error: disabled" in shell(tmp_path, f"node {name}").stderr] == names[
        :2
    ]
    assert run(tmp_path, "ecosystems/node/inventory.sh")[1:] == ["@b/c==1.2.0"]


def test_only_the_programs_that_were_installed_from_the_checkout_are_found(tmp_path):
    for name, url in {"own": "file:///app", "other": "file:///elsewhere"}.items():
        files = {
            "direct_url.json": json.dumps({"url": url}),
            "RECORD": f"../../../bin/{name},,\n{name}/a.py,,",
        }
        project(tmp_path / f"lib/python3/site-packages/{name}.dist-info", files)
    assert run(tmp_path, "ecosystems/python/discover.sh", VENV=str(tmp_path)) == ["program own"]


def test_an_unknown_languages_scripts_are_disabled_and_its_data_stays(tmp_path):
    project(tmp_path, {"a.lua": "x", "tool": "#!/bin/sh\n", "tests/a.lua": "x", "a.csv": "x"})
    run(tmp_path, "disable_anything.sh", "FOLDERS=(.)")
    assert sorted(shell(tmp_path, "grep -rl disabled").stdout.split()) == ["a.lua", "tool"]


@pytest.mark.parametrize("rule", ["reportMissingImports", "reportOther"])
def test_pyrights_missing_imports_are_told_in_pythons_words(rule, tmp_path):
    found = [{"rule": rule, "message": 'Import "reed" could not be resolved'}]
    report = json.dumps({"generalDiagnostics": found, "summary": {"filesAnalyzed": 2}})
    project(tmp_path, {"pyright": f"#!/bin/sh\necho 'A notice {report}'"})
    done = shell(tmp_path, f'"{sys.executable}" "{PROPOSING}/missing_imports_program.py" ./pyright')
    is_missing = rule == "reportMissingImports"
    assert (done.returncode, "No module named 'reed'" in done.stdout) == (is_missing, is_missing)


def test_the_experiments_keep_what_a_call_prints_and_writes_for_each_input(tmp_path):
    project(tmp_path, {"first/a": "moss\n", "other/a": "fern\n"})
    run(tmp_path, "runnable/on_two_files.sh", "CALL=(cp a b)", MARKER="moss")
    first, again, other = ((tmp_path / name).read_text() for name in ("first.1", "first.2", "other.1"))
    assert first == again != other and first.startswith("wrote ./b") and first.endswith("moss\n")
    doubling = "double() { echo \"$operand gives $((operand * 2))\"; }; CALL=(eval 'operand=$1; double')"
    assert run(tmp_path, "runnable/on_two_operands.sh", doubling, FIRST="3", OTHER="4") == ["3 gives 6"]
    assert [(tmp_path / name).read_text() for name in ("first.2", "other.2")] == [" gives 6\n", " gives 8\n"]


@pytest.mark.parametrize("is_up", [False, True])
def test_postgres_is_started_and_prepared_only_if_it_is_not_up(is_up, tmp_path):
    tools = (
        f'pg_isready() {{ {str(is_up).lower()}; }}; initdb() {{ :; }}; pg_ctl() {{ echo "$PGUSER $PGPORT"; }}'
    )
    variables = {"PORT": "5439", "ROLE": "frog", "TMPDIR": str(tmp_path)}
    said = run(tmp_path, "services/start_postgres.sh", f"{tools}; THEN=(echo prepared)", **variables)
    assert said == ([] if is_up else ["frog 5439", "prepared"])


@pytest.mark.parametrize("is_up", [False, True])
def test_mariadb_is_started_and_prepared_only_if_it_is_not_up(is_up, tmp_path):
    # A function may have a path for its name, so no real server starts and no real socket is looked at.
    tools = f"""
        mariadb-admin() {{ {str(is_up).lower()}; }}
        mariadb-install-db() {{ :; }}
        /usr/sbin/mariadbd() {{ echo "$MYSQL_TCP_PORT ${{*:3}}" >starting; mv starting started; }}
        test() {{ [ -e started ]; }}
        OPTIONS=(--skip-grant-tables) THEN=(cat started)"""
    said = run(tmp_path, "services/start_mariadb.sh", tools, PORT="3309", TMPDIR=str(tmp_path))
    assert said == ([] if is_up else ["3309 --bind-address=127.0.0.1 --skip-grant-tables"])
