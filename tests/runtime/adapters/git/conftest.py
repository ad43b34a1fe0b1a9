import pytest
from heragent.events.values import Target
from heragent.runtime.adapters.git.sources import GitSources
from support.git_repositories import serving


@pytest.fixture(autouse=True)
def user_home(tmp_path, monkeypatch):
    """The developer's own git settings and credential helpers stay out of it."""
    (tmp_path / "user").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "user"))
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    for name in ("XDG_CONFIG_HOME", "GIT_CONFIG_GLOBAL", "GIT_CONFIG_COUNT"):
        monkeypatch.delenv(name, raising=False)
    return tmp_path / "user"


@pytest.fixture
def server(tmp_path):
    with serving(tmp_path / "served") as server:
        yield server


@pytest.fixture
def sources(tmp_path):
    return GitSources(tmp_path / "home")


@pytest.fixture
def take(sources):
    """Check out a folder or a URL, and open it."""

    async def take(place, using=sources, **fields):
        where = {"url": place} if isinstance(place, str) else {"path": str(place)}
        target = Target(name="project", **where, **fields)
        checkout = await using.checkout(target)
        return checkout, await using.open(target, checkout)

    return take
