"""Dependencies that are declared outside any manifest: in a conda environment, or at the top of a script."""

import contextlib
import re
import tomllib
from typing import NamedTuple

from ..repository import Repository, items, once, strings, table

MAX_SCRIPTS = 200
_ENVIRONMENT = re.compile(r"(?!.*(docs?|win|mac|osx))[\w-]*(env|conda)[\w.-]*\.ya?ml")
_INLINE = re.compile(r"(?m)^# /// script\n((?:#(?: .*)?\n)+?)# ///$")
_CONDA_SPEC = re.compile(r"(?:[\w/-]+::)?([\w.-]+) *((?:[<>!=]=?[\w.*]+,?)?(?:[<>!]=?[\w.*]+)?)(?:=.*)?")
# Conda's own parts and Anaconda's, which no other index has, or only for another system.
_CONDAS_OWN = re.compile(
    r"(?i)_.*|(ana)?conda(-.*|_.*)?|libmambapy|mkl[-_].*|menuinst|navigator-updater|clyent|ruamel[-_]yaml[-_]conda"
    r"|pywin32.*|pywinpty|win[-_c].*|vc|vs20.*|ucrt|m2w64-.*|appnope|python\.app|ld_impl.*|lib(gcc|stdcxx|cxx).*"
)


class CondaEnvironment(NamedTuple):
    path: str = ""
    conda: tuple[str, ...] = ()  # Match specs, without channels and builds.
    pip: tuple[str, ...] = ()


@once
def conda_environment(repo: Repository) -> CondaEnvironment:
    others = (one for one in repo.paths if _ENVIRONMENT.fullmatch(one) and "channels" in repo.yaml(one))
    path = repo.first("environment.yml", "environment.yaml") or next(others, "")
    entries = items(repo.yaml(path).get("dependencies"))
    found = (_CONDA_SPEC.fullmatch(entry.strip()) for entry in strings(entries))
    specs = (
        one[1] + one[2]
        for one in found
        if one and one[1] not in ("python", "pip") and not _CONDAS_OWN.fullmatch(one[1])
    )
    return CondaEnvironment(
        path, tuple(specs), tuple(line for one in entries for line in strings(table(one).get("pip")))
    )


def thawed(lines: tuple[str, ...]) -> list[str] | None:
    """Returns the lines for pip, if they were frozen in a conda environment by pip or by conda."""
    frozen = r" @ file:///(?!app/).*|(?<![=<>!~])=([^=]+)=\S+$"
    if not any(re.search(frozen, line) for line in lines):
        return None
    # In an export, what is no Python package has a build string without "py".
    kept = (line for line in lines if not re.fullmatch(r"[^=]+=[^=]+=(?!py)\S+", line))
    plain = (re.sub(frozen, lambda found: f"=={found[1]}" if found[1] else "", line) for line in kept)
    return [line for line in plain if not _CONDAS_OWN.fullmatch(re.split(r"[^\w.-]", line)[0])]


@once
def inline_metadata(repo: Repository) -> tuple[str, list[str]]:
    """Returns the Python and the packages that the scripts at the top ask for, as PEP 723 has them."""
    python, lines = "", list[str]()
    for path in [path for path in repo.glob("*.py") if "/" not in path][:MAX_SCRIPTS]:
        if block := _INLINE.search(repo.text(path)):
            with contextlib.suppress(tomllib.TOMLDecodeError):
                stated = tomllib.loads(re.sub(r"(?m)^# ?", "", block[1]))
                python = python or str(stated.get("requires-python", ""))
                lines += strings(stated.get("dependencies"))
    return python, list(dict.fromkeys(lines))
