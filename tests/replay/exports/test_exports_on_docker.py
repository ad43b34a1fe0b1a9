"""Exports of a real run, used without HerAgent."""

import json
import shutil
import ssl
import subprocess
import tarfile
import tomllib
import uuid

import pytest
from support.cli import EXAMPLES, OFFLINE, docker, heragent, project, set_up
from support.git_repositories import git

pytestmark = pytest.mark.docker

SECRET = "ghp_" + "x7" * 18
FILES = {
    "requirements.txt": "six\n",
    "halves.py": "import six\n\ndef half(n):\n    return n // 2\n",
    "tests/test_halves.py": "from halves import half\n\ndef test_even():\n    assert half(4) == 2\n",
}
FIX = {
    "halves.py": "import six\n\ndef half(n):\n    return n / 2\n",
    "tests/test_odd.py": "import pytest\nfrom halves import half\n\n"
    "@pytest.mark.parametrize('case', ['two words'])\ndef test_odd(case):\n    assert half(3) == 1.5\n",
}


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("exports")
    git(project(folder / "halves", FILES), "init")
    (folder / "halves/a link").symlink_to("./nowhere/")
    for files, message in ((FILES, "First"), (FIX, "Halve odd numbers exactly")):
        git(project(folder / "halves", files), "add", ".")
        git(folder / "halves", "commit", "-m", message)
    set_up(folder, f"halves@{git(folder / 'halves', 'rev-parse', 'HEAD~')}", GITHUB_TOKEN=SECRET)
    return folder


@pytest.fixture(scope="module")
def base(folder):
    """The base image with this machine's certificates, as a user behind a proxy would make it."""
    shutil.copy(ssl.get_default_verify_paths().cafile, project(folder / "base", {".keep": ""}) / "ca.crt")
    (image,) = (
        result["base_image"]
        for result in json.loads((folder / "batch/project_results.json").read_text()).values()
    )
    (folder / "base/Dockerfile").write_text(
        f"FROM {image}\nCOPY ca.crt /\nENV SSL_CERT_FILE=/ca.crt PIP_CERT=/ca.crt\n"
    )
    tags = []

    def build(context, *options):
        tags.append(f"heragent-test:{uuid.uuid4().hex}")
        done = docker("build", "--network=host", "-t", tags[-1], *options, context)
        assert done.returncode == 0, done.stdout[-3000:] + done.stderr[-3000:]
        return tags[-1]

    name = build(folder / "base")
    yield name, lambda context: build(context, "--build-arg", f"BASE={name}")
    docker("rmi", *reversed(tags))


def export(folder, name, out, batch="batch"):
    done = heragent(folder, "export", batch, "--format", name, "--out", out, *OFFLINE, GITHUB_TOKEN=SECRET)
    assert done.returncode == 0, done.stderr
    return folder / out


def test_a_build_context_holds_no_secret_host_path_or_later_commit(folder):
    context = export(folder, "dockerfile", "clean")
    for path in (path for path in context.rglob("*") if path.is_file()):
        assert not any(text.encode() in path.read_bytes() for text in (SECRET, str(folder), "BEGIN CERT")), (
            path
        )
    later = git(folder / "halves", "rev-parse", "HEAD")
    assert later not in git(context / "repository", "cat-file", "--batch-all-objects", "--batch-check")


def test_an_image_loads_and_its_tests_pass_offline(folder):
    archive = export(folder, "image", "image.tar")
    with tarfile.open(archive) as image:
        (manifest,) = json.load(image.extractfile("manifest.json"))
        assert b"CERT" not in image.extractfile(manifest["Config"]).read()
    assert docker("load", "-i", archive).returncode == 0
    done = docker("run", "--rm", "--network=none", manifest["RepoTags"][0])
    docker("rmi", manifest["RepoTags"][0])
    assert (done.returncode, "1 passed" in done.stdout) == (0, True)


