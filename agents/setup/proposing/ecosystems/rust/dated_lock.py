"""A lock file as of the commit's date. Without one, Cargo would take today's dependencies."""

from .....reading.crates import crates
from .....reading.repository import Repository
from ...inlining import fed, source_of
from ...plan import Command, Plan, Stage, command
from .toolchain import RESOLVER

STAGE = "cargo-lock"
_RESOLVE = "cargo generate-lockfile -Zunstable-options --publish-time"


def stages(repo: Repository) -> list[Stage]:
    has_needs = any(
        "dependencies" in key for crate in crates(repo) for key in crate.manifest if crate.manifest[key]
    )
    if not (has_needs and (moment := repo.checkout.committed_at)):
        return []
    env = {"RUSTC_BOOTSTRAP": "1", "PATH": f"/opt/{RESOLVER.name}/bin:$PATH"}
    resolve = Command(words=(_RESOLVE, moment), env=env, tag=STAGE)
    return [
        Stage(name=STAGE, why="Cargo.toml, as of the commit's date", commands=(resolve,), is_optional=True)
    ]


def with_yanked(repo: Repository, plan: Plan) -> Plan:
    python = f'RUSTC_BOOTSTRAP=1 PATH=/opt/{RESOLVER.name}/bin:"$PATH" /opt/uv/bin/python -'
    program = source_of(__file__, "resolve_with_yanked.py").replace("\n\n\n", "\n").replace("\n\n", "\n")
    text = fed(f"{python} {_RESOLVE} {repo.checkout.committed_at}", program, "PYTHON")
    return plan.changing(STAGE, lambda _: command(text))
