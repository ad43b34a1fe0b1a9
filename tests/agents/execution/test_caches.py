"""A repository's caches save its next commit time, and change nothing else."""

import json
import os

import pytest
from support.cli import OFFLINE, heragent, project, set_up

MAKE = {
    "Makefile": "sum: main.o part.o\n\t$(CC) -o $@ $^\ntest: sum\n\t./sum\n",
    "main.c": "int part(void);\nint main(void) { return part() != 2; }\n",
    "part.c": "int part(void) { return 2; }\n",
}
CARGO = {
    "Cargo.toml": '[package]\nname = "s"\nversion = "1.0.0"\n[dependencies]\nitoa = "=1.0.11"\n',
    "src/lib.rs": 'extern crate itoa;\n#[test]\nfn t() { assert_eq!(itoa::Buffer::new().format(2), "2"); }\n',
}
GO = {
    "go.mod": "module example.com/sum\ngo 1.24\n",
    "sum.go": "package sum\nfunc Part() int { return 2 }\n",
    "sum_test.go": 'package sum\nimport "testing"\n'
    "func TestPart(t *testing.T) { if Part() != 2 { t.Fail() } }\n",
}
PYTHON = {
    "pyproject.toml": '[project]\nname = "summing"\nversion = "1"\ndependencies = ["six"]\n',
    "summing/__init__.py": "import six\n\n\ndef part():\n    return 2\n",
    "tests/test_part.py": "import summing\n\n\ndef test_part():\n    assert summing.part() == 2\n",
}
TRACES = "grep -rIls /heragent/[cj] /app /opt/venv /usr/bin/*gcc; find ~ /app -lname '/heragent/*'"


@pytest.mark.docker
@pytest.mark.parametrize(
    ("files", "broken"),
    [
        pytest.param(MAKE, "part.c", id="make"),
        pytest.param(CARGO, "src/lib.rs", id="cargo", marks=pytest.mark.full),
        pytest.param(GO, "sum.go", id="go", marks=pytest.mark.full),
        pytest.param(PYTHON, "summing/__init__.py", id="python", marks=pytest.mark.full),
    ],
)
def test_an_earlier_commits_output_never_passes_for_a_later_ones(tmp_path, files, broken):
    folder = project(tmp_path / "sum", files)
    [first] = set_up(tmp_path, folder, "--model", "none").values()
    assert first["levels"]["testable"]["verdict"] == "passed"
    left = heragent(tmp_path, "exec", "batch", "--", "bash", "-c", TRACES)
    assert (left.stdout, left.returncode) == ("", 0), left.stderr

    dated = (folder / broken).stat()
    (folder / broken).write_text(files[broken].replace("2", "3", 1))
    os.utime(folder / broken, (dated.st_atime, dated.st_mtime))
    done = heragent(tmp_path, "run", folder, "--model", "none", "--out", "later", "--json", *OFFLINE)
    [later] = json.loads(done.stdout).values()
    assert (later["level"], later["tests"]["passed"]) == ("installable", 0)
