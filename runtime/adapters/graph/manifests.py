"""What manifests declare, in any folder and for any purpose.

The ecosystem modules choose what to install. The graph only asks whether a name is mentioned at all,
so these readers take more, and a broken manifest costs only what cannot be made out.
"""

import ast
import contextlib
import re
from collections.abc import Callable, Iterator
from typing import Any, Literal, NamedTuple

from ....agents.reading.python.syntax import parse
from ....agents.reading.repository import Repository, items, strings, table
from ....events.errors import BadInput
from .contents import SAMPLE, VENDORED

MAX_MANIFESTS = 1000
MAX_FACTS = 3000  # From one manifest.
MAX_SEARCHED = 200_000  # Characters in which a fact's line is looked for.


class Fact(NamedTuple):
    kind: Literal["dependency", "own", "entry_point"]  # "own" is a name of the project itself.
    name: str
    text: str = ""


class Manifest(NamedTuple):
    path: str
    family: str
    facts: list[tuple[int, Fact]]  # With their lines.


Reader = Callable[[Repository, str], Iterator[Fact]]
_REQUIREMENT = re.compile(r"([A-Za-z][\w.-]*)\s*($|[\[<>=!~;@(])")
_SCRIPT = re.compile(r"([\w.-]+)\s*=\s*([\w.]+:[\w.]+)")


def manifests(repo: Repository, paths: list[str]) -> list[Manifest]:
    found: list[Manifest] = []
    for path in filter(_ANY_MANIFEST.search, paths):
        if len(found) < MAX_MANIFESTS and not (VENDORED.search(path) or SAMPLE.search(path)):
            family, reader = next((f, r) for pattern, f, r in _READERS if re.search(_whole(pattern), path))
            facts: dict[Fact, None] = {}
            with contextlib.suppress(BadInput):
                for fact in reader(repo, path):
                    facts[fact] = None
            text = repo.text(path)[:MAX_SEARCHED]
            found.append(Manifest(path, family, [(_line(text, f), f) for f in list(facts)[:MAX_FACTS]]))
    return found


def _line(text: str, fact: Fact) -> int:
    name = fact.name.rpartition(":")[2]
    places = map(text.find, (fact.text or "\0", f'"{name}":', f"\n{name} ", f">{name}<", name))
    return text.count("\n", 0, next((place + 1 for place in places if place >= 0), 0)) + 1


def _requirements(lines: list[str]) -> Iterator[Fact]:
    for line in lines:
        line = line.partition(" #")[0].strip(" \t\\")[:300]
        if found := _REQUIREMENT.match(line) or re.search(r"#egg=([\w.-]+)", line):
            yield Fact("dependency", found[1], line)


def _requirements_file(repo: Repository, path: str) -> Iterator[Fact]:
    return _requirements(repo.text(path).split("\n"))


def _tables(content: dict[str, Any], wanted: str, name: str = "") -> Iterator[object]:
    """Yields the values, at any depth, of the keys that match."""
    for key, value in content.items():
        if re.fullmatch(wanted, key):
            yield value
        elif name.count(".") < 5:
            yield from _tables(table(value), wanted, f"{name}.{key}")


def _versions(declared: object) -> Iterator[Fact]:
    for name, wanted in table(declared).items():
        version = wanted if isinstance(wanted, str) else table(wanted).get("version", "")
        yield Fact("dependency", name, f"{name} {version}".strip())


def _pyproject(repo: Repository, path: str) -> Iterator[Fact]:
    content = repo.toml(path)
    project, poetry = table(content, "project"), table(content, "tool", "poetry")
    yield from (Fact("own", name) for name in strings(project.get("name") or poetry.get("name")))
    for declared in _tables(poetry, r"(dev-)?dependencies"):
        yield from (fact for fact in _versions(declared) if fact.name != "python")
    rest: dict[str, Any] = content | {"tool": table(content, "tool") | {"poetry": {}}}
    for declared in _tables(rest, r"([\w-]+-)?dependencies|dependency-groups|requires|deps"):
        for group in table(declared).values() or [declared]:
            yield from _requirements(strings(group))
    for scripts in (table(project, "scripts"), table(project, "gui-scripts"), table(poetry, "scripts")):
        yield from (Fact("entry_point", name, text) for name in scripts for text in strings(scripts[name]))


def _pipfile(repo: Repository, path: str) -> Iterator[Fact]:
    for declared in _tables(repo.toml(path), r"(dev-)?packages"):
        yield from _versions(declared)


def _setup_py(repo: Repository, path: str) -> Iterator[Fact]:
    """Yields the strings in whatever is named for requirements. The file is parsed, never run."""
    text = repo.text(path)
    yield from (Fact("own", name) for name in re.findall(r"""\bname\s*=\s*["']([\w.-]+)""", text)[:1])
    yield from (Fact("entry_point", *found) for found in re.findall(f"[\"'\\s]{_SCRIPT.pattern}", text))
    for node in ast.walk(parse(text) or ast.Module([], [])):
        if isinstance(node, ast.keyword | ast.Assign):
            name = node.arg if isinstance(node, ast.keyword) else ast.unparse(node.targets[0])
            if re.search(r"req(s|uire)|dep(s|end)|extras", name or "", re.IGNORECASE):
                lists = (n for n in ast.walk(node.value) if isinstance(n, ast.List | ast.Tuple))
                values = [item.value for n in lists for item in n.elts if isinstance(item, ast.Constant)]
                yield from _requirements(strings(values))


