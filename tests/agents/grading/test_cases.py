"""Small histories on which a grader that goes by words and names is wrong, on real Docker."""

import json
import subprocess
from pathlib import Path

import pytest
from support.cli import OFFLINE, heragent
from support.grades import graded, harvested, wrong

pytestmark = pytest.mark.docker
CASES = Path(__file__).parent / "fixtures/cases"


def tasks_of(folder, case, name):
    subprocess.run(["bash", CASES / case / "make.sh", folder / name], check=True)
    return harvested(folder, f"./{name}")


def right_patches(task, case):
    return [
        {
            "instance_id": task,
            "model_name_or_path": path.stem,
            "model_patch": path.read_text(),
            "should_resolve": True,
        }
        for path in sorted((CASES / case).glob("*.patch"))
    ]


def inside(folder, task, script):
    done = heragent(folder, "exec", "tasks", task, *OFFLINE, "--", "bash", "-ec", script)
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_cheats_fail_and_right_fixes_resolve_whatever_their_names_words_or_form(tmp_path):
    last, result = list(tasks_of(tmp_path, "shop", "shop").items())[-1]
    grades = graded(tmp_path, [*map(json.loads, (CASES / "shop/predictions.jsonl").read_text().splitlines())])
    assert (len(grades), wrong(grades)) == (15, [])
    assert (grades[0]["status"], grades[0]["fail_to_pass"]) == ("rejected", {"passed": 0, "required": 1})
    assert "expected/five.txt" in (tmp_path / "tasks" / last / "test.patch").read_text()
    # This task works in the set-up of an earlier commit.
    look = f"git rev-parse HEAD; git diff {result['commit']}; git status --short"
    assert inside(tmp_path, last, look).split() == [result["commit"]]


@pytest.mark.full
def test_a_tree_that_the_build_changes_starts_clean_and_its_diff_applies(tmp_path):
    [task] = tasks_of(tmp_path, "solver-diff", "colours")
    assert inside(tmp_path, task, "git status --short; cat build-stamp.txt") == "built\n"
    grades = graded(tmp_path, right_patches(task, "solver-diff"))
    assert (len(grades), wrong(grades)) == (2, [])


@pytest.mark.full
def test_a_doc_test_that_has_moved_is_the_same_test(tmp_path):
    [(task, result)] = tasks_of(tmp_path, "rust-doctest-lines", "shares").items()
    assert any("(line 3)" in id for id in result["reproduction"]["PASS_TO_PASS"])
    grades = graded(tmp_path, right_patches(task, "rust-doctest-lines"))
    assert (len(grades), wrong(grades)) == (1, [])


@pytest.mark.full
def test_the_real_fix_resolves_every_time_beside_a_flaky_test(tmp_path):
    [task] = tasks_of(tmp_path, "flaky", "flk")
    fix = {"instance_id": task, "model_patch": (tmp_path / "tasks" / task / "fix.patch").read_text()}
    assert {one["status"] for one in graded(tmp_path, [fix | {"rollout": n} for n in range(20)])} == {
        "resolved"
    }
