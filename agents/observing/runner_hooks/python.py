"""This hook runs inside pytest and unittest, on the project's Python, which may be as old as 2.7."""

import contextlib
import io
import os
import sys
import traceback

OUT = os.environ.get("WITNESS_OUT", "")
CLAIM = "WITNESS_CLAIMED"  # A runner that a test starts inherits it, and stays silent.


def plain(text):
    text = text.decode("utf-8", "replace") if isinstance(text, bytes) else text
    return text.encode("utf-8", "replace").decode("utf-8").replace("\t", " ")


def record(kind, name="", message=""):
    message = plain(message)
    if kind == "start":
        _opened.clear()
    elif kind in ("failed", "errored"):
        message += "".join("\nIt read the Git LFS pointer " + path for path in pointers_opened()[:1])
    message = message if len(message) < 1000 else message[:400] + " ... " + message[-600:]
    line = (
        "\t".join([kind, plain(name).replace("\n", " ").replace("::()", ""), message.replace("\n", "\x1f")])
        + "\n"
    )
    _write(_ledger[0], line.encode("utf-8"))


# Tests may replace these, or close the world to them, as pyfakefs does.
_write, _ledger = os.write, []
_open, _read, _close, _opened = os.open, os.read, os.close, set()


def watch_files():
    """Notes the files that each test opens, since an error about a bad file seldom names it."""
    if hasattr(sys, "addaudithook") and os.path.isfile(".gitattributes"):
        with io.open(".gitattributes", "rb") as settings:
            if b"filter=lfs" in settings.read():
                sys.addaudithook(note_file)


def note_file(event, details):
    if event == "open" and isinstance(details[0], (str, os.PathLike)):
        _opened.add(str(details[0]))


def pointers_opened():
    return [os.path.abspath(path) for path in sorted(_opened) if is_pointer(path)]


def is_pointer(path):
    if not os.path.isfile(path):
        return False
    try:
        file = _open(path, os.O_RDONLY)
        try:
            return _read(file, 24) == b"version https://git-lfs."
        finally:
            _close(file)
    except OSError:
        return False


@contextlib.contextmanager
def guarded():
    """Keeps a fault of the hook's own from the runner. The driver then discards the ledger."""
    try:
        yield
    except Exception:
        with io.open(OUT + "/ledger", "ab") as file:
            file.write(b"broken\t\t\n")


def claim():
    if not OUT or _ledger or os.environ.get(CLAIM):
        return False
    os.environ[CLAIM] = "1"
    _ledger.append(os.open(OUT + "/ledger", os.O_WRONLY | os.O_APPEND))
    record("begin")
    watch_files()
    return True


def release():
    record("end")
    os.close(_ledger.pop())
    os.environ.pop(CLAIM, None)


def done():
    if not os.path.exists(OUT + "/done"):
        return set()
    with io.open(OUT + "/done", encoding="utf-8") as file:
        return set(file.read().split("\n"))


def pytest_configure(config):
    with guarded():
        if hasattr(config, "workerinput"):
            config.pluginmanager.register(Remaining())
        elif not config.option.collectonly and claim():
            config.pluginmanager.register(Remaining())
            config.pluginmanager.register(Results())
            if config.pluginmanager.hasplugin("xdist"):
                config.pluginmanager.register(Workers())


class Remaining(object):
    def pytest_collection_modifyitems(self, items):
        with guarded():
            over, first = done(), {}
            # A link that leads back up the tree shows one file under many names.
            places = [(os.path.realpath(str(item.fspath)), item.nodeid.partition("::")) for item in items]
            for real, (name, _, _) in sorted(places, key=lambda place: len(place[1][0])):
                first.setdefault(real, name)
            kept = (first[real] == name or not is_loop(name, first[real]) for real, (name, _, _) in places)
            items[:] = [
                item
                for item, is_kept in zip(items, kept)
                if is_kept and item.nodeid.replace("::()", "") not in over
            ]


def is_loop(longer, shortest):
    return longer.endswith("/" + shortest.rpartition("/")[2]) and longer.startswith(
        shortest.rpartition("/")[0]
    )


