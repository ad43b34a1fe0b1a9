"""This program runs the Cargo command in its arguments, with yanked versions on offer.

Cargo builds a yanked version that a lock file names, but never chooses one. So it reads the index through a
relay that takes those marks out. The folder in which Cargo keeps an index is named after its host.
"""

import http.server
import os
import re
import subprocess
import sys
import threading
import urllib.error
import urllib.request


def resolve(index: str, words: list[str]) -> int:
    class Relay(http.server.BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            try:
                status, body = 200, urllib.request.urlopen(index + self.path, timeout=60).read()
            except urllib.error.HTTPError as error:
                status, body = error.code, b""
            self.send_response_only(status)
            self.end_headers()
            self.wfile.write(re.sub(rb'"yanked": ?true', b'"yanked":false', body))

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Relay)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    relay = f'source.dated.registry="sparse+http://127.0.0.1:{server.server_port}/"'
    return subprocess.call([*words, "--config", 'source.crates-io.replace-with="dated"', "--config", relay])


if __name__ == "__main__":
    subprocess.call(["cargo", "generate-lockfile", "--quiet"])
    kept = os.listdir((os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo")) + "/registry/index")
    sys.exit(resolve("https://" + kept[0].rpartition("-")[0], sys.argv[1:]))
