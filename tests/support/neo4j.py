"""A real Neo4j server on loopback, made from the jars that its makers publish for Maven."""

import contextlib
import os
import secrets
import shutil
import socket
import subprocess
import tempfile
import time
from pathlib import Path
from typing import NamedTuple

from filelock import lock_descriptor

from . import missing

VERSION = "5.26.0"
START_SECONDS = 300
POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>heragent</groupId><artifactId>neo4j-for-tests</artifactId><version>1</version>
  <dependencies><dependency>
    <groupId>org.neo4j</groupId><artifactId>neo4j</artifactId><version>{VERSION}</version>
  </dependency></dependencies>
</project>
"""
# The embedded database starts in a third of the time of the whole server, and speaks the same Bolt.
# It stops when its standard input closes, so it cannot outlive the tests, however they end.
LAUNCHER = """
import java.nio.file.Path;
import org.neo4j.dbms.api.DatabaseManagementServiceBuilder;

public class Launch {
    public static void main(String[] args) throws Exception {
        Path home = Path.of(args[0]);
        new DatabaseManagementServiceBuilder(home).loadPropertiesFromFile(home.resolve("neo4j.conf")).build();
        System.in.read();
        Runtime.getRuntime().halt(0);
    }
}
"""
SETTINGS = """
server.bolt.enabled=true
server.bolt.listen_address=127.0.0.1:{port}
server.bolt.advertised_address=127.0.0.1:{port}
server.bolt.telemetry.enabled=false
server.http.enabled=false
server.https.enabled=false
dbms.usage_report.enabled=false
dbms.security.auth_enabled=true
db.tx_log.preallocate=false
server.memory.pagecache.size=128m
"""


class Neo4j(NamedTuple):
    uri: str
    username: str
    password: str


@contextlib.contextmanager
def running_neo4j():
    jars = _jars()
    with tempfile.TemporaryDirectory(prefix="neo4j-") as folder:
        home, port = Path(folder), free_port()
        (home / "neo4j.conf").write_text(SETTINGS.format(port=port))
        (home / "Launch.java").write_text(LAUNCHER)
        java = ["java", "-Xmx1g", "-XX:TieredStopAtLevel=1", "-XX:+UseSerialGC", "-cp", f"{jars}/*"]
        with (
            (home / "output").open("wb") as output,
            subprocess.Popen(
                [*java, "Launch.java", folder], cwd=home, stdin=subprocess.PIPE, stdout=output, stderr=output
            ) as process,
        ):
            try:
                server = Neo4j(f"bolt://127.0.0.1:{port}", "neo4j", secrets.token_hex(12))
                _set_password(server, process, home / "output")
                yield server
            finally:
                process.kill()


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def _set_password(server, process, output):
    """Wait for the server, which accepts nothing but a new password at first."""
    import neo4j

    deadline = time.monotonic() + START_SECONDS
    with neo4j.GraphDatabase.driver(server.uri, auth=("neo4j", "neo4j"), telemetry_disabled=True) as driver:
        while process.poll() is None and time.monotonic() < deadline:
            with (
                contextlib.suppress(neo4j.exceptions.DriverError),
                driver.session(database="system") as session,
            ):
                change = "ALTER CURRENT USER SET PASSWORD FROM 'neo4j' TO $password"
                session.run(change, password=server.password).consume()
                return
            time.sleep(0.3)
    raise RuntimeError(f"Neo4j did not start:\n{output.read_text()[-3000:]}")


def _jars():
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "heragent-tests"
    jars = cache / f"neo4j-{VERSION}"
    cache.mkdir(parents=True, exist_ok=True)
    with (cache / "neo4j.lock").open("w") as lock:
        lock_descriptor(lock.fileno())
        _require("javac", "default-jdk-headless")
        if not jars.exists():
            _require("mvn", "maven")
            with tempfile.TemporaryDirectory(dir=cache) as folder:
                Path(folder, "pom.xml").write_text(POM)
                goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
                _run("mvn", "--batch-mode", "--quiet", goal, "-DoutputDirectory=jars", cwd=folder)
                Path(folder, "jars").rename(jars)
    return jars


def _require(program, package):
    if not shutil.which(program) and os.environ.get("CI") and shutil.which("apt-get"):
        apt = ["apt-get", "-o", "DPkg::Lock::Timeout=300"]
        root = [] if os.geteuid() == 0 else ["sudo", "-n"]
        _run(*root, *apt, "update")
        _run(*root, *apt, "install", "-y", "--no-install-recommends", package)
    if not shutil.which(program):
        missing(f"{program}, which the Neo4j server for tests needs,")


def _run(*command, cwd=None):
    done = subprocess.run(
        command, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=900
    )
    if done.returncode:
        raise RuntimeError(f"{' '.join(command)} failed:\n{(done.stdout + done.stderr)[-3000:]}")
