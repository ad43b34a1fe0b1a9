"""Fails if the pyright that its argument names finds missing imports, which is EnvBench's criterion.

They are reported in Python's own words, so that the usual repairs apply.
"""

import importlib.util, json, re, subprocess, sys  # fmt: skip

found = subprocess.run(
    [sys.argv[1], ".", "--level", "error", "--outputjson", "--pythonpath", sys.executable],
    stdout=subprocess.PIPE,
    universal_newlines=True,
).stdout
report = json.loads(found[found.index("{") :])
missing = [d["message"] for d in report["generalDiagnostics"] if d.get("rule") == "reportMissingImports"]
names = {"".join(re.findall(r'"(.*?)"', message)[:1]) for message in missing}
# Where the whole package is absent, Python names the package and not its module.
tops = {name.partition(".")[0] for name in names} - {""}
for name in sorted(names | {top for top in tops if importlib.util.find_spec(top) is None}):
    print("ModuleNotFoundError: No module named '%s'" % name)
print("%d missing imports in %d files" % (len(missing), report["summary"]["filesAnalyzed"]))
sys.exit(bool(missing))
