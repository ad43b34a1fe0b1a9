"""A task's candidate controls, each as a patch that applies after the task's tests."""

from collections.abc import Sequence

from ..diffs import added_lines, changing, render
from ..splitting import is_test
from ..texts import Texts, files_in
from . import control_candidates, files_naming


def control_patches(base: Texts, tests: bytes, fail_to_pass: Sequence[str], seed: str) -> list[bytes]:
    """Returns the candidates, the strongest first."""
    touched = [file for file in files_in(tests) if not file.is_gone]
    paths, read = base.patched(files_in(tests))
    added = {file.path: added_lines(file) for file in touched}
    # A fix may bring only data for a test that is already there, or turn a test that it does not touch.
    named = files_naming(fail_to_pass, filter(is_test, paths), read)
    texts = {path: read(path) for path in (*added, *named)}
    return [
        render(changing(path, texts[path], text) for path, text in candidate.items() if text != texts[path])
        for candidate in control_candidates(texts, added, fail_to_pass, seed)
    ]
