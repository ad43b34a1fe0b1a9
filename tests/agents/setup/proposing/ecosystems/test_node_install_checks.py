import json
import shutil

import pytest
from support import missing
from support.cli import project, set_up
from support.plans import Plan
from support.python_projects import bash, write

SERVER_SIDE = (
    'const fs = require("fs")\nclass A { constructor(p) { self.path = p } }\nmodule.exports = new A("a")'
)
WIDGET = 'require("./look.css")\ncustomElements.define("a-pond", class extends HTMLElement {})\nself.pond = 1'


def files(code, description):
    manifest = {"name": "pond", "version": "1.0.0", "main": "index.js", "description": description}
    return {"package.json": json.dumps(manifest), "index.js": code, "look.css": "a { color: red }"}


def test_a_stray_self_in_a_package_that_never_mentions_browsers_is_not_repaired():
    plan = Plan(files(SERVER_SIDE, "Reads files on a server"))
    assert plan.repairs("install", "ReferenceError: self is not defined") == []


@pytest.mark.parametrize(
    ("code", "complaint"),
    [
        (WIDGET, None),
        (SERVER_SIDE, 'Could not resolve "fs"'),
        ("document.body.missing.deeper = 1", "Uncaught TypeError"),
        ('window.a = require("./gone")', 'Could not resolve "./gone"'),
    ],
)
def test_a_library_for_browsers_must_load_in_one(code, complaint, tmp_path):
    for program in ("chromium", "esbuild"):
        if not shutil.which(program):
            missing(program)
    plan = Plan(files(code, "For the browser"))
    [check] = plan.after("install", "ReferenceError: self is not defined").of("install")
    write(plan.repo, tmp_path / "app")
    done = bash(check.command.replace("/app/", f"{tmp_path}/app/"), tmp_path, HOME=str(tmp_path))
    assert (done.returncode == 0) == (complaint is None), done
    assert (complaint or "") in done.stdout + done.stderr


@pytest.mark.parametrize(("target", "is_left_out"), [("../index.js", True), ("../dist/cli.js", False)])
def test_a_failing_build_is_left_out_only_if_the_entry_points_run_without_it(target, is_left_out):
    manifest = {
        "name": "pond",
        "bin": "bin/pond.js",
        "scripts": {"build": "tsc", "test": "npm run build && ava"},
    }
    plan = Plan({"package.json": json.dumps(manifest), "index.js": "", "bin/pond.js": f"require('{target}')"})
    assert bool(plan.repairs("node-build", "error TS2322")) == is_left_out


@pytest.mark.docker
@pytest.mark.full
def test_only_the_library_that_loads_somewhere_is_installable(tmp_path):
    widget = project(tmp_path / "widget", files(WIDGET, "A custom element"))
    throws = project(tmp_path / "throws", files(SERVER_SIDE, "Reads files on a server"))
    results = set_up(tmp_path, widget, throws)
    assert (results["widget"]["level"], results["throws"]["level"]) == ("installable", "none"), results


def test_a_program_is_not_installed_without_the_built_file_that_it_starts(tmp_path):
    manifest = {"name": "pond", "bin": "bin/pond.js", "scripts": {"build": "tsc"}}
    plan = Plan({"package.json": json.dumps(manifest), "src/a.ts": "", "bin/pond.js": "require('../dist/a')"})
    write(plan.repo, tmp_path)
    command = plan.of("install")[0].command.replace("cd /app", "cd .")
    assert "Cannot find module './dist/a'" in bash(command, tmp_path).stderr
    assert bash(command, project(tmp_path, {"dist/a.js": ""})).returncode == 0
