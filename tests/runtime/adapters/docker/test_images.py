import contextlib
import dataclasses
import hashlib
import io
import json
import socket
import tarfile
import uuid

import anyio
import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer
from heragent.events.errors import BadInput, InfrastructureError
from heragent.runtime.adapters.docker import images
from heragent.runtime.adapters.docker.docker import open_sandbox
from heragent.runtime.adapters.docker.templates import Context, Template
from support.docker import own_engine, shared_options
from support.sandbox_contract import harness_on

pytestmark = pytest.mark.anyio


def dockerfile(folder, text, encoding="utf-8"):
    (folder / "Dockerfile").write_text(text, encoding)
    return str(folder / "Dockerfile")


async def load_empty_image(sandbox, processor):
    name, packed = f"heragent-test:{uuid.uuid4().hex}", io.BytesIO()
    config = {"architecture": processor, "os": "linux", "config": {}, "rootfs": {"type": "layers"}}
    manifest = [{"Config": "config.json", "RepoTags": [name], "Layers": []}]
    with tarfile.open(fileobj=packed, mode="w") as archive:
        for member, value in (("config.json", config), ("manifest.json", manifest)):
            entry = tarfile.TarInfo(member)
            entry.size = len(content := json.dumps(value).encode())
            archive.addfile(entry, io.BytesIO(content))
    await (await sandbox.engine()).api.complete("images/load", {}, packed.getvalue())
    return name


@contextlib.asynccontextmanager
async def registry_with(archive):
    """A stand-in registry on loopback that serves an image archive as debian:trixie."""
    with tarfile.open(archive) as packed:
        contents = [packed.extractfile(name).read() for name in ("config.json", "layer.tar")]
    blobs = {f"sha256:{hashlib.sha256(content).hexdigest()}": content for content in contents}
    kinds = ("container.image.v1+json", "image.rootfs.diff.tar.gzip")
    config, layer = (
        {"mediaType": f"application/vnd.docker.{kind}", "digest": digest, "size": len(content)}
        for kind, (digest, content) in zip(kinds, blobs.items(), strict=True)
    )
    kind = "application/vnd.docker.distribution.manifest.v2+json"
    manifest = json.dumps({"schemaVersion": 2, "mediaType": kind, "config": config, "layers": [layer]})

    async def answer(request):
        if request.path.startswith("/v2/debian/manifests/"):
            return web.Response(body=manifest.encode(), content_type=kind)
        if request.path.startswith("/v2/debian/blobs/"):
            return web.Response(body=blobs[request.path.rpartition("/")[2]])
        unknown = {"errors": [{"code": "MANIFEST_UNKNOWN", "message": "manifest unknown"}]}
        return web.json_response({}) if request.path == "/v2/" else web.json_response(unknown, status=404)

    async with RawTestServer(answer) as server:
        yield f"127.0.0.1:{server.port}"


@pytest.mark.docker
@pytest.mark.parametrize(
    ("name", "complaint"),
    [
        ("absent/image:1", "absent/image:1.*--no-pull"),
        ("two words", "not the name"),
        ("../info", "not the name"),
    ],
)
async def test_a_bad_image_name_is_refused(harness, name, complaint):
    with pytest.raises(BadInput, match=complaint):
        await harness.sandbox.prepare(name, None)


@pytest.mark.docker
async def test_an_image_for_another_processor_is_refused(harness):
    name = await load_empty_image(harness.sandbox, "s390x")
    with pytest.raises(BadInput, match=f"{name}.*is for linux/s390x"):
        await harness.sandbox.prepare(name, None)
    await (await harness.sandbox.engine()).api.remove(f"images/{name}")


@pytest.mark.docker
@pytest.mark.parametrize(
    ("line", "complaint"),
    [
        ("RUN rm /usr/bin/apt-get", "has no apt"),
        ("RUN rm /usr/bin/bash", "has no bash"),
        ("VOLUME /app", "/app as a volume"),
        ("RUN echo it went $((1 + 1)) far; exit 3", "does not build.*it went 2 far"),
        ("NONSENSE", "does not build.*NONSENSE"),
        ("COPY absent /", "does not build.*absent"),
        ('RUN ["absent"]', "does not build.*absent"),
        ("EXPOSE many", "does not build.*many"),
        ("ENV A=${", "does not build"),
    ],
)
async def test_an_unusable_template_is_refused_by_name(harness, tmp_path, line, complaint):
    path = dockerfile(tmp_path, f"FROM debian:trixie\n{line}\n")
    with pytest.raises(BadInput, match=f"{path}.*{complaint}"):
        await harness.sandbox.prepare(None, path)


