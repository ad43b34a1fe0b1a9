"""The files of a repository that a source file imports, includes, embeds or names."""

import fnmatch
import posixpath
import re
import sys
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property

from .source_code import Code, Literal, language_of

_PYTHON_IMPORT = re.compile(
    r"^[ \t]*(?:from +(\.*)([\w.]*) +)?c?import[ \t]*(\([^()]*\)|[ \t*](?:.*\\\n)*.*)", re.M
)
_SCRIPT_ENDINGS = ["", *(f".{end}" for end in ("ts", "tsx", "js", "jsx", "mjs", "cjs", "json", "d.ts"))]
_NAMESPACE = re.compile(r"^(?:<\?php\s+)?(?:package|namespace) +([\w.\\]+)", re.M)
# A path that starts at the source file's own place.
FROM_ITS_FILE = re.compile(r"__file__|__dirname|import\.meta|__dir__|__FILE__|__DIR__|\bfiles\(")


def folders_above(path: str) -> list[str]:
    """Returns a path's folders, nearest first. The last is "", the top."""
    parts = path.split("/")
    return ["/".join(parts[:length]) for length in reversed(range(len(parts)))]


def joined(*parts: str) -> str:
    return posixpath.normpath("/".join(filter(None, parts))).lstrip("/")


def stem_of(path: str) -> str:
    return posixpath.basename(path).partition(".")[0]


