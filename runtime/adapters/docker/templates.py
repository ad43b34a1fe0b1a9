"""This module builds a base image from the user's Dockerfile."""

import hashlib
import json
import re
import string
import time
from collections import deque
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import chain
from pathlib import Path, PurePosixPath

from ....events.errors import BadInput, InfrastructureError
from ..git.key_files import untracked_keys
from . import buildkit, labels
from .api import Refused
from .archives import END, Streamed, file_entry, tree_entries
from .blame import is_fault_of_dockerfile
from .engines import Engine
from .host import last_lines

_LARGEST_BYTES = 1 << 20
_FROM = re.compile(r"^([ \t]*FROM\s+(?:--\S+\s+)*)(\S+)", re.I | re.M)
_STAGE = re.compile(r"^[ \t]*FROM\s.*\sAS\s+(\S+)", re.I | re.M)
_COPY_FROM = re.compile(r"^[ \t]*COPY\s.*--from=(\S+)", re.I | re.M)
_ARGUMENT = re.compile(r"""^[ \t]*ARG\s+(\w+)=["']?([^\s"']*)""", re.I | re.M)
_COPIES = re.compile(
    r"^[ \t]*(?:COPY|ADD)[ \t]+(.*)[ \t]\S+[ \t]*$", re.I | re.M
)  # Its group is the sources.
# This file marks a context that was screened before it was sent to a machine that cannot ask git.
SCREENED = ".heragent-screened"
_READS_FILES = re.compile(r"^[ \t]*(COPY|ADD)\s|--mount=", re.I | re.M)


@dataclass(frozen=True)
class Template:
    path: Path
    text: str
    withheld: frozenset[str] = frozenset()  # These paths beside it may hold keys.

    @staticmethod
    def read(path: Path) -> "Template":
        try:
            with path.open("rb") as file:
                content = file.read(_LARGEST_BYTES + 1)
        except OSError as error:
            raise BadInput(f"Cannot read the Dockerfile {path}: {error.strerror}. Check the path.") from error
        encoding = "utf-16" if content.startswith((b"\xff\xfe", b"\xfe\xff")) else "utf-8-sig"
        text = content.decode(encoding, "replace").replace("\r\n", "\n")
        if len(content) > _LARGEST_BYTES or not _FROM.search(text):
            raise BadInput(
                f"{path} is not a Dockerfile: one has a FROM line and is under 1 MB. Check the path."
            )
        return Template(path, text)

    def bases(self) -> list[str]:
        """Returns the images that the Dockerfile needs from outside itself."""
        # A here-document's lines may be Python's or SQL's, which have a FROM too.
        text = buildkit.HEREDOC.sub("", self.text)
        own = {"scratch", *(stage.lower() for stage in _STAGE.findall(text))}
        named = [found[2] for found in _FROM.finditer(text)] + _COPY_FROM.findall(text)
        return [name for name in map(self._expanded, named) if name.lower() not in own and not name.isdigit()]

    async def screened(self, notify: Callable[[str], None]) -> "Template":
        """Returns the template without untracked key files, unless a COPY or ADD asks for one by name."""
        folder = self.path.resolve().parent
        if not _READS_FILES.search(self.text) or (folder / SCREENED).exists():
            return self
        named = set(re.findall(r"[\w.-]+", " ".join(_COPIES.findall(self.text.replace("\\\n", " ")))))
        found = await untracked_keys(folder, Context(folder).includes)
        keys = [path for path in found if PurePosixPath(path).name not in {*named, self.path.name}]
        for path in keys:
            notify(f"Kept out of the build, as it may hold keys: {path!r}.")
        return replace(self, withheld=frozenset(keys))

    def context(self) -> Iterable[bytes]:
        """Returns the files beside the Dockerfile that a build gets, as the entries of a tar file."""
        folder = self.path.resolve().parent
        return (
            tree_entries(folder, ".", 0, Context(folder, self.withheld).includes)
            if _READS_FILES.search(self.text)
            else ()
        )

    def based_on(self, images: dict[str, str]) -> str:
        text = buildkit.STABLE_SYNTAX.sub("", self.text)
        return _FROM.sub(lambda found: found[1] + images.get(self._expanded(found[2]), found[2]), text)

    def _expanded(self, name: str) -> str:
        defaults = dict(reversed(_ARGUMENT.findall(self.text)))
        name = re.sub(r"\$\{(\w+):-([^}]*)\}", lambda found: defaults.get(found[1]) or found[2], name)
        return string.Template(name).safe_substitute(defaults)


