"""The checks by which other benchmarks judge a set-up, so that repair can work toward them."""

from collections.abc import Sequence

from msgspec.structs import replace

from ....events.values import Check, Source
from .inlining import fed, source_of
from .plan import Plan, Toolchain, command

_PYRIGHT = Toolchain(
    name="pyright",
    why="EnvBench's criterion",
    then=(
        command("python3 -m venv /opt/pyright"),
        command("/opt/pyright/bin/pip install --quiet 'pyright[nodejs]==1.1.*'"),
    ),
)


# Exit status 5 is pytest's for "nothing collected", which Repo2Run accepts.
_COLLECTS = """python -c 'import pytest, sys
sys.exit(int(pytest.main(["--collect-only", "-q", "--disable-warnings"])) not in (0, 5))'"""


def with_criterion(plan: Plan, criterion: str | None, ecosystems: Sequence[str]) -> Plan:
    pyright = fed(
        "python - /opt/pyright/bin/pyright", source_of(__file__, "missing_imports_program.py"), "PYTHON"
    )
    text = {"envbench": pyright, "repo2run": _COLLECTS}.get(criterion or "")
    if criterion is None or text is None or "python" not in ecosystems:
        return plan
    check = Check(name=criterion, kind="criterion", command=text, source=Source(note="--criterion"))
    return replace(plan.using(_PYRIGHT) if criterion == "envbench" else plan, checks=(*plan.checks, check))
