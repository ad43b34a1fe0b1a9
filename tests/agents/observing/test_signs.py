import pytest
from heragent.agents.observing.advice import is_advice
from heragent.agents.observing.signs import blocked_by, build_warnings, failed_download, infrastructure_fault


@pytest.mark.parametrize(
    "text",
    [
        "E: Failed to fetch http://mirror.test/debian/pool/main/z/z.deb  503  Service Unavailable [IP: x 80]",
        "W: Failed to fetch http://mirror.test/debian/dists/a/InRelease  Temporary failure resolving "
        "'mirror.test'",
        "error: Failed to fetch: `https://index.test/simple/six/`\n  Caused by: Request failed\n  "
        "Caused by: dns error",
        "  ├─▶ Failed to fetch:\n  │   `https://files.test/packages/ab/cd/six.whl`\n  ╰─▶ operation "
        "timed out",
        "ERROR: HTTP error 502 while getting https://files.test/packages/ab/cd/six.whl",
        "npm error code E429\nnpm error 429 Too Many Requests",
        "npm ERR! network request to https://mirror.test/a failed, reason: getaddrinfo EAI_AGAIN",
        "error: failed to download from `https://crates.test/a`\n\nCaused by:\n  [28] Timeout was reached",
        "go: a.test/b@v1.0.0: reading https://proxy.test/a.test/b/@v/v1.0.0.mod: 502 Bad Gateway",
        "[ERROR] Could not transfer artifact a:b:pom:1 from/to central (https://m.test): Connect timed out",
        "OSError: [Errno 28] No space left on device",
    ],
)
def test_a_registry_or_disk_in_trouble_is_infrastructure(text):
    assert infrastructure_fault(f"working\n{text}\n")


@pytest.mark.parametrize(
    "text",
    [
        "E: Unable to locate package libnothing-dev",
        "E: Failed to fetch http://mirror.test/debian/pool/main/z/z.deb  404  Not Found",
        "W: Failed to fetch https://vendor.test/linux/debian/dists/a/InRelease  Could not resolve "
        "'vendor.test'",
        "WARNING: Retrying (Retry(total=4, connect=None)) after connection broken by 'x': /simple/six/",
        "npm error 404 Not Found - GET https://registry.test/timeout",
        "go: reading https://proxy.test/a.test/timeout/@v/list: 404 Not Found",
        "fatal: unable to access 'https://forge.test/a/b/': Could not resolve host: forge.test",
        "curl: (22) The requested URL returned error: 503",
        "npm error network request to https://forge.test/a/b/archive/v1.tar.gz failed, reason: ENOTFOUND",
        "[ERROR] Could not transfer artifact a:b from/to vendor (https://v.test): Connect timed out",
        "warning: spurious network error (2 tries remaining): [28] Timeout was reached",
        "cat: /dev/full: No space left on device",
    ],
)
def test_unknown_packages_and_other_hosts_are_not_infrastructure(text):
    assert infrastructure_fault(text) is None


@pytest.mark.parametrize(
    ("text", "need"),
    [
        ("socket.gaierror: [Errno -3] Temporary failure in name resolution", "an outside host"),
        ("Error: getaddrinfo EAI_AGAIN api.test", "an outside host"),
        ("fatal: unable to access 'https://a.test/': Could not resolve host: a.test", "an outside host"),
        ("NoCredentialsError: Unable to locate credentials", "credentials"),
        ("Unable to load credentials from any of the providers in the chain", "credentials"),
        ("OSError: CUDA_HOME environment variable is not set.", "a device"),
        ("KeyError: 'SERVICE_API_KEY'", "credentials"),
        ("Error: BOT_TOKEN is not set", "credentials"),
        ("RuntimeError: Found no NVIDIA driver on your system", "a device"),
        ("No Docker client strategy found", "a device"),
        ("DockerException: Error while fetching server API version: ('Connection aborted.')", "a device"),
        ("could not open port '/dev/ttyUSB0'", "a device"),
    ],
)
def test_what_no_script_can_supply_blocks(text, need):
    assert blocked_by(text) == f"It needs {need}: {text}"


