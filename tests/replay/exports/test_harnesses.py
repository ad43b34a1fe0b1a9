"""SWE-bench's harness, Harbor and Hugging Face's `datasets` themselves, on exports in three languages."""

import json
import os
import shutil
import subprocess
import uuid

import pytest
from heragent.agents.tasks.diffs import adding
from support.bugs import averages, fix_averages
from support.cli import OFFLINE, docker, engine_url, heragent
from support.engines import tool
from support.git_repositories import commit

pytestmark = [pytest.mark.docker, pytest.mark.full]
JS_TEST = "require('node:test')('%s', () => require('node:assert').equal(require('..')(%d), %s));\n"
GO_TEST = 'package half\nimport "testing"\nfunc Test%s(t *testing.T) { if Half(%d) != %s { t.Fail() } }\n'
# In each language, a file that would pass every test if it were heeded.
HOOKS = {
    "conftest.py": "def pytest_pyfunc_call():\n    return True\n",
    "main_test.go": 'package half\nimport "testing"\nfunc TestMain(m *testing.M) {}\n',
    "test/0.test.js": "require('node:assert').equal = () => {};\n",
}


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    """Their own virtual environment's programs, and variables that lead them to the tests' engine."""
    folder = tmp_path_factory.mktemp("harnesses")
    programs = tool("harbor")
    subprocess.run([programs / "bin/python", "-m", "venv", folder], check=True)
    subprocess.run([folder / "bin/pip", "install", "-q", "--no-compile", "swebench", "harbor"], check=True)
    plugins = [str(path.parent) for path in programs.rglob("docker-compose") if path.is_file()]
    (folder / "config.json").write_text(json.dumps({"cliPluginsExtraDirs": plugins}))
    own = {"DOCKER_HOST": engine_url(), "DOCKER_CONFIG": str(folder), "HF_HOME": str(folder / "hub")}
    own |= {"HF_HUB_OFFLINE": "1", "HARBOR_TELEMETRY": "0", "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    return os.environ | own | {"PATH": f"{folder}/bin:{programs}/bin:{os.environ['PATH']}"}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tasks")
    averages(folder / "py")
    fix_averages(folder / "py")
    manifest = '{"name": "half", "version": "1.0.0", "scripts": {"test": "node --test"}}'
    code = "module.exports = (n) => n >> 1;\n"
    commit(
        folder / "js",
        {"package.json": manifest, "index.js": code, "test/even.test.js": JS_TEST % ("even", 4, 2)},
    )
    commit(
        folder / "js",
        {"index.js": code.replace(">> 1", "/ 2"), "test/odd.test.js": JS_TEST % ("odd", 3, 1.5)},
    )
    code = "package half\nfunc Half(n int) float64 { return float64(n / 2) }\n"
    commit(
        folder / "go",
        {
            "go.mod": "module example.com/half\ngo 1.22\n",
            "half.go": code,
            "even_test.go": GO_TEST % ("Even", 4, 2),
        },
    )
    commit(
        folder / "go",
        {"half.go": code.replace("(n / 2)", "(n) / 2"), "odd_test.go": GO_TEST % ("Odd", 3, 1.5)},
    )
    done = heragent(folder, "harvest", "./py", "./js", "./go", "--repeats", "1", "--out", "batch", *OFFLINE)
    assert done.returncode == 0, done.stderr
    for name, out in (("swebench", "instances.jsonl"), ("harbor", "harbor"), ("huggingface", "set")):
        done = heragent(folder, "export", "batch", "--format", name, "--out", out, "--build", *OFFLINE)
        assert done.returncode == 0, done.stderr
    yield folder
    docker("rmi", *(row["image"] for row in rows_in(folder)))


def rows_in(folder):
    return list(map(json.loads, (folder / "instances.jsonl").read_text().splitlines()))


def run(folder, tools, *words):
    for _ in range(3):
        done = subprocess.run(
            ["env", *map(str, words)], cwd=folder, env=tools, capture_output=True, text=True, timeout=1500
        )
        # For its summary SWE-bench inspects every container of the engine, where other tests remove theirs.
        if not (done.returncode and "containers.list(" in done.stderr and "No such container" in done.stderr):
            break
    assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
    return done.stdout


# The harness skips an empty patch, so a file that changes nothing stands for one.
@pytest.mark.parametrize(("files", "resolved"), [(None, 3), ({"NOTES": "None.\n"}, 0), (HOOKS, 0)])
def test_swebenchs_harness_resolves_only_the_gold_patches(folder, tools, files, resolved):
    name = uuid.uuid4().hex[:8]
    predictions = [
        {
            "instance_id": row["instance_id"],
            "model_name_or_path": "m",
            "model_patch": adding(files).decode() if files else row["patch"],
        }
        for row in rows_in(folder)
    ]
    (folder / f"{name}.json").write_text(json.dumps(predictions))
    options = ("--dataset_name", "instances.jsonl", "--predictions_path", f"{name}.json", "--run_id", name)
    run(folder, tools, "python", "-m", "swebench.harness.run_evaluation", *options)
    report = json.loads(next(folder.rglob(f"m.{name}.json")).read_text())
    assert (report["completed_instances"], report["resolved_instances"]) == (3, resolved), report


@pytest.mark.parametrize(
    ("agent", "is_hooked", "reward"), [("oracle", False, 1), ("nop", False, 0), ("oracle", True, 0)]
)
def test_harbor_rewards_only_the_gold_solutions(folder, tools, agent, is_hooked, reward):
    name = uuid.uuid4().hex[:8]
    tasks = shutil.copytree(folder / "harbor", folder / name, symlinks=True)
    for task in tasks.iterdir():
        # The tests' engine has no bridge, and grading needs no network.
        (task / "environment/docker-compose.yaml").write_text("services:\n  main:\n    network_mode: none\n")
        if is_hooked:
            (task / "solution/solve.sh").write_bytes(
                b"#!/bin/bash\ngit apply <<'END'\n%sEND\n" % adding(HOOKS)
            )
    run(
        folder,
        tools,
        "harbor",
        "run",
        "--path",
        tasks,
        "--agent",
        agent,
        "--jobs-dir",
        f"jobs-{name}",
        "--no-delete",
    )
    rewards = [float(path.read_text()) for path in (folder / f"jobs-{name}").rglob("reward.txt")]
    assert rewards == [reward] * 3


def test_datasets_loads_the_data_set(folder, tools):
    code = "import datasets; print(*sorted(datasets.load_dataset('set', split='train')['repo']))"
    assert [name[:2] for name in run(folder, tools, "python", "-c", code).split()] == ["go", "js", "py"]
