"""Runnable checks for Java: the documented examples of a library."""

import posixpath
import re
from collections.abc import Iterator

from ......events.values import Check
from .....reading.repository import Repository
from ...runnable.snippets import Dialect, best, checkable, example_check, listings
from .build import Build, class_name, main_sources

JAVA = Dialect(
    ("java",), "//", r"System\.out\.println\((.*)\)", 'System.out.println("result: " + (EXPRESSION));'
)
_USUAL_IMPORTS = ("java.util.*", "java.io.*", "java.time.*", "java.math.*", "java.nio.file.*")
_IMPORT = re.compile(r"(?m)^\s*(?:import|package) [\w. *]+;\n?")


def example_checks(repo: Repository, build: Build) -> list[Check]:
    return best(_examples(repo, build))


def _examples(repo: Repository, build: Build) -> Iterator[tuple[int, Check]]:
    for module in build.modules[:1]:
        paths = [
            path
            for path in main_sources(repo, module.folder)
            if path.endswith(".java") and "/internal/" not in path
        ]
        own = {
            posixpath.basename(path).removesuffix(".java"): path
            for path in sorted(paths, key=lambda path: -path.count("/"))
        }
        for listing in listings(repo, JAVA):
            # Docs seldom show their imports.
            names = {word for word in re.findall(r"\b[A-Z]\w+", listing.code) if word in own}
            names -= set(re.findall(r"\b(?:class|interface|enum|record) (\w+)", listing.code))
            if example := checkable(listing, JAVA, names):
                imports = [*_USUAL_IMPORTS, *(class_name(repo, own[name]) for name in sorted(names))]
                code, main = _whole(example.code, [name for name in imports if "." in name])
                command = (
                    f"javac -nowarn -proc:none -encoding UTF-8 -cp {module.classpath} {main}.java\n"
                    f"timeout 60 java -ea -cp .:{module.classpath} {main}"
                )
                yield example_check(listing.source, example._replace(code=code), f"{main}.java", command)


def _whole(code: str, imports: list[str]) -> tuple[str, str]:
    """Returns a compilation unit, and the class that starts it."""
    stated = [line.strip() for line in _IMPORT.findall(code) if "import" in line]
    opening = "\n".join([*(f"import {name};" for name in imports), *stated])
    body = _IMPORT.sub("", code)
    if "void main(" in body and (
        classes := re.findall(r"(?m)^(?:\w+ )*class (\w+)", body.partition("void main(")[0])
    ):
        return f"{opening}\n{body}", classes[-1]
    main = "public static void main(String[] commandLine) throws Exception"
    return f"{opening}\nclass Example {{ {main} {{\n{body}\n}} }}", "Example"
