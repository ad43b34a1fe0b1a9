"""Servers whose answers a dependency makes. `python3 -E` ignores the tracer, as a compiled program does."""

import json
import shutil

import pytest
from heragent.agents.setup.proposing.runnable.authorship.proposed import ask_who_answered, stock_routes
from heragent.events.values import Check, Server, Source
from support import missing
from support.cli import project as written
from support.cli import set_up

LISTING = """
from http.server import HTTPServer, SimpleHTTPRequestHandler
class Handler(SimpleHTTPRequestHandler):
    def log_message(self, *words):
        print(*words)
    def do_GET(self):
        if self.path != "/orders" or not {has_orders}:
            return super().do_GET()
        self.send_response(200)
        self.end_headers()
        self.wfile.write(b"[]")
HTTPServer(("127.0.0.1", {port}), Handler).serve_forever()
"""
PYTHON_FRAMEWORK = """
from wsgiref.simple_server import make_server
def run(port, middleware, routes):
    pages = {"/": lambda: b"Welcome aboard", "/docs": lambda: b"The interface of this service", **routes}
    def application(request, start):
        middleware(request)
        page = pages.get(request["PATH_INFO"])
        start("200 OK" if page else "404 Not Found", [])
        return [page() if page else b"no"]
    make_server("127.0.0.1", port, application).serve_forever()
"""
NODE_FRAMEWORK = """
module.exports = (port, middleware, routes) => require("http").createServer((request, reply) => {
  middleware(request)
  const page = { "/": () => "Welcome aboard", "/docs": () => "The interface", ...routes }[request.url]
  reply.writeHead(page ? 200 : 404).end(page ? page() : "no")
}).listen(port, "127.0.0.1")
"""
RUBY_FRAMEWORK = """
require "socket"
def run(port, middleware, routes)
  pages = { "/" => -> { "Welcome aboard" }, "/docs" => -> { "The interface" } }.merge(routes)
  server = TCPServer.new("127.0.0.1", port)
  loop do
    client = server.accept
    path = client.gets.to_s.split[1]
    nil while client.gets.to_s.strip != ""
    middleware.call(path)
    client.write("HTTP/1.0 #{pages[path] ? 200 : 404} Said\\r\\n\\r\\n#{pages[path]&.call}")
    client.close
  end
end
"""
# The framework's files, the application's file, its text, and a route of its own.
APPLICATIONS = {
    "python3": (
        {"vendor/site-packages/frame.py": PYTHON_FRAMEWORK},
        "shop/desk.py",
        "import sys\nsys.path.append('vendor/site-packages')\nimport frame\n"
        "frame.run(PORT, lambda request: print(request), {ROUTES})",
        "'/orders': lambda: b'[]'",
    ),
    "node": (
        {"node_modules/frame/index.js": NODE_FRAMEWORK},
        "main.js",
        "require('frame')(PORT, (request) => console.log(request.url), {ROUTES})",
        "'/orders': () => '[]'",
    ),
    "ruby": (
        {"vendor/gems/frame.rb": RUBY_FRAMEWORK},
        "main.rb",
        "require_relative 'vendor/gems/frame'\nrun(PORT, ->(path) { puts path }, {\nROUTES})",
        "'/orders' => -> { [].to_s }",
    ),
}


def started(command):
    """Behind a script and an option, the server is not also tried as a program, which would be slow."""
    return {"Procfile": "web: bash start.sh", "start.sh": command}


def visiting(port, *routes):
    return " ".join(f"Open http://localhost:{port}{route} to see it." for route in routes)


def answered(made):
    """The requests of the one server check, which must pass. The server must have answered `/` anyhow."""
    assert any(answer.route == "/" for launch in made.launches for answer in launch.answers)
    assert all(map(made.passes, made.checks))
    return [check.command.splitlines()[0].rpartition(":")[2].lstrip("0123456789") for check in made.checks]


@pytest.mark.parametrize("python", ["PYTHONPATH=. python3 -B", "python3 -E"])
def test_a_stock_listing_or_a_file_from_disk_is_no_answer(project, port, python):
    files = {
        **started(f"{python} shop/desk.py"),
        "shop/desk.py": LISTING.format(port=port, has_orders=True) + 'NAMED = "/", "/page.html"',
        "page.html": "<h1>Orders</h1>",
        "README.md": visiting(port, "/page.html", "/orders"),
    }
    assert answered(project(files)) == ["/orders"]


