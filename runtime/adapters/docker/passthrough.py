"""A container needs the host's certificates, proxies and package indexes to reach the network.

These travel in the job's folder, which no snapshot includes. A setting with credentials stays behind.
"""

import configparser
import os
import re
import ssl
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .endpoints import Endpoint, endpoints_in

_CERTIFICATE_VARIABLES = (
    "SSL_CERT_FILE",
    "PIP_CERT",
    "REQUESTS_CA_BUNDLE",
    "CURL_CA_BUNDLE",
    "NODE_EXTRA_CA_CERTS",
    "GIT_SSL_CAINFO",
    "CARGO_HTTP_CAINFO",
)
_SYSTEM_BUNDLES = ("/etc/ssl/certs/ca-certificates.crt", "/etc/pki/tls/certs/ca-bundle.crt")
_PROXY_VARIABLES = ("http_proxy", "https_proxy", "all_proxy", "no_proxy")
_INDEX_VARIABLES = (
    "PIP_INDEX_URL",
    "PIP_EXTRA_INDEX_URL",
    "PIP_TRUSTED_HOST",
    "UV_DEFAULT_INDEX",
    "UV_INDEX_URL",
    "NPM_CONFIG_REGISTRY",
    "COREPACK_NPM_REGISTRY",
    "GOPROXY",
)
_CERTIFICATE = re.compile(rb"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
# A user part, a query, or a part of the path that looks like a token: long, with letters and digits.
_CREDENTIALS = re.compile(r"@|\?|(?<!/)/(?=[\w-]*\d)(?=[\w-]*[A-Za-z])(?:\w{16,}|[\w-]{32,})(?:/|$|\s)")


@dataclass(frozen=True)
class Passthrough:
    variables: dict[str, str]
    certificates: bytes
    withheld: tuple[str, ...]

    def files(self) -> dict[str, bytes]:
        return {"certificates.pem": self.certificates} if self.certificates else {}

    def environment(self, folder: str) -> dict[str, str]:
        """Returns the variables for a container that has `files` in this folder."""
        named = _CERTIFICATE_VARIABLES if self.certificates else ()
        return self.variables | dict.fromkeys(named, f"{folder}/certificates.pem")

    def proxies(self) -> dict[str, str]:
        return {name: value for name, value in self.variables.items() if name.lower() in _PROXY_VARIABLES}

    def endpoints(self) -> list[Endpoint]:
        """Returns the proxies and indexes that a container is told to use."""
        others = ("NO_PROXY", "PIP_TRUSTED_HOST")
        values = (value for name, value in self.variables.items() if name.upper() not in others)
        return sorted(set(endpoints_in(values)))


def holds_credentials(setting: str) -> bool:
    return _CREDENTIALS.search(setting) is not None


def read_passthrough(environment: Mapping[str, str], home: Path) -> Passthrough:
    settings = _pip_settings(environment, home) | _npm_settings(home)
    for name in (*_INDEX_VARIABLES, *_PROXY_VARIABLES):
        if value := environment.get(name) or environment.get(name.swapcase()):
            settings[name] = value
    withheld = tuple(name for name, value in settings.items() if holds_credentials(value))
    variables = {name: value for name, value in settings.items() if name not in withheld}
    variables |= {name.upper(): variables[name] for name in _PROXY_VARIABLES if name in variables}
    if "PIP_INDEX_URL" in variables and "UV_INDEX_URL" not in variables:
        variables.setdefault("UV_DEFAULT_INDEX", variables["PIP_INDEX_URL"])
    return Passthrough(variables, _certificates(environment), withheld)


def _certificates(environment: Mapping[str, str]) -> bytes:
    """Returns the authorities that the host trusts and nothing else, since their files may hold keys too."""
    named = (environment.get(name) for name in _CERTIFICATE_VARIABLES)
    paths = dict.fromkeys([*named, ssl.get_default_verify_paths().openssl_cafile, *_SYSTEM_BUNDLES])
    found = (pem for path in paths if path for pem in _CERTIFICATE.findall(_read(Path(path))))
    return b"".join(pem + b"\n" for pem in dict.fromkeys(found))


def _pip_settings(environment: Mapping[str, str], home: Path) -> dict[str, str]:
    chosen = Path(environment.get("PIP_CONFIG_FILE") or os.devnull)
    settings: dict[str, str] = {}
    for path in (Path("/etc/pip.conf"), home / ".pip/pip.conf", home / ".config/pip/pip.conf", chosen):
        parser = configparser.RawConfigParser(strict=False)
        try:
            parser.read_string(_read(path).decode("utf-8-sig", "replace"))
        except configparser.Error:
            continue
        for section in filter(parser.has_section, ("global", "install")):
            for key, value in parser.items(section):
                if (name := "PIP_" + key.upper().replace("-", "_")) in _INDEX_VARIABLES:
                    settings[name] = " ".join(value.split())
    return settings


def _npm_settings(home: Path) -> dict[str, str]:
    text = _read(home / ".npmrc").decode("utf-8-sig", "replace")
    found = re.findall(r"""^\s*registry\s*=\s*["']?(http[^\s"']+)""", text, re.MULTILINE)
    return {"NPM_CONFIG_REGISTRY": found[-1]} if found else {}


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except OSError:
        return b""
