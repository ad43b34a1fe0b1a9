import pytest
from heragent.runtime.adapters.docker.passthrough import holds_credentials, read_passthrough


@pytest.mark.parametrize(
    ("setting", "secret"),
    [
        ("http://proxy.example:3128", False),
        ("localhost,127.0.0.1,10.0.0.0/8,.example", False),
        ("https://mirror.example/artifactory/api/pypi/python3-remote-cache/simple", False),
        ("https://mirror0123456789abcdef/simple", False),
        ("http://me:word@proxy.example:3128", True),
        ("me:word@proxy.example:3128", True),
        ("https://mirror.example/simple?token=abc", True),
        ("https://mirror.example/Zk3v9Qm2Lp8xT4wB/team/simple", True),
        ("https://a.example/simple https://token@b.example/simple", True),
    ],
)
def test_credentials_are_recognised(setting, secret):
    assert holds_credentials(setting) == secret


def test_index_settings_come_from_files_and_the_environment_wins(tmp_path):
    (tmp_path / ".pip").mkdir()
    (tmp_path / ".pip/pip.conf").write_bytes(
        b"\xef\xbb\xbf[global]\r\nindex-url = https://file.example/a%20b\r\ntrusted_host = a\r\n  b\r\n"
        b"extra-index-url = https://me:word@file.example\r\n"
    )
    (tmp_path / ".npmrc").write_text("registry=https://file.example\n//file.example/:_authToken=word\n")
    found = read_passthrough({"npm_config_registry": "https://variable.example", "TOKEN": "word"}, tmp_path)
    assert found.variables == {
        "PIP_INDEX_URL": "https://file.example/a%20b",
        "UV_DEFAULT_INDEX": "https://file.example/a%20b",
        "PIP_TRUSTED_HOST": "a b",
        "NPM_CONFIG_REGISTRY": "https://variable.example",
    }
    assert found.withheld == ("PIP_EXTRA_INDEX_URL",)


def test_a_private_key_in_a_bundle_stays_on_the_host(tmp_path):
    block = "-----BEGIN {0}-----\n{1}\n-----END {0}-----\n".format
    (tmp_path / "bundle").write_text(block("PRIVATE KEY", "c2VjcmV0") + block("CERTIFICATE", "b3Vycw==") * 2)
    found = read_passthrough(
        {"PIP_CERT": str(tmp_path / "bundle"), "SSL_CERT_FILE": "/nonexistent"}, tmp_path
    )
    assert (found.certificates.count(b"b3Vycw=="), b"c2VjcmV0" in found.certificates) == (1, False)
    assert found.environment("/in")["NODE_EXTRA_CA_CERTS"] == "/in/certificates.pem"
