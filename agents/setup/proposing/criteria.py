"""The checks by which other benchmarks judge a set-up, so that repair can work toward them."""

from collections.abc import Sequence

from msgspec.structs import replace

from ....events.values import Check, Source
from .plan import Plan, Toolchain, command

_PYRIGHT = Toolchain(
    name="pyright",
    why="EnvBench's criterion",
    then=(
        command("python3 -m venv /opt/pyright"),
        command("/opt/pyright/bin/pip install --quiet 'pyright[nodejs]==1.1.*'"),
    ),
)
# Missing imports are reported in Python's own words, so that the usual remedies apply.
_MISSING_IMPORTS = r"""python - <<'PYTHON'
import json, re, subprocess, sys
found = subprocess.run(
    ["/opt/pyright/bin/pyright", ".", "--level", "error", "--outputjson", "--pythonpath", sys.executable],
    stdout=subprocess.PIPE, universal_newlines=True,
).stdout
report = json.loads(found[found.index("{"):])
missing = [d["message"] for d in report["generalDiagnostics"] if d.get("rule") == "reportMissingImports"]
for name in sorted({"".join(re.findall(r'"(.*?)"', message)[:1]) for message in missing}):
    print("ModuleNotFoundError: No module named '%s'" % name)
print("%d missing imports in %d files" % (len(missing), report["summary"]["filesAnalyzed"]))
sys.exit(bool(missing))
PYTHON"""


# Exit status 5 is pytest's for "nothing collected", which Repo2Run accepts.
_COLLECTS = """python -c 'import pytest, sys
sys.exit(int(pytest.main(["--collect-only", "-q", "--disable-warnings"])) not in (0, 5))'"""


def with_criterion(plan: Plan, criterion: str | None, ecosystems: Sequence[str]) -> Plan:
    text = {"envbench": _MISSING_IMPORTS, "repo2run": _COLLECTS}.get(criterion or "")
    if criterion is None or text is None or "python" not in ecosystems:
        return plan
    check = Check(name=criterion, kind="criterion", command=text, source=Source(note="--criterion"))
    return replace(plan.using(_PYRIGHT) if criterion == "envbench" else plan, checks=(*plan.checks, check))