class Files:
    def __init__(self, paths: Sequence[str], read: Callable[[str], str]) -> None:
        self.paths, self.read = frozenset(paths), read
        self.under: dict[str, list[str]] = defaultdict(list)  # At any depth.
        self.beside: dict[str, list[str]] = defaultdict(list)
        self.by_stem: dict[str, list[str]] = defaultdict(list)
        for path in paths:
            self.beside[posixpath.dirname(path)].append(path)
            self.by_stem[stem_of(path)].append(path)
            for folder in folders_above(path):
                self.under[folder].append(path)

    def imported(self, path: str, code: Code) -> set[str]:
        """Returns the files that the language's own statements bring in."""
        readers = {
            "python": self._python,
            "script": self._script,
            "go": self._go,
            "rust": self._rust,
            "jvm": self._classes,
            "c": self._c,
            "ruby": self._ruby,
            "php": self._php,
        }
        return {found for found in readers[code.language](path, code) if found in self.paths}

    def named(self, path: str, literal: Literal) -> str:
        """Returns the file or folder that a literal names, seen from any folder above the source, or ""."""
        for start in range(len(literal.parts)):
            for end in range(len(literal.parts), start, -1):
                name = "/".join(literal.parts[start:end])
                # Of a pattern or a template, only the folder is known.
                name = re.sub(r"^\$?#?\{[^{}]*\}/", "", name)
                if varying := re.search(r"[*{%$]", name):
                    name = name[: varying.start()].rpartition("/")[0]
                places = (joined(folder, name) for folder in folders_above(path) if name.strip("./"))
                if place := next((one for one in places if one in self.paths or one in self.under), ""):
                    return place
        return ""

    def _first(self, places: Iterable[str]) -> list[str]:
        return next(([place] for place in places if place in self.paths), list[str]())

    @cached_property
    def _python_roots(self) -> list[str]:
        return sorted(folder for folder in self.under if posixpath.basename(folder) in ("src", "lib"))

    def _python(self, path: str, code: Code) -> Iterator[str]:
        above = folders_above(path)
        roots = [folder for folder in above if joined(folder, "__init__.py") not in self.paths]
        imports = [("", name) for name in code.strings_after(r"(?:import_module|__import__)\(")]
        for dots, module, names in _PYTHON_IMPORT.findall(code.text):
            listed = re.findall(r"([\w.]+)(?:\s+as\s+\w+)?", names.partition(";")[0])
            imports += [(dots, f"{module}.{name}".strip(".")) for name in listed or [""]]
        for dots, module in imports:
            parts = module.split(".")
            if not dots and (parts[0] in sys.stdlib_module_names or parts[:2] == ["test", "support"]):
                continue
            for root in above[len(dots) - 1 : len(dots)] if dots else [*roots, *self._python_roots]:
                stems = [joined(root, *parts[: length + 1]) for length in range(len(parts))]
                if found := [
                    one for stem in stems for one in self._first([f"{stem}/__init__.py", f"{stem}.py"])
                ]:
                    yield from found
                    break

    def _script(self, path: str, code: Code) -> Iterator[str]:
        above = folders_above(path)
        for name in code.strings_after(r"\b(?:from|import\s*\(?|require(?:\.resolve)?\s*\()"):
            if name.startswith("."):
                stems = [joined(above[0], name)]
            else:  # `@/` and `~/` are the usual aliases of the source folder.
                stems = [joined(folder, re.sub(r"^[@~]/", "", name)) for folder in above if "/" in name]
            # TypeScript imports a file under the name that it has once it is compiled.
            stems += [re.sub(r"\.([cm]?)js(x?)$", r".\1ts\2", stem) for stem in stems]
            yield from self._first(
                stem + index + end for stem in stems for index in ("", "/index") for end in _SCRIPT_ENDINGS
            )

    @cached_property
    def _go_modules(self) -> list[tuple[str, str]]:
        manifests = (path for path in self.by_stem.get("go", ()) if posixpath.basename(path) == "go.mod")
        names = ((re.search(r'^module\s+"?([^\s"]+)', self.read(path), re.M), path) for path in manifests)
        return [(name[1], posixpath.dirname(path)) for name, path in names if name]

    def _go(self, path: str, code: Code) -> Iterator[str]:
        here = posixpath.dirname(path)
        packages = [here]  # A package is compiled whole.
        for statement in re.findall(r"^import\s*(\([^()]*\)|.*)", code.text, re.M):
            for name in (code.strings[int(number)] for number in re.findall(r'"(\d+)"', statement)):
                packages += [
                    joined(folder, name.removeprefix(module))
                    for module, folder in self._go_modules
                    if f"{name}/".startswith(f"{module}/")
                ]
        yield from (
            one for package in packages for one in self.beside.get(package, ()) if one.endswith(".go")
        )
        for pattern in code.strings_after("embed"):
            whole = joined(here, pattern.removeprefix("all:"))
            for one in self.under[here]:
                places = (
                    place for place in (one, *folders_above(one)) if place.count("/") == whole.count("/")
                )
                yield from (one for place in places if fnmatch.fnmatchcase(place, whole))

    def _rust(self, path: str, code: Code) -> Iterator[str]:
        here = posixpath.dirname(path)
        for name in re.findall(r"\bmod\s+(\w+)\s*;", code.text):
            yield from self.rust_module(path, name)
        for name in code.strings_after(r"#\[path\s*=|\binclude(?:_str|_bytes)?!\s*\("):
            yield joined(here, name)

    def rust_module(self, path: str, name: str) -> list[str]:
        folders = (path.removesuffix(".rs"), posixpath.dirname(path))
        return self._first(joined(folder, name + end) for folder in folders for end in (".rs", "/mod.rs"))

    def _c(self, path: str, code: Code) -> Iterator[str]:
        for name in [
            *code.strings_after(r"#\s*include"),
            *re.findall(r"#\s*include\s*<(.+?/.+?)>", code.text),
        ]:
            alike = self.by_stem.get(stem_of(name), [])
            # A name with a folder in it may start at any include path, if only one file ends so.
            ending = [one for one in alike if "/" in name and one.endswith(f"/{name}")]
            places = [*(joined(folder, name) for folder in folders_above(path)), *ending * (len(ending) == 1)]
            for header in self._first(places):
                yield header
                stem = posixpath.splitext(header)[0]
                yield from (f"{stem}.{end}" for end in ("c", "cc", "cpp", "cxx"))

    def _ruby(self, path: str, code: Code) -> Iterator[str]:
        above = folders_above(path)
        for name in code.strings_after(r"\brequire_relative\s*\(?"):
            yield joined(above[0], name.removesuffix(".rb") + ".rb")
        for name in code.strings_after(r"\b(?:require|load|autoload\s*\(?\s*:\w+\s*,)\s*\(?"):
            yield from self._first(
                joined(folder, "lib", name.removesuffix(".rb") + ".rb") for folder in above
            )

    def _php(self, path: str, code: Code) -> Iterator[str]:
        for name in code.strings_after(r'\b(?:require|include)(?:_once)?\b[^";\n]{0,80}'):
            yield from self._first(joined(folder, name) for folder in folders_above(path))
        yield from self._classes(path, code)

    def _classes(self, path: str, code: Code) -> Iterator[str]:
        """Finds the classes that the code names, in its own package or in one that it imports from."""
        own = _NAMESPACE.search(code.text)
        for word in set(re.findall(r"[A-Z]\w*", code.text)):
            for other in self.by_stem.get(word, ()):
                if language_of(other) == code.language and (space := _NAMESPACE.search(self.read(other))):
                    is_imported = re.search(rf"{re.escape(space[1])}[.\\](?:{word}\b|[*{{])", code.text)
                    if is_imported or (own and own[1] == space[1]):
                        yield other
