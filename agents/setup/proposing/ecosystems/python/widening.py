"""Suites for the tests that a Python project's later test commands add to its first."""

import posixpath
import shlex
from collections.abc import Iterable, Iterator, Sequence

from msgspec.structs import replace

from .....reading.repository import Repository
from .....reading.shell.syntax import plain
from ...ecosystem import Call
from ...plan import Suite
from ...recipe.places import named_paths
from .calls import runner_of
from .suites import NAME, pytest_settings, pytest_suite, suite_files, suites_of


def widened_suites(
    repo: Repository, suites: Sequence[Suite], tests: Sequence[Call], apart: Sequence[str]
) -> Iterator[Suite]:
    """Yields suites that run each test file that a command names once, and none under `apart`."""
    everything = {f"{repo.folder}/{path}" for path in suite_files(repo)}
    files = everything - _under(everything, apart)
    covered: set[str] = set()
    for suite in suites if files or not apart else ():
        covered |= _under(files, _reach(repo, suite))
        yield _ignoring(repo, suite, apart)
    number = len(suites)
    for call in tests if suites else ():
        words = runner_of(call)
        if words[:1] == ("pytest",) and suites[0].report == "pytest":
            paths = named_paths(repo.top, replace(call, words=words))
            paths = paths or [call.folder] * (call.folder != repo.folder)
            fresh = [path for path in paths if _under(files, [path]) - covered]
            if not fresh:
                continue
            again = sorted(_under(covered, fresh))
            suite = pytest_suite(repo, call, words[1:])
            suite = replace(
                suite,
                runner=replace(suite.runner, folder=call.folder),
                targets=tuple(shlex.quote(posixpath.relpath(path, call.folder)) for path in fresh),
            )
            suite = _ignoring(repo, suite, [*apart, *again])
            covered |= _under(files, fresh)
        elif words and (folder := _own_folder(repo, call, words)) and not _under(covered, [folder]):
            if not (fresh := _under(files, [folder])):
                continue
            suite = suites_of(repo, [call])[0]
            if suite.report == "pytest":
                suite = replace(suite, targets=(shlex.quote(folder),))
            covered |= set(fresh)
        else:
            continue
        number += 1
        yield replace(suite, name=f"{NAME}-{number}")


def _own_folder(repo: Repository, call: Call, words: Sequence[str]) -> str:
    """Returns the subfolder to which a call of unittest or Django's runner is confined, if there is one."""
    folder = _start_folder(words, call.folder)
    return folder if folder != repo.folder else ""


def _start_folder(words: Sequence[str], folder: str) -> str:
    after = list(words[words.index("discover") + 1 :]) if "discover" in words else []
    stated = [
        word
        for before, word in zip(["-s", *after], after, strict=False)
        if before in ("-s", "--start-directory")
    ]
    return posixpath.normpath(posixpath.join(folder, next((one for one in stated if one[:1] != "-"), "")))


def _reach(repo: Repository, suite: Suite) -> list[str]:
    """Returns the files and folders in which a suite looks for tests."""
    folder = suite.runner.folder or repo.folder
    if suite.report != "pytest":
        return [_start_folder(list(map(plain, suite.runner.words)), folder)]
    usual = pytest_settings(repo)[1].get("testpaths", "").split() if folder == repo.folder else []
    paths = map(plain, suite.targets) if suite.targets else usual or ["."]
    return [posixpath.normpath(posixpath.join(folder, path.partition("*")[0])) for path in paths]


def _ignoring(repo: Repository, suite: Suite, paths: Sequence[str]) -> Suite:
    if suite.report != "pytest" or not paths:
        return suite
    folder = suite.runner.folder or repo.folder
    options = [shlex.quote(f"--ignore={posixpath.relpath(path, folder)}") for path in paths]
    # pytest collects what it is given, even if it is also told to ignore it.
    kept = (one for one in suite.targets if not _under([posixpath.join(folder, plain(one))], paths))
    listing = suite.listing and suite.listing.adding(*options)
    return replace(suite, runner=suite.runner.adding(*options), listing=listing, targets=tuple(kept))


def _under(files: Iterable[str], places: Sequence[str]) -> set[str]:
    starts = tuple(f"{place}/" for place in places)
    return {path for path in files if f"{path}/".startswith(starts)}
