"""Imports the package that its argument names, and fails unless that was installed from /app.

Without the current folder on the path, only a real installation is found. Python 2.7 runs it too.
"""

import sys

del sys.path[0]
import glob, importlib, os, sysconfig  # fmt: skip

site = sysconfig.get_path("purelib")
urls = [url for url in glob.glob(site + "/*.dist-info/direct_url.json") if '"file:///app' in open(url).read()]
links = [link for link in glob.glob(site + "/*.egg-link") if open(link).read().startswith("/app")]
copied = {site + "/" + row.split(",")[0] for url in urls for row in open(os.path.dirname(url) + "/RECORD")}
names, sys.argv[1:] = sys.argv[1:], []  # A package may parse the command line as it is imported.
for name in names:
    file = getattr(importlib.import_module(name), "__file__", None) or "an empty namespace"
    print(name + " imports from " + file)
    if not urls + links or not (file.startswith("/app/") or file in copied):
        sys.exit(name + " was not installed from this checkout")
