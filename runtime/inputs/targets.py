"""Turns arguments and a project list into targets with unique names."""

import os
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import msgspec

from ...events.errors import BadInput
from ...events.values import Target
from ..adapters.git.addresses import has_credentials, host_folder, is_remote
from .download import download, is_url
from .project_list import Row, rows
from .secrets import refuse_secret
from .spelling import address, checked_image, checked_ref
from .text import decode, read_bytes, shown

MAX_LIST_BYTES = 256 << 20
MAX_PROJECTS = 100_000
MAX_FAULTS_SHOWN = 200
_NOT_GIVEN = ("", "-")
# Names that a batch folder uses itself, and those that Windows keeps for devices.
_RESERVED = re.compile(
    r"events\.db.*|index\.db.*|project_results\.json.*|task-sources|(con|prn|aux|nul|com\d|lpt\d)(\..*)?",
    re.IGNORECASE,
)


async def gather_targets(
    arguments: Sequence[str], project_list: str | None, mirror: str | None, cwd: Path
) -> list[Target]:
    """Returns the arguments' projects, then the list's. Raises one `BadInput` that names every fault."""
    targets: list[Target] = []
    faults: list[str] = []
    for argument in arguments:
        try:
            targets.append(_from_argument(argument, cwd))
        except BadInput as error:
            faults.append(str(error))
    if project_list:
        name, data, bases = await read_list(project_list, cwd)
        text = decode(data, name)
        if re.match(r"\s*<(!doctype|html|\?xml)", text, re.IGNORECASE):
            raise BadInput(f"{name} is a web page, not a project list. Give the address of the raw file.")
        count = 0
        for count, row in enumerate(rows(text, name), 1):
            if count > MAX_PROJECTS:
                raise BadInput(f"{name} holds more than the limit of {MAX_PROJECTS:,} projects. Split it.")
            try:
                targets.append(target_of_row(row, bases))
            except BadInput as error:
                note_fault(faults, f"{name}, {row.place}: {error}")
        if not count:
            faults.append(f"{name} names no project. Write one a line: <owner/repo> [ref].")
    refuse_faults(faults)
    if not targets:
        raise BadInput("No project was named. Give a folder, a git URL, owner/repo, or a list with -d.")
    return with_names(targets, mirror, cwd)


def note_fault(faults: list[str], fault: str) -> None:
    """Adds a fault to the list, and gives up on a file that has too many to be the right one."""
    if len(faults) >= MAX_FAULTS_SHOWN:
        refuse_faults([*faults, "... and more. The rest was not read."])
    faults.append(fault)


def refuse_faults(faults: list[str]) -> None:
    if len(faults) > MAX_FAULTS_SHOWN + 1:
        faults[MAX_FAULTS_SHOWN:] = [f"... and {len(faults) - MAX_FAULTS_SHOWN} more bad lines."]
    if faults:
        raise BadInput("\n".join(faults))


def with_names(targets: Sequence[Target], mirror: str | None, cwd: Path) -> list[Target]:
    """Returns the targets, each with a name of its own and with the mirror."""
    template = _checked_mirror(mirror, cwd) if mirror else None
    repeats = Counter(target.name for target in targets)
    names = [f"{t.name}@{t.ref}" if t.ref and repeats[t.name] > 1 else t.name for t in targets]
    return [
        msgspec.structs.replace(target, name=name, mirror=template)
        for target, name in zip(targets, numbered(names, "#"), strict=True)
    ]


def folder_names(targets: Sequence[Target], taken: Sequence[str] = ()) -> list[str]:
    """Returns a folder name for each target: safe in a shell and on any disk, and unique whatever the
    case.
    """
    names = [re.sub(r"[^A-Za-z0-9._-]+", "_", t.name)[:120].strip("._-") or "project" for t in targets]
    allowed = [f"project_{name}" if _RESERVED.fullmatch(name) else name for name in names]
    return numbered([*taken, *allowed], "-", fold=True)[len(taken) :]


def numbered(names: Sequence[str], sign: str, fold: bool = False) -> list[str]:
    """Returns the same names, with the sign and a number after each repeat."""
    key = str.lower if fold else str
    taken: set[str] = set()
    last: Counter[str] = Counter()
    unique: list[str] = []
    for name in names:
        candidate = name
        while key(candidate) in taken:
            last[name] += 1
            candidate = f"{name}{sign}{last[name] + 1}"
        taken.add(key(candidate))
        unique.append(candidate)
    return unique