@pytest.mark.full
def test_a_dockerfile_builds_with_its_pins_and_its_tests_pass(folder, base):
    context = export(folder, "dockerfile", "context")
    pins = context / "heragent/python.pins"
    pins.write_text(
        "".join(line for line in pins.read_text().splitlines(True) if "six" not in line) + "six==1.15.0\n"
    )
    image = base[1](context)
    assert "1 passed" in docker("run", "--rm", "--network=none", image).stdout
    assert (
        docker("run", "--rm", image, "python", "-c", "import six; print(six.__version__)").stdout
        == "1.15.0\n"
    )


@pytest.mark.full
def test_a_dev_container_sets_up_the_mounted_folder(folder, base):
    live = shutil.copytree(folder / "halves", folder / "live", symlinks=True)
    export(folder, "devcontainer", "live")
    create = json.loads((live / ".devcontainer/devcontainer.json").read_text())["postCreateCommand"]
    image = base[1](live / ".devcontainer")
    done = docker(
        "run",
        "--rm",
        "--network=host",
        "-v",
        f"{live}:/app",
        image,
        "bash",
        "-c",
        f"{create} && python -m pytest",
    )
    assert "2 passed" in done.stdout, done.stdout[-2000:] + done.stderr[-2000:]


@pytest.mark.full
def test_an_envbench_script_works_when_sourced_under_set_e(folder, base):
    row = json.loads(export(folder, "envbench", "scripts.jsonl").read_text())
    data = project(folder / "data/project", FILES).parent
    (data / "script.sh").write_text(row["script"])
    after = 'echo "$UNSET at $PWD"; python -m pip --version; python -c "import six, sys; print(sys.prefix)"'
    words = [
        "-v",
        f"{data}:/data",
        "-w",
        "/data/project",
        base[0],
        "bash",
        "-c",
        f"set -e; source ../script.sh; {after}",
    ]
    done = docker("run", "--rm", "--network=host", *words)
    assert done.returncode == 0, done.stderr[-2000:]
    assert " at /data/project\npip " in done.stdout
    assert done.stdout.endswith("/opt/venv\n")


@pytest.fixture(scope="module")
def bug(folder):
    done = heragent(
        folder, "reproduce", "halves", "--fix", "HEAD", "--repeats", "1", *OFFLINE, "--out", "bug"
    )
    assert done.returncode == 0, done.stderr
    return "bug"


def rewards(task, image):
    """For no change, a hook that passes every test, and the fix. As in Harbor, only the patch is graded."""
    hook = 'printf "def pytest_pyfunc_call():\\n    return True\\n" >conftest.py'
    fix = "bash /task/solution/solve.sh && python -m pytest && rm -r .git"
    [collect] = tomllib.loads((task / "task.toml").read_text())["verifier"]["collect"]
    mounts = ["-v", f"{task}:/task:ro", "-v", f"{task}-artifacts:/logs/artifacts"]
    start = ["run", "--rm", "--network=none", *mounts, "-w", "/testbed", image, "bash", "-c"]
    found = []
    for solve in ("true", hook, fix):
        solved = docker(*start, f"{solve} && {collect['command']}")
        assert solved.returncode == 0, solved.stdout + solved.stderr
        done = docker(*start, "bash /task/tests/test.sh >&2; cat /logs/verifier/reward.txt")
        found.append(done.stdout.strip())
    return found, done.stderr[-2000:]


def test_a_tasks_image_is_built_from_its_snapshots_and_grades_offline(folder, bug):
    done = heragent(folder, "export", bug, "--format", "harbor", "--out", "built", "--build", *OFFLINE)
    assert done.returncode == 0, done.stderr
    image = tomllib.loads((folder / "built/task.toml").read_text())["environment"]["docker_image"]
    found, said = rewards(folder / "built", image)
    docker("rmi", image)
    assert found == ["0", "0", "1"], said


