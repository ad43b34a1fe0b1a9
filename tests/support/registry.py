"""A real image registry on an engine's loopback address, and a stand-in that is always too busy."""

import base64
import contextlib
import json
import re
import subprocess
import sys

from .engines import tool, wait_for

USER, PASSWORD = "tester", "correct-horse-battery"
_BCRYPT = "$2b$04$hjJgm9BZrp3xU0Tfzz7KPODB3y6Fvi04Q0qU9LSFKsihtncwgZpx."
_BUSY = """
import http.server, ssl, sys

class Busy(http.server.BaseHTTPRequestHandler):
    default_request_version = "HTTP/1.0"  # By its status line, Docker knows to stop trying TLS.

    def do_GET(self):
        body = b'{"errors": [{"code": "TOOMANYREQUESTS", "message": "slow down"}]}'
        self.send_response(200 if self.path == "/v2/" else 429)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.send_header("Retry-After", "1")
        self.end_headers()
        self.wfile.write(body * (self.command == "GET"))

    do_HEAD = do_GET

server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Busy)
if sys.argv[1:]:
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(*sys.argv[1:])
    server.socket = tls.wrap_socket(server.socket, server_side=True)
print(f"listening on 127.0.0.1:{server.server_port}", flush=True)
server.serve_forever()
"""


def _identity(engine):
    """Podman insists on TLS. Docker would follow a refusal on loopback with a try in plain HTTP."""
    names = {"certificate": "cert.pem", "key": "key.pem"} if "podman" in engine.kind else {}
    return {role: str(tool("certificate") / name) for role, name in names.items()}


@contextlib.contextmanager
def _serving(command, log):
    with log.open("w") as said, subprocess.Popen(command, stdout=said, stderr=said) as server:
        try:
            wait_for(lambda: "listening on" in log.read_text(), log)
            yield re.search(r"listening on (127[\d.]+:\d+)", log.read_text())[1]
        finally:
            server.kill()


def registry(folder, engine):
    """Yields its address. It lets nobody in without the login."""
    (folder / "htpasswd").write_text(f"{USER}:{_BCRYPT}\n")
    settings = {
        "version": "0.1",
        "storage": {"filesystem": {"rootdirectory": str(folder / "blobs")}},
        "http": {"addr": "127.0.0.1:0", "tls": _identity(engine)},
        "auth": {"htpasswd": {"realm": "tests", "path": str(folder / "htpasswd")}},
    }
    (folder / "registry.yml").write_text(json.dumps(settings))
    program = tool("registry") / "usr/bin/docker-registry"
    return _serving([*engine.beside, program, "serve", folder / "registry.yml"], folder / "registry.log")


def busy_registry(folder, engine):
    command = [*engine.beside, sys.executable, "-c", _BUSY, *_identity(engine).values()]
    return _serving(command, folder / "busy.log")


def log_in(folder, address, password=PASSWORD):
    """As `docker login` leaves it. Returns the value for DOCKER_CONFIG."""
    login = base64.b64encode(f"{USER}:{password}".encode()).decode()
    (folder / "config.json").write_text(json.dumps({"auths": {address: {"auth": login}}}))
    return str(folder)
