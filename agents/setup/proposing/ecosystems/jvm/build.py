"""What Maven and Gradle builds have in common."""

import posixpath
import re
from typing import NamedTuple

from ......events.values import Source
from .....reading.folders import absolute
from .....reading.repository import Repository, once
from ...ecosystem import Program
from ...plan import Command, Stage, Suite, Toolchain, command
from .jdk import TRUST_TOOL

STAGE = "jvm-build"
SUFFIXES = (".java", ".kt", ".scala", ".groovy")
CLASSPATH_FILE = "classpath.txt"  # fetch.gradle names it too.
_MAIN = re.compile(r"\bstatic\s+(?:final\s+)?void\s+main\s*\(|^fun main\s*\(", re.M)
_SHOWS_OR_MEASURES = re.compile(r"(?i)/(examples|samples|bench\w*)/[^/]*$|(example|sample|bench)[^/]*$")
SIDE_MODULE = re.compile(
    r"(?i)(^|[/_-])(tests?|it|examples?|samples?|demos?|bench\w*|jmh|metrics|docs?|tools)($|[/_-])"
)
# Java reads neither SSL_CERT_FILE nor PEM. The store lasts for one command, so that no image keeps it.
_STORE = "/tmp/trusted.p12"
_MAKE_STORE = command(
    f'java -cp {TRUST_TOOL} Trust {_STORE} <"${{SSL_CERT_FILE:-/etc/ssl/certs/ca-certificates.crt}}"'
)


class Module(NamedTuple):
    folder: str
    name: str
    classes: str  # The folder of its compiled classes.
    classpath: str  # Shell text: its classes, and what they need at run time.


class Build(NamedTuple):
    manifest: str
    toolchain: Toolchain
    stage: Stage
    suite: Suite
    modules: tuple[Module, ...]  # Those with sources of their own, the main one first.
    programs: tuple[Program, ...]


def trusting(build: Command) -> tuple[Command, ...]:
    options = f"-Djavax.net.ssl.trustStore={_STORE} -Djavax.net.ssl.trustStorePassword=changeit"
    return _MAKE_STORE, build.having(JAVA_TOOL_OPTIONS=options), command("rm", _STORE)


def gathering(name: str, manifest: str, runner: Command, reports: str) -> Suite:
    """The runner, then the reports that it wrote, under names that two modules cannot share."""
    return Suite(
        name=f"{name} test",
        source=Source(path=manifest, note=name),
        report="junit",
        runner=runner,
        before=(command("started=$(mktemp)"),),
        after=f"""find . -path '*/{reports}/*' -name 'TEST-*.xml' -newer "$started" """
        '-exec cp --parents -t "$REPORTS" {} +',
    )


@once
def main_sources(repo: Repository, folder: str) -> list[str]:
    """The usual layout's, or else whatever lies under src/ and is no test."""
    prefix = posixpath.join(folder, "src/")
    paths = [path for path in repo.paths if path.startswith(prefix) and path.endswith(SUFFIXES)]
    usual = [path for path in paths if re.match(r"(main|jvmMain|commonMain)/", path[len(prefix) :])]
    return usual or [
        path for path in paths if not re.search(r"(?i)(^|/)(\w*test\w*|it|jmh)/", path[len(prefix) :])
    ]


def has_tests(repo: Repository, folder: str = "") -> bool:
    return any(
        path.startswith(folder)
        and path.endswith(SUFFIXES)
        and re.search(r"(?i)(^|/)\w*tests?/", path[len(folder) :])
        for path in repo.paths
    )


def class_name(repo: Repository, path: str) -> str:
    package = re.search(r"(?m)^package\s+([\w.]+)", repo.text(path))
    stem, suffix = posixpath.splitext(posixpath.basename(path))
    return ".".join(filter(None, (package and package[1], stem + "Kt" * (suffix == ".kt"))))


def main_class(repo: Repository, folder: str) -> str:
    """The file of a class that starts the module, where the build names none."""
    named = re.compile(r"\w*(Main|App|Application|Cli|CLI|Launcher)\.\w+")
    paths = (path for path in main_sources(repo, folder) if named.fullmatch(posixpath.basename(path)))
    return next(
        (path for path in paths if _MAIN.search(repo.text(path)) and not _SHOWS_OR_MEASURES.search(path)), ""
    )


def classpath(repo: Repository, classes: list[str], listed: str) -> str:
    own = ":".join(absolute(repo, folder) for folder in classes)
    return f'{own}:"$(cat {absolute(repo, listed)})"'
