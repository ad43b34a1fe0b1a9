"""One contract on every engine that the README names."""

import contextlib
from types import SimpleNamespace

import pytest
from support import engines
from support.docker import own_engine, shared_options
from support.engine_contract import EngineContract

pytestmark = pytest.mark.docker


@contextlib.contextmanager
def _engine(kind, home):
    with pytest.MonkeyPatch.context() as patch:
        if kind == "private":
            with own_engine() as options:
                patch.setenv("HERAGENT_HOME", str(options.home))
                yield SimpleNamespace(kind=kind, options=options, beside=(), folder=home, user=0)
            return
        with engines.running(kind) as one:
            patch.setenv("DOCKER_HOST", one.url)
            patch.setenv("HERAGENT_HOME", str(home))
            if kind == "docker-containerd":
                programs = engines.tool("docker") / "usr"
                (home / "cli-plugins").symlink_to(programs / "libexec/docker/cli-plugins")
                patch.setenv("DOCKER_CONFIG", str(home))
                patch.setenv("PATH", str(programs / "bin"), prepend=":")
            user = engines.NOBODY if "rootless" in kind else 1234
            yield SimpleNamespace(
                kind=kind, options=shared_options(), beside=one.beside, folder=one.folder, user=user
            )


@pytest.fixture(
    scope="module",
    params=[
        "private",
        "docker-containerd",
        *(pytest.param(kind, marks=pytest.mark.full) for kind in ("docker", "podman", "podman-rootless")),
    ],
)
def engine(request, tmp_path_factory):
    with _engine(request.param, tmp_path_factory.mktemp("home")) as found:
        yield found


class TestEngine(EngineContract):
    @pytest.fixture
    async def limited(self, engine, open_sandbox):
        notices = []
        async with open_sandbox(notify=notices.append) as sandbox:
            if not (await sandbox.engine()).has_limits:
                assert "rootless" in engine.kind and "cannot limit" in notices[0]
                pytest.skip("a rootless engine has no limits under cgroup v1")
