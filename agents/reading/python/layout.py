"""Where a project's own code and tests lie, and whether it is a package or just an application."""

import collections
import fnmatch
import posixpath
import re

import msgspec

from ..repository import Repository, items, once, strings, table
from .manifest import manifest
from .setup_files import setup_arguments

MAX_PACKAGES = 6
MAX_MEMBERS = 100
_MANIFEST = re.compile(r"pyproject\.toml|setup\.py|Pipfile|requirements[\w.-]*\.txt|environment\.ya?ml")
_OTHER_BUILDS = ("CMakeLists.txt", "configure.ac", "meson.build", "go.mod", "Cargo.toml", "pom.xml")
_OTHER_SOURCES = re.compile(r"\.(c|cc|cpp|js|tsx?|go|rs|java|kt|rb|php|cs)$")
# Folders whose code is not the project's product.
ASIDE = re.compile(
    r"(^|/)(\.[^/]+|docs?(_src)?|examples?|samples?|demos?|tutorials?|cookbooks?|notebooks?|benchmarks?"
    r"|build|dist"
    r"|_?vendor(ed)?|third[_-]?party|3rdparty|extern(al)?|node_modules|site-packages|v?env|static"
    r"|[^/]*\{\{[^/]*)/",
    re.IGNORECASE,
)
TESTS = re.compile(
    r"(^|/)((unit_?|integration_?|e2e_?)?tests?|test_?suite|tests?_\w+)/|(^|/)(tests?(_[^/]*)?"
    r"|[^/]*_tests?|conftest)\.py$",
    re.IGNORECASE,
)
_CHORES = re.compile(
    r"(^|/)(setup|noxfile|tasks|fabfile|versioneer|dodo|conf|\w*_build|build\w*|run_?tests?)\.py$"
)
# Setuptools' automatic discovery passes over these, and refuses to choose among several others.
_NOT_DISCOVERED = re.compile(
    r"[._].*|ci|bin|debian|docs?|documentation|manpages|news|newsfragments|changelog|(unit_)?tests?"
    r"|examples?|scripts"
    r"|tools|utils?|python|build|dist|v?env|requirements|tasks|fabfile|site_scons|benchmarks?|exercises?"
    r"|htmlcov"
)


class Module(msgspec.Struct, frozen=True):
    name: str
    path: str  # A package's folder, or a module's file.


def share(repo: Repository) -> int:
    """Returns how many source files are Python's to set up. Another language's build scripts are none."""
    own = own_files(repo)
    if manifest(repo).path or members(repo):
        return max(len(own), 1)
    folders = {
        posixpath.dirname(path) for path in repo.paths if _MANIFEST.fullmatch(posixpath.basename(path))
    }
    inner = (folder for folder in folders if folder and folder.count("/") < 2)
    if not repo.first("requirements.txt", "Pipfile", "environment.yml") and any(
        sum(path.startswith(f"{folder}/") for path in own) * 2 > len(own) for folder in inner
    ):
        return 0  # That subfolder is the project.
    others = sum(bool(_OTHER_SOURCES.search(path)) and not ASIDE.search(path) for path in repo.paths)
    product = sum(not re.match(r"(scripts?|tools?|devtools|utils?|ci|contrib)/", path) for path in own)
    # A front end outnumbers its server in files.
    weight = 1 if "" not in folders else 3 if repo.first(*_OTHER_BUILDS) else 8
    counted = product if repo.first(*_OTHER_BUILDS, "package.json") else len(own)
    return len(own) if counted * weight > others else 0


@once
def members(repo: Repository) -> list[Repository]:
    """Returns the packages of a uv workspace, or of a repository that is nothing but several packages."""
    workspace = table(repo.toml("pyproject.toml"), "tool", "uv", "workspace")
    paths = repo.glob("*/pyproject.toml", "*/setup.py")
    folders = list(dict.fromkeys(posixpath.dirname(path) for path in paths))

    def is_among(folder: str, key: str) -> bool:
        globs = map(posixpath.normpath, strings(workspace.get(key)))
        return any(
            fnmatch.fnmatchcase(folder, glob) and folder.count("/") == glob.count("/") for glob in globs
        )

    if workspace:
        folders = [one for one in folders if is_among(one, "members") and not is_among(one, "exclude")]
    else:
        folders = [
            one
            for one in folders
            if one.count("/") < 2 and not ASIDE.search(f"{one}/") and not TESTS.search(f"{one}/")
        ]
        is_bare = not manifest(repo).path and not repo.first(
            "requirements.txt", "package.json", *_OTHER_BUILDS
        )
        folders = folders if is_bare and folders[1:] else []
    return [member for member in map(repo.inside, folders[:MAX_MEMBERS]) if is_packaged(member)]