class Workers(object):
    def pytest_xdist_node_collection_finished(self, ids):
        with guarded():
            for name in ids:
                record("found", name)


class Results(object):
    def __init__(self):
        self.passed = set()

    def pytest_collectreport(self, report):
        with guarded():
            if not report.passed:
                record(
                    "errored" if report.failed else "skipped", report.nodeid or "(collection)", why(report)
                )

    def pytest_collection_finish(self, session):
        with guarded():
            for item in session.items:
                record("found", item.nodeid)

    def pytest_runtest_logstart(self, nodeid):
        with guarded():
            record("start", nodeid)

    def pytest_runtest_logreport(self, report):
        with guarded():
            # A subtest that passes or skips says nothing of its test, which may still crash.
            is_part = hasattr(report, "context")
            if report.failed:
                record("failed" if report.when == "call" else "errored", report.nodeid, why(report))
            elif report.skipped and not is_part:
                record("skipped", report.nodeid, why(report))
            elif report.when == "call" and report.passed and not is_part:
                self.passed.add(report.nodeid)
            elif report.when == "teardown" and report.nodeid in self.passed:
                record("passed", report.nodeid)

    def pytest_unconfigure(self):
        with guarded():
            release()


def why(report):
    reason = report.longrepr
    if isinstance(reason, tuple):
        return reason[-1]
    crash = getattr(reason, "reprcrash", None)
    text = crash.message if crash else "{}".format(reason)
    when = getattr(report, "when", "")
    return 'failed on {} with "{}"'.format(when, text) if when in ("setup", "teardown") else text


def watch_unittest():
    if not OUT or os.environ.get(CLAIM):
        return
    from unittest import runner

    run = runner.TextTestRunner.run

    def watched_run(self, suite, *more, **named):
        is_ours = False
        with guarded():
            is_ours = claim()
            if is_ours:
                watch_runner(self, suite)
        result = run(self, suite, *more, **named)
        if is_ours:
            with guarded():
                release()
        return result

    runner.TextTestRunner.run = watched_run


def watch_runner(runner, suite):
    found = list(remaining(suite, done()))
    for name in found:
        record("found", name)
    make = runner._makeResult
    runner._makeResult = lambda: watched(make(), found)


def name_of(test):
    """Returns a test's id. A module that cannot be imported is reported as a test of the loader's."""
    name = test.id()
    return name.split(".", 3)[-1] if name.startswith("unittest.loader.") else name


def remaining(suite, over):
    if hasattr(suite, "id"):
        yield name_of(suite)
        return
    if over and hasattr(suite, "_tests"):
        suite._tests = [test for test in suite._tests if not (hasattr(test, "id") and name_of(test) in over)]
    for part in suite if hasattr(suite, "__iter__") else ():
        for name in remaining(part, over):
            yield name


_KINDS = {
    "startTest": "start",
    "addSuccess": "passed",
    "addFailure": "failed",
    "addUnexpectedSuccess": "failed",
    "addSubTest": "failed",
    "addError": "errored",
    "addSkip": "skipped",
    "addExpectedFailure": "skipped",
}


def watched(result, found):
    def hear(method, kind):
        inner = getattr(result, method)

        def heard(*given, **named):
            with guarded():
                details = list(given[1:]) + list(named.values())
                if method != "addSubTest" or details[-1]:
                    note(kind, given[0], details[-1] if details else "", found)
            return inner(*given, **named)

        setattr(result, method, heard)

    for method, kind in _KINDS.items():
        if hasattr(result, method):
            with guarded():
                hear(method, kind)
    return result


def note(kind, test, detail, found):
    if isinstance(detail, tuple):
        detail = "".join(traceback.format_exception_only(*detail[:2]))
    name = name_of(getattr(test, "test_case", test))
    fixture, _, owner = name.rstrip(")").partition(" (")
    is_set_up = fixture in ("setUpClass", "setUpModule")
    # What a class's set-up comes to, each of its tests comes to.
    for each in [one for one in found if one.startswith(owner + ".")] if is_set_up else [name]:
        record(kind, each, detail)
