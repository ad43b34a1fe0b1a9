"""Tests that did not pass are grouped by cause, and a skip's reason is read like a failure's message."""

import pytest
from heragent.agents.setup.proposing.remaining import MAX_GROUPS, remaining_of
from heragent.events.values import TestResult as Result
from support.python_projects import project

REPO = project(
    {
        "gadget/plots.py": "import numpy\ntry:\n    from PIL import Image\nexcept ImportError:\n    pass\n",
        "gadget/scipy.py": "",
        "tests/__init__.py": "has_scipy = _importorskip('scipy')\nhas_nc = _importorskip('netCDF4')\n",
        "tests/test_video.py": "import shutil, redis\nshutil.which('ffmpeg')\nsubprocess.run(['pandoc'])",
        "scripts/compile-messages.sh": "msgfmt a.po",
        "scripts/record.sh": "gadget >tests/out.txt",
        "Makefile": "tables:\n\tpython gen.py\n",
    },
    'dependencies = ["numpy"]',
)


def read(message, status="skipped", id="tests/test_gadget.py::test_it"):
    (group,) = remaining_of([Result(id=id, status=status, message=message)], REPO)
    return ", ".join(map(str, group.causes)) or group.fault


@pytest.mark.parametrize(
    ("reason", "expected"),
    [
        ("Skipped: could not import 'zarr': No module named 'zarr'", "Python module zarr"),
        ("requires scipy or netCDF4", "Python module scipy, Python module netCDF4"),
        ("Pillow is not installed", "Python module PIL"),
        ("needs yaml; pip install PyYAML", "Python distribution PyYAML"),
        ("FFmpeg not found", "program ffmpeg"),
        ("no pandoc", "program pandoc"),
        ('exec: "hg": executable file not found in $PATH', "program hg"),
        ("the de_DE locale is missing", "package locales-all"),
        ("C extension not built", "package build-essential"),
        ("PostgreSQL is not running", "service PostgreSQL"),
        ("Generate .mo with scripts/compile-messages.sh", "command bash ./scripts/compile-messages.sh"),
        ("run `make tables` first", "command make tables"),
        # Nothing in the repository bears these out.
        ("requires flask", "unknown"),
        ("requires numpy", "unknown"),
        ("no table; run scripts/gone.sh or make sure", "unknown"),
        ("no expected output; run scripts/record.sh", "unknown"),
        ("needs the network", "outside"),
        ("requires scipy and a GPU", "outside"),
        ("OPENAI_API_KEY is not set", "outside"),
        ("could not import 'winreg': No module named 'winreg'", "project"),
        ("requires Windows", "project"),
        ("requires scipy >= 2", "project"),
        ("need --runslow option to run", "project"),
        ("only runs when scipy is not installed", "project"),
        ("scipy rounds differently", "project"),
        ("Expected to fail. No module named 'zarr'", "project"),
        ("", "project"),
    ],
)
def test_a_skips_reason_is_read_into_causes_or_else_a_fault(reason, expected):
    assert read(reason) == expected


def test_a_program_may_go_by_another_name_in_the_reason():
    assert read("the encoder is not installed", id="tests/test_video.py::test_it") == "program ffmpeg"


@pytest.mark.parametrize(
    ("status", "message", "expected"),
    [
        ("failed", "ModuleNotFoundError: No module named 'torch'", "Python module torch"),
        ("failed", "socket.gaierror: Temporary failure in name resolution", "outside"),
        ("failed", "assert 1 == 2", "unknown"),
        ("errored", "RuntimeError: run make tables first", "command make tables"),
        ("failed", "AssertionError: they differ; run make tables", "unknown"),
        ("excluded", "", "ours"),
    ],
)
def test_a_failure_has_a_fault_too(status, message, expected):
    assert read(message, status) == expected


def test_every_test_is_in_one_group_however_many_reasons_there_are():
    tests = [Result(id=f"t{n}", status="failed", message=f"Error: {'x' * n}") for n in range(1, 100)]
    tests += [Result(id=f"s{n}", status="skipped", message="requires scipy") for n in range(9)]
    first, *others = remaining_of([*tests, Result(id="fine", status="passed")], REPO)
    assert (first.reason, first.skipped) == ("missing Python module scipy", 9)
    assert first.examples == ("s0", "s1", "s2")
    assert (len(others), sum(group.failed for group in others)) == (MAX_GROUPS, 99)


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("gadget.VideoError: FFmpeg is not installed. Run `gadget --setup`.", "program ffmpeg"),
        ("RuntimeError: 'scipy' is required for splines", "Python module scipy"),
        ("ImportError: Please install Pillow to plot", "Python module PIL"),
        ("RuntimeError: flask is not installed", "unknown"),
        ("ValueError: a path is required by ffmpeg", "unknown"),
        ("AssertionError: assert 'ffmpeg is not installed' in ''", "unknown"),
    ],
)
def test_an_error_in_the_projects_own_words_names_a_cause_if_the_code_bears_it_out(message, expected):
    assert read(message, "failed") == expected


@pytest.mark.parametrize(("module", "fault"), [("gadget.renamed", "unknown"), ("yaml", "ours")])
def test_a_missing_part_of_the_projects_own_package_is_not_called_ours_to_supply(module, fault):
    failed = Result(id="a", status="errored", message=f"ModuleNotFoundError: No module named '{module}'")
    assert [group.fault for group in remaining_of([failed], REPO)] == [fault]
