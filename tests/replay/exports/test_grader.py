import subprocess
import sys

from heragent.replay.exports.grader import GRADE, grader_files

# Without site, the installed package cannot stand in for a module that the export lacks.
IMPORTS = "import sys; sys.path[:0] = ['.']; sys.path += {places!r}; exec({imports!r})"


def test_the_exported_grader_has_every_module_that_it_imports(tmp_path):
    for name, content in grader_files().items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    imports = "from heragent.agents.grading.standalone import main"
    places = [place for place in sys.path if place.endswith("site-packages")]
    code = IMPORTS.format(places=places, imports=imports)
    done = subprocess.run([sys.executable, "-S", "-c", code], cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_a_grader_that_cannot_start_does_not_exit_as_a_failed_patch_does(tmp_path):
    command = f"{sys.executable} -S {GRADE.partition(' ')[2]}"
    done = subprocess.run(["bash", "-c", command], cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, "ModuleNotFoundError" in done.stderr) == (3, True)
