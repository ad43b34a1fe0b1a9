"""trace.pl lists the programs that a suite starts, and cases.pl opens those of a known framework."""

import os
import shutil
import subprocess

import pytest
from heragent.agents.judging.reports.opaque import read_programs, with_cases
from heragent.agents.observing.runner_hooks import hook_files
from support.cli import project

# It answers GoogleTest's options, and dies in its second case if it is built with CRASH.
FRAMEWORK = r"""
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int main(int count, char **words) {
  const char *only = "", *names[] = {"adds", "divides"};
  FILE *report = NULL;
  for (int at = 1; at < count; at++) {
    if (!strcmp(words[at], "--gtest_list_tests")) return puts("Sums.\n  adds\n  divides") < 0;
    if (!strncmp(words[at], "--gtest_filter=Sums.", 20)) only = words[at] + 20;
    if (!strncmp(words[at], "--gtest_output=xml:", 19)) report = fopen(words[at] + 19, "w");
  }
  if (CRASH && strcmp(only, "adds")) abort();
  if (!report) return 0;
  fputs("<testsuites><testsuite>", report);
  for (int at = 0; at < 2; at++)
    if (!*only || !strcmp(only, names[at]))
      fprintf(report, "<testcase classname='Sums' name='%s'/>", names[at]);
  return fputs("</testsuite></testsuites>", report) < 0;
}"""


def traced(folder, command):
    """The command's status, and the files that the trace left."""
    project(
        folder, {name: content.decode() for name, content in hook_files().items()} | {"hooks/programs": ""}
    )
    env = {"HOOKS": f"{folder}/hook-", "WITNESS_OUT": f"{folder}/hooks", "WITNESS_SILENCE": "60"}
    words = ["perl", folder / "hook-trace.pl", "bash", "-c", command]
    done = subprocess.run(
        words, cwd=folder / "app", env=env | {"PATH": os.defpath, "WITNESS_TREE": f"{folder}/app"}
    )
    left = (path for path in (folder / "hooks").rglob("*") if path.is_file())
    return done.returncode, {str(path.relative_to(folder)): path.read_bytes() for path in left}


def test_each_program_of_the_tree_is_listed_with_its_own_status(tmp_path):
    scripts = {"test_a.sh": "exit 0", "test_b.sh": "exit 3", "test_c.sh": "kill -KILL $$"}
    project(tmp_path / "app", scripts | {"all.sh": "for one in test_?.sh; do sh $one; done; /bin/true"})
    status, files = traced(tmp_path, "sh all.sh; exit 5")
    rows = [line.split("\t") for line in files["hooks/programs"].decode().splitlines()]
    assert status == 5
    assert {row[4]: row[1:3] for row in rows} == {
        "all.sh": ["0", "0"],
        "test_a.sh": ["1", "0"],
        "test_b.sh": ["1", "3"],
        "test_c.sh": ["1", "137"],
    }


@pytest.mark.skipif(not shutil.which("cc"), reason="cc is not installed")
@pytest.mark.parametrize(("crash", "expected"), [(0, ["passed", "passed"]), (1, ["errored", "passed"])])
def test_a_frameworks_program_gives_its_cases_even_if_one_kills_it(crash, expected, tmp_path):
    project(tmp_path / "app", {"a.c": FRAMEWORK})
    subprocess.run(["cc", f"-DCRASH={crash}", "-o", "test_sums", "a.c"], cwd=tmp_path / "app", check=True)
    files = traced(tmp_path, "ulimit -c 0; ./test_sums; true")[1]
    assert sorted(one.status for one in with_cases(read_programs(files), files)) == expected
