import re
from pathlib import Path

import msgspec
import pytest
from heragent.events.errors import BadInput
from heragent.runtime.inputs.settings import load_settings
from heragent.runtime.inputs.settings_table import ENDPOINT_KEYS, TABLE

CLEAN = "PROMETHEUS_NEO4J_PASSWORD=café\nPROMETHEUS_TEMPERATURE=0.3\n"
CLEAN += "HERAGENT_CHECK_NETWORK=true\nPROMETHEUS_BASE_MODEL=\n"
SAVED = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.replace("\n", "\r\n").encode("utf-16"),
    "cp1252": CLEAN.encode("cp1252"),
    "cr": CLEAN.replace("\n", "\r"),
    "spaces": CLEAN.replace("=", "\u00a0=\t").replace("\n", " \n"),
    "quotes": CLEAN.replace("=", '="').replace("\n", '"\n'),
    "comments": CLEAN.replace("\n", " # why\n"),
    "shells": "export " + CLEAN,
    "lower case": CLEAN.lower(),
    "spreadsheet values": CLEAN.replace("0.3", "0,3").replace("true", "TRUE"),
    "title and others' lines": "My settings\n[other]\nOTHER: 1\n" + CLEAN,
}


@pytest.fixture
def load(tmp_path):
    def load(env_file=None, flags=None, **environ):
        if env_file is not None:
            (tmp_path / ".env").write_bytes(env_file.encode() if isinstance(env_file, str) else env_file)
        return load_settings(flags or {}, {"HOME": "/home/me"} | environ, tmp_path)

    return load


def test_everything_has_a_default(load, tmp_path):
    (tmp_path / ".env").mkdir()  # A virtual environment.
    settings = load()
    assert (settings.home, settings.working_directory) == (
        Path("/home/me/.cache/heragent"),
        Path("/home/me/.local/share/heragent"),
    )
    assert (settings.env_file, settings.warnings, settings.secrets) == (None, (), {})
    assert load(XDG_DATA_HOME="/data").working_directory == Path("/data/heragent")
    assert load(XDG_CACHE_HOME="/cache").home == Path("/cache/heragent")


def test_a_flag_beats_the_environment_which_beats_the_file(load):
    file = "HERAGENT_MAX_REPAIRS=1\n"
    assert load(file, {"max_repairs": 0}, HERAGENT_MAX_REPAIRS="2").max_repairs == 0
    assert load(file, {"max_repairs": None}, HERAGENT_MAX_REPAIRS="2").max_repairs == 2
    assert load(file, HERAGENT_MAX_REPAIRS="").max_repairs == 1


@pytest.mark.parametrize("how", SAVED)
def test_a_file_reads_the_same_however_it_was_saved(load, how):
    found = load(SAVED[how])
    assert (found.neo4j_password, found.temperature, found.check_network) == ("café", 0.3, True)
    assert (found.base_model, found.warnings) == (None, ())


def test_paths_start_from_the_current_folder_or_the_users(load, tmp_path):
    settings = load("PROMETHEUS_WORKING_DIRECTORY=working_dir/\nHERAGENT_HOME=~/h")
    assert (settings.working_directory, settings.home) == (tmp_path / "working_dir", Path("/home/me/h"))


def test_nothing_is_expanded_from_the_environment(load, monkeypatch):
    monkeypatch.setenv("KEY", "secret")
    assert load("PROMETHEUS_BASE_MODEL=${KEY}", KEY="secret").base_model == "${KEY}"


def test_a_usual_variable_fills_in_a_key_but_does_not_count_as_named(load):
    settings = load("PROMETHEUS_GEMINI_API_KEY=g-file", OPENAI_API_KEY="o-env", GEMINI_API_KEY="g-env")
    assert (settings.openai_format_api_key, settings.gemini_api_key) == ("o-env", "g-file")
    assert settings.named_keys == {"gemini_api_key"}


def test_every_secret_seen_is_listed_for_masking_and_none_is_printed(load):
    settings = load(
        "GITHUB_TOKEN=t-file", {"github_token": "t-flag"}, GITHUB_TOKEN="t-env", OPENAI_API_KEY="t-o"
    )
    assert settings.github_token == settings.secrets["GITHUB_TOKEN"] == "t-flag"
    assert set(settings.secrets.values()) == {"t-file", "t-flag", "t-env", "t-o"}
    assert "t-" not in repr(settings) + str(settings)


