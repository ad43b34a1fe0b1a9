import contextlib
import signal

import pytest
from heragent.events.errors import InfrastructureError
from heragent.runtime.adapters.graph import outline

BEFORE, AFTER = ("python", b"def before(): pass"), ("python", b"def after(): pass")
SLOW = ("python", b"x = [1, (2, 3)]\n" * 500_000)


@pytest.fixture
def outliner():
    with contextlib.closing(outline.Outliner(5)) as outliner:
        yield outliner


def defined(outliner):
    return [[found.name for found in one.definitions] for one in outliner.finish()]


def test_a_file_that_takes_too_long_costs_only_its_own_outline(outliner, monkeypatch):
    monkeypatch.setattr(outline, "FILE_CPU_SECONDS", 0.3)
    outliner.begin([BEFORE, ("python", b"def lost(): pass\n" + SLOW[1]), AFTER])
    assert defined(outliner) == [["before"], [], ["after"]]


def test_a_language_that_keeps_ending_the_parser_is_given_up(outliner, monkeypatch):
    monkeypatch.setattr(outline, "MAX_LOSSES", 1)
    outliner.begin([SLOW, AFTER, ("bash", b"other() { :; }")])
    outliner._child.send_signal(signal.SIGSEGV)
    assert defined(outliner) == [[], [], ["other"]]


def test_a_parser_killed_from_outside_does_not_leave_a_graph_with_a_hole(outliner):
    outliner.begin([SLOW])
    outliner._child.kill()
    with pytest.raises(InfrastructureError, match="signal 9"):
        defined(outliner)


def test_the_parser_imports_nothing_from_the_current_folder(outliner, tmp_path, monkeypatch):
    (tmp_path / "msgspec.py").write_text("raise SystemExit")
    monkeypatch.chdir(tmp_path)
    outliner.begin([BEFORE])
    assert defined(outliner) == [["before"]]


def test_a_grammar_that_does_not_load_is_named(outliner, tmp_path, monkeypatch):
    (tmp_path / "tree_sitter_python.py").write_text("raise ImportError")
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    outliner.begin([BEFORE])
    with pytest.raises(InfrastructureError, match="grammar for python does not load"):
        defined(outliner)