@once
def inner_packages(repo: Repository) -> dict[str, str]:
    """Returns the folders of the packages that lie beside the project, by the names that import them."""
    folders = dict.fromkeys(map(posixpath.dirname, repo.glob("*/pyproject.toml", "*/setup.py")))
    beside = [one for one in folders if not ASIDE.search(f"{one}/") and not TESTS.search(f"{one}/")]
    found: dict[str, str] = {}
    for folder in sorted(beside, key=lambda one: one.count("/"))[:MAX_MEMBERS]:
        for module in packages(repo.inside(folder)) if is_packaged(repo.inside(folder)) else ():
            found.setdefault(module.name.partition(".")[0], folder)
    return {name: folder for name, folder in found.items() if name not in offered(repo)}


@once
def python_files(repo: Repository) -> list[str]:
    return [path for path in repo.paths if path.endswith(".py")]


@once
def own_files(repo: Repository) -> list[str]:
    """Returns source files of the product itself, shallow before deep."""
    files = [path for path in python_files(repo) if not ASIDE.search(path) and not TESTS.search(path)]
    return sorted(
        (path for path in files if "/" in path or not _CHORES.search(path)), key=lambda path: path.count("/")
    )


@once
def local_names(repo: Repository) -> frozenset[str]:
    """Returns every name that an import could mean inside this repository."""
    return frozenset(part for path in python_files(repo) for part in path.removesuffix(".py").split("/"))


def import_name(distribution: str) -> str:
    return re.sub(r"[-.]+", "_", distribution).lower()


@once
def is_packaged(repo: Repository) -> bool:
    """Says whether the manifest describes something to install, rather than only its dependencies."""
    declared, pyproject = manifest(repo), repo.toml("pyproject.toml")
    tool = table(pyproject, "tool")
    switches = (
        table(tool, "poetry").get("package-mode"),
        table(tool, "uv").get("package"),
        table(tool, "pdm").get("distribution"),
    )
    if not declared.path or any(switch is False for switch in switches):
        return False
    if repo.has("setup.py") and declared.path == "setup.py":
        return bool(re.search(r"setuptools|distutils|skbuild|\bsetup\(", repo.text("setup.py")))
    if "poetry" in tool and ("poetry" in declared.backend or "project" not in pyproject):
        # Poetry looks for the project's name in lower case, which only some file systems forgive.
        is_found = table(tool, "poetry").get("packages") or any(one.name.islower() for one in _named(repo))
        return "poetry" in declared.backend and bool(is_found)
    if re.match("hatchling|flit", declared.backend):
        return bool(_named(repo) or table(tool, "hatch", "build") or "flit" in tool or repo.has("hatch.toml"))
    if declared.backend and "setuptools" not in declared.backend:
        return True
    if repo.has("setup.py") or setup_arguments(repo).get("packages") or _declared_names(repo):
        return True
    if {"packages", "package-dir"} & set(table(tool, "setuptools")):
        return True
    folders = {path.partition("/")[0] for path in repo.paths if "/" in path}
    found = [name for name in folders if name.isidentifier() and not _NOT_DISCOVERED.fullmatch(name)]
    if "src" in folders:
        return bool(declared.backend or _named(repo))
    return len(found) <= 1 and bool(_named(repo) or (declared.backend and packages(repo)))


@once
def packages(repo: Repository) -> list[Module]:
    """Returns what the project offers for import, the main one first."""
    candidates = offered(repo)
    scripts = [target.partition(":")[0].partition(".")[0] for target in manifest(repo).scripts.values()]
    declared = [candidates[name] for name in _declared_names(repo) + scripts if name in candidates]
    named = [module for module in _named(repo) if module in declared or not _declared_names(repo)]
    regular = [module for module in candidates.values() if repo.has(f"{module.path}/__init__.py")]
    regular.sort(key=lambda module: -len(files_of(repo, module)))
    found = named + declared or regular[:1] or list(candidates.values())[:1]
    return [_below_namespaces(repo, module) for module in dict.fromkeys(found)][:MAX_PACKAGES]


@once
def own_names(repo: Repository) -> set[str]:
    if not is_installed(repo):
        return set(offered(repo))
    return {name.partition(".")[0] for package in distributions(repo) for name in import_names(package)}


