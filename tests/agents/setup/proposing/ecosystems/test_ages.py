import json

import pytest
from support.cli import project, set_up
from support.plans import Plan

MANAGERS = ["pnpm@9.1.0", "yarn@4.1.0", "bun@1.2.0"]


def files(manager):
    manifest = {
        "name": "wait",
        "main": "index.js",
        "packageManager": manager,
        "dependencies": {"ms": "^2.0.0"},
    }
    # 2.1.1 was the newest release from 2017 until June 2019.
    code = (
        "require('assert').equal(require('ms/package.json').version, '2.1.1');\nexports.ms = require('ms');"
    )
    return {"package.json": json.dumps(manifest), "index.js": code, ".nvmrc": "22"}


@pytest.mark.parametrize(
    ("manager", "lock"), [*zip(MANAGERS, ["pnpm-lock.yaml", "yarn.lock", "bun.lock"], strict=True)]
)
def test_the_commits_date_holds_only_without_a_lock_file_and_until_it_fails(manager, lock):
    planned = Plan(files(manager), day="2019-01-01")
    assert "$(date +%s) - 1546344000" in planned.script
    assert "date +%s" not in planned.after("node-modules", "no version is old enough").script
    assert "date +%s" not in Plan(files(manager) | {lock: ""}).script


@pytest.mark.docker
@pytest.mark.full
@pytest.mark.parametrize("manager", MANAGERS)
def test_the_version_of_that_date_is_installed(manager, tmp_path):
    results = set_up(tmp_path, project(tmp_path / "wait", files(manager)), "--as-of", "2019-01-01")
    assert results["wait"]["level"] == "installable", results