def _ini(repo: Repository, path: str) -> Iterator[Fact]:
    section = key = ""
    for line in repo.text(path).split("\n"):
        if line.startswith("["):
            section, key = line.strip("[] "), ""
            continue
        if line[:1].isalpha():
            key, _, line = (part.strip() for part in line.partition("="))
        if key.endswith("_scripts") and (script := _SCRIPT.match(line.strip())):
            yield Fact("entry_point", script[1], script[2])
        elif (section, key) == ("metadata", "name") and line.strip():
            yield Fact("own", line.strip())
        elif section.endswith("extras_require") or key in ("install_requires", "tests_require", "deps"):
            yield from _requirements([line.rpartition(": ")[2]])


def _conda(repo: Repository, path: str) -> Iterator[Fact]:
    for item in items(repo.yaml(path).get("dependencies")):
        yield from _requirements([*strings(item), *strings(table(item).get("pip"))])


def _package_json(repo: Repository, path: str) -> Iterator[Fact]:
    content = repo.json(path)
    own = strings(content.get("name"))
    yield from (Fact("own", name) for name in own)
    for key in ("dependencies", "devDependencies", "peerDependencies", "optionalDependencies"):
        yield from _versions(content.get(key))
    programs = table(content, "bin") or {name.rpartition("/")[2]: content.get("bin") for name in own}
    programs = programs | {"start": table(content, "scripts").get("start"), "main": content.get("main")}
    yield from (Fact("entry_point", name, text) for name in programs for text in strings(programs[name]))


def _path_aliases(repo: Repository, path: str) -> Iterator[Fact]:
    """Finds the path aliases by pattern, because these files may hold comments."""
    paths = repo.text(path).partition('"paths"')[2].partition("}")[0]
    return (Fact("own", alias.removesuffix("/*")) for alias in re.findall(r'"([^"]+)"\s*:', paths))


def _composer(repo: Repository, path: str) -> Iterator[Fact]:
    content = repo.json(path)
    yield from (fact for key in ("require", "require-dev") for fact in _versions(content.get(key)))
    for program in strings(content.get("bin")):
        yield Fact("entry_point", program.rpartition("/")[2], program)


def _cargo(repo: Repository, path: str) -> Iterator[Fact]:
    content = repo.toml(path)
    for part in ("package", "lib"):
        yield from (Fact("own", name) for name in strings(table(content, part).get("name")))
    for declared in _tables(content, r"(dev.|build.)?dependencies"):
        yield from _versions(declared)
    for program in map(table, items(content.get("bin"))):
        for name in strings(program.get("name")):
            yield Fact("entry_point", name, str(program.get("path", f"src/bin/{name}.rs")))


def _vcpkg(repo: Repository, path: str) -> Iterator[Fact]:
    for item in items(repo.json(path).get("dependencies")):
        yield from (Fact("dependency", name, name) for name in strings(table(item).get("name", item)))


def _procfile(repo: Repository, path: str) -> Iterator[Fact]:
    return (Fact("entry_point", *found) for found in re.findall(r"(?m)^([\w-]+): *(.+)", repo.text(path)))


def _matching(dependency: str, own: str = r"(?!)") -> Reader:
    """Returns a reader from patterns whose groups, joined by colons, are the name."""

    def read(repo: Repository, path: str) -> Iterator[Fact]:
        text = repo.text(path)
        yield from (Fact("own", name) for name in re.findall(own, text, re.MULTILINE))
        for found in re.finditer(dependency, text, re.MULTILINE):
            name = ":".join(filter(None, found.groups()))
            yield Fact("dependency", name, name if "\n" in found[0] else found[0].strip())

    return read


_GEM = r"""(?:^[ \t]*gem|\.add_\w{0,20}dependency)[ (]+(?:["']|%q<)([\w.-]+).*"""
_GRADLE = r"""["']([\w.-]+)(?::|["'], *name *[:=] *["'])([\w.-]+)[^"'\n]{0,80}["']"""
_POM = r"<(?:dependency|parent)>\s*<groupId>([^<]+)</groupId>\s*<artifactId>([^<]+)<"
_READERS: tuple[tuple[str, str, Reader], ...] = (
    (r"pyproject\.toml", "python", _pyproject),
    (r"[\w.-]*requirements[\w.-]*(/[\w.-]+)?\.(txt|in)", "python", _requirements_file),
    (r"setup\.py", "python", _setup_py),
    (r"setup\.cfg|tox\.ini", "python", _ini),
    (r"Pipfile", "python", _pipfile),
    (r"environment[\w-]*\.ya?ml", "python", _conda),
    (r"Procfile", "python", _procfile),
    (r"package\.json", "node", _package_json),
    (r"[jt]sconfig[\w.]*\.json", "node", _path_aliases),
    (r"composer\.json", "php", _composer),
    (r"Cargo\.toml", "rust", _cargo),
    (r"go\.mod", "go", _matching(r"^(?:require)?[ \t]+([\w.~/-]+) v\d\S*", r'^module\s+"?([^\s"]+)')),
    (r"Gemfile|[\w.-]+\.gemspec", "ruby", _matching(_GEM)),
    (r"pom\.xml", "jvm", _matching(_POM)),
    (r"[\w.-]+\.(gradle(\.kts)?|versions\.toml)", "jvm", _matching(_GRADLE)),
    (r"[\w.-]+\.(csproj|props)", "dotnet", _matching(r'<Package\w{0,20} +Include="([^"]+)"[^>\n]{0,80}>?')),
    (r"vcpkg\.json", "c", _vcpkg),
    (r"conanfile\.(txt|py)", "c", _matching(r"""(?:^|["'])([\w+.-]+)/[\d\[][^\s"']*""")),
)


def _whole(pattern: str) -> str:
    return f"(^|/)({pattern})$"


_ANY_MANIFEST = re.compile(_whole("|".join(pattern for pattern, _, _ in _READERS)))
