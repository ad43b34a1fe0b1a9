"""A lock file as of the commit's date. Without one, Cargo would take today's dependencies."""

from .....reading.crates import crates
from .....reading.repository import Repository
from ...plan import Command, Plan, Stage, command
from .toolchain import RESOLVER

STAGE = "cargo-lock"
_RESOLVE = "cargo generate-lockfile -Zunstable-options --publish-time"
# Cargo builds a yanked version that a lock file names, but never chooses one. So it reads the index through a
# relay that takes those marks out. The folder in which Cargo keeps an index is named after its host.
_WITH_YANKED = r"""RUSTC_BOOTSTRAP=1 PATH=/opt/{resolver}/bin:"$PATH" /opt/uv/bin/python - <<'PYTHON'
import http.server, os, re, subprocess, sys, threading, urllib.error, urllib.request
home = os.environ.get("CARGO_HOME") or os.path.expanduser("~/.cargo")
subprocess.run(["cargo", "generate-lockfile", "--quiet"])
host = os.listdir(home + "/registry/index")[0].rpartition("-")[0]
class Relay(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        try:
            status, body = 200, urllib.request.urlopen("https://" + host + self.path, timeout=60).read()
        except urllib.error.HTTPError as error:
            status, body = error.code, b""
        self.send_response_only(status)
        self.end_headers()
        self.wfile.write(re.sub(rb'"yanked": ?true', b'"yanked":false', body))
server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), Relay)
threading.Thread(target=server.serve_forever, daemon=True).start()
relay = 'source.dated.registry="sparse+http://127.0.0.1:%d/"' % server.server_port
options = ["--config", 'source.crates-io.replace-with="dated"', "--config", relay]
sys.exit(subprocess.run([*"{resolve} {moment}".split(), *options]).returncode)
PYTHON"""


def stages(repo: Repository) -> list[Stage]:
    has_needs = any(
        "dependencies" in key for crate in crates(repo) for key in crate.manifest if crate.manifest[key]
    )
    if not (has_needs and (moment := repo.checkout.committed_at)):
        return []
    env = {"RUSTC_BOOTSTRAP": "1", "PATH": f"/opt/{RESOLVER.name}/bin:$PATH"}
    resolve = Command(words=(_RESOLVE, moment), env=env, tag=STAGE)
    return [
        Stage(name=STAGE, why="Cargo.toml, as of the commit's date", commands=(resolve,), is_optional=True)
    ]


def with_yanked(repo: Repository, plan: Plan) -> Plan:
    text = _WITH_YANKED.format(resolver=RESOLVER.name, resolve=_RESOLVE, moment=repo.checkout.committed_at)
    return plan.changing(STAGE, lambda _: command(text))
