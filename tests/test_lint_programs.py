import shutil
import subprocess

import pytest
from support import missing
from support.cli import TOP


@pytest.mark.parametrize(
    ("name", "tool", "good", "bad"),
    [
        ("a.sh", "shellcheck", '#!/bin/sh\necho "$1"', "#!/bin/sh\necho $1"),
        ("a", "shellcheck", '#!/bin/sh\necho "$1"', "#!/bin/sh\necho $1"),
        ("a.pl", "perlcritic", "use strict; my $x;", "use strict; my $x; my $x;"),
        ("b.pl", "perlcritic", "use strict; print 1;", "print 1;"),
        ("a.cjs", "node", "f();", "f(;"),
        ("a.mjs", "node", "export {};", "export {"),
        ("a.rb", "ruby", "def f; 1; end", "def f; unused = 1; 2; end"),
    ],
)
def test_a_new_file_with_a_fault_fails_the_lint(tmp_path, name, tool, good, bad):
    if not shutil.which(tool):
        missing(tool)
    (tmp_path / "deep").mkdir()
    for text, status in ((good, 0), (bad, 1)):
        (tmp_path / "deep" / name).write_text(text + "\n")
        done = subprocess.run([TOP / "scripts/lint-programs", tmp_path], capture_output=True, text=True)
        assert done.returncode == status, done.stdout + done.stderr
