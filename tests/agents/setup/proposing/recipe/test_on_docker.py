import pytest
from support.cli import project, set_up
from support.recipes import workflow

FILES = {
    "pyproject.toml": """
        [project]
        name = "pond"
        version = "1"
        [tool.setuptools]
        packages = ["pond"]
    """,
    "pond/__init__.py": "def depth(rows):\n    return sum(map(int, rows))\n",
    "tools/generate.py": 'open("soundings.txt", "w").write("1 2 3")\n',
    "suite/test_pond.py": """
        import os

        from pond import depth

        def test_the_generated_file_is_one_folder_up():
            assert depth(open("../soundings.txt").read().split()) == 6

        def test_the_variable_is_set():
            assert depth(os.environ["POND_ROWS"].split()) == 9
    """,
} | workflow(
    "pip install -e . pytest",
    "flake8 pond",
    "python tools/generate.py",
    "run: pytest\nworking-directory: suite\nenv: {POND_ROWS: 4 5}",
    "twine upload dist/*",
)


@pytest.mark.docker
def test_ci_that_generates_a_file_and_tests_from_another_folder_with_a_variable_is_followed(tmp_path):
    result = set_up(tmp_path, project(tmp_path / "pond", FILES), "--model", "none")["pond"]
    script = (tmp_path / "batch" / result["playground_path"] / "prometheus_setup.sh").read_text()
    assert (result["level"], result["tests"]["passed"], result["tests"]["failed"]) == ("testable", 2, 0)
    assert not result["repairs"]
    assert "python tools/generate.py" in script and "flake8" not in script and "twine" not in script
