"""The base image is found, pulled, bootstrapped or built, and is checked before a run depends on it."""

import re
import uuid
from contextlib import aclosing
from pathlib import Path

import anyio

from ....agents.ports.sandbox import TREE, Job
from ....events.errors import BadInput, BatchStopped, InfrastructureError
from ....events.values import Image, Limits
from .api import Json, Refused
from .blame import is_fault_of_name
from .bootstrap import ARCHIVED, SERVED, SUITE, load_bootstrapped
from .jobs import Jobs
from .locks import file_lock
from .network import reach_registry
from .options import SandboxOptions
from .registries import login_for
from .templates import Template, build

OFFICIAL = f"debian:{SUITE}"
_DEBIAN = re.compile(f"(?:debian|heragent-base):({'|'.join(ARCHIVED + SERVED)})")
_FIRST_ANSWER_SECONDS = 10
_STALL_SECONDS = 300
_NAME = re.compile(r"[A-Za-z0-9][\w.:-]*(/[a-z0-9][\w.-]*)*(:\w[\w.-]*)?(@sha256:[0-9a-f]{64})?", re.ASCII)


class Images:
    def __init__(self, jobs: Jobs, options: SandboxOptions) -> None:
        self._jobs = jobs
        self._engine = jobs.engine
        self._options = options

    async def prepare(self, name: str | None, dockerfile: str | None) -> Image:
        if name:
            image = await self._named(name)
        elif dockerfile:
            image = await self._built(Template.read(Path(dockerfile)))
        else:
            return await self._default()
        await self._check(image, name or f"{image.name} (built from {dockerfile})")
        return image

    async def _present(self, name: str) -> Image | None:
        try:
            found = await self._engine.api.find(f"images/{name}")
        except Refused as refusal:
            if refusal.status == 400:
                raise _not_a_name(name) from refusal
            raise
        return Image(name=name, id=await self._jobs.identities.of(found["Id"])) if found else None

    async def _default(self, suite: str = SUITE) -> Image:
        ours = f"heragent-base:{suite}"
        official = OFFICIAL.replace(f":{SUITE}", f"/eol:{suite}" if suite in ARCHIVED else f":{suite}")
        async with file_lock(self._options.home / f"base-image-{suite}.lock"):
            # Ours comes first, so that once it is in use it stays in use, and its snapshots stay valid.
            for name in (ours, official):
                found = await self._engine.api.find(f"images/{name}")
                if found and found["Architecture"] == self._engine.processor:
                    return await self._arrived(name)
            if self._options.pull:
                try:
                    return await self._pull(official)
                except (BadInput, InfrastructureError) as error:
                    self._options.notify(f"{str(error).split('. ')[0]}. Using the package mirror instead.")
            try:
                await load_bootstrapped(self._engine, self._options, suite)
            except InfrastructureError as error:
                raise (BatchStopped if suite == SUITE else InfrastructureError)(str(error)) from error
            return await self._arrived(ours)

    async def _named(self, name: str) -> Image:
        if not _NAME.fullmatch(name):
            raise _not_a_name(name)
        if image := await self._present(name):
            return image
        if debian := _DEBIAN.fullmatch(name):
            return await self._default(debian[1])
        if await self._jobs.inherit(name):
            return await self._arrived(name)
        if not self._options.pull:
            raise BadInput(
                f'The image "{name}" is not in the engine, and --no-pull forbids fetching it. '
                "Load it first, or leave out --no-pull."
            )
        return await self._pull(name)

    async def _pull(self, name: str) -> Image:
        self._options.notify(f"Pulling {name}.")
        await reach_registry(self._engine.api.url, name)
        tagged = ":" in name.rpartition("/")[2]  # With no tag the engine would pull every one.
        messages = self._engine.api.progress(
            "images/create",
            {"fromImage": name if tagged else f"{name}:latest"},
            headers=await login_for(name),
        )
        try:
            with anyio.fail_after(_FIRST_ANSWER_SECONDS) as patience:
                async with aclosing(messages):
                    async for _ in messages:
                        patience.deadline = anyio.current_time() + _STALL_SECONDS
        except (Refused, TimeoutError) as error:
            reason = error.reason if isinstance(error, Refused) else "the registry did not answer in time"
            problem = f'Could not pull the image "{name}" ({reason})'
            if isinstance(error, Refused) and is_fault_of_name(error, name):
                raise BadInput(
                    f"{problem}. Check its name; for a private one, run `docker login`."
                ) from error
            raise InfrastructureError(
                f"{problem}. Resume when the registry answers, or load it by hand."
            ) from error
        return await self._arrived(name)

    async def _built(self, template: Template) -> Image:
        # The bases are fetched here, because the builder would go to a registry even under --no-pull.
        bases = {name: (await self._named(name)).name for name in template.bases()}
        template = await template.screened(self._options.notify)
        self._options.notify(f"Building the base image from {template.path}.")
        return await self._arrived(
            await build(self._engine, template, bases, self._jobs.passthrough.proxies())
        )

    async def _arrived(self, name: str) -> Image:
        if image := await self._present(name):
            return image
        raise InfrastructureError(f'The engine lost the image "{name}" as soon as it had it. Try again.')

    async def _check(self, image: Image, called: str) -> None:
        found: Json = await self._engine.api.call(
            "GET", f"images/{self._jobs.identities.known_as(image.id)}/json"
        )
        platform, ours = f"{found['Os']}/{found['Architecture']}", f"linux/{self._engine.processor}"
        settings: Json = found["Config"] or {}
        if platform != ours:
            raise BadInput(
                f'The image "{called}" is for {platform}, but the engine runs {ours}. Use one for {ours}.'
            )
        if TREE in (settings.get("Volumes") or ()):
            raise BadInput(
                f'The image "{called}" declares {TREE} as a volume, which snapshots cannot keep. '
                "Use an image without that VOLUME."
            )
        if lacking := await self._lacking(image):
            raise BadInput(f'The image "{called}" has no {lacking}. Use one based on Debian or Ubuntu.')

    async def _lacking(self, image: Image) -> str | None:
        probe = Job(
            name=f"probe-{uuid.uuid4().hex}",
            batch="",
            run="",
            image=image.id,
            script="command -v apt-get",
            network=False,
            limits=Limits(seconds=60),
        )
        try:
            return "apt" if (await self._jobs.run(probe)).exit_code else None
        except Refused as refusal:
            if "bash" in refusal.reason:
                return "bash"
            raise
        finally:
            with anyio.CancelScope(shield=True):
                await self._jobs.container(probe.name).remove()


def _not_a_name(name: str) -> BadInput:
    return BadInput(f"{name!r} is not the name of an image. Write it like {OFFICIAL}.")
