"""What a package.json says: scripts, entry points and workspaces."""

import fnmatch
import posixpath
import re
from collections.abc import Iterator

from ....events.errors import BadInput
from ..folders import ASIDE, own_sources
from ..repository import Repository, items, once, strings, table

MANIFEST = "package.json"
MAX_MEMBERS = 300
_SUFFIXES = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx", ".vue", ".svelte", ".coffee")
_NOT_WRITTEN_HERE = re.compile(
    r"(^|/)(static|public|assets|dist)/|\.(min|d|config|conf)\.\w+$|(^|/)(\.[^/]*|[Gg](runt|ulp)file\.\w+)$"
)
_OTHER_MANIFESTS = (
    *("pyproject.toml", "setup.py", "requirements.txt", "go.mod", "Cargo.toml", "pom.xml", "build.gradle"),
    *("build.gradle.kts", "Gemfile", "composer.json", "CMakeLists.txt", "configure.ac", "meson.build"),
)
_CONDITIONS = ("node", "import", "require", "default")
_TOOLING = re.compile(r"lint|prettier|docusaurus|vuepress|vitepress|typedoc|jsdoc|no test specified")


def scripts(repo: Repository) -> dict[str, str]:
    return {
        name: text for name, text in table(repo.json(MANIFEST), "scripts").items() if isinstance(text, str)
    }


def dependencies(repo: Repository) -> dict[str, str]:
    """Returns a package's dependencies, with those for development."""
    tables = (table(repo.json(MANIFEST), key) for key in ("dependencies", "devDependencies"))
    return {name: str(wanted) for listed in tables for name, wanted in listed.items()}


def package_name(repo: Repository) -> str:
    return "".join(strings(repo.json(MANIFEST).get("name"))[:1])


@once
def sources(repo: Repository) -> list[str]:
    found = [path for path in own_sources(repo, *_SUFFIXES) if not _NOT_WRITTEN_HERE.search(path)]
    if found or repo.first(*_OTHER_MANIFESTS):
        return found
    # Where there is nothing else, the scripts are the product.
    return [path for path in repo.glob("*scripts/*", "*tools/*") if _is_script(path)]


def _is_script(path: str) -> bool:
    elsewhere = re.sub(r"(^|/)(scripts|tools)(?=/)", "", path)
    return path.endswith(_SUFFIXES) and not (ASIDE.search(elsewhere) or _NOT_WRITTEN_HERE.search(path))


def share(repo: Repository) -> int:
    """Counts the sources to set up. A package.json with only tools for lint, docs or releases has none."""
    if not repo.has(MANIFEST) or not sources(repo):
        return 0
    try:
        repo.json(MANIFEST)
    except BadInput:
        if repo.first(*_OTHER_MANIFESTS):
            return 0  # Another language's project does not stand or fall with it.
        raise
    has_work = any(
        not _TOOLING.search(text)
        for name, text in scripts(repo).items()
        if name in ("build", "start", "test")
    )
    is_product = has_work or bool(library_entry(repo) or commands(repo) or members(repo))
    is_application = bool(table(repo.json(MANIFEST), "dependencies")) and not repo.first(*_OTHER_MANIFESTS)
    return len(sources(repo)) if is_product or is_application else 0


def commands(repo: Repository) -> dict[str, str]:
    """Returns the file of each program, by name."""
    stated = repo.json(MANIFEST).get("bin")
    listed = {package_name(repo).rpartition("/")[2]: stated} if isinstance(stated, str) else table(stated)
    return {name: posixpath.normpath(path) for name, path in listed.items() if name and isinstance(path, str)}


def library_entry(repo: Repository) -> str:
    """Returns the file that importing the package loads, or nothing for a program or an application."""
    manifest = repo.json(MANIFEST)
    exports = manifest.get("exports")
    stated = [*_exported(table(exports).get(".", exports)), *strings(manifest.get("main"))]
    path = posixpath.normpath(next(filter(None, stated), "index.js"))
    found = resolved(repo, path)
    is_built = any(stated) and not {"build", "prepare", "compile", "prepublish", "prepack"}.isdisjoint(
        scripts(repo)
    )
    # `npm init` names an index.js whether or not there is one.
    entry = found or (
        path if is_built and (path != "index.js" or repo.first("index.ts", "src/index.ts")) else ""
    )
    starts = {resolved(repo, word) for word in scripts(repo).get("start", "").split()}
    return "" if entry in commands(repo).values() or entry in starts else entry


def subpath_of(repo: Repository, source: str) -> str:
    """Returns what follows the package's name in an import of this file, if `exports` gives it an entry.

    A built file is taken to lie in the build's folder as its source does in the sources' folder.
    """

    def stem(path: str) -> str:
        return re.sub(r"^(\./)?([^/]+/)?|(\.d)?\.[cm]?[jt]sx?$", "", path)

    for key, entry in table(repo.json(MANIFEST), "exports").items():
        for target in _exported(entry) if key.startswith("./") else ():
            if found := re.fullmatch(re.escape(stem(target)).replace(r"\*", "(.+)"), stem(source)):
                return key[1:].replace("*", "".join(found.groups()[:1]))
    return ""


def resolved(repo: Repository, path: str) -> str:
    """Returns the tracked file that a path in an import means."""
    path = posixpath.normpath(path)
    stem = re.sub(r"\.[cm]?js$", "", path)
    endings = [f"{inner}{suffix}" for inner in ("", "/index") for suffix in _SUFFIXES]
    return repo.first(path, *(posixpath.normpath(stem + ending) for ending in endings)) or ""


def _exported(target: object) -> Iterator[str]:
    for choice in items(target):
        if isinstance(choice, str):
            yield choice
        for condition, inner in table(choice).items():
            if condition in _CONDITIONS:
                yield from _exported(inner)


@once
def members(repo: Repository) -> list[Repository]:
    """Returns the packages of a workspace, largest first."""
    stated = repo.json(MANIFEST).get("workspaces")
    globs = [
        *strings(table(stated).get("packages", stated)),
        *strings(repo.yaml("pnpm-workspace.yaml").get("packages")),
    ]

    def matches(folder: str, glob: str) -> bool:
        glob = posixpath.normpath(glob)
        return fnmatch.fnmatchcase(folder, glob) and ("**" in glob or folder.count("/") == glob.count("/"))

    folders = [
        folder
        for folder in map(posixpath.dirname, repo.glob(f"*/{MANIFEST}"))
        if any(matches(folder, glob) for glob in globs) and not ASIDE.search(f"{folder}/")
        if not any(matches(folder, glob[1:]) for glob in globs if glob.startswith("!"))
    ]
    return sorted(map(repo.inside, folders[:MAX_MEMBERS]), key=lambda member: -len(member.paths))


def folder_in(repo: Repository, member: Repository) -> str:
    return posixpath.relpath(member.folder, repo.folder)


def offered(repo: Repository) -> list[Repository]:
    """Returns the top's own package, or else the workspace's published ones."""
    if library_entry(repo) or commands(repo):
        return [repo]
    published = [member for member in members(repo) if not member.json(MANIFEST).get("private")]
    return [member for member in published if library_entry(member) or commands(member)] or [repo]
