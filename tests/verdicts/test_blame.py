"""A failed download is the index's fault only if the index fails on a package that it must have."""

import contextlib
import json
import shutil
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from support.cli import EXAMPLES, OFFLINE, heragent, project, set_up

pytestmark = pytest.mark.docker


@contextlib.contextmanager
def answering(status):
    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(status)
            self.send_header("Content-Type", "text/html")
            self.end_headers()
            self.wfile.write(b"<html><body>Back soon</body></html>")

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield f"http://127.0.0.1:{server.server_port}"
        server.shutdown()


def library(tmp_path, files):
    shutil.copytree(EXAMPLES / "python-library", tmp_path / "spans")
    # A tree that has no snapshot yet.
    return project(tmp_path / "spans", files | {"NOTES": str(tmp_path)})


@pytest.mark.parametrize("status", [200, *(pytest.param(one, marks=pytest.mark.full) for one in (403, 503))])
def test_an_index_that_is_down_suspends_the_run_whatever_it_says_and_wherever_it_is(status, tmp_path):
    with answering(status) as address:
        index = {"UV_DEFAULT_INDEX": f"{address}/root/pypi/+simple/", "UV_HTTP_RETRIES": "0"}
        done = heragent(tmp_path, "run", library(tmp_path, {}), *OFFLINE, "--json", **index)
    assert done.returncode == 3, done.stderr
    assert "The Python package index is not answering" in json.loads(done.stdout)["spans"]["error"]


@pytest.mark.full
def test_a_dead_index_of_the_repositorys_own_is_the_repositorys(tmp_path):
    with answering(503) as address:
        settings = f'[[index]]\nurl = "{address}/simple/"\ndefault = true\n'
        result = set_up(tmp_path, library(tmp_path, {"uv.toml": settings}))["spans"]
    assert result["outcome"] == "finished"
    assert result["level"] == "runnable" or result["levels"]["installable"]["verdict"] == "blocked"
