"""Which Debian package provides a header, library, program or the like: tables first, then convention."""

import functools
import re
from pathlib import Path
from typing import Literal, NamedTuple

Kind = Literal[
    "header",
    "library",
    "shared object",
    "pkg-config module",
    "CMake package",
    "m4 macro",
    "typelib",
    "program",
    "Perl module",
]
_SPELLING: dict[Kind, str] = {
    "header": "{}",
    "library": "-l{}",
    "shared object": "{}",
    "pkg-config module": "{}.pc",
    "CMake package": "{}.cmake",
    "m4 macro": "{}()",
    "typelib": "{}.typelib",
}


class Need(NamedTuple):
    kind: Kind
    name: str  # As the tool says it: zlib.h, z, libGL.so.1, glib-2.0, ZLIB, AX_PTHREAD, Gst, bison.

    def __str__(self) -> str:
        return f"{self.kind} {self.name}"


@functools.cache
def rows(table: str) -> dict[str, list[str]]:
    lines = Path(__file__).with_name(f"{table}.txt").read_text(encoding="utf-8").splitlines()
    return {words[0]: words[1:] for line in lines if (words := line.partition("#")[0].split())}


def provider(need: Need) -> str | None:
    """The package that the tables give."""
    if need.kind == "program":
        return _programs().get(need.name)
    if need.kind == "Perl module":
        return None
    name = re.sub(r"(?<=\.so)[.\d]+$", "", need.name)
    if exact := _provided().get(_SPELLING[need.kind].format(name)):
        return exact
    if need.kind in ("header", "m4 macro"):
        return next((package for start, package in _prefixes() if name.startswith(start)), None)
    if need.kind == "typelib":
        return None
    return library_called(name) or (_programs().get(name.lower()) if need.kind == "CMake package" else None)


def library_called(name: str) -> str | None:
    """The development package of a library, under any name that people or tools have for it."""
    return _stems().get(_stem(name))


def guesses(need: Need) -> list[str]:
    """What Debian's naming conventions suggest, likeliest first. These packages may not exist."""
    name = need.name.lower().replace("_", "-")
    match need.kind:
        case "program":
            names = [name]
        case "Perl module":
            names = [f"lib{name.removesuffix('.pm').replace('/', '-')}-perl"]
        case "shared object":
            stem, _, version = name.partition(".so")
            major = version.strip(".").partition(".")[0]
            package = f"{stem}-{major}" if stem[-1:].isdigit() else stem + major
            names = [package, f"{stem}-dev"] if major else [f"{stem}-dev"]
        case "typelib":
            names = [f"gir1.2-{name}-1.0"]
        case "m4 macro":
            names = []
        case _:
            stem = re.sub(r"\.h(pp|h|xx)?$", "", name.partition("/")[0]).removeprefix("lib")
            names = [f"lib{stem}-dev", f"lib{re.sub(r'-?[0-9.]+$', '', stem)}-dev", f"{stem}-dev"]
    return [name for name in dict.fromkeys(names) if is_package_name(name)]


def is_package_name(word: str) -> bool:
    # A trailing "-" would ask apt to remove the package.
    return re.fullmatch(r"[a-z0-9][a-z0-9+.-]{0,80}[a-z0-9+]", word) is not None


@functools.cache
def _programs() -> dict[str, str]:
    table = reversed(rows("programs").items())
    return {program: package for package, programs in table for program in programs or [package]}


@functools.cache
def _provided() -> dict[str, str]:
    return {thing: package for package, things in reversed(rows("libraries").items()) for thing in things}


@functools.cache
def _prefixes() -> list[tuple[str, str]]:
    """Header folders and macro families, longest first."""
    families = [(t.removesuffix("*()"), p) for t, p in _provided().items() if t.endswith(("/", "*()"))]
    return sorted(families, key=lambda family: -len(family[0]))


@functools.cache
def _stems() -> dict[str, str]:
    """A package's own name counts most, then its modules and libraries, then its headers."""
    table = {p: things for p, things in rows("libraries").items() if p.endswith("-dev") or p == "check"}
    things = [(thing, package) for package, provided in table.items() for thing in provided]
    ranked = [(package.removesuffix("-dev"), package) for package in table]
    ranked += [(re.sub(r"^(-l|=)", "", t), p) for t, p in things if re.search(r"^-l|^=|\.(pc|cmake)$", t)]
    ranked += [(t.rstrip("/"), p) for t, p in things if re.fullmatch(r"[\w+-]{4,}(/|\.h|\.hpp)", t)]
    ranked += [(re.sub(r"[-\d.]+$", "", package.removesuffix("-dev")), package) for package in table]
    return {_stem(name): package for name, package in reversed(ranked)}


def _stem(name: str) -> str:
    return re.sub(r"^lib(?=.)|\.(pc|cmake|h|hpp|so)$|[-_]", "", name.lower())
