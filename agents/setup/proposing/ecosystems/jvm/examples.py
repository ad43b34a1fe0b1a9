"""Runnable checks for Java: the documented examples of a library."""

import posixpath
import re
import shlex
from collections import Counter
from collections.abc import Sequence

from ......events.values import Check
from .....reading.folders import absolute
from .....reading.fragments import Part, importing
from .....reading.listings import Listing, documented, example_files, in_comments
from .....reading.repository import Repository
from ...examples.evidence import Dialect
from ...examples.pages import LIMITED, Language, Running, checks_of_examples, texts_of, uncalled
from .build import SIDE_MODULE, Build, Module, class_name, main_sources

JAVA = Dialect(
    "//",
    r"System\.out\.println\((.*)\)",
    'System.out.println("\\nresult: " + (EXPRESSION));',
    catching="try { STATEMENT; } catch (Exception e) { "
    'System.out.println("raised: " + e.getClass().getSimpleName()); }',
)
MAX_MODULES = 12
MAX_SOURCES = 600
_USUAL_PACKAGES = (
    *("util", "util.concurrent", "util.concurrent.atomic", "util.function", "util.stream", "io", "time"),
    *("math", "net", "nio.file", "nio.charset"),
)
_STATIC = re.compile(r"\bpublic static [^=;(){}]{1,200} (\w+)\(")
_ENUM = re.compile(r"(?m)^public enum \w+[^{]*\{([^;]*)")
_CONSTANT = re.compile(r"(?m)(?:^|,)\s*([A-Z][A-Z\d_]+)\b")
_MODIFIERS = re.compile(r"\A((?:@\w+(?:\([^)]*\))?\s*)*)(?:(?:public|private|protected|static)\s+)*")
_MAIN = re.compile(r"\bvoid\s+main\s*\(")


def example_checks(repo: Repository, build: Build) -> list[Check]:
    modules = [one for at, one in enumerate(build.modules) if not at or not SIDE_MODULE.search(one.folder)]
    if not modules:
        return []
    sites = repo.glob("*/javadoc/*.html", "src/site/xdoc/*.xml", "*/overview.html", "*/package.html")
    sources = [path for path in main_sources(repo, modules[0].folder) if "/internal/" not in path]
    listings = [
        *(one for one in example_files(repo, ".java") if _MAIN.search(one.code)),
        *documented(repo, ("java", ""), "//"),
        *in_comments(repo, sites),
        *in_comments(repo, (path for path in sources[: 4 * MAX_SOURCES] if "<pre" in repo.text(path))),
    ]
    return checks_of_examples(_Java(repo, modules[:MAX_MODULES]), listings)


class _Java(Language):
    dialect = JAVA
    grammar = "tree_sitter_java:language"
    given = frozenset({"args", "java", "javax", "org", "com"})
    needs_main = True

    def __init__(self, repo: Repository, modules: Sequence[Module]) -> None:
        super().__init__(repo)
        self._modules = modules
        self._classes: dict[str, tuple[Module, str]] = {}
        self._methods: dict[str, str] = {}
        self._constants: dict[str, str] = {}
        for module in modules:
            paths = [path for path in main_sources(repo, module.folder) if "/internal/" not in path]
            for at, path in enumerate(sorted(paths, key=lambda path: path.count("/"))):
                if not re.search(r"(?i)example|sample|demo", posixpath.basename(path)):
                    self._classes.setdefault(posixpath.splitext(posixpath.basename(path))[0], (module, path))
                if module is modules[0] and at < MAX_SOURCES:
                    self._methods = dict.fromkeys(_STATIC.findall(repo.text(path)), path) | self._methods
                    listed = _CONSTANT.findall("".join(_ENUM.findall(repo.text(path))))
                    self._constants = dict.fromkeys(listed, path) | self._constants

    def parts(self, code: str) -> list[Part]:
        # An import of one class brings no other.
        return [
            part._replace(defines=part.defines - {"*"} or part.defines) if part.kind == "import" else part
            for part in super().parts(code)
        ]

    def import_of(self, name: str) -> Part | None:
        if name in self._classes:
            whole = class_name(self.repo, self._classes[name][1])
            return importing(f"import {whole};" * ("." in whole), name)
        if name in self._constants and "." in (whole := class_name(self.repo, self._constants[name])):
            return importing(f"import static {whole}.{name};", name)
        return None

    def own_names(self, parts: Sequence[Part]) -> set[str]:
        defined = {name for part in parts if part.kind != "import" for name in part.defines}
        foreign = {
            name
            for part in parts
            for name in part.defines
            if part.kind == "import" and name in self._classes and part != self.import_of(name)
        }
        names = {name for part in parts for name in part.needs} - defined - foreign
        return {name for name in names if name in self._classes} | self._called(parts)

    def _called(self, parts: Sequence[Part]) -> set[str]:
        """Returns the project's static methods that the parts call by a bare name."""
        code = "\n".join(part.text for part in parts if part.kind == "statement")
        defined = {name for part in parts if part.kind != "import" for name in part.defines}
        return set(re.findall(r"(?<![\w.])([a-z]\w*)\(", code)) & self._methods.keys() - defined

    def program(self, parts: Sequence[Part]) -> str:
        stated = {name for part in parts if part.kind == "import" for name in part.defines}
        imports = [f"import java.{package}.*;" for package in _USUAL_PACKAGES] + texts_of(parts, "import")
        imports += [
            f"import static {class_name(self.repo, self._methods[name])}.{name};"
            for name in sorted(self._called(parts) - stated)
        ]
        members = [_MODIFIERS.sub(r"\1public static ", text) for text in texts_of(parts, "definition")]
        body, declared = list[str](), set[str]()
        for part in (part for part in parts if part.kind == "statement"):
            text = _MODIFIERS.sub("", part.text)
            if again := "|".join(part.defines & declared):  # Java lets no local variable hide another.
                text = re.sub(rf"\A[^=]*\b({again})\s*=", r"\1 =", text)
            declared |= part.defines
            body.append(text)
        body += [f"{name}();" for name in uncalled(parts)]
        for part in parts:
            if part.kind == "definition" and _MAIN.search(part.text) and "main" not in part.defines:
                body += [f"{name}.main(args);" for name in part.defines]
        if not any("main" in part.defines for part in parts):
            members += ["public static void main(String[] commandLine) throws Throwable {"]
            members += ["String[] args = commandLine;"] * ("args" not in declared) + [*body, "}"]
        return "\n".join([*imports, "class Example {", *members, "}"])

    def command(self, listing: Listing, code: str) -> Running | None:
        words = set(re.findall(r"\b[A-Z]\w+", code)) & self._classes.keys()
        users = Counter(self._classes[word][0] for word in sorted(words))
        classpath = ":".join(one.classpath for one, _ in users.most_common(3) or [(self._modules[0], 0)])
        main, file, sources = "Example", "Example.java", ""
        if listing.is_program:
            path = listing.source.path or ""
            main, file = class_name(self.repo, path), posixpath.basename(path)
            root = path.removesuffix(f"{main.replace('.', '/')}.java")
            sources = f" -sourcepath {absolute(self.repo, posixpath.dirname(root))}"
        return Running(
            {file: code},
            "mkdir -p classes\n"
            f"javac -nowarn -proc:none -encoding UTF-8 -d classes -cp {classpath}{sources} "
            f"{shlex.quote(file)}\n"
            f"{LIMITED} java -ea -cp classes:{classpath} {shlex.quote(main)}",
        )
