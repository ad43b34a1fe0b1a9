"""No secret reaches the log, whether an option holds it or a setting does."""

import json

import pytest
from heragent.events.errors import BadInput
from heragent.events.masking import Masker, without
from heragent.events.run import RunSettings
from heragent.runtime import api
from heragent.runtime.inputs.secrets import refuse_secrets
from heragent.runtime.inputs.targets import with_names
from support.cli import heragent

ISSUED = "ghp_" + "a1B2c3D4e5F6" * 3
CONFIGURED = {"PROMETHEUS_NEO4J_PASSWORD": "sunshine", "GITHUB_TOKEN": "t0k3n-9z"}


@pytest.mark.parametrize(
    ("name", "before", "secret"),
    [
        ("TOKEN", "", "abc123"),
        ("PGPASSWORD", "", "moonlight"),
        ("AWS_SECRET_ACCESS_KEY", "", "wJal/K7MD+bPx"),
        ("STRIPE_KEY", "", "4eC39HqLyjWDarjtT1zd"),
        ("DATABASE_URL", "postgres://ann@db.corp/?password=", "moonlight"),
        ("PIP_INDEX_URL", "https://ann:", "moonlight@index.corp/simple"),
        ("ANY", "", ISSUED),
        ("ANY", "", "sunshine"),
        ("ANY", "with ", "t0k3n-9z"),
        ("ANY", "", "from-the-users-shell"),
    ],
)
def test_a_secret_variable_is_refused_and_not_shown(monkeypatch, name, before, secret):
    monkeypatch.setenv("DEPLOY_TOKEN", "from-the-users-shell")
    with pytest.raises(BadInput, match=f"--env {name} is refused") as refusal:
        refuse_secrets(RunSettings(env={name: before + secret}), CONFIGURED)
    assert secret not in str(refusal.value)


def test_stand_ins_and_other_variables_are_taken(tmp_path):
    env = {
        "POSTGRES_PASSWORD": "postgres",
        "DATABASE_URL": "postgres://postgres:password@localhost/test",
        "SECRET_KEY": "test-secret",
        "OPENAI_API_KEY": "sk-dummy-0123456789abcdefghij",
        "TOKENIZERS_PARALLELISM": "false",
        "MAX_TOKENS": "100000",
        "SORT_KEY": "name",
        "GOOGLE_APPLICATION_CREDENTIALS": "/app/tests/account.json",
        "COMMIT": "3f786850e387550fdab836ed7e6dc881de23001b",
        "PATH": "/opt/x/bin:$PATH",
        "NPM_TOKEN": "",
    }
    (tmp_path / "Dockerfile").write_text(
        "FROM debian\nARG NPM_TOKEN\nENV MYSQL_ROOT_PASSWORD=root T=$NPM_TOKEN\n"
    )
    asked = RunSettings(
        env=env,
        test_command="TOKEN=$(cat token) pytest --no-auth tests/test_sunshine.py -k 'password or token'",
        run_command="lex --token NUMBER input.txt",
        dockerfile=str(tmp_path / "Dockerfile"),
    )
    assert refuse_secrets(asked, CONFIGURED) == asked


@pytest.mark.parametrize(
    "text",
    [
        "API_TOKEN='abc 123q' pytest",
        "pytest --api-key=moonlight",
        "tool --password hunter2",
        "curl -H 'Authorization: Bearer abc123' localhost",
        "curl -H 'X-Api-Key: q8w7e6r5' localhost",
        "curl -s -u ann:moonlight localhost",
        f"tool {ISSUED}",
        "ENV NPM_TOKEN moonlight",
    ],
)
@pytest.mark.parametrize("option", ["test_command", "run_command", "dockerfile"])
def test_a_command_or_template_with_a_secret_is_refused(tmp_path, option, text):
    (tmp_path / "Dockerfile").write_text(f"FROM debian\n{text}\n")
    with pytest.raises(BadInput, match="looks like a secret"):
        refuse_secrets(
            RunSettings(**{option: str(tmp_path / "Dockerfile") if "file" in option else text}), {}
        )


def test_a_mirror_with_a_token_is_refused(tmp_path):
    with pytest.raises(BadInput, match="--mirror is refused") as refusal:
        with_names([], "https://git.corp/{name}?private_token=moonlight", tmp_path)
    assert "moonlight" not in str(refusal.value)


def test_every_front_door_refuses_before_a_batch_is_made(tmp_path):
    for command in (["run", tmp_path], ["mcp"]):
        done = heragent(tmp_path, *command, "-e", "TOKEN=abc123", "--out", tmp_path / "batch")
        assert (
            done.returncode == 2 and "--env TOKEN is refused" in done.stderr and "abc123" not in done.stderr
        )
    with pytest.raises(BadInput, match="--test-command is refused"):
        api.run(tmp_path, tmp_path / "batch", test_command="TOKEN=abc123 pytest")
    assert not (tmp_path / "batch").exists()


@pytest.mark.parametrize("secret", ["hunter2", "t0k3n-9z", 'p@ss"w0rd', "kQzXvw"])
def test_a_short_secret_is_masked_wherever_it_stands_alone(secret):
    stored = Masker({"KEY": secret}).mask(json.dumps(f"a\n{secret} b={secret}, 0{secret}0").encode())
    assert json.loads(stored) == f"a\n[KEY] b=[KEY], 0{secret}0"


@pytest.mark.parametrize("word", ["password", "neo4j", "test1234", "1", "sunshine", "EMPTY"])
def test_a_secret_that_is_a_word_is_masked_only_where_it_is_the_secret(word):
    masker = Masker({"PROMETHEUS_NEO4J_PASSWORD": word})
    innocent = json.dumps({word: f"import {word}; connect('postgres://ann:{word}@localhost')"})
    assert masker.mask_text(innocent) == innocent
    assert masker.mask_text(f'PROMETHEUS_NEO4J_PASSWORD="{word}"').endswith('="[PROMETHEUS_NEO4J_PASSWORD]"')
    assert without(word, f"'{word}' is wrong") == "'[masked]' is wrong"
