"""Repairs for the known failures of Maven, Gradle and javac."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from .....events.values import Remedy
from ....reading.versions import Asked, swapped
from ...ecosystem import Failure, change_check, change_step
from . import jdk
from .build import STEP, Build
from .maven import SKIPS

_NEEDS_RELEASE = re.compile(
    r"(?:invalid (?:target|source) release:|release version|languageVersion=|JDK [Vv]ersion.* range \[?)"
    r" ?(?:1\.)?(\d+)"
)
_CLASS_VERSION = re.compile(r"class file (?:has wrong )?version (\d\d)\.0")
# What a JDK that is too new says, and the newest one that does not.
_TOO_NEW = (
    (
        r"(Source|Target) option 5 is no longer"
        r"|package (javax\.(xml\.bind|annotation)|sun\.\S+) does not exist"
        r"|javax/xml/bind",
        8,
    ),
    (
        r"option 6 is no longer|InaccessibleObjectException|does not (export|\"opens) \S+ to unnamed module",
        11,
    ),
    (
        r"option 7 is no longer|Unsupported class file major version|NoSuchFieldError.*JCTree"
        r"|not supported by the current version of Byte Buddy|Security Manager is deprecated",
        17,
    ),
    (r"warnings found and -Werror", 11),
)
_FAILED_PLUGIN = re.compile(
    r"Failed to execute goal [\w.-]+:([\w.-]+)|Plugin [\w.-]+:([\w.-]+):\S+ or one of its"
)
_LAST_RESORTS = {
    "maven-enforcer": "enforcer.skip",
    "git-commit-id": "maven.gitcommitid.skip",
    "buildnumber": "maven.buildNumber.skip",
}


def remedies(build: Build, failure: Failure) -> Iterator[Remedy]:
    step, output, check = failure.step_named(STEP), failure.said, failure.check
    if (
        step is None
        or (failure.step != step and not (check and check.kind == "unit"))
        or (failure.step and failure.passed)
    ):
        return
    for version, sign in _other_jdks(output):
        steps = jdk.steps(Asked((version,), f'"{sign}"'), build.tool)
        yield Remedy(key=f"jdk:{version}", reason=f"JDK {version}, for {sign}", edits=swapped(failure, steps))
    if "MAVEN_ARGS" not in step.env:
        return
    failed = " ".join(name for names in _FAILED_PLUGIN.findall(output) for name in names)
    for plugin, name in (SKIPS | _LAST_RESORTS).items():
        if plugin in failed and f"-D{name}" not in step.env["MAVEN_ARGS"]:
            yield change_step(
                step, f"{plugin} fails, and builds nothing", MAVEN_ARGS=f"{step.env['MAVEN_ARGS']} -D{name}"
            )
    if check and re.search(r"in offline mode|has not been downloaded", output) and "-Dtest=" in step.command:
        command = re.sub(r"-Dtest=\S+ ", "", step.command)
        yield change_step(step, "the tests fetch more when they run", command)
    if check and "has not been packaged yet" in output:
        yield change_check(
            replace(check, command=check.command.replace("--offline test", "--offline package")),
            "tests need the jar",
        )


def _other_jdks(output: str) -> Iterator[tuple[int, str]]:
    needs = [(int(found[1]), found[0]) for found in _NEEDS_RELEASE.finditer(output)]
    needs += [(int(found[1]) - 44, found[0]) for found in _CLASS_VERSION.finditer(output)]
    if needs:
        least, sign = max(needs)
        yield min((release for release in jdk.RELEASES if release >= least), default=max(jdk.RELEASES)), sign
    for pattern, newest in _TOO_NEW:
        if found := re.search(pattern, output):
            yield newest, found[0]