@pytest.mark.parametrize(("endpoint", "key"), ENDPOINT_KEYS.items())
def test_an_endpoint_in_the_file_gets_only_a_key_from_the_file(load, endpoint, key):
    address = "bolt://example.org" if endpoint == "neo4j_uri" else "https://example.org/v1"
    line = f"{TABLE[endpoint].variable}={address}\n"
    mine = dict.fromkeys((TABLE[key].variable, *TABLE[key].about.usual), "mine")
    settings = load(line, **mine)
    assert (getattr(settings, key), settings.named_keys) == (None, frozenset())
    assert "is not sent" in settings.warnings[0]
    assert "mine" in settings.secrets.values()
    assert getattr(load(f"{line}{TABLE[key].variable}=theirs", **mine), key) == "theirs"
    assert getattr(load(line, **mine, **{TABLE[endpoint].variable: address}), key) == "mine"


def test_an_examples_placeholder_is_no_key(load):
    settings = load("PROMETHEUS_OPENAI_FORMAT_API_KEY=your_api_key\nPROMETHEUS_GEMINI_API_KEY=gemini_api_key")
    assert (settings.named_keys, settings.secrets, len(settings.warnings)) == (frozenset(), {}, 2)


def test_a_name_without_effect_draws_one_warning(load):
    assert load(
        "PROMETHEUS_DATABASE_URL=x\nHERAGENT_TEMPERATURE=1", PROMETHEUS_DATABASE_URL="y"
    ).warnings == (
        "HERAGENT_TEMPERATURE has no effect. Did you mean PROMETHEUS_TEMPERATURE?",
        "PROMETHEUS_DATABASE_URL has no effect here.",
    )


@pytest.mark.parametrize(
    ("name", "value"),
    [
        ("HERAGENT_PASS_RATIO", "80"),
        ("HERAGENT_STEP_SECONDS", "nan"),
        ("HERAGENT_STEP_SECONDS", "1,800"),
        ("HERAGENT_MEMORY_MB", "8.192"),
        ("HERAGENT_MEMORY_MB", "8G"),
        ("HERAGENT_PROCESSES", "0"),
        ("HERAGENT_CHECK_AS_ROOT", "maybe"),
        ("HERAGENT_HOME", "$HOME/x"),
        ("PROMETHEUS_LOGGING_LEVEL", "loud"),
        ("PROMETHEUS_OPENAI_FORMAT_BASE_URL", "localhost:8000"),
        ("PROMETHEUS_VERTEX_AI_LOCATION", "example.org/"),
        ("PROMETHEUS_KNOWLEDGE_GRAPH_CHUNK_OVERLAP", "999999"),
    ],
)
def test_a_bad_value_is_named_with_its_file_and_line(load, name, value):
    with pytest.raises(BadInput, match=rf'\.env, line 4: {name}="?{re.escape(value)}"? is not'):
        load(f"# note\nA=1\n\n{name}={value}\n")


def test_bad_values_are_reported_together_without_secrets(load):
    with pytest.raises(BadInput) as refusal:
        load(
            "GITHUB_TOKEN=hunter2 x", {"max_workers": 0}, PROMETHEUS_NEO4J_URI="bolt://me:hunter2@example.org"
        )
    assert len(str(refusal.value).splitlines()) == 3
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    "line",
    [
        'GITHUB_TOKEN="hunter2',
        "GITHUB_TOKEN: hunter2",
        "GITHUB_TOKEN=“hunter2”",
        '"GITHUB_TOKEN=hunter2"',
        "GITHUB_TOKEN\thunter2",
        "set GITHUB_TOKEN=hunter2",
        "$env:GITHUB_TOKEN=hunter2",
    ],
)
def test_an_unreadable_line_of_ours_is_not_passed_over(load, line):
    with pytest.raises(BadInput, match="line 2: cannot read GITHUB_TOKEN"):
        load(f"A=1\n{line}\n")


def test_every_setting_stands_in_the_manual_with_its_default():
    page = (Path(__file__).parents[3] / "docs/settings.md").read_text()
    rows = dict(re.findall(r"(?m)^\| `([A-Z0-9_]+)` \|(.*)\|$", page))
    assert set(rows) == {setting.variable for setting in TABLE.values()}
    for setting in TABLE.values():
        default, meaning = (cell.strip() for cell in rows[setting.variable].split("|"))
        assert meaning.startswith(setting.about.meaning)
        if setting.default is not msgspec.NODEFAULT:
            assert default.lower() == ("" if setting.default is None else str(setting.default).lower())