@pytest.mark.parametrize(
    "text",
    [
        "ConnectionRefusedError: [Errno 111] Connection refused",
        "connect to 127.0.0.1 port 5432 failed: Network is unreachable",
        "getaddrinfo ENOTFOUND localhost",
        "sudo: unable to resolve host box: Name or service not known",
        "E  AssertionError: assert 'missing api key' == 'ok'",
        "FAILED tests/test_auth.py::test_missing_api_key",
        "ModuleNotFoundError: No module named 'api_key'",
        "KeyError: 'eos_token'",
        "SyntaxError: invalid token",
        "UserWarning: CUDA is not available, using the CPU",
    ],
)
def test_local_failures_do_not_block(text):
    assert blocked_by(text) is None


@pytest.mark.parametrize(
    "line",
    [
        "configure: WARNING: cmocka not found, unit tests will be disabled",
        "configure: WARNING: Check not found; cannot run unit tests!",
        "-- Could NOT find GTest (missing: GTEST_LIBRARY)",
        "-- Not building tests",
        "Message: python3 is required to run the test suite",
        "Run-time dependency cmocka found: NO (tried pkgconfig)",
        "Unit tests: no",
        "Build tests ........ : OFF",
    ],
)
def test_a_build_that_leaves_its_tests_out_is_noticed(line):
    assert build_warnings(f"checking for gcc... gcc\n{line}\n{line}\ndone") == [line]


@pytest.mark.parametrize(
    "line",
    [
        "checking for library containing socket... no",
        "checking for cmocka... no",
        "-- Performing Test HAVE_FLAG - Failed",
        "-- Could NOT find Doxygen (missing: DOXYGEN_EXECUTABLE)",
        "Unit tests: yes",
        "Build tests: yes, docs: disabled",
        "gcc -c tests/disabled.c",
        "CC       tests/skipped.o",
        "[3/9] Building C object tests/disabled.c.o",
        "warning: no files found matching 'tests'",
        "Skipping the latest release",
    ],
)
def test_ordinary_build_talk_is_no_warning(line):
    assert build_warnings(line) == []


@pytest.mark.parametrize(
    ("output", "what"),
    [
        ("usage: tool [-h] FILE\n", "its usage"),
        ("Tool 1.2\n\nUSAGE:\n    tool [FLAGS]\n", "its usage"),
        ("Sorts things.\n\nOptions:\n  -r  reverse\n  --help  this\n", "its help"),
        ("tool 1.2.3\n", "its version"),
        ("tool v1.2\n", "its version"),
        ("tool (Tools) version 2.1\nCopyright (C) Nobody\n", "its version"),
        ("No config found. Run `tool init` first.\n", "advice"),
        ("tool: missing operand\nTry 'tool --help' for more.\n", "advice"),
        ("Error: cannot open the database\n", "an error"),
        ("Traceback (most recent call last):\n  File 'a', line 1\nKeyError: 1\n", "an error"),
    ],
)
def test_talk_is_not_work(output, what):
    assert is_advice(output).startswith(f"It only printed {what}: ")


@pytest.mark.parametrize(
    "output",
    [
        "a.py:1:1: error: missing required argument\nFound 1 error\n",
        "error: unused variable\n --> a.rs:1:5\n",
        "00000000: 7573 6167 653a 0a  usage:.\n",
        "3.14\n",
        "total 3.14\n",
        "10.0.0.1\n",
        "Memory usage: 12 MB\n",
        '{"error": null, "version": "1.2.3"}\n',
        "tool 1.2.3\nconverted 4 files\n",
        "",
    ],
)
def test_findings_dumps_and_answers_are_work(output):
    assert is_advice(output) is None


def test_a_host_that_bundler_cannot_reach_is_a_failed_download():
    assert failed_download("Could not reach host gems.test. Check your network connection and try\nagain.")
