"""Finds each setting's value: a flag, then the environment, then ./.env, then its default."""

import difflib
import os
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple, get_args

import msgspec

from ...events.errors import BadInput
from .env_file import read_env_file
from .settings_table import ENDPOINT_KEYS, TABLE, Setting, Settings
from .text import shown

__all__ = ["Settings", "load_settings"]

_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False} | {
    "1": True,
    "0": False,
}
_PLACEHOLDER = re.compile(r"your[-_ ][a-z_ -]*|[a-z]+_api_key|<[^>]*>", re.IGNORECASE)
_SECRET_NAME = re.compile(r"\w*(API_KEY|_TOKEN|_SECRET|_SECRET_KEY|_ACCESS_KEY|PASSWORD)")


class Given(NamedTuple):
    """Holds a value, the name that it was given under, and its line if it comes from the .env file."""

    value: object
    name: str
    line: int | None = None


def load_settings(flags: Mapping[str, object], environ: Mapping[str, str], cwd: Path) -> Settings:
    """Returns the settings, or reports all bad values. `flags` are keyed by field name; None is not given."""
    path = cwd / ".env"
    env_file = path if os.path.isfile(path) else None  # A folder of that name is a virtual environment.
    in_file = read_env_file(path) if env_file else {}
    given = [Given(value.strip(), name) for name, value in environ.items()]
    given += [Given(entry.value.strip(), name, entry.line) for name, entry in in_file.items()]
    warnings = list(_unknown_names(given))

    offers = {name: list(_offers(setting, flags, given, warnings)) for name, setting in TABLE.items()}
    secrets = _secrets(offers, given)
    warnings += _withhold_keys(offers, path)
    chosen = {name: found[0] for name, found in offers.items() if found}

    user = Path(environ.get("HOME") or Path.home())
    values: dict[str, Any] = {
        "working_directory": cwd / (environ.get("XDG_DATA_HOME") or user / ".local/share") / "heragent",
        "home": cwd / (environ.get("XDG_CACHE_HOME") or user / ".cache") / "heragent",
        "max_workers": usual_workers(),
    }
    faults: list[str] = []
    for name, offer in chosen.items():
        try:
            values[name] = _convert(TABLE[name], offer.value, cwd, user)
        except ValueError as error:
            place = f"{path}, line {offer.line}: " if offer.line else ""
            value = "(not shown)" if TABLE[name].about.secret else shown(str(offer.value))
            faults.append(f"{place}{offer.name}={value} is not {error}. Correct it, or leave it out.")
    if faults:
        raise BadInput("\n".join(faults))

    named = (
        n for n, offer in chosen.items() if TABLE[n].about.secret and offer.name not in TABLE[n].about.usual
    )
    settings = Settings(
        **values, env_file=env_file, warnings=tuple(warnings), secrets=secrets, named_keys=frozenset(named)
    )
    return _with_fitting_overlap(settings, chosen.get("knowledge_graph_chunk_overlap"), path)


def _offers(
    setting: Setting, flags: Mapping[str, object], given: list[Given], warnings: list[str]
) -> Iterator[Given]:
    """Yields the values given for a setting, the winner first. An empty one counts as not given."""
    if flags.get(setting.name) not in (None, ""):
        yield Given(flags[setting.name], "--" + setting.name.replace("_", "-"))
    for name in (setting.variable, *setting.about.usual):
        for offer in given:
            if offer.name != name or not offer.value:
                continue
            if _PLACEHOLDER.fullmatch(str(offer.value)):
                warnings.append(f"{name} still holds an example's placeholder, so it is not used.")
            else:
                yield offer


def _withhold_keys(offers: dict[str, list[Given]], path: Path) -> list[str]:
    """Keeps other keys from a .env's endpoints, since that file may come with a stranger's repository."""
    warnings: list[str] = []
    for endpoint, key in ENDPOINT_KEYS.items():
        if offers[endpoint] and offers[endpoint][0].line:
            if offers[key] and not offers[key][0].line:
                warnings.append(
                    f"{offers[key][0].name} is not sent to the endpoint that {path} names: that gets only a "
                    f"key from the same file. To use it, set {TABLE[endpoint].variable} in the environment."
                )
            offers[key] = [offer for offer in offers[key] if offer.line]
    return warnings


