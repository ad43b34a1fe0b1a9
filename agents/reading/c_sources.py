"""Which of a repository's C and C++ files are the project's own code, its tests and its examples."""

import posixpath
import re

from .repository import Repository, once

# These are POSIX extended expressions too, because the negative control hands them to find and grep.
SOURCE = r"\.(c|cc|cpp|cxx|c\+\+)$"
HEADER = r"\.(h|hh|hpp|hxx|h\+\+)$"
VENDORED = (
    r"(^|/)(_?deps|3rd.?party|third.?party|vendor(ed)?|extern(als?)?|subprojects|node_modules|\.?venv"
    r"|tests?/(google|g)(test|mock)[-0-9.]*)/"
)
TESTS = (
    r"(^|[/_.-])((unit|self)?.?test(s|ing|suite)?|checks?|specs?|fuzz[a-z]*|bench[a-z]*)([/_.0-9-]|$)"
    r"|(^|/)(test|t/)|test.?(runner|driver)"
)
EXAMPLES = r"(^|/)(examples?|samples?|demos?|tutorials?|docs?)/|(^|[/_-])(example|demo)[^/]*$"
NOT_OWN = f"{VENDORED}|{TESTS}|{EXAMPLES}"
_SCRIPT = r"\.(sh|bash|bats|py|pl|t|test|exp|tcl|rb)$|(^|/)[^./]+$"


def matches(pattern: str, path: str) -> bool:
    return re.search(pattern, path, re.IGNORECASE) is not None


@once
def code_files(repo: Repository) -> list[str]:
    """Returns sources and headers, with tests and examples but without other people's code."""
    return [
        path for path in repo.paths if matches(f"{SOURCE}|{HEADER}", path) and not matches(VENDORED, path)
    ]


@once
def own_files(repo: Repository, pattern: str) -> list[str]:
    return [path for path in code_files(repo) if matches(pattern, path) and not matches(NOT_OWN, path)]


@once
def has_cpp(repo: Repository) -> bool:
    """Says whether the product has C++ sources. A C library's fuzzers and samples do not count."""
    return any(
        not path.endswith((".c", ".h")) and not matches(f"fuzz|{EXAMPLES}", path) for path in code_files(repo)
    )


@once
def committed_binaries(repo: Repository) -> list[str]:
    """Returns programs and libraries that came with the checkout, and so prove nothing about the build."""
    likely = (path for path in repo.paths if matches(r"(^|/)[^./]+$|\.(a|out|bin|elf|so[.\d]*)$", path))
    starts = {path: repo.tree.read(posixpath.join(repo.root, path), 7) for path in likely}
    return [path for path, start in starts.items() if start.startswith((b"\x7fELF", b"!<arch>"))]


def is_script(repo: Repository, path: str) -> bool:
    return (
        repo.has(path)
        and matches(_SCRIPT, path)
        and (path[-3:] in (".sh", ".py", ".pl") or repo.text(path).startswith("#!"))
    )


def joined(folder: str, path: str) -> str:
    """Returns a path from the project's top, or nothing for the top itself."""
    path = posixpath.normpath(posixpath.join(folder, path))
    return "" if path == "." else path


def build_folder(repo: Repository) -> str:
    """Returns a name for the out-of-tree build that the checkout does not use."""
    taken = {path.partition("/")[0] for path in repo.paths}
    return next((name for name in ("build", "_build") if name not in taken), "build-output")
