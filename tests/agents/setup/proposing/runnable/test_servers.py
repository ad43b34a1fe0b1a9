import json

import pytest
from heragent.agents.setup.proposing.runnable.servers import deployed_attempts
from support.trees import repository

SERVER = """
import http.server, os, sys, urllib.request
if sys.argv[-1] in ("--help", "-h"):
    sys.exit("usage: see the README")
{setup}
class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        status, body = {answer}
        self.send_response(status)
        self.end_headers()
        self.wfile.write(body.encode())
http.server.HTTPServer(("127.0.0.1", int({port})), Handler).serve_forever()
"""
ONLY_BOOKS = '(200, "Emma") if self.path == "/books" else (404, "no")'


def server(port, answer, setup=""):
    return SERVER.format(port=port, answer=answer, setup=setup)


def application(port, answer=ONLY_BOOKS):
    return server(port, answer, '# @app.get("/books")')


def test_a_dockerfiles_command_is_started_from_the_checkout_and_asked_for_a_route(project, port):
    dockerfile = f'FROM python\nEXPOSE {port}\nCMD ["/usr/bin/python3", "/srv/code/main.py"]'
    assert project({"Dockerfile": dockerfile, "main.py": application(port)}).first_passes


def test_a_procfiles_web_process_is_given_a_port(project):
    assert project(
        {"Procfile": "web: python3 main.py $PORT", "main.py": application("sys.argv[1]")}
    ).first_passes


def test_a_readmes_start_command_is_used(project, port):
    readme = f"```\npython3 main.py\n```\nThen open http://localhost:{port}/books."
    assert project({"README.md": readme, "main.py": application(port)}).first_passes


@pytest.mark.parametrize(
    "answer",
    [
        '404, "Nothing here"',
        '500, "Broken"',
        '200, ""',
        '200, \'{"error": "x"}\'',
    ],
)
def test_a_server_that_only_listens_does_not_pass(project, port, answer):
    files = {
        "Dockerfile": f"FROM python\nEXPOSE {port}\nCMD python3 main.py",
        "main.py": application(port, answer),
    }
    assert not project(files).any_passes


def test_a_dockerfile_that_runs_nothing_of_the_project_gives_no_check(project):
    assert project({"Dockerfile": "FROM python\nEXPOSE 8000\nCMD python3 -m http.server 8000"}).checks == []


@pytest.mark.parametrize(
    ("answer", "passes"), [("200, open(sys.argv[1]).read()", True), ('200, "Welcome"', False)]
)
def test_a_documented_request_must_get_the_documented_answer(project, port, answer, passes):
    readme = (
        'Create `db.json`:\n```json\n{"title":"Emma"}\n```\n```sh\ntool db.json\n```\n'
        f'```console\n$ curl http://localhost:{port}/books/1\n{{\n  "title": "Emma"\n}}\n```'
    )
    assert project({"README.md": readme}, server(port, answer)).any_passes is passes


@pytest.mark.parametrize(("answer", "passes"), [('200, "Hello there"', True), ('200, "Default page"', False)])
def test_a_framework_must_serve_the_application_that_its_docs_write(project, port, answer, passes):
    readme = (
        '```python\n# app.py\n@app.route("/hi")\ndef hi():\n    return "Hello there"\n```\n'
        f"```\n$ tool run\nListening on http://127.0.0.1:{port}/\n```"
    )
    made = project({"README.md": readme}, server(port, answer, 'open("app.py")'))
    assert made.any_passes is passes


def test_a_file_server_must_serve_what_it_is_given(project, port):
    answer = '(200, open(sys.argv[1] + self.path).read()) if self.path != "/" else (200, "It works")'
    made = project({"README.md": "```\nusage: tool [DIRECTORY]\n```"}, server(port, answer, "sys.argv[1]"))
    assert made.first_passes
    (made.folder / "bin/code").write_text(server(port, '200, "It works"'))
    assert not made.passes(made.checks[0])


def test_a_file_server_that_ignores_its_folder_passes_nothing(project, port):
    readme = "```\nusage: tool [DIRECTORY]\n```"
    assert not project({"README.md": readme}, server(port, '200, "It works"')).any_passes


@pytest.mark.parametrize("is_fixed", [True, False], ids=["its own port", "a port of the kernel's choice"])
def test_a_server_that_no_rule_knows_is_asked_and_stopped(project, port, is_fixed):
    setup = "assert not sys.argv[1:] and os.getcwd().endswith('app')"
    made = project({"README.md": "Quotes."}, server(port * is_fixed, '200, "Know thyself"', setup))
    (launch,) = [launch for launch in made.launches if launch.ports]
    assert (launch.status, [answer.route for answer in launch.answers]) == (None, ["/"])
    assert (made.checks[0].kind, made.checks[0].server.port) == ("server", port * is_fixed)
    assert not made.processes()
    assert made.first_passes
    assert not made.processes()


def test_a_start_command_keeps_its_preparation_and_the_images_plain_variables(project, port):
    dockerfile = f"FROM python\nENV TITLE=Emma PATH=/venv\nEXPOSE {port}\nCMD touch ready && python3 main.py"
    main = application(port, '200, open("ready").read() + os.environ["TITLE"]')
    assert project({"Dockerfile": dockerfile, "main.py": main}).first_passes


def test_a_server_that_asks_for_an_option_is_given_it(project, port):
    refusing = 'if "--open" not in sys.argv: sys.exit("Set a password, or pass --open")'
    served = project({"README.md": "A shelf."}, server(port, '200, "Emma"', refusing))
    assert served.first_passes
    assert served.checks[0].server.command.endswith("tool --open")


@pytest.mark.parametrize(("main", "is_started"), [("lib.js", False), ("demo/server.js", True)])
def test_a_librarys_start_script_is_not_the_project_at_work(main, is_started):
    manifest = json.dumps({"main": main, "scripts": {"start": "node demo/server.js"}})
    repo = repository({"package.json": manifest, "lib.js": "", "demo/server.js": ""})
    assert bool(list(deployed_attempts(repo, []))) == is_started


def test_a_django_site_is_migrated_and_started():
    [attempt] = deployed_attempts(repository({"manage.py": "import django"}), [])
    assert attempt.command == "cd /app && python manage.py migrate && python manage.py runserver"


def test_a_server_is_given_the_example_module_that_its_docs_name(project, port):
    files = {"README.md": "```\n$ tool hello:app\n```", "examples/hello.py": 'app = "Hello there"'}
    tool = server(port, "200, hello.app", 'sys.path.insert(0, "."); import hello')
    assert [check.files for check in project(files, tool).checks if check.kind == "server"][:1] == [
        {"hello.py": 'app = "Hello there"'}
    ]
