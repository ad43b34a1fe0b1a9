"""Evidence that a project is installed."""

import json
import posixpath
from collections.abc import Iterator

from ......events.values import Check, Source
from .....reading.python.imports import entry_modules, outside_imports
from .....reading.python.layout import distributions, import_names, is_installed, own_files
from .....reading.python.manifest import manifest
from .....reading.repository import Repository

NAME = "python-imports"
MAX_ENTRIES = 12

# Without the current folder and PYTHONPATH, only a real installation is found.
# Python 2.7 runs it too.
_PACKAGE = """\
python -E -s - <<'PY'
import sys
del sys.path[0]
import glob, importlib, os, sysconfig
site = sysconfig.get_path("purelib")
urls = [url for url in glob.glob(site + "/*.dist-info/direct_url.json") if '"file:///app' in open(url).read()]
links = [link for link in glob.glob(site + "/*.egg-link") if open(link).read().startswith("/app")]
copied = {{site + "/" + row.split(",")[0] for url in urls for row in open(os.path.dirname(url) + "/RECORD")}}
for name in {names}:
    file = getattr(importlib.import_module(name), "__file__", None) or "an empty namespace"
    print(name + " imports from " + file)
    if not urls + links or not (file.startswith("/app/") or file in copied):
        sys.exit(name + " was not installed from this checkout")
PY"""

# The entry modules are compiled but not run, since that would start the application.
_APPLICATION = """\
python - <<'PY'
import importlib, sys, traceback
for path in {entries}:
    compile(open(path, "rb").read(), path, "exec")
missing = []
for name in {modules}:
    try:
        importlib.import_module(name)
        print("found", name)
    except Exception as error:
        if "display" not in repr(error).lower():  # It is installed, but wants a screen.
            traceback.print_exc()
            missing.append(name)
sys.exit("cannot import " + ", ".join(missing) if missing else 0)
PY"""


def install_checks(repo: Repository) -> Iterator[Check]:
    for package in distributions(repo):
        folder, names = posixpath.relpath(package.folder, repo.folder), import_names(package)[:1]
        path = posixpath.normpath(f"{folder}/{manifest(package).path}")
        yield Check(
            name=NAME if package is repo else f"{folder} imports",
            kind="install",
            command=_PACKAGE.format(names=json.dumps(names)),
            source=Source(path=path, note="the package imports from outside the tree"),
            outside=True,
        )
    if is_installed(repo):
        first = distributions(repo)[0]
        declared, names = manifest(first), import_names(first)
        source = Source(path=declared.path, note="bare import")
        yield Check(
            name="python-import", kind="smoke", command=f"python -c 'import {names[0]}'", source=source
        )
    elif entries := entry_modules(repo) or own_files(repo)[:MAX_ENTRIES]:
        modules = outside_imports(repo, entries)
        command = _APPLICATION.format(
            entries=json.dumps(entries, ensure_ascii=False), modules=json.dumps(modules)
        )
        source = Source(path=entries[0], note="the entry modules find their imports")
        yield Check(name=NAME, kind="install", command=command, source=source)
