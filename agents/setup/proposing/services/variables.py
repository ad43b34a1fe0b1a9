"""Gives values to the variables through which a project finds a service, where no CI job has stated them."""

import re

from ....reading.repository import Repository, once
from .kinds import KINDS, MYSQL, POSTGRES, Kind

MAX_FILES = 3000
_READ = re.compile(r"""(?i:env\w*)\W{1,3}(?:get\w*\W{1,3})?([A-Z][A-Z\d_]{3,})""")
_SOURCE = re.compile(r"\.(py|go|rs|rb|php|java|kt|[cm]?[jt]sx?)$")
# A server that we start has only these accounts and databases. Redis and MongoDB refuse any password.
_VALUES = {
    "PostgreSQL": ("postgresql://postgres:postgres@127.0.0.1:5432/postgres", "postgres", "postgres"),
    "MariaDB": ("mysql://root@127.0.0.1:3306/test", "root", "test"),
    "Redis": ("redis://127.0.0.1:6379/0", "", "0"),
    "MongoDB": ("mongodb://127.0.0.1:27017/test", "", "test"),
}


def settings_for(repo: Repository, variable: str) -> tuple[Kind, dict[str, str]] | None:
    """Returns the service that a variable is for, with values for it and for the others of its family."""
    kind = next((one for one in KINDS if re.search(one.mention, variable, re.IGNORECASE)), None)
    family = [name for name in _variables(repo) if kind and re.search(kind.mention, name, re.IGNORECASE)]
    if kind is None:
        # A name such as DATABASE_URL does not say which server it is for, but the project's drivers do.
        manifests = " ".join(repo.text(path) for path in repo.paths if _is_manifest(path)).lower()
        drivers = ((POSTGRES, r'postgres|psycopg|asyncpg|pgx|"pg"'), (MYSQL, MYSQL.mention))
        kind = next((one for one, sign in drivers if re.search(sign, manifests)), None)
        family = [name for name in _variables(repo) if name.startswith(f"{variable.rpartition('_')[0]}_")]
    if kind is None or not _value(kind, variable):
        return None
    return kind, {name: value for name in sorted({variable, *family}) if (value := _value(kind, name))}


def _value(kind: Kind, name: str) -> str:
    address, user, database = _VALUES[kind.name]
    roles = (
        (r"UR[LI]|DSN|CONNECTION_STRING", address),
        (r"HOST(NAME)?", "127.0.0.1"),
        (r"PORT", str(kind.port)),
        (r"USER(_?NAME)?|PASS(WORD)?", user),
        (r"DB|NAME|DATABASE", database),
    )
    return next((value for role, value in roles if re.search(f"({role})$", name)), "")


def _is_manifest(path: str) -> bool:
    return bool(
        re.fullmatch(r"[\w-]*requirements[\w-]*\.txt|\w+\.toml|setup\.py|package\.json|go\.mod|Gemfile", path)
    )


@once
def _variables(repo: Repository) -> set[str]:
    paths = list(filter(_SOURCE.search, repo.paths))[:MAX_FILES]
    return {name for path in paths for name in _READ.findall(repo.text(path))}
