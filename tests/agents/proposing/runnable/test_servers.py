import pytest

SERVER = """
import http.server, os, sys, urllib.request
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
        '200, "The install worked successfully!"',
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
    assert project({"README.md": readme}, server(port, answer)).first_passes is passes


@pytest.mark.parametrize(("answer", "passes"), [('200, "Hello there"', True), ('200, "Default page"', False)])
def test_a_framework_must_serve_the_application_that_its_docs_write(project, port, answer, passes):
    readme = (
        '```python\n# app.py\n@app.route("/hi")\ndef hi():\n    return "Hello there"\n```\n'
        f"```\n$ tool run\nListening on http://127.0.0.1:{port}/\n```"
    )
    made = project({"README.md": readme}, server(port, answer, 'open("app.py")'))
    assert made.first_passes is passes


def test_a_proxy_must_fetch_a_page_from_another_server(project, port):
    files = {
        "README.md": "An HTTP proxy.\n\n`-f`  Stay in the foreground.\n\n`-c FILE`  The configuration file.",
        "etc/tool.conf.in": f"User nobody\nPort {port}\nLogFile @logdir@/log\n",
    }
    setup = 'assert sys.argv[1:3] == ["-f", "-c"]; [name, port] = open(sys.argv[3]).read().split()'
    assert project(
        files, server("port", "200, urllib.request.urlopen(self.path).read().decode()", setup)
    ).first_passes


@pytest.mark.parametrize(
    ("answer", "passes"),
    [('200, open(sys.argv[3] + "/index.html").read()', True), ('200, "It works"', False)],
)
def test_a_file_server_must_serve_what_it_is_given(project, answer, passes):
    made = project(
        {"README.md": "```\nusage: tool [--port PORT] [DIRECTORY]\n```"}, server("sys.argv[2]", answer)
    )
    assert made.first_passes is passes


def test_a_start_command_keeps_its_preparation_and_the_images_plain_variables(project, port):
    dockerfile = f"FROM python\nENV TITLE=Emma PATH=/venv\nEXPOSE {port}\nCMD touch ready && python3 main.py"
    main = application(port, '200, open("ready").read() + os.environ["TITLE"]')
    assert project({"Dockerfile": dockerfile, "main.py": main}).first_passes
