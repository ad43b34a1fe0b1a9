"""Install checks: a package loads from outside the tree, or its entry files find their imports."""

import json
import posixpath
import re
import shlex
from collections.abc import Iterator

from ......events.values import Check, Source
from .....reading.folders import absolute
from .....reading.node.manifest import (
    MANIFEST,
    commands,
    dependencies,
    folder_in,
    library_entry,
    offered,
    resolved,
    scripts,
    sources,
)
from .....reading.repository import Repository, table
from ...inlining import inlined

MAX_PACKAGES = 5
MAX_FILES = 300
LOADS = "loads"
# Only at the margin: an import inside a function or a `try` may be optional.
_IMPORT = re.compile(
    r"""(?m)^(?:import (?!type )(?:[^;'"]{0,400}?\bfrom )?|export [^;'"]{0,400}?\bfrom """
    r"""|(?:(?:const|let|var) [^=\n]+= *)?require\()["']([^"'\n]+)["']"""
)
_RELATIVE = re.compile(
    r"""(?m)^(?!\s*(?://|/?\*)).{0,400}?\b(?:require\(|import[ (]|from )["'](\.[^"'\n]+)["']"""
)
_BUILT_IN = re.compile(
    r"node:.*|(?:assert|async_hooks|buffer|child_process|cluster|console|constants|crypto|dgram|diagnostics_channel"
    r"|dns|domain|events|fs|http2?|https|inspector|module|net|os|path|perf_hooks|process|punycode|querystring"
    r"|readline|repl|stream|string_decoder|sys|timers|tls|tty|url|util|v8|vm|wasi|worker_threads|zlib)"
)
_FINDS = """\
node -e 'for (const name of process.argv.slice(1))
  if (!module.paths.some((folder) => fs.existsSync(path.join(folder, name))))
    throw Error("Cannot find module " + name)' """


def install_checks(repo: Repository, runtime: str) -> Iterator[Check]:
    for package in offered(repo)[:MAX_PACKAGES]:
        folder = folder_in(repo, package)
        source = Source(path=posixpath.normpath(f"{folder}/{MANIFEST}"), note="entry point")
        label = "package" if package is repo else folder
        entry = library_entry(package)
        if re.search(r"\.[cm]?js$|^[^.]*$", posixpath.basename(entry) or ".") and "vscode" not in table(
            package.json(MANIFEST), "engines"
        ):
            yield Check(
                name=f"{label} {LOADS}",
                kind="install",
                command=loading(package, entry, runtime),
                source=source,
                outside=True,
            )
            if not commands(package):
                continue
        yield Check(
            name=f"{label} finds its imports", kind="install", command=finding(package), source=source
        )


def loading(package: Repository, entry: str, runtime: str) -> str:
    """Returns the command that loads a library and exits, since it may leave a timer or a socket open."""
    path = json.dumps(posixpath.join(package.folder, entry))
    if entry.endswith(".mjs") or package.json(MANIFEST).get("type") == "module" or ".esm." in entry:
        failing = "(error) => { console.error(error); process.exit(1) }"
        code = f"import(require.resolve({path})).then(() => process.exit(0), {failing})"
    else:
        code = f"require({path}); process.exit(0)"
    return f"timeout 120 {runtime} -e {shlex.quote(code)}"


def loading_in_browser(package: Repository) -> str:
    return inlined(__file__, "load_in_browser.sh", ENTRY=absolute(package, library_entry(package)))


def runs_unbuilt(package: Repository, entry: str) -> bool:
    """Says whether an entry file is plain JavaScript, and the repository has each file that it leads to."""
    waiting, seen = [entry], set[str]()
    while waiting and len(seen) < MAX_FILES:
        seen.add(path := waiting.pop())
        if not package.has(path) or re.search(r"\.([cm]?tsx?|jsx)$", path):
            return False
        for target in _RELATIVE.findall(package.text(path)):
            inner = resolved(package, posixpath.join(posixpath.dirname(path), target))
            waiting += [inner] * (inner not in seen and inner not in waiting)
    return True


def finding(package: Repository) -> str:
    programs = [*commands(package).values()]
    lines = [f"cd {absolute(package)}", *(f"test -s {shlex.quote(path)}" for path in programs)]
    plain = [path for path in (*programs, *_starts(package)) if re.search(r"\.[cm]?js$", path)]
    if "build" not in scripts(package):
        lines += [f"node --check {shlex.quote(path)}" for path in plain[:3]]
    if made := sorted(_untracked(package)):
        code = "process.argv.slice(1).forEach((file) => require.resolve(file))"
        lines.append(f"node -e {shlex.quote(code)} {shlex.join(made)}")
    names = sorted(_imported(package)) or list(table(package.json(MANIFEST), "dependencies"))
    if names:
        lines.append(_FINDS + shlex.join(name for name in names if not name.startswith("-")))
    return "\n".join(lines if len(lines) > 1 else [*lines, "npm ls"])


def _untracked(package: Repository) -> Iterator[str]:
    """Yields the files that an entry file imports and the repository lacks. The build must have made them."""
    for path in dict.fromkeys(_starts(package)):
        for target in _IMPORT.findall(package.text(path)) if re.search(r"\.[cm]?js$", path) else ():
            inner = posixpath.normpath(posixpath.join(posixpath.dirname(path), target))
            if target.startswith(".") and not resolved(package, inner):
                yield f"./{inner}"


def _starts(package: Repository) -> list[str]:
    words = [*scripts(package).get("start", "").split(), *commands(package).values()]
    return [path for word in words if ("." in word or "/" in word) and (path := resolved(package, word))]


def _imported(package: Repository) -> set[str]:
    """Returns the packages that its entry files import, and the files that those import in turn.

    A bundler or TypeScript may give a name another meaning, so then only declared ones count.
    """
    is_bundled = "build" in scripts(package) or package.has("tsconfig.json")
    waiting, seen, names = _starts(package) or sources(package)[:MAX_FILES], set[str](), set[str]()
    while waiting and len(seen) < MAX_FILES:
        seen.add(path := waiting.pop())
        for target in _IMPORT.findall(package.text(path)):
            if not target.startswith("."):
                names.add(package_of(target))
            elif (
                inner := resolved(package, posixpath.join(posixpath.dirname(path), target))
            ) and inner not in seen:
                waiting.append(inner)
    names = {name for name in names if re.fullmatch(r"(@[\w.-]+/)?[\w.-]+", name) and not is_built_in(name)}
    return (
        names & set(dependencies(package))
        if is_bundled
        else names - {str(package.json(MANIFEST).get("name"))}
    )


def is_built_in(name: str) -> bool:
    return bool(_BUILT_IN.fullmatch(name.partition("/")[0]))


def package_of(target: str) -> str:
    return "/".join(target.split("/")[: 1 + target.startswith("@")])
