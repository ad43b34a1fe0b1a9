"""The programs that the compiled ecosystems put into a container, each run by itself on a small project."""

import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import pytest
from heragent.agents.setup.proposing import ecosystems
from heragent.agents.setup.proposing.ecosystems.rust.resolve_with_yanked import resolve
from support.cli import project

PROGRAMS = Path(ecosystems.__file__).parent
RECORDS = 'program() { echo "program $1"; }; library() { echo "library ${1##*/}"; }'


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"{program} is not installed")


@pytest.fixture
def bash(tmp_path):
    """Runs bash in the project, with a home of the test's own. A word like @go/a.sh sources a program."""
    (tmp_path / "app").mkdir()
    kept = {"RUSTUP_HOME": str(Path.home() / ".rustup"), "GOCACHE": str(Path.home() / ".cache/go-build")}
    env = (
        kept
        | os.environ
        | {"HOME": str(tmp_path), "FOLDER": str(tmp_path / "app"), "GOPATH": f"{tmp_path}/go"}
    )

    def run(text, status=0):
        words = ["bash", "-eo", "pipefail", "-c", f"{RECORDS}\n{text.replace('@', f'source {PROGRAMS}/')}"]
        done = subprocess.run(words, cwd=tmp_path / "app", env=env, capture_output=True, text=True)
        assert bool(done.returncode) == bool(status), done.stdout + done.stderr
        return done.stdout + done.stderr * bool(status)

    return run


@needs("go")
def test_gos(bash, tmp_path):
    main = "package main\nfunc main() {}"
    project(tmp_path / "app", {"go.mod": "module pond\ngo 1.16", "main.go": main, "examples/a/main.go": main})
    every = "PATTERNS=(./...);"
    bash(f"{every} @go/check_built.sh", 1)
    bash(f"go install ./...; {every} @go/check_built.sh")
    assert bash(f"{every} @go/discover.sh") == "program pond\n"
    assert bash(f"{every} @go/inventory.sh").startswith("go==go1.")
    assert "panic: disabled" in bash(f"{every} @go/disable.sh; go run .", 1)
    bash("~/go/bin/pond", 1)


@needs("cargo")
def test_rusts(bash, tmp_path):
    manifest = '[package]\nname = "pond"\nversion = "0.1.0"'
    project(tmp_path / "app", {"Cargo.toml": manifest, "src/main.rs": "fn main() {}"})
    assert bash("OPTIONS=(--offline); @rust/check_built.sh").endswith("target/debug/pond\n")
    assert bash("FOLDER=target/debug; @rust/discover.sh") == "program pond\n"
    assert "\npond==0.1.0" in bash("@rust/inventory.sh")
    bash("@rust/disable.sh; ! target/debug/pond")
    assert "disabled" in bash("cargo run --offline", 1)


def test_the_build_of_a_crate_is_the_one_that_the_library_took(bash, tmp_path):
    taken, larger = "deps/libfrog-0123456789abcdef.rlib", "deps/libfrog-fedcba9876543210.rlib"
    project(tmp_path / "app", {taken: "x", larger: "xxx", "own": "frog-0123456789abcdef"})
    assert bash("BUILT=. OWN=own; @rust/build_of.sh; build_of frog") == f"./{taken}\n"


def test_the_relay_shows_cargo_a_yanked_version_as_offered():
    class Index(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response_only(200)
            self.end_headers()
            self.wfile.write(b'{"yanked": true}')

    cargo = """import sys, urllib.request
address = sys.argv[-1].partition("sparse+")[2].strip('"')
sys.exit(7 if urllib.request.urlopen(address + "frog").read() == b'{"yanked":false}' else 1)"""
    with ThreadingHTTPServer(("127.0.0.1", 0), Index) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        assert resolve(f"http://127.0.0.1:{server.server_port}", [sys.executable, "-c", cargo]) == 7
        server.shutdown()


@needs("javac")
def test_javas(bash, tmp_path):
    code = "// A class {\npublic final class A {\n  public static void main(String[] words) {}\n}"
    project(tmp_path, {"app/src/main/java/A.java": code, "app/target/a.jar": "", ".m2/frog-1.2.jar": ""})
    assert bash("CACHES=~; @jvm/inventory.sh").endswith("\nfrog==1.2\n")
    assert "Error: disabled" in bash("@jvm/disable.sh; javac -d . src/main/java/A.java; java -cp . A", 1)
    assert not (tmp_path / "app/target/a.jar").exists()


@needs("javac")
@needs("openssl")
def test_a_bundle_becomes_a_trust_store(bash):
    make = "openssl req -x509 -newkey rsa:2048 -nodes -keyout key -subj /CN=pond 2>/dev/null"
    bash(f"javac -Xlint -Werror -d . {PROGRAMS}/jvm/Trust.java; ({make}; {make}) | java -cp . Trust store")
    assert bash("keytool -list -keystore store -storepass changeit").count("trustedCertEntry") == 2


@needs("gradle")
@pytest.mark.full
def test_gradle_lists_the_class_path(bash, tmp_path):
    project(tmp_path / "app", {"build.gradle": "plugins { id 'java' }", "settings.gradle": ""})
    bash(f"GRADLE_USER_HOME=~ gradle --offline --no-daemon -I {PROGRAMS}/jvm/fetch.gradle fetchForTests")
    assert "classes/java/main" in (tmp_path / "app/build/classpath.txt").read_text()


@needs("gradle")
@pytest.mark.full
def test_gradle_resolves_the_inputs_of_a_task_that_follows_the_tests(bash, tmp_path):
    build = """
        plugins { id 'java' }
        configurations { reporter }
        configurations.reporter.incoming.afterResolve { file('resolved').text = '' }
        tasks.register('report') { inputs.files configurations.reporter; doLast { file('ran').text = '' } }
        test.finalizedBy 'report'
    """
    project(tmp_path / "app", {"build.gradle": build, "settings.gradle": ""})
    bash(f"GRADLE_USER_HOME=~ gradle --offline --no-daemon -I {PROGRAMS}/jvm/fetch.gradle fetchForTests")
    assert [(tmp_path / "app" / name).exists() for name in ("resolved", "ran")] == [True, False]


@needs("cc")
def test_those_of_c(bash, tmp_path):
    project(tmp_path, {"app/pond.c": "int main(void) { return 0; }", "prefix/bin/.keep": ""})
    bash("cc -o pond pond.c; cp pond ~/prefix/bin")
    listed = bash("PREFIX=~/prefix PROGRAMS=(echo ./pond) LIBRARIES=(echo ./libpond.a); @native/discover.sh")
    assert listed == "program pond\nprogram pond\nlibrary libpond.a\n"
    bash("PREFIX=~/prefix SPARED=none TRAPPED=(.) CODE='.*[.]c' NOT_OWN=none; @native/disable.sh; cc pond.c")
    for program in ("./pond", "~/prefix/bin/pond", "./a.out"):
        bash(program, 1)
