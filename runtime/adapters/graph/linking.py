"""Finds where each import leads: to the repository's own files, to the language, or elsewhere."""

import bisect
import itertools
import posixpath
import re
from collections import defaultdict
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Literal, NamedTuple

from ....agents.reading.python.distributions import distribution_for
from .contents import SAMPLE, TEST
from .known_modules import STANDARD, STANDARD_NAMESPACES, squeezed
from .outline import Import

Package = tuple[str, str]  # A family, and a Go folder or a namespace: files that are imported together.
MAX_NAMESAKES = 10
_SCRIPTS = ("", ".ts", ".tsx", ".js", ".jsx", ".mjs", ".cjs", ".mts", ".cts", ".d.ts", ".json", ".vue")
_COMPILERS_HEADER = re.compile(r"[a-z_]+|\w*intrin\.h|arm_\w+\.h")  # C++'s library, and intrinsics.
_GENERATED_HEADER = re.compile(r"(config|version|export|\.pb|\.tab)\.h(pp)?$", re.IGNORECASE)


class Link(NamedTuple):
    origin: Literal["own", "standard", "outside"]
    name: str  # The top-level module.
    targets: Sequence[str | Package] = ()  # Of the repository's own.
    known_as: Sequence[str] = ()  # What else a manifest may call it, likeliest first.


