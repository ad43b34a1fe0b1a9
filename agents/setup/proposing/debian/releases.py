"""The Debian release and compiler of a commit's time, and those next to it."""

import re
from collections.abc import Iterator

from msgspec.structs import replace

from ....reading.repository import Repository
from ....reading.versions import commit_day
from ..ecosystem import Failure, RepairedPlan
from ..plan import Debian, Plan

# From the first day on which code was usually written with a compiler like its own. GCC 14 refuses implicit
# declarations, and GCC 10 variables that are defined in headers. Only Debian's archive has the oldest.
_ERAS = (
    (None, Debian(number=10, release="buster")),
    ("0", Debian(number=11, release="bullseye", gcc="9")),
    ("2020-05-07", Debian(number=11, release="bullseye")),
    ("2022-06-01", Debian(number=12, release="bookworm")),
    ("2024-08-01", Debian(number=13, release="trixie")),
)
_DOES_NOT_COMPILE = re.compile(
    r"\.[ch](c|h|pp|xx)?:\d+(:\d+)?: (fatal )?error: |multiple definition of|undefined reference to"
    r"|cannot find -l|configure: error|Could NOT find|[Pp]ackage '[^']+',? .*not found|ERROR: Dependency"
)
_TOO_OLD = re.compile(
    r"unrecognized command.line option|or higher is required|Meson version is|is too old"
    r"|requires the language dialect|[Vv]ersion \S+ or (newer|later)|Requested '.*' but version of"
)


def of_its_time(repo: Repository, plan: Plan) -> Plan:
    """Other toolchains come in any version, so only a plan that compiles C leaves the newest release."""
    day = commit_day(repo) if _compiles(plan) and _can_move(plan) else "9999"
    era = next(era for since, era in reversed(_ERAS) if since and since <= day)
    return replace(plan, debian=replace(era, why=f"the commit is of {day}") if era != _ERAS[-1][1] else era)


def neighbours(plan: Plan, failure: Failure) -> Iterator[RepairedPlan]:
    """One step, once: each costs a whole build."""
    used = plan.debian
    if (
        used is None
        or used.is_repair
        or not plan.stage(failure.step)
        or failure.passed
        or not _can_move(plan)
    ):
        return
    if not _compiles(plan):
        return
    eras = [era for _, era in _ERAS]
    too_old = _TOO_OLD.search(failure.output)
    at = eras.index(replace(used, why="")) + (1 if too_old else -1)
    oldest = 0 if all(one.layer == "system" and one.name != "uv" for one in plan.toolchains) else 1
    if oldest <= at < len(eras) and (too_old or _DOES_NOT_COMPILE.search(failure.output)):
        why = f"it does not build on {_named(used)}"
        yield RepairedPlan(
            f"{_named(eras[at])}, since {why}",
            replace(plan, debian=replace(eras[at], why=why, is_repair=True)),
        )


def _named(era: Debian) -> str:
    return f"Debian {era.number}" + f" with GCC {era.gcc}" * bool(era.gcc)


def _compiles(plan: Plan) -> bool:
    names = [*(one.name for one in plan.packages), *(name for one in plan.toolchains for name in one.debian)]
    return "build-essential" in names


def _can_move(plan: Plan) -> bool:
    """A language that comes from Debian was chosen by its version in the newest release."""
    return all(one.conda for one in plan.toolchains if one.name in ("python", "go", "rust", "ruby", "php"))
