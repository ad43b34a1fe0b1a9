"""Go: modules and workspaces."""

import re
import shlex
from collections.abc import Iterator

from .....events.values import Check, Remedy, Source, Step
from ....reading.folders import own_sources
from ....reading.go_modules import commands, manifest, modules, patterns
from ....reading.repository import Repository
from ....reading.versions import Version, dotted, numbers, swapped
from ...ecosystem import (
    APT_INSTALL,
    Ecosystem,
    Failure,
    Package,
    Program,
    Recipe,
    change_step,
    install_packages,
)
from ..conda_forge import toolchain_step
from .examples import example_checks

DEBIAN_GO = (1, 24, 4)
STEP = "go-build"
_BIN = "/home/tester/go/bin"
_C_COMPILER = ("gcc", "libc6-dev", "pkgconf")
_NEEDS_CGO = re.compile(
    r"requires cgo|CGO_ENABLED=0|C compiler \S+ not found|build constraints exclude all Go files"
)
# Everything still compiles, and stops as soon as one of the project's packages is loaded.
_DISABLE = r"""go list -e -f '{{if .GoFiles}}{{.Name}} {{.Dir}}{{end}}' PATTERNS |
  while read -r name folder; do
    printf 'package %s\nfunc init() { panic("disabled") }\n' "$name" >"$folder/disabled_by_control.go"
  done
mkdir -p ~/go/bin
find . ~/go/bin -name .git -prune -o -type f -perm /111 -size +200k -exec cp /bin/false {} \;"""
_INVENTORY = """echo "go==$(go env GOVERSION)"
go list -e -deps -test -f '{{with .Module}}{{.Path}}=={{.Version}}{{end}}' PATTERNS | sort -u"""


class Go:
    name = "go"

    def claims(self, repo: Repository) -> int:
        return len(own_sources(repo, ".go")) if modules(repo) else 0

    def recipe(self, repo: Repository) -> Recipe:
        wanted = patterns(repo)
        lines = [] if repo.has("vendor/modules.txt") else ["go mod download"]
        lines += [f"go build -o /dev/null {wanted}"]
        if folders := [f"./{command.folder}".rstrip("/") for command in commands(repo)]:
            lines += [f"go install {shlex.join(folders)}"]
        lines += [f"go list -e -export -deps -test {wanted} >/dev/null  # Compiles what the tests need."]
        env = {"GOTOOLCHAIN": "local", "PATH": f"$PATH:{_BIN}"}
        build = Step(name=STEP, layer="project", command="\n".join(lines), why=manifest(repo), env=env)
        uses_c = "sqlite3" in repo.text("go.mod") or any(
            '\nimport "C"' in repo.text(path) for path in own_sources(repo, ".go")[:1000]
        )
        return Recipe(
            steps=(*_toolchain(_least_version(repo), manifest(repo)), build),
            packages=tuple(Package(name, "cgo") for name in _C_COMPILER if uses_c),
            disable=_DISABLE.replace("PATTERNS", wanted),
            inventory=_INVENTORY.replace("PATTERNS", wanted),
        )

    def checks(self, repo: Repository) -> Iterator[Check]:
        source = Source(path=manifest(repo), note="go")
        built = [f"test -x {shlex.quote(f'{_BIN}/{command.name}')}" for command in commands(repo)]
        # A pattern that matches nothing is only a warning to `go build`.
        compiles = f"archives=$(go list -export -f '{{{{.Export}}}}' {patterns(repo)})\ntest -n \"$archives\""
        yield Check(name="go packages", kind="install", command="\n".join([compiles, *built]), source=source)
        if any(path.endswith("_test.go") and not path.startswith("vendor/") for path in repo.paths):
            command = f'go test -json -vet=off -count=1 {patterns(repo)} | tee "$REPORTS/go.json"'
            yield Check(name="go test", kind="unit", command=command, source=source, report="go")
        yield from example_checks(repo)

    def programs(self, repo: Repository) -> Iterator[Program]:
        for command in commands(repo):
            source = Source(path=command.file, note="main package")
            yield Program(name=command.name, command=shlex.quote(f"{_BIN}/{command.name}"), source=source)

    def remedies(self, repo: Repository, failure: Failure) -> Iterator[Remedy]:
        step, output = failure.step_named(STEP), failure.said
        if step is None or (failure.step and (failure.passed or failure.step != step)):
            return
        if _NEEDS_CGO.search(output):
            yield install_packages(failure, _C_COMPILER, "a package needs cgo")
        if re.search(r"missing go\.sum entry|updates to go\.mod needed|inconsistent vendoring", output):
            yield change_step(step, "go.sum or vendor/ is behind go.mod", GOFLAGS="-mod=mod")
        if newer := re.search(r"requires go ?>?=? ?(1\.\d+(?:\.\d+)?)", output):
            version = max(numbers(newer[1]), (1, DEBIAN_GO[1] + 1))
            reason = f"a dependency requires Go {newer[1]}"
            yield Remedy(
                key=f"go:{dotted(version)}",
                reason=reason,
                edits=swapped(failure, _toolchain(version, reason)),
            )
        if (
            failure.step
            and re.search(r"undefined: |no matching files found", output)
            and "generate" not in step.command
        ):
            command = step.command.replace("go build", f"go generate {patterns(repo)}\ngo build", 1)
            yield change_step(step, "generated files are missing", command)


def _least_version(repo: Repository) -> Version:
    """Go keeps old code working, so only the lower bound counts."""
    paths = [manifest(repo), *(f"{module.folder}/go.mod".lstrip("/") for module in modules(repo))]
    return max(
        (numbers(found) for path in paths for found in re.findall(r"(?m)^go\s+(\S+)", repo.text(path))),
        default=(),
    )


def _toolchain(version: Version, why: str) -> tuple[Step, ...]:
    if version <= DEBIAN_GO:
        return (
            Step(
                name="go",
                layer="toolchain",
                command=f"{APT_INSTALL} golang-go",
                why="Debian's Go is new enough",
            ),
        )
    series = dotted(version[:2])
    return toolchain_step("go", [f"go-nocgo={series}"], f"{why}: Go {series}", "/opt/go")


ECOSYSTEM: Ecosystem = Go()
