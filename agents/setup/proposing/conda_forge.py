"""Toolchain versions from conda-forge, which has gaps. Only its solver knows what the channel holds today."""

import re
from collections.abc import Iterable, Iterator

from msgspec.structs import replace

from ...reading.versions import Version, dotted, numbers
from .ecosystem import Failure, RepairedPlan
from .plan import Plan


def any_of(package: str, series: Iterable[Version]) -> str:
    """Returns a match spec for the newest of these series that the channel has."""
    return f"{package} {'|'.join(f'{dotted(one)}.*' for one in series)}"


def nearest_versions(plan: Plan, failure: Failure) -> Iterator[RepairedPlan]:
    """Yields the plan with ever wider specs in place of each that the channel cannot meet."""
    # Python's later steps depend on its version, so it has a repair of its own.
    if (toolchain := plan.toolchain(failure.step)) is None or toolchain.name == "python":
        return
    for spec in toolchain.conda:
        package = re.split(r"[ <>=]", spec)[0]
        is_absent = re.search(rf"(?<![\w-]){re.escape(package)} .*does not exist", failure.output)
        wider = spec
        while is_absent and (wider := _wider(package, wider.removeprefix(package))):
            reason = f"conda-forge has no {spec}, so the nearest is taken: {wider}"
            specs = tuple(wider if one == spec else one for one in toolchain.conda)
            yield RepairedPlan(reason, plan.using(replace(toolchain, conda=specs, why=reason)))


def _wider(package: str, wanted: str) -> str:
    """Returns the next spec to try: the same series, then the following one, and then any earlier one."""
    if re.fullmatch(r"=\d+(\.\d+)*", wanted):
        version = numbers(wanted)
        if version[2:]:
            return f"{package}={dotted(version[:2])}"
        return f"{package}>={dotted(version)},<{dotted((*version[:-1], version[-1] + 2))}"
    bounded = re.fullmatch(r">=[\d.]+,(<[\d.]+)", wanted)
    return package + bounded[1] if bounded else ""
