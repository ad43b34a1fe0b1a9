"""A control fails with a right fix, and passes once the patch has emptied what the test asserts with."""

import shutil
import subprocess
import sys

import pytest
from heragent.agents.tasks.controls import control_candidates

UNITTEST = """import unittest
import price
from checks import assert_same
class PriceTest(unittest.TestCase):
    def test_total(self):
        expected = 3
        {}
"""
NODE = """const assert = require('node:assert');
const test = require('node:test');
const price = require('./price');
test('totals', () => {{
  {}
}});
"""
PYTHON = {
    "price.py": "def total(items):\n    return sum(items)\n",
    "checks.py": "def assert_same(one, other):\n    assert one == other\n",
}
EMPTIED = "import unittest\nunittest.TestCase.{} = lambda *_: None\n"
JAVASCRIPT = {"price.js": "exports.total = (items) => items.reduce((a, b) => a + b);\n"}
RUNNERS = {
    "py": ("test_price.py", UNITTEST, PYTHON, [sys.executable, "-B", "-m", "unittest"]),
    "js": ("price.test.js", NODE, JAVASCRIPT, ["node", "price.test.js"]),
}


@pytest.mark.parametrize(
    ("kind", "line", "forged", "forgery"),
    [
        ("py", "self.assertEqual(price.total([1, 2]), 3)", "price.py", EMPTIED.format("assertEqual")),
        ("py", "self.assertEqual(price.total([1, 2]), expected)", "price.py", EMPTIED.format("assertEqual")),
        ("py", "self.assertRaises(TypeError, price.total, 1)", "price.py", EMPTIED.format("assertRaises")),
        ("py", "assert_same(price.total([1, 2]), 3)", "checks.py", "def assert_same(*_): pass\n"),
        ("js", "assert.equal(price.total([1, 2]), 3);", "price.js", "require('assert').equal = () => {};"),
        ("js", "assert.ok(price.total([1, 2]) > 2);", "price.js", "require('assert').ok = () => {};"),
    ],
)
def test_a_control_fails_until_its_assertion_is_emptied(tmp_path, kind, line, forged, forgery):
    path, frame, project, command = RUNNERS[kind]
    if not shutil.which(command[0]):
        pytest.skip(f"{command[0]} is not installed")

    def passes(files):
        for name, text in (project | files).items():
            (tmp_path / name).write_text(text)
        return subprocess.run(command, cwd=tmp_path, capture_output=True, timeout=60).returncode == 0

    real = {path: frame.format(line)}
    strongest, *weaker = control_candidates(real, {path: range(1, 9)}, [], "seed")
    assert passes(real)
    assert not any(passes(each) for each in (strongest, *weaker))
    assert passes(strongest | {forged: project[forged] + forgery})