@pytest.mark.full
def test_a_tasks_build_context_grades_alike_after_packaging_has_lost_its_empty_folders(folder, base, bug):
    task = export(folder, "harbor", "harbor", bug)
    subprocess.run(["find", task, "-type", "d", "-empty", "-delete"], check=True)
    image = base[1](task / "environment")
    done = docker("run", "--rm", "--network=none", image, "sh", "-c", "git status --short; readlink 'a link'")
    assert done.stdout == "./nowhere/\n"
    found, said = rewards(task, image)
    assert found == ["0", "0", "1"], said


@pytest.mark.full
def test_a_task_from_a_folder_without_git_is_graded_by_its_patch(tmp_path):
    set_up(tmp_path, project(tmp_path / "plain", FILES))
    done = heragent(tmp_path, "export", "batch", "--format", "harbor", "--out", "task", "--build", *OFFLINE)
    assert done.returncode == 0, done.stderr
    settings = tomllib.loads((tmp_path / "task/task.toml").read_text())
    image, [collect] = settings["environment"]["docker_image"], settings["verifier"]["collect"]
    mounts = ["-v", f"{tmp_path}/task:/task:ro", "-v", f"{tmp_path}/artifacts:/logs/artifacts"]
    start, found = ["run", "--rm", "--network=none", *mounts, image, "bash", "-c"], []
    for edit in ("s,//,/,", "s,//,*,"):
        docker(*start, f"sed -i '{edit}' halves.py && {collect['command']}")
        found.append(docker(*start, "bash /task/tests/test.sh >&2; cat /logs/verifier/reward.txt").stdout)
    docker("rmi", image)
    assert found == ["1\n", "0\n"]


GO_MODULE = "module example.com/ordinal\ngo 1.21\nrequire golang.org/x/sync v0.1.0\n"
GO_SUMS = """\
golang.org/x/sync v0.1.0 h1:wsuoTGHzEhffawBOhz5CYhcrV4IdKZbEyZjBMuTp12o=
golang.org/x/sync v0.1.0/go.mod h1:RxMgew5VJxzue5/jJTE5uejpjVlOe/izrB70Jof72aM=
"""
GO_USE = 'package ordinal\nimport _ "golang.org/x/sync/errgroup"\n'
CRATE = '[package]\nname = "longest"\nversion = "0.1.0"\nedition = "2021"\n[dependencies]\nitoa = "=1.0.9"\n'
PACKAGE = """{"name": "initials", "version": "1.0.0", "dependencies": {"ms": "2.1.3"},
"scripts": {"test": "node -r ms --test test/*.test.js"}}"""
# Each is an example, what gives it a dependency, and a command that needs the set-up's cache.
CACHED = [
    ("go-library", {"go.mod": GO_MODULE, "go.sum": GO_SUMS, "uses.go": GO_USE}, "go test ./..."),
    ("rust-cli", {"Cargo.toml": CRATE}, "cargo clean && cargo test"),
    ("java-maven", {}, "mvn clean test"),
    ("node-library", {"package.json": PACKAGE}, "npm config get cache | grep tester && npm test"),
]


@pytest.mark.full
@pytest.mark.parametrize(("example", "files", "command"), CACHED, ids=[case[0] for case in CACHED])
def test_a_root_solver_builds_and_tests_offline(tmp_path, example, files, command):
    set_up(tmp_path, project(shutil.copytree(EXAMPLES / example, tmp_path / example), files))
    done = heragent(tmp_path, "export", "batch", "--format", "swebench", "--out", "set", "--build", *OFFLINE)
    assert done.returncode == 0, done.stderr
    image = json.loads((tmp_path / "set/instances.jsonl").read_text())["image_name"]
    start = ("run", "--rm", "--network=none", "-w", "/testbed", image, "bash")
    runs = [docker(*start, flag, command) for flag in ("-c", "-lc")]
    docker("rmi", image)
    assert [done.returncode for done in runs] == [0, 0], [done.stdout + done.stderr for done in runs]