def distributions(repo: Repository) -> list[Repository]:
    return [repo] * is_packaged(repo) + members(repo)


def is_installed(repo: Repository) -> bool:
    """Says whether the project's code is imported as installed packages, and not from where it lies."""
    return bool(distributions(repo))


def import_names(repo: Repository) -> list[str]:
    return [module.name for module in packages(repo)] or [import_name(manifest(repo).name)]


def files_of(repo: Repository, module: Module) -> list[str]:
    return [path for path in python_files(repo) if path == module.path or path.startswith(f"{module.path}/")]


def _named(repo: Repository) -> list[Module]:
    wanted = import_name(manifest(repo).name)
    return [module for name, module in offered(repo).items() if name.lower() == wanted][:1]


def _declared_names(repo: Repository) -> list[str]:
    tool, setup = table(repo.toml("pyproject.toml"), "tool"), setup_arguments(repo)
    setuptools = table(tool, "setuptools")
    lists = (
        setup.get("packages"),
        setup.get("py_modules"),
        setuptools.get("packages"),
        setuptools.get("py-modules"),
    )
    names = [name for listed in lists for name in strings(listed)]
    names += strings(table(setuptools, "packages", "find").get("include"))
    names += [str(table(entry).get("include")) for entry in items(table(tool, "poetry").get("packages"))]
    names += map(
        posixpath.basename, strings(table(tool, "hatch", "build", "targets", "wheel").get("packages"))
    )
    names += strings(table(tool, "flit", "module").get("name"))
    return [top for name in names if (top := re.split(r"[./*]", name)[0]).isidentifier()]


@once
def offered(repo: Repository) -> dict[str, Module]:
    """Returns packages and modules at the top of each folder that may be the root of imports."""
    tool = table(repo.toml("pyproject.toml"), "tool")
    mapped = table(setup_arguments(repo), "package_dir") | table(tool, "setuptools", "package-dir")
    stated = [mapped.get(""), table(tool, "maturin").get("python-source")]
    stated += items(table(tool, "setuptools", "packages", "find").get("where"))
    stated += [table(entry).get("from") for entry in items(table(tool, "poetry").get("packages"))]
    stated += map(
        posixpath.dirname, strings(table(tool, "hatch", "build", "targets", "wheel").get("packages"))
    )
    usual = [root for root in ("src", "lib", "python") if not _is_a_package_itself(repo, root)]
    roots = dict.fromkeys(posixpath.normpath(root) for root in [*strings(stated), *usual, "."])
    found = {
        name: Module(name, posixpath.normpath(folder))
        for name, folder in mapped.items()
        if name and isinstance(folder, str) and "." not in name
    }
    wanted = import_name(manifest(repo).name)
    for prefix in ("" if root == "." else f"{root}/" for root in roots):
        for path in (path[len(prefix) :] for path in reversed(python_files(repo)) if path.startswith(prefix)):
            top, slash, _ = path.partition("/")
            name = top.removesuffix(".py")
            is_aside = (
                ASIDE.match(top + slash)
                or TESTS.match(top + slash)
                or _CHORES.match(top)
                or name.startswith("__")
            )
            if name.isidentifier() and (name.lower() == wanted or not is_aside) and prefix + top not in roots:
                found.setdefault(name, Module(name, prefix + top))
    return dict(sorted(found.items()))


def _is_a_package_itself(repo: Repository, root: str) -> bool:
    """Says whether src/ is the package. Build back ends look inside it, unless they are told of it."""
    if not repo.has(f"{root}/__init__.py") or repo.has(
        f"{root}/{import_name(manifest(repo).name)}/__init__.py"
    ):
        return False
    return repo.has("setup.py") or root in _declared_names(repo) or "setuptools" not in manifest(repo).backend


def _below_namespaces(repo: Repository, module: Module) -> Module:
    """Goes down a path to real code, since a bare folder always imports and others may share it."""
    while not module.path.endswith(".py") and not repo.has(f"{module.path}/__init__.py"):
        inside = (path[len(module.path) + 1 :].partition("/")[0] for path in files_of(repo, module))
        sizes = collections.Counter(name for name in inside if name.removesuffix(".py").isidentifier())
        sizes.pop("__main__.py", None)
        if not sizes:
            break
        child = sizes.most_common(1)[0][0]
        module = Module(f"{module.name}.{child.removesuffix('.py')}", f"{module.path}/{child}")
    return module