class Linker:
    def __init__(
        self, paths: Iterable[str], packages: Iterable[Package], own: Mapping[str, Mapping[str, str]]
    ) -> None:
        """Indexes the files.

        `own` gives, by family, each name that a manifest gives the project, and its folder.
        """
        self._paths = set(paths)
        self._packages = set(packages)
        self._own = own
        self._distributions = set(map(squeezed, own["python"]))
        self._crates = {squeezed(crate): folder for crate, folder in own["rust"].items()}
        self._by_tail: defaultdict[str, list[str]] = defaultdict(list)
        for path in sorted(self._paths):
            for tail in {posixpath.basename(path), _last_two(path)}:
                self._by_tail[tail].append(path)
        self._prefixes = {
            (family, name[: cut.start()])
            for family, name in self._packages
            for cut in re.finditer(r"[.\\]|$", name)
        }

    def link(self, family: str, path: str, imported: Import) -> Link:
        rules: dict[str, Callable[[str, Import], Link]] = {
            "python": self._python,
            "node": self._node,
            "c": self._c,
            "go": self._go,
            "rust": self._rust,
            "ruby": self._ruby,
        }
        if family in rules:
            return rules[family](path, imported)
        if family == "shell" or imported.module.startswith("./"):
            found = self._beside(path, imported.module) or self._ending(path, imported.module.lstrip("./"))
            return Link("own", imported.module, found[:1])
        return self._namespace(family, path, imported.module)

    def named_in(self, path: str, command: str) -> list[str]:
        """Returns the files that a command, written in the file at `path`, starts."""
        found: list[str] = []
        for word, before in ((m[2], m[1]) for m in re.finditer(r"(-m )?([\w./:-]+)", command)):
            module = word.partition(":")[0]
            if ":" in word or before:
                names = ("__main__",) if before else ()
                found += [
                    t for t in self._python(path, Import(module, 0, "", names)).targets if isinstance(t, str)
                ]
            elif "/" in word or "." in word:
                # It may name what the build makes, or a place in a container.
                source = re.sub(r"^(\./)?(dist|build|lib|out)/", "src/", word)
                inside = word.lstrip("./").split("/", 1)[-1]
                found += (
                    self._script(path, word) or self._script(path, source) or self._ending(path, inside)[:1]
                )
        return found

    def _python(self, path: str, imported: Import) -> Link:
        parts = imported.module.lstrip(".").split(".")
        if dots := len(imported.module) - len(imported.module.lstrip(".")):
            base = posixpath.join(path, *[".."] * dots, *parts)
            return Link("own", imported.module, self._modules(posixpath.normpath(base), 1, imported.names))
        top = parts[0]
        if top in STANDARD["python"]:
            return Link("standard", top)
        for root in self._python_roots(path, top):
            # A plain folder is a package only if the module that is asked for is in it.
            if found := self._modules(posixpath.join(root, *parts), len(parts), imported.names):
                return Link("own", top, found)
        if top == "test":  # Python has one too, but a project's own comes first.
            return Link("standard", top)
        if squeezed(top) in self._distributions:
            return Link("own", top)
        return Link("outside", top, (), [(distribution_for(imported.module) or top).partition("[")[0]])

    def _python_roots(self, path: str, top: str) -> Iterable[str]:
        """Folders that may be on the module path: those above the file, then those that hold the name."""
        folder = path
        while folder:
            folder = folder.rpartition("/")[0]
            if not folder or f"{folder}/__init__.py" not in self._paths:
                yield from (folder, posixpath.join(folder, "src"), posixpath.join(folder, "lib"))
        for module in (*self._ending(path, f"{top}/__init__.py"), *self._ending(path, f"{top}.py")):
            root = module.removesuffix("/__init__.py").rpartition("/")[0]
            apart = SAMPLE.search(module) or (TEST.search(module) and not TEST.search(path))
            if not apart and f"{root}/__init__.py" not in self._paths:
                yield root

    def _modules(self, base: str, depth: int, names: Sequence[str]) -> list[str]:
        """Returns the files that an import runs: its packages, the module, and names that are modules too."""
        stems = [base.rsplit("/", up)[0] for up in reversed(range(depth))] + [f"{base}/{n}" for n in names]
        files = (f"{stem}{end}" for stem in stems for end in ("/__init__.py", ".py", ".pyx"))
        return [file for file in (file.removeprefix("./") for file in files) if file in self._paths]

    def _node(self, path: str, imported: Import) -> Link:
        module = imported.module.partition("?")[0]
        top = "/".join(module.split("/")[: 2 if module.startswith("@") else 1])
        if module.startswith((".", "/")):
            return Link("own", module, self._script(path, module))
        if ":" in top or top in STANDARD["node"]:
            return Link("standard", top.removeprefix("node:"))
        own = self._own["node"]
        if (alias := top if top in own else top.partition("/")[0]) in own or re.match(r"[#~$]|@/", module):
            rest = module.removeprefix(alias).lstrip("/")
            beside = posixpath.join(own.get(alias, ""), "package.json")
            return Link("own", top, self._script(beside, f"src/{rest}") or self._script(beside, f"./{rest}"))
        if "/" in module and (found := self._script("", module) or self._script("", f"src/{module}")):
            return Link("own", top, found)
        return Link("outside", top)

    def _script(self, path: str, module: str) -> list[str]:
        base = posixpath.normpath(posixpath.join(posixpath.dirname(path), module))
        index = f"{base}/index".removeprefix("./")
        stems = (base, index, re.sub(r"\.[cm]?jsx?$", "", base))  # TypeScript writes a.js for a.ts.
        return [stem + end for stem in stems for end in _SCRIPTS if stem + end in self._paths][:1]

    def _c(self, path: str, imported: Import) -> Link:
        header = imported.module
        top = header.partition("/")[0]
        stem = top.lower().removesuffix(".h")
        is_standard = stem in STANDARD["c"] or _COMPILERS_HEADER.fullmatch(header)
        if is_standard and '"' not in imported.text:
            return Link("standard", top)
        if found := self._beside(path, header) or self._ending(path, header.lstrip("./"))[:1]:
            return Link("own", header, found)
        name = posixpath.basename(header)
        templates = [made for end in (".in", ".cmake") for made in self._ending(path, name + end)]
        if templates or header.startswith(".") or (_GENERATED_HEADER.search(header) and "/" not in header):
            return Link("own", header, templates[:1])
        return Link("standard", top) if is_standard else Link("outside", top, (), (stem,))

    def _go(self, path: str, imported: Import) -> Link:
        parts = imported.module.split("/")
        prefixes = ["/".join(parts[:end]) for end in range(len(parts), 0, -1)]
        for prefix in prefixes:
            if prefix in self._own["go"]:
                folder = f"{self._own['go'][prefix]}{imported.module[len(prefix) :]}".lstrip("/")
                return Link("own", imported.module, [("go", folder)])
        if "." not in parts[0]:
            return Link("standard", imported.module)
        return Link("outside", "/".join(parts[:3]), (), prefixes)

    def _rust(self, path: str, imported: Import) -> Link:
        top = imported.module
        if top.startswith("./"):
            folders = (posixpath.basename(path).removesuffix(".rs"), ".")
            files = (f"{folder}/{top}{end}" for folder in folders for end in (".rs", "/mod.rs"))
            return Link("own", top[2:], self._beside(path, *files))
        if top in STANDARD["rust"]:
            return Link("standard", top)
        if (folder := self._crates.get(squeezed(top))) is not None:
            return Link("own", top, self._beside("", posixpath.join(folder, "src/lib.rs")))
        return Link("own" if top in ("crate", "self", "super") or not top.islower() else "outside", top)

    def _ruby(self, path: str, imported: Import) -> Link:
        file = f"{imported.module.removesuffix('.rb')}.rb"
        top = imported.module.partition("/")[0]
        if file.startswith("."):
            return Link("own", imported.module, self._beside(path, file))
        for folder in ("lib", "test", "spec"):
            if found := self._ending(path, f"{folder}/{file}"):
                return Link("own", top, found[:1])
        return Link("standard" if top in STANDARD["ruby"] else "outside", top)

    def _namespace(self, family: str, path: str, module: str) -> Link:
        joint = "\\" if family == "php" else "."
        parts = module.split(joint)
        for end in range(len(parts), 0, -1):
            if (package := (family, joint.join(parts[:end]))) in self._packages:
                tail = "/".join(parts[end - 1 : end + 1])
                files = [f for suffix in (".java", ".kt", ".php") for f in self._ending(path, tail + suffix)]
                # `org.example.other.Thing` is not inside the package `org.example`, unless it is generated.
                if end + 1 >= len(parts) or not parts[end].islower():
                    return Link("own", package[1], files[:1] if end < len(parts) and files else [package])
        if (family, module) in self._prefixes:
            return Link("own", module)
        if STANDARD_NAMESPACES.match(module):
            return Link("standard", parts[0])
        if family == "jvm":
            parts = list(itertools.takewhile(str.islower, parts)) or parts
        prefixes = [joint.join(parts[:end]) for end in range(len(parts), 0, -1)]
        name = joint.join(parts[: {"jvm": 3, "dotnet": 2}.get(family, 1)])
        return Link("outside", name, (), prefixes + (parts[:3] if family == "jvm" else []))

    def _beside(self, path: str, *names: str) -> list[str]:
        """Returns the first of the names that exists, seen from a file's folder."""
        folder = posixpath.dirname(path)
        for name in names:
            if (file := posixpath.normpath(posixpath.join(folder, name))) in self._paths:
                return [file]
        return []

    def _ending(self, path: str, tail: str) -> list[str]:
        """Returns the files whose path ends so, nearest to `path` first.

        Thousands may, so only the near ones.
        """
        files = self._by_tail.get(_last_two(tail), [])
        if tail.count("/") > 1:
            files = [file for file in files if f"/{file}".endswith(f"/{tail}")]
        place = bisect.bisect(files, path)
        near = files[max(0, place - MAX_NAMESAKES) : place + MAX_NAMESAKES]
        return sorted(near, key=lambda file: (-len(posixpath.commonprefix([file, path])), len(file)))


def _last_two(path: str) -> str:
    return "/".join(path.rsplit("/", 2)[-2:])
