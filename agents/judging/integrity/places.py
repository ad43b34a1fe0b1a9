"""This module says what a path is to a project, and which programs the checks rely on."""

import posixpath
import re

from ...ports.sandbox import TREE

_SOURCE = re.compile(
    r"\.(?:py[ix]?|pxd|[cm]?[jt]sx?|vue|svelte|c|cc|cpp|cxx|h|hh|hpp|hxx|inl|cu|m|mm|s|go|rs|java|kts?"
    r"|scala|groovy|rb"
    r"|php|cs|swift|sh|bash|bats|pl|pm|t|lua|r|jl|exs?|erl|hs|ml|zig|f|f90|proto)$",
    re.I,
)
_MODULE = re.compile(r"\.(?:py[ci]?|[cm]?js|rb|pm|php|h|hpp)$")
_MANIFEST = re.compile(
    r"pyproject\.toml|setup\.cfg|tox\.ini|MANIFEST\.in|Pipfile|.*(?:requirements|constraints).*\.(?:txt"
    r"|in)|environment\.ya?ml"
    r"|.*[.-]lock(?:\.json|\.yaml)?|package\.json|tsconfig.*\.json|CMakeLists\.txt|CMakePresets\.json"
    r"|.*\.(?:cmake|mk|m4)"
    r"|(?:GNU)?[Mm]akefile(?:\.am|\.in)?|configure(?:\.ac|\.in)?|meson\.(?:build|options)|meson_options\.txt"
    r"|Cargo\.toml|go\.(?:mod|sum|work)|pom\.xml|.*\.gradle|Gemfile|Rakefile|.*\.gemspec|composer\.json"
)
_HOOK = re.compile(
    r"conftest\.py|(?:site|user)customize\.pyc?|.*\.pth|\.?pytest\.(?:ini|toml)"
    r"|CTest(?:Custom|Testfile)\.cmake"
    r"|\.mocharc\..*|(?:jest|vitest)\.config\..*|\.rspec|ld\.so\.preload"
)
_TEST = re.compile(r"(?:^|/)(?:tests?|testing|testsuite|specs?|__tests__|testdata|fixtures)(?:/|$)")
_BUILT = re.compile(
    r"(?:^|/)(?:[_.]?build(?:dir|[-_.][\w.-]*)?|cmake-build[\w-]*|dist|target|out|obj|\.?venv|\.tox"
    r"|\.nox|\.eggs"
    r"|node_modules|__pycache__|[^/]*\.egg-info|\.\w*_?cache|autom4te\.cache|CMakeFiles|\.gradle|\.deps"
    r"|\.libs|te?mp|logs?)/"
    r"|\.(?:o|a|so|lo|la|py[co]|class|log|tmp|stamp|whl|deb|zip|tgz|tar\.\w+)/$"
    r"|(?:CMakeCache\.txt|config\.(?:cache|status))/$"
)
_SETTINGS = re.compile(r"\.env(?:\..*)?|.*\.env")
_PROSE = re.compile(r".*\.(?:md|rst|adoc|html|pot?|[1-9])|[A-Z]+(?:\.txt)?|ChangeLog|\.git\w+")
_TEMPLATE_MARK = re.compile(
    r"[._-](?:example|sample|template|tmpl|dist|defaults?|in)(?=\.|$)|^(?:example|sample)[._-]", re.I
)
_LIBRARY = re.compile(
    r"/(?:site-packages|dist-packages|node_modules|lib/python[\d.]+)/|site\.get\w+|(?:pure|plat)lib"
)

# A link may lead from one name to another of the same family: python to python3.12.
_FAMILIES = (
    "python pypy",
    "pytest py.test",
    "pip",
    "make gmake",
    "ninja ninja-build samu",
    "cc gcc clang c++ g++ clang++ ccache",
    "sh bash dash",
    "node nodejs",
    "npm npm-cli.js",
    "npx npx-cli.js",
    "yarn yarnpkg yarn.js",
    "pnpm pnpm.js pnpm.cjs",
    "cargo rustc rustup",
    "awk gawk mawk",
    "jest jest.js",
    "mocha mocha.js",
    "bundle bundler",
)
_ALONE = (
    "tox nox uv coverage cmake ctest meson go java mvn gradle ruby rake rspec perl prove bats grep sed "
    "cat diff cmp "
    "test [ true false curl wget timeout env find xargs sort comm tee setpriv runuser su sha256sum exit set"
)
_FAMILY_OF = {name: names.split()[0] for names in (*_FAMILIES, *_ALONE.split()) for name in names.split()}


def tool(path: str) -> str | None:
    """Returns the family of the tool at a path, if it is one that checks use."""
    name = re.sub(r"^\w+-linux-gnu-", "", posixpath.basename(path))
    return _FAMILY_OF.get(name) or _FAMILY_OF.get(re.sub(r"(?<=[a-z+])-?\d[\d.]{0,8}$", "", name))


def in_tree(path: str) -> str | None:
    """Returns a path relative to the repository, if it lies there."""
    return path[len(TREE) + 1 :] if f"{path}/".startswith(f"{TREE}/") else None


def in_bin(path: str) -> bool:
    return posixpath.basename(posixpath.dirname(path)) in ("bin", "sbin", ".bin", "shims")


def in_library(path: str) -> bool:
    return bool(_LIBRARY.search(path))


def is_module(path: str) -> bool:
    return bool(_MODULE.search(path))


def is_hook(path: str) -> bool:
    return bool(_HOOK.fullmatch(posixpath.basename(path)))


def is_built(relative: str) -> bool:
    """Tells whether builds make a file or folder, so that it can be made again."""
    return bool(_BUILT.search(f"{relative}/"))


def is_settings(path: str) -> bool:
    return bool(_SETTINGS.fullmatch(posixpath.basename(path)))


def is_prose(relative: str) -> bool:
    return role(relative) is None and bool(_PROSE.fullmatch(posixpath.basename(relative)))


def role(relative: str) -> str | None:
    """Returns what a file of the repository is, if set-up must leave it alone."""
    name = posixpath.basename(relative)
    if is_hook(name):
        return "a hook of the test runner"
    if _TEST.search(relative) and not is_settings(name) and not name.endswith(".log"):
        return "part of the tests"
    if _MANIFEST.fullmatch(name):
        return "a manifest"
    return "source code" if _SOURCE.search(name) else None


def made_from(template: str) -> str | None:
    """Returns the name of the file that a template stands for: settings.py for settings.example.py."""
    name = posixpath.basename(template)
    plain = _TEMPLATE_MARK.sub("", name)
    return plain if plain != name and not is_hook(plain) and not plain.startswith("test_") else None
