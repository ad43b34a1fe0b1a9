import pytest
from heragent.agents.reading.python import requirements
from heragent.agents.reading.python.distributions import distribution_for, plugin_for
from support.trees import repository


@pytest.mark.parametrize(
    ("poetry", "standard"),
    [
        ("^0.2.3", ">=0.2.3,<0.3.0"),
        ("1.2.*", "==1.2.*"),
        (">= 1.2, < 1.5", ">=1.2,<1.5"),
        ("^2.0 || ^4.0", ">=2.0"),
        ("*", ""),
        ("the newest", ""),
        (3, ""),
    ],
)
def test_poetry_constraints_become_standard_ones(poetry, standard):
    assert requirements.from_table({"web": poetry}) == [f"web{standard}"]


def test_poetry_tables_keep_extras_markers_and_sources():
    entries = {
        "python": "^3.9",
        "web": {"version": "^1.0", "extras": ["fast"], "python": "<3.11"},
        "fork": {"git": "https://example.org/fork.git", "tag": "v2"},
        "sibling": {"path": "libs/sibling"},
    }
    assert requirements.from_table(entries) == [
        'web[fast]>=1.0,<2.0 ; python_version < "3.11"',
        "fork @ git+https://example.org/fork.git@v2",
        "./libs/sibling",
    ]


def test_a_requirements_file_is_read_as_windows_saves_it_and_through_a_circle_of_includes():
    text = "-r base.txt\r\n-e .[full]  # itself\r\nrich==13.0 \\\r\n  --hash=sha256:00\r\n--pre\r\n"
    repo = repository({"needs/dev.txt": text.encode("utf-16"), "needs/base.txt": "-r dev.txt\nclick\n"})
    file = requirements.requirements_file(repo, "needs/dev.txt")
    assert (file.lines, file.extras) == (("rich==13.0", "click"), ("full",))


@pytest.mark.parametrize(
    ("module", "distribution"),
    [
        ("yaml", "PyYAML"),
        ("sklearn.metrics", "scikit-learn"),
        ("google.protobuf.message", "protobuf"),
        ("google.cloud.storage", "google-cloud-storage"),
        ("azure.storage.blob", "azure-storage-blob"),
        ("typing_extensions", "typing-extensions"),
        *(
            (module, None)
            for module in ("tomllib", "imp", "win32api", "utils", "google", "_speedups", "api_pb2")
        ),
    ],
)
def test_a_module_leads_to_its_distribution_or_to_none(module, distribution):
    assert distribution_for(module) == distribution


@pytest.mark.parametrize(
    ("word", "plugin"),
    [("--cov=x", "pytest-cov"), ("-nauto", "pytest-xdist"), ("mocker", "pytest-mock"), ("--no-header", None)],
)
def test_an_option_or_fixture_leads_to_its_plugin(word, plugin):
    assert plugin_for(word) == plugin