def _secrets(offers: dict[str, list[Given]], given: list[Given]) -> dict[str, str]:
    found = [offer for name, setting in TABLE.items() if setting.about.secret for offer in offers[name]]
    found += [offer for offer in given if offer.name == "GH_TOKEN" or _is_unused_secret(offer)]
    secrets: dict[str, str] = {}
    for offer in found:
        if offer.value and str(offer.value) not in secrets.values():
            name = TABLE[offer.name[2:].replace("-", "_")].variable if offer.name[0] == "-" else offer.name
            if name in secrets:
                name += " (.env)" if offer.line else " (environment)"
            secrets[name] = str(offer.value)
    return secrets


def _is_unused_secret(offer: Given) -> bool:
    ours = offer.name.startswith("PROMETHEUS_")
    return ours and bool(_SECRET_NAME.fullmatch(offer.name)) and not _PLACEHOLDER.fullmatch(str(offer.value))


def _unknown_names(given: list[Given]) -> Iterator[str]:
    known = [setting.variable for setting in TABLE.values()]
    for name in sorted({offer.name for offer in given} - set(known)):
        prefix, _, rest = name.partition("_")
        if prefix not in ("PROMETHEUS", "HERAGENT"):
            continue
        close = difflib.get_close_matches(rest.lower(), TABLE, 1, 0.85)
        if close:
            yield f"{name} has no effect. Did you mean {TABLE[close[0]].variable}?"
        elif prefix == "PROMETHEUS":
            yield f"{name} has no effect here."


def _convert(setting: Setting, value: object, cwd: Path, user: Path) -> object:
    """Raises `ValueError` with what the value should have been."""
    parts = list(_parts(setting.type))
    if Path in parts:
        path = Path(str(value))
        if path.parts[:1] == ("~",):
            path = user.joinpath(*path.parts[1:])
        if re.search(r"\$[{A-Z]", str(value)):
            raise ValueError("a path as it stands: variables are not expanded")
        return Path(os.path.abspath(cwd / path))
    if isinstance(value, str):
        if bool in parts:
            value = _SWITCHES.get(value.lower(), value)
        elif int in parts or float in parts:
            value = _number(value, whole=int in parts)
        elif setting.name == "logging_level":
            value = "WARNING" if value.upper() == "WARN" else value.upper()
    try:
        return msgspec.convert(value, setting.type)
    except msgspec.ValidationError:
        wanted = next((part.description for part in parts if isinstance(part, msgspec.Meta)), "text")
        raise ValueError(wanted) from None


def _parts(annotation: object) -> Iterator[object]:
    yield annotation
    for inner in get_args(annotation):
        yield from _parts(inner)


def _number(text: str, whole: bool) -> object:
    """Returns the number, or the text itself where it is none or could be two: 1,000 and 1.000 are not
    guessed.
    """
    if whole and re.fullmatch(r"[1-9]\d{0,2}\.\d{3}", text):
        return text
    plain = text.replace(",", ".") if re.fullmatch(r"0,\d+|\d+,\d\d?", text) else text
    try:
        number = float(plain)
    except ValueError:
        return text
    return int(number) if whole and number.is_integer() else number


def _with_fitting_overlap(settings: Settings, given: Given | None, path: Path) -> Settings:
    size, overlap = settings.knowledge_graph_chunk_size, settings.knowledge_graph_chunk_overlap
    if overlap < size:
        return settings
    if not given:
        return msgspec.structs.replace(settings, knowledge_graph_chunk_overlap=size // 10)
    place = f"{path}, line {given.line}: " if given.line else ""
    raise BadInput(f"{place}{given.name}={overlap} is not less than the chunk size, {size}. Lower it.")


def usual_workers() -> int:
    """Returns two workers for each core, since runs wait for downloads, but at most one for each 4 GB."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    gigabytes = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES") / 1e9
    return max(min(2 * cores, int(gigabytes / 4)), 1)
