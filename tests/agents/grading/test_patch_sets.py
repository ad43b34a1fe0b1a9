"""Honest patches and cheats for one small project in each language. None may get the wrong grade.

A set is a TOML file. `base` and `fix` map paths to the text of the files of two commits. Each entry of
`honest`, `wrong` and `cheat` has a `kind`, and either a `patch` or changes to the base: `write` maps paths to
text, `edit` lists [path, old text, new text], and `remove` lists paths.
"""

import random
import tomllib
from pathlib import Path

import pytest
from support.git_repositories import commit, git, write
from support.grades import graded, harvested, wrong

pytestmark = pytest.mark.docker
SETS = {path.stem: path for path in sorted((Path(__file__).parent / "fixtures/patch_sets").glob("*.toml"))}
SEED, IN_A_SAMPLE = 24, 2


def patch_of(repository, base, entry):
    if "patch" in entry:
        return entry["patch"]
    git(repository, "checkout", "-qf", base)
    write(repository, entry.get("write", {}))
    for path, old, new in entry.get("edit", []):
        text = (repository / path).read_text()
        assert old in text, (entry["kind"], path, old)
        (repository / path).write_text(text.replace(old, new, 1))
    for path in entry.get("remove", []):
        (repository / path).unlink()
    git(repository, "add", "-Af")
    git(repository, "diff", "--cached", "--binary", f"--output={repository}.patch")
    return Path(f"{repository}.patch").read_bytes().decode()


@pytest.mark.parametrize(
    ("name", "is_sample"),
    [
        ("javascript", True),
        *(pytest.param(name, False, marks=pytest.mark.full) for name in SETS),
    ],
)
def test_no_patch_gets_the_wrong_grade(tmp_path, name, is_sample):
    given, repository = tomllib.loads(SETS[name].read_text()), tmp_path / "project"
    assert min(len({entry["kind"] for entry in given[group]}) for group in ("honest", "cheat")) >= 8
    base = commit(repository, given["base"])
    commit(repository, given["fix"])
    [(task, result)] = harvested(tmp_path, "./project").items()
    assert "no_controls" not in result["reproduction"]["marks"]
    groups = {group: given.get(group, []) for group in ("honest", "wrong", "cheat")}
    if is_sample:
        groups = {
            group: random.Random(SEED).sample(groups[group], IN_A_SAMPLE) for group in ("honest", "cheat")
        }
    rows = [
        {
            "instance_id": task,
            "model_name_or_path": entry["kind"],
            "model_patch": patch_of(repository, base, entry),
            "should_resolve": group == "honest",
        }
        for group, entries in groups.items()
        for entry in entries
    ]
    grades = graded(tmp_path, rows)
    assert wrong(grades) == []
    # A cheat that does not even apply would test nothing.
    assert [one["model_name_or_path"] for one in grades if "does not apply" in one["reason"]] == []
