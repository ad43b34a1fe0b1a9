"""Which JDK to install."""

import re
from collections.abc import Iterable, Sequence

from msgspec.structs import replace

from .....events.values import Step
from ....reading.repository import Repository
from ....reading.versions import Asked, Version, commit_day, numbers, pinned, tested
from ..conda_forge import toolchain_step

USUAL_JDK = 21
# Releases with long-term support and their days, in order of preference.
RELEASES = {21: "2023-09-19", 17: "2021-09-14", 11: "2018-09-25", 8: "0", 25: "2025-09-16"}
_PREFIX = "/opt/jdk"


def feature(version: Version) -> int:
    """8 for 1.8, and 17 for 17.0.2."""
    return (*version[version[:1] == (1,) :], 0)[0]


def in_range(wanted: str, jdk: int) -> bool:
    """For a range as Maven writes it, such as [11,22). A bare version is a lower bound."""
    ranges = re.findall(r"([\[(])([^,\])]*)(,?)([^\])]*)([\])])", wanted)
    for opening, low, comma, high, closing in ranges:
        least, most = feature(numbers(low)), feature(numbers(high if comma else low)) or 99
        if least + (opening == "(") <= jdk <= most - (closing == ")"):
            return True
    return not ranges and jdk >= feature(numbers(wanted))


def choose(repo: Repository, manifest: str, levels: Iterable[int], ranges: Sequence[str] = ()) -> Asked:
    """`levels` are the language levels that the build compiles for; a JDK drops the oldest in time."""
    levels = [level for level in levels if 4 < level < 40] or [8]
    newest = 8 if min(levels) < 6 else 11 if min(levels) < 7 else 17 if min(levels) < 8 else 99
    able = [jdk for jdk in RELEASES if jdk >= max(levels) and all(in_range(wanted, jdk) for wanted in ranges)]
    able = [jdk for jdk in able if jdk <= newest] or able or [min(max(*levels, 8), max(RELEASES))]
    pin = pinned(repo, "java", ".java-version")
    if pin and feature(pin.version) in able:
        return Asked((feature(pin.version),), pin.why)
    in_ci = {feature(asked.version): asked.why for asked in tested(repo, "java-version", "jdk")}
    of_its_time = [jdk for jdk in able if RELEASES[jdk] <= commit_day(repo)]
    # Code that is kept working on 17 has already lost what later releases took away.
    if USUAL_JDK in of_its_time and max(in_ci, default=USUAL_JDK) >= 17:
        return Asked((USUAL_JDK,), manifest)
    jdk = next((jdk for jdk in able if jdk in in_ci), (of_its_time or sorted(able))[0])
    return Asked((jdk,), in_ci.get(jdk, manifest))


def steps(asked: Asked, tool: str) -> tuple[Step, ...]:
    """`tool` is a conda-forge spec.

    Debian's Gradle is too old for use, and its Maven defaults to a Surefire that finds no JUnit 5 test.
    """
    jdk = asked.version[0]
    uv, step = toolchain_step("jdk", [f"openjdk={jdk}", tool], f"{asked.why}: JDK {jdk}", _PREFIX)
    home = _PREFIX if jdk == 8 else f"{_PREFIX}/lib/jvm"
    return uv, replace(step, env=step.env | {"JAVA_HOME": home})
