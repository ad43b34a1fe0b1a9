"""Compiles the files before the argument `--`, and imports the modules after it.

The files are not run, since that would start the application. Python 2.7 runs it too.
"""

import importlib, sys, traceback  # fmt: skip

given, sys.argv[1:] = sys.argv[1:], []
for path in given[: given.index("--")]:
    compile(open(path, "rb").read(), path, "exec")
missing = []
for name in given[given.index("--") + 1 :]:
    try:
        importlib.import_module(name)
        print("found " + name)
    except Exception as error:
        wants_a_screen = "display" in repr(error).lower() and "No module named" not in str(error)
        if not wants_a_screen:
            traceback.print_exc()
            missing.append(name)
sys.exit("cannot import " + ", ".join(missing) if missing else 0)
