"""Fails if the pyright that its argument names finds missing imports, which is EnvBench's criterion.

They are reported in Python's own words, so that the usual repairs apply.
"""

import json, re, subprocess, sys  # fmt: skip

found = subprocess.run(
    [sys.argv[1], ".", "--level", "error", "--outputjson", "--pythonpath", sys.executable],
    stdout=subprocess.PIPE,
    universal_newlines=True,
).stdout
report = json.loads(found[found.index("{") :])
missing = [d["message"] for d in report["generalDiagnostics"] if d.get("rule") == "reportMissingImports"]
for name in sorted({"".join(re.findall(r'"(.*?)"', message)[:1]) for message in missing}):
    print("ModuleNotFoundError: No module named '%s'" % name)
print("%d missing imports in %d files" % (len(missing), report["summary"]["filesAnalyzed"]))
sys.exit(bool(missing))