async def read_list(place: str, cwd: Path) -> tuple[str, bytes, list[Path]]:
    """Returns a list's name, its content, and the folders that its paths start from: none for a list
    from a URL.
    """
    if is_url(place):
        return shown(place.partition("?")[0]).strip('"'), await download(place, MAX_LIST_BYTES), []
    path = cwd / os.path.expanduser(place)
    return place, read_bytes(path, MAX_LIST_BYTES), [path.parent, cwd]


def _from_argument(text: str, cwd: Path) -> Target:
    if folder := _folder_target(text, [cwd]):
        return folder
    if found := address(text):
        return Target(name=found.name, url=found.url, ref=checked_ref(found.ref))
    if text and os.path.isfile(cwd / text):
        raise BadInput(
            f"{shown(text)} is a file. Name a project's folder, or give a list of projects with -d."
        )
    raise BadInput(
        f"{shown(text)} is not a folder, a git URL or owner/repo. Write it like pallets/flask@3.1.0."
    )


def target_of_row(row: Row, bases: Sequence[Path]) -> Target:
    if row.fault:
        raise BadInput(row.fault)
    ref, path, image = ("" if cell in _NOT_GIVEN else cell for cell in (row.ref, row.path, row.image))
    if found := address(row.repository):
        target = Target(name=found.name, url=found.url, ref=checked_ref(found.ref))
        if host_folder(found.url) and not bases:
            raise BadInput(f"{shown(found.url)} is on this machine, which a list from a URL may not name.")
    elif (
        folder := _folder_target(row.repository, bases) if re.match("[/.~]", row.repository) or path else None
    ):
        target = folder
    elif path and re.fullmatch(r"[\w.-]+", row.repository) and _host_folder(path, bases):
        target = Target(name=row.repository)
    else:
        example = "Write it like pallets/flask" + (", or a folder like ./app." if bases else ".")
        raise BadInput(f"{shown(row.repository)} is not owner/repo or a URL. {example}")
    if ref and target.ref and ref != target.ref:
        raise BadInput(f"there are two refs, {shown(target.ref)} and {shown(ref)}. Keep one.")
    if not (row.name + path).isprintable():
        raise BadInput(f"{shown(row.name or path)} holds a control character. Take it out.")

    changes: dict[str, object] = {"ref": checked_ref(ref) or target.ref, "image": checked_image(image)}
    if path and not target.path and (on_host := _host_folder(path, bases)):
        changes["path"] = str(on_host)
    elif path:
        subfolder = path.replace("\\", "/").rstrip("/") or "/"
        if not bases and (subfolder.startswith(("/", "~")) or ".." in subfolder.split("/")):
            raise BadInput(f"{shown(path)} is outside the repository, which a list from a URL may not name.")
        changes["subfolder"] = subfolder
    return msgspec.structs.replace(target, name=row.name or target.name, **changes)


def _folder_target(text: str, bases: Sequence[Path]) -> Target | None:
    """Reads `FOLDER` or `FOLDER@REF`. A folder's own name may hold an @."""
    for end in (len(text), *reversed([at for at, char in enumerate(text) if char == "@"])):
        if folder := _host_folder(text[:end], bases):
            if not str(folder).isprintable():
                raise BadInput(f"{shown(str(folder))} is not printable text. Rename the folder.")
            return Target(name=folder.name or "root", path=str(folder), ref=checked_ref(text[end + 1 :]))
    return None


def _host_folder(text: str, bases: Sequence[Path]) -> Path | None:
    spellings = (os.path.expanduser(text), text.replace("\\", "/")) if text and "\0" not in text else ()
    paths = (base / spelling for spelling in spellings for base in bases)
    return next((Path(os.path.abspath(path)) for path in paths if os.path.isdir(path)), None)


def _checked_mirror(template: str, cwd: Path) -> str:
    if has_credentials(template):
        raise BadInput(f"--mirror {shown(template)} holds a login. Give it through git's credential helper.")
    refuse_secret("--mirror", template)
    if "{repo}" not in template or re.search(r"\{(?!owner\}|repo\})", template):
        raise BadInput(
            f"--mirror {shown(template)} must hold {{repo}}, and no other field but {{owner}}. "
            "Write it like https://git.example.org/{owner}/{repo}.git."
        )
    if is_remote(template) or template.startswith("file:///"):
        return template
    if "://" in template:
        raise BadInput(
            f"--mirror {shown(template)} is not a path or an https, http, ssh or git URL. Correct it."
        )
    return os.path.abspath(cwd / os.path.expanduser(template))