@pytest.mark.docker
async def test_a_template_is_built_once_and_its_own_user_and_entry_point_do_not_interfere(tmp_path):
    text = 'ARG BASE=debian:trixie\r\nFROM $BASE\r\nCOPY . /given\r\nUSER nobody\r\nENTRYPOINT ["false"]\r\n'
    path, notices = dockerfile(tmp_path, text, "utf-16"), []
    (tmp_path / ".env").write_text("KEY=secret")
    async with harness_on(open_sandbox(shared_options(notify=notices.append))) as harness:
        async with anyio.create_task_group() as group:
            for _ in range(3):
                group.start_soon(harness.sandbox.prepare, None, path)
        image = await harness.sandbox.prepare(None, path)
        assert (await harness.run("id -u; ls -A /given", image=image.id)).output == b"0\nDockerfile\n"
        assert await harness.sandbox.prepare(image.name, "ignored") == image
    assert sum("Building" in notice for notice in notices) == 1


@pytest.mark.docker
async def test_a_job_keeps_its_recorded_image_when_the_tag_moves(harness, tmp_path):
    path, built = dockerfile(tmp_path, "FROM debian:trixie\nCOPY version /\n"), []
    for version in ("old", "new"):
        (tmp_path / "version").write_text(version)
        async with open_sandbox(shared_options()) as sandbox:
            built.append(await sandbox.prepare(None, path))
    assert built[0].name == built[1].name
    assert (await harness.run("cat /version", image=built[0].id)).output == b"old"


@pytest.mark.docker
@pytest.mark.full
async def test_a_silent_registry_is_given_up_for_the_package_mirror(own_options, monkeypatch):
    notices = []
    with socket.create_server(("127.0.0.1", 0)) as silent:
        name = f"127.0.0.1:{silent.getsockname()[1]}/debian:trixie"
        monkeypatch.setattr(images, "OFFICIAL", name)
        monkeypatch.setattr(images, "_FIRST_ANSWER_SECONDS", 0.3)
        async with open_sandbox(
            dataclasses.replace(own_options, pull=True, notify=notices.append)
        ) as sandbox:
            assert (await sandbox.prepare(None, None)).name == "heragent-base:trixie"
            with pytest.raises(InfrastructureError, match=r"other.*did not answer"):
                await sandbox.prepare(name.replace("debian", "other"), None)
    assert any("did not answer" in notice and "package mirror" in notice for notice in notices)


@pytest.mark.docker
@pytest.mark.full
async def test_the_base_image_is_pulled_when_a_registry_has_it(harness, monkeypatch):
    archive = next(shared_options().image_cache.glob("debian-*.tar"))
    async with registry_with(archive) as registry:
        monkeypatch.setattr(images, "OFFICIAL", f"{registry}/debian:trixie")
        with own_engine(pull=True) as options:
            async with harness_on(open_sandbox(options)) as pulled:
                assert pulled.image.name == f"{registry}/debian:trixie"
                assert (await pulled.run("echo pulled")).output == b"pulled\n"
                with pytest.raises(BadInput, match=r"Could not pull.*/absent"):
                    await pulled.sandbox.prepare(f"{registry}/absent", None)


@pytest.mark.parametrize(("content", "complaint"), [(None, "Cannot read"), (b"", "not a Dockerfile")])
def test_a_missing_or_empty_template_is_refused(tmp_path, content, complaint):
    if content is not None:
        (tmp_path / "file").write_bytes(content)
    with pytest.raises(BadInput, match=complaint):
        Template.read(tmp_path / "file")


def test_a_template_names_the_images_it_needs_but_not_its_own_stages(tmp_path):
    text = """ARG TAG="12"
        from --platform=linux/amd64 debian:${TAG} as Build
        FROM ${OTHER:-ubuntu}
        COPY --from=build /a /a
        COPY --from=0 /a /b
        COPY --from=tools:1 /c /c
        FROM scratch"""
    assert Template(tmp_path, text).bases() == ["debian:12", "ubuntu", "tools:1"]


@pytest.mark.parametrize(
    ("path", "included"),
    [
        ("a.log", False),
        ("src/a.log", True),
        ("src/deep/a.key", False),
        ("data", True),
        ("data/big", False),
        ("data/keep", True),
        ("src/.env", False),
    ],
)
def test_the_build_context_follows_dockerignore(tmp_path, path, included):
    (tmp_path / "data").mkdir()
    (tmp_path / ".dockerignore").write_text("# notes\r\n*.log\r\n**/*.key\r\n/data/\r\n!data/keep\r\n")
    assert Context(tmp_path).includes(path) == included
