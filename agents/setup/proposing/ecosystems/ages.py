"""Several package managers take no date, but pass over releases that are younger than a given age."""

from datetime import datetime

from ....reading.repository import Repository

SECONDS, MINUTES, DAYS = 1, 60, 86_400


def age_of_commit(repo: Repository, unit: int) -> str:
    """Returns a shell word for the commit's age when the script runs, or nothing without a commit."""
    date = repo.checkout.committed_at
    return f'"$((($(date +%s) - {datetime.fromisoformat(date).timestamp():.0f}) / {unit}))"' if date else ""