@pytest.mark.parametrize("runtime", ["python3 -B", "node", "ruby", "python3 -E"])
def test_a_frameworks_own_pages_are_no_answer_although_a_middleware_runs(project, port, runtime):
    if not shutil.which(runtime.split()[0]):
        missing(runtime)
    framework, name, text, route = APPLICATIONS[runtime.split()[0]]
    files = {
        **started(f"{runtime} {name}"),
        name: text.replace("PORT", str(port)).replace("ROUTES", route),
        "README.md": visiting(port, "/docs", "/orders"),
    }
    assert answered(project(files | framework)) == ["/orders"]


def test_a_documented_answer_does_not_count_if_a_stock_file_server_gives_it(project, port):
    readme = f'```console\n$ curl http://localhost:{port}/a.json\n{{"title": "Emma"}}\n```'
    server = LISTING.format(port=port, has_orders=False)
    files = {**started("python3 -B shop/desk.py"), "shop/desk.py": server, "README.md": readme}
    assert answered(project(files | {"a.json": json.dumps({"title": "Emma"})})) == []


@pytest.mark.docker
@pytest.mark.full
def test_only_the_server_with_a_page_of_its_own_is_runnable(tmp_path):
    def shop(name, has_orders):
        server = LISTING.format(port=8000, has_orders=has_orders)
        files = {"Procfile": "web: python server.py", "requirements.txt": "", "server.py": server}
        return written(tmp_path / name, files | {"README.md": visiting(8000, "/orders")})

    results = set_up(tmp_path, shop("stock", False), shop("own", True))
    assert (results["stock"]["level"], results["own"]["level"]) == ("installable", "runnable"), results


CLIENTS = {
    "curl": "curl -fsS URL",
    "python": "python3 -c \"from urllib.request import urlopen; print(urlopen('URL').read())\"",
    "fetch": "node -e \"fetch('URL').then((reply) => reply.text()).then(console.log)\"",
    "http": "node -e \"require('http').get('URL', (reply) => reply.pipe(process.stdout))\"",
}


def stock_among(project, port, start, request, fixtures="", **fields):
    """The stock routes of a proposed check that starts a server, and makes a request."""
    server = LISTING.format(port=port, has_orders=True)
    made = project({"shop/desk.py": server, "shop/ask.py": "print('asking')"})
    command = f"{start} &\ntrap 'kill $!' EXIT\n{request}" if start else request
    check = Check(name="mine", kind="integration", command=command, source=Source(author="user"), **fields)
    done = made.run(ask_who_answered(check, "", fixtures))
    assert done.returncode == 0
    return stock_routes(made.repo, done.stdout)


@pytest.mark.parametrize("client", CLIENTS)
def test_a_proposed_check_that_gets_a_listing_is_found_out_whatever_its_client(project, port, client):
    if not shutil.which(program := CLIENTS[client].split()[0]):
        missing(program)
    request = CLIENTS[client].replace("URL", f"http://localhost:{port}/")
    assert stock_among(project, port, "python3 -B shop/desk.py", request) == ("/",)


@pytest.mark.parametrize("python", ["PYTHONPATH=. python3 -B", "python3 -E"])
@pytest.mark.parametrize(("route", "stock"), [("/orders", ()), ("/shop/", ("/shop/",))])
def test_a_proposed_server_must_give_one_answer_of_its_own(project, port, python, route, stock):
    server = Server(command=f"{python} shop/desk.py", port=port)
    assert stock_among(project, port, "", f"curl -fsS localhost:{port}{route}", server=server) == stock


def test_a_server_is_passed_over_only_if_it_is_a_fixture(project, port):
    request = f"python3 -B shop/ask.py && curl -fsS localhost:{port}/"
    stock = f"python3 -m http.server -b 127.0.0.1 {port}"
    assert stock_among(project, port, stock, request, str(port)) == ()
    # Gunicorn, for one, opens its port although the project's code is disabled.
    assert stock_among(project, port, "python3 -B shop/desk.py", request, str(port)) == ("/",)


@pytest.mark.docker
@pytest.mark.full
def test_a_users_command_is_runnable_only_on_a_page_of_the_projects(tmp_path):
    def shop(name, has_orders):
        server = LISTING.format(port=8000, has_orders=True).replace("/orders", "/orders" * has_orders)
        return written(tmp_path / name, {"requirements.txt": "", "server.py": server, "orders": "[]"})

    command = "setsid -f python server.py; sleep 2; curl -fsS localhost:8000/orders | grep -F '[]'"
    results = set_up(tmp_path, shop("stock", False), shop("own", True), "--run-command", command)
    assert (results["stock"]["level"], results["own"]["level"]) == ("installable", "runnable"), results
    assert "did not make its server's answer to /orders" in json.dumps(results["stock"])