class Context:
    """A context decides which files the builder gets: never a `.env`, nor what .dockerignore names."""

    def __init__(self, folder: Path, withheld: frozenset[str] = frozenset()) -> None:
        self._withheld = withheld
        listed = folder / ".dockerignore"
        lines = listed.read_text("utf-8-sig", "replace").splitlines() if listed.is_file() else []
        self._rules = [
            (line.startswith("!"), PurePosixPath(line.lstrip("!/")).parts)
            for line in map(str.strip, lines)
            if line and not line.startswith("#")
        ]
        self._folder = folder

    def includes(self, path: str) -> bool:
        parts = PurePosixPath(path).parts
        if parts[-1] in (".env", ".git", SCREENED) or "/".join(parts) in self._withheld:
            return False
        included = True
        for restores, pattern in self._rules:
            # An ignored folder is still entered when a later rule restores something inside it.
            leads_there = (
                restores and _matches(pattern[: len(parts)], parts) and (self._folder / path).is_dir()
            )
            if leads_there or _matches(pattern, parts):
                included = restores
        return included


def _matches(pattern: tuple[str, ...], parts: tuple[str, ...]) -> bool:
    """Returns whether the pattern names this path or a folder above it."""
    if not pattern:
        return True
    if pattern[0] == "**":
        return any(_matches(pattern[1:], parts[skipped:]) for skipped in range(len(parts) + 1))
    return bool(parts) and fnmatchcase(parts[0], pattern[0]) and _matches(pattern[1:], parts[1:])


async def build(engine: Engine, template: Template, bases: dict[str, str], proxies: dict[str, str]) -> str:
    """Returns the new image's name."""
    folder, text = template.path.resolve().parent, template.based_on(bases)
    name = "heragent-template:" + hashlib.sha256(bytes(folder) + text.encode()).hexdigest()[:16]
    params = {
        "t": name,
        "dockerfile": template.path.name,
        "networkmode": engine.network,
        "forcerm": True,
        "buildargs": json.dumps(proxies),  # The builder keeps proxy arguments out of the image.
        "labels": json.dumps({labels.ROLE: labels.BASE}),
    }
    if buildkit.is_needed(text) and not engine.is_podman:  # Podman's one builder has it all.
        if buildkit.has_heredoc(text) and engine.version.startswith(("1", "20.")):
            raise BadInput(
                f"The Dockerfile {template.path} has a here-document, which needs Docker 23 or later, and "
                f"this engine is {engine.version}. Put those lines in a file, and COPY it."
            )
        params["version"] = "2"
    # The Dockerfile comes last, so that it replaces the copy from the folder.
    context = Streamed(chain(template.context(), [file_entry(template.path.name, text.encode()), END]))
    said: deque[str] = deque(maxlen=20)
    began = time.time()
    try:
        if "version" in params and engine.names_by_manifest:
            await _build_by_client(engine, template, name, proxies, context, said)
            return name
        async for message in engine.api.progress("build", params, context):
            line = message.get("stream") or buildkit.output_in(message)
            if line and not line.lstrip().startswith(("--->", "Removing intermediate")):
                said.append(re.sub(r"\x1b\[[\d;]*m", "", line))
    except Refused as refusal:
        if "no space left on device" in refusal.reason.lower():
            raise
        output = last_lines("".join(said) + refusal.reason)
        network = engine.private_network
        if is_fault_of_dockerfile(refusal) and not (network and network.failed_since(began)):
            raise BadInput(
                f"The Dockerfile {template.path} does not build ({output}). Correct it."
            ) from refusal
        raise InfrastructureError(
            f"The container engine failed while it built {template.path} ({output}). "
            "Run `heragent doctor`, then resume."
        ) from refusal
    return name


async def _build_by_client(
    engine: Engine,
    template: Template,
    name: str,
    proxies: dict[str, str],
    context: Streamed,
    said: deque[str],
) -> None:
    options = [f"--tag={name}", f"--file={template.path.name}", f"--network={engine.network}"]
    options += [f"--label={labels.ROLE}={labels.BASE}", *(f"--build-arg={k}={v}" for k, v in proxies.items())]
    if (printed := await buildkit.build_by_client(engine, context, options)) is not None:
        said.extend(re.findall(r"(?m)^#\d+ \d+\.\d+ (.*\n)", printed))  # Its commands printed these.
        raise Refused(500, printed.rpartition("\n")[2])
